"""What the objects of a series ask of a backend: one context to read, and one to write."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NoReturn, Protocol

import numpy as np

import bp5
from bp5.openpmd._errors import ErrorWrongAPIUsage
from bp5.openpmd._options import Options

FOLDERS = ("meshesPath", "particlesPath")
"""The root attributes that say where an iteration's records lie."""

Loader = Callable[[], list[bp5.Array]]
"""Gives a variable's array in every step that holds some of it. Other backends give their like."""


class Context(Protocol):
    """What the objects of one iteration share."""

    @property
    def stored(self) -> "StoredIteration | None":
        """What is stored. None while writing."""

    def check_attribute(self, path: str, name: str, value: Any) -> Any:
        """Note a change, and return the value as it will be stored. Raises while reading."""

    def flush(self) -> None: ...


class WriteContext(Context, Protocol):
    """An iteration that is being written. Only `finish` and `discard` are collective."""

    index: int
    base: str
    root: dict[str, Any]
    """The attributes of the series."""
    is_root: bool
    has_clongdouble: bool
    adds_to_stored: bool
    """Whether the chunks of an earlier copy stay, also in components declared again."""

    def stored_values(self, path: str) -> "StoredIteration":
        """Where the component can be read. Raises unless the series is open for both."""

    def require_open(self) -> None: ...
    def note_change(self) -> None: ...
    def note_component(self) -> None: ...
    def codec_for(self, path: str, dtype: np.dtype[Any] | None, options: Options) -> Any: ...
    def put(self, name: str, data: Any, shape: Any, start: Any, codec: Any) -> None: ...
    def resize(self, name: str, shape: tuple[int, ...]) -> None: ...
    def at_flush(self, store: Callable[[], None]) -> None: ...
    def owner_of(self, path: str) -> str: ...
    def finish(self) -> None: ...
    def discard(self, error: BaseException) -> None: ...


class ReadOnly:
    """What the contexts of a series that is being read have in common."""

    def check_attribute(self, path: str, name: str, value: Any) -> NoReturn:
        raise ErrorWrongAPIUsage("the series is open for reading")

    def flush(self) -> None:
        """Loads are done at once, so nothing is pending."""


class StoredIteration(ReadOnly):
    """Attributes and variables by path. It is also the context of objects that are being read."""

    def __init__(
        self,
        attrs: dict[str, dict[str, Any]],
        variables: Mapping[str, Loader],
        groups: Iterable[str] | None = None,
    ) -> None:
        """Without `groups`, every path with something below it is a group."""
        self._attrs, self.variables = attrs, variables
        self._children: dict[str, set[str]] = {}
        for path in {*variables, *(self._attrs if groups is None else groups)}:
            while path.startswith("/"):
                path, _, key = path.rpartition("/")
                self._children.setdefault(path, set()).add(key)

    def attrs_of(self, path: str) -> dict[str, Any]:
        return self._attrs.get(path, {})

    def children_of(self, path: str) -> set[str]:
        return self._children.get(path, set()) - {""}

    def paths_below(self, path: str) -> list[str]:
        """`path`, and everything within it."""
        below = (self.paths_below(f"{path}/{key}") for key in self.children_of(path))
        return [path, *(found for paths in below for found in paths)]

    @property
    def stored(self) -> "StoredIteration":
        return self


class Source(Protocol):
    """The iterations of a stored series. It can be pickled."""

    @property
    def root(self) -> dict[str, Any]:
        """The attributes of the series, by their full names."""

    @property
    def seen(self) -> Mapping[Any, bytes]:
        """For each file that has been opened, a pickle that loads only while it is the same."""

    @property
    def indices(self) -> list[int]: ...
    def __contains__(self, index: object) -> bool: ...
    def base_of(self, index: int) -> str: ...
    def stored(self, index: int) -> StoredIteration: ...
    def follow(self, wait: bool, timeout: float | None) -> Iterator[int]: ...
    def close(self) -> None: ...

"""What the tree formats have in common, and names that are safe in all of them."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bp5._base.boxes import Shape
from bp5._base.errors import UnsupportedError
from bp5._base.location import Location
from bp5._trees.hdf5_direct import DirectArray

UNFINISHED_ROOT = "bp5_unfinished"
"""Where a Zarr tree at a URL keeps its root group, and HDF5 an iteration, until it is complete."""


class ArraySpec(NamedTuple):
    """How an array is stored. Strings have the dtype object."""

    shape: Shape
    dtype: np.dtype[Any]
    chunks: Shape | None
    dimensions: tuple[str, ...]
    growing_axis: int | None = None
    fill_value: Any = None
    """What marks a missing value, in the dtype."""


class Store(ABC):
    """A tree that is being written. Paths have no leading slash, and ``""`` is the root."""

    title: ClassVar[str]
    levels: ClassVar[Mapping[str, range]]
    """Of each compression."""
    holds_structs: ClassVar[bool] = False
    substitutes: ClassVar[Mapping[str, str]] = {}
    """For the dtypes that it lacks, by their character codes."""
    needs_chunks: ClassVar[bool] = False
    has_unlimited_dimensions: ClassVar[bool] = False
    default_fills: ClassVar[Mapping[np.dtype[Any], Any]] = {}
    """What its usual readers take for missing in an array without a fill value, by dtype."""

    def __init__(self, path: Location, compression: Any, *, openpmd: bool = False) -> None:
        """Touches no file."""
        self.path, self.openpmd = path, openpmd
        self.codec, self.level = self._parse(compression)
        self.direct: dict[str, DirectArray] = {}
        """The arrays that threads may write beside any other write."""
        self.specs: dict[str, ArraySpec] = {}
        """As they are now. Every rank keeps them up to date."""
        self.is_labelled = False
        """Whether the source has named any dimension."""

    def _parse(self, compression: Any) -> tuple[str | None, int | None]:
        if compression in (None, False, "none"):
            return None, None
        codec, _, level = str(compression).lower().partition(":")
        if codec not in self.levels:
            raise ValueError(
                f"{self.title} takes the compression {', '.join(self.levels)} or none,"
                f" not {compression!r}"
            )
        if level and not (level.isdecimal() and int(level) in self.levels[codec]):
            raise ValueError(f"{codec} has no level {level!r}")
        return codec, int(level) if level else None

    def clean_part(self, part: str) -> str:
        return plain_part(part)

    def clean_attribute_name(self, name: str) -> str:
        return plain_part(name, forbidden="")

    @abstractmethod
    def create(self) -> None:
        """Begin an empty tree, in place of any that this store has begun before."""

    @abstractmethod
    def add_group(self, path: str) -> None:
        """Its parent exists."""

    @abstractmethod
    def add_array(self, path: str, spec: ArraySpec) -> None:
        """It joins `specs` afterwards."""

    @abstractmethod
    def grow(self, path: str, length: int) -> None: ...

    @abstractmethod
    def array(self, path: str) -> Any:
        """Open it, for assigning to a box."""

    @abstractmethod
    def set_attrs(self, path: str, attrs: Mapping[str, Any]) -> None:
        """Called at most once for a path."""

    @abstractmethod
    def finish(self) -> None:
        """All arrays and attributes are there."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        # After a failed write HDF5 cannot close either, which would hide the cause.
        with suppress(*([] if error is None else [Exception])):
            self.close()


OWN_PREFIX = "bp5_"
"""Of the attributes and the group that a conversion adds."""
HISTORY = "bp5_history"
"""The group that holds the earlier values of attributes."""

_LONGEST_BYTES = 200  # File systems and NetCDF stop at 255.
_MOST_DEPTH = 100  # The libraries go through all parents for each group, some by recursion.


def require_shallow(depth: int, name: str) -> None:
    """`depth` counts the groups that lead to `name`."""
    if depth > _MOST_DEPTH:
        raise UnsupportedError(f"{name[:60]!r}... lies more than {_MOST_DEPTH} groups deep")


@lru_cache(maxsize=256)  # Every array has the same few attributes.
def plain_part(part: str, forbidden: str = "/") -> str:
    """What every tree asks of one part of a path."""
    part = "".join(c if c.isprintable() and c not in forbidden else "_" for c in part)
    part = part.encode()[:_LONGEST_BYTES].decode(errors="ignore")
    return f"_{part}" if not part.strip(".") or part.startswith(OWN_PREFIX) else part


def numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name}_{n}" for n in itertools.count(1)))


def unused(name: str, taken: Container[str]) -> str:
    return next(option for option in numbered(name) if option not in taken)


def distinct(wanted: dict[str, str], taken: Container[str] = ()) -> dict[str, str]:
    """Numbers the values that collide. A name that needed no change comes first."""
    if not taken and all(name == new for name, new in wanted.items()):
        return wanted
    free = {name: name for name, new in wanted.items() if name == new and name not in taken}
    used, others = set(free), {}
    options = {new: numbered(new) for name, new in wanted.items() if name not in free}
    for name in sorted(wanted.keys() - used):
        others[name] = next(n for n in options[wanted[name]] if n not in used and n not in taken)
        used.add(others[name])
    return {name: free.get(name) or others[name] for name in wanted}


def parents(path: str) -> list[str]:
    """From the top down, without the root."""
    return [path[:end] for end, character in enumerate(path) if character == "/" and end]


def clean_path(name: str, clean_part: Callable[[str], str]) -> str:
    return "/".join(map(clean_part, name.removeprefix("/").split("/")))


def paths_of(names: Iterable[str], clean_part: Callable[[str], str]) -> dict[str, str]:
    """A path for each variable that is neither another's nor a group's."""
    wanted = {name: clean_path(name, clean_part) for name in names}
    for name, path in wanted.items():
        require_shallow(path.count("/"), name)
    return distinct(wanted, {group for path in wanted.values() for group in parents(path)})

"""What the tree formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bp5.conversion._grid import Box, Shape
from bp5.conversion._names import plain_part


class Layout(NamedTuple):
    """How an array is stored. Strings have the dtype object."""

    shape: Shape
    dtype: np.dtype[Any]
    chunks: Shape | None
    dimensions: tuple[str, ...]
    grows: bool
    """Along axis 0."""


class Store(ABC):
    """A tree that is being written. Paths have no leading slash, and ``""`` is the root."""

    title: ClassVar[str]
    levels: ClassVar[Mapping[str, range]]
    """Of each compression."""
    holds_structs: ClassVar[bool] = False
    substitutes: ClassVar[Mapping[str, str]] = {}
    """For the dtypes that it lacks, by their character codes."""
    needs_chunks: ClassVar[bool] = False

    def __init__(self, path: Path, compression: Any, *, openpmd: bool = False) -> None:
        """Touches no file."""
        self.path, self.openpmd = path, openpmd
        self.codec, self.level = self._parse(compression)
        self._writer = ThreadPoolExecutor(1)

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
    def add_array(self, path: str, layout: Layout) -> None: ...

    @abstractmethod
    def grow(self, path: str, length: int) -> None: ...

    @abstractmethod
    def array(self, path: str) -> Any:
        """Open it for `write`."""

    def write(self, array: Any, box: Box, values: Any) -> None:
        # On a thread that no signal interrupts. h5py would swallow the exception of Ctrl-C in
        # a weak reference's callback, and zarr would go on writing after it.
        self._writer.submit(array.__setitem__, box, values).result()

    @abstractmethod
    def set_attrs(self, path: str, attrs: Mapping[str, Any]) -> None:
        """Called at most once for a path."""

    def close(self) -> None:
        self._writer.shutdown()
        self._release()

    @abstractmethod
    def _release(self) -> None: ...

"""One HDF5, JSON or Zarr file of a series, and its arrays."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5._base.block_array import extremes
from bp5._base.block_index import BlockBoxes
from bp5._base.boxes import Shape, shape_of, start_of
from bp5._base.errors import DamagedError, UnsupportedError, warn
from bp5._base.forks import fork_safe_lock
from bp5._base.indexing import Axis, parse_index
from bp5._base.location import Location, version_of
from bp5._trees.source import StoredArray, TreeReader, children_of
from bp5._trees.store import require_shallow

_LIBRARIES = {
    "HDF5": "bp5._trees.hdf5_source",
    "JSON": "bp5.openpmd._tree_backend.json_tree",
    "Zarr": "bp5._trees.zarr_source",
}


class TreeFile:
    """It opens on use, and again after `close` or unpickling, if it is still the same file."""

    def __init__(self, path: Location, backend: str, version: object = None) -> None:
        self.path, self._backend, self._version = path, backend, version
        self.is_json = backend == "JSON"
        self._reader: TreeReader | None = None
        self._described: dict[str, StoredArray] = {}
        self._cleanup, self._lock = ExitStack(), fork_safe_lock()
        weakref.finalize(self, self._cleanup.close)
        if version is not None:
            self._require_same()

    def _require_same(self) -> None:
        """Neither format has a mark of its run, so any change counts."""
        now = version_of(self.path)
        if self._version not in (None, now):
            raise DamagedError(f"{self.path} was changed after it was opened")
        self._version = now

    @property
    def reader(self) -> TreeReader:
        with self._lock:
            if self._reader is None:
                self._require_same()
                library = import_module(_LIBRARIES[self._backend])
                self._reader = self._cleanup.enter_context(library.open_tree(self.path, warn))
            return self._reader

    def children(self, group: Any) -> Iterator[tuple[str, Any]]:
        return children_of(self.reader, group, warn)

    def find(self, path: str) -> Any:
        """The group or array, or None."""
        node = self.reader.root
        if not self.is_json:  # Going through a group would open each of its members.
            return node.get(path.lstrip("/")) if path else node
        for part in filter(None, path.split("/")):
            node = node and dict(self.children(node)).get(part)
        return node

    def walk(self, path: str, node: Any) -> Iterator[tuple[str, Any]]:
        require_shallow(path.count("/"), path)
        yield path, node
        for name, child in self.children(node):
            yield from self.walk(f"{path}/{name}", child)

    def describe(self, path: str) -> StoredArray:
        with self._lock:
            if path not in self._described:
                self._described[path] = self.reader.describe(self.find(path))
            return self._described[path]

    def read(self, path: str, box: tuple[Any, ...]) -> Any:
        with self._lock:  # Another thread may close it.
            if (stored := self.describe(path)).refusal:
                raise UnsupportedError(f"{self.path}: {path}: {stored.refusal}")
            return stored.read(box)

    def close(self) -> None:
        with self._lock:
            self._reader, self._described = None, {}
            self._cleanup.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return TreeFile, (self.path, self._backend, self._version)


class TreeArray:
    """As a `bp5.Array` that is one block without min/max."""

    minmax, may_be_lossy, index = None, False, 0

    def __init__(self, file: TreeFile, path: str) -> None:
        stored = file.describe(path)
        self._file, self.name, self.shape, self.ndim = file, path, stored.shape, len(stored.shape)
        self.dtype, self.start = stored.dtype.newbyteorder("="), (0,) * self.ndim
        self.kind = "global" if self.shape else "scalar"

    @property
    def stored(self) -> StoredArray:
        """In the terms of its library."""
        return replace(self._file.describe(self.name), read=partial(self._file.read, self.name))

    @property
    def block_boxes(self) -> BlockBoxes:
        return np.array([self.start], np.int64), np.array([self.shape], np.int64)

    @property
    def written_places(self) -> list[tuple[Shape, Shape]] | None:
        """The start and shape of each part that has values, if nulls lie between them."""
        boxes = self._file.describe(self.name).written() if self._file.is_json else None
        return None if boxes is None else [(start_of(box), shape_of(box)) for box in boxes]

    @property
    def blocks(self) -> "list[TreeArray]":
        return [self]

    def block(self, index: int) -> "TreeArray":
        return self

    def check(self) -> list[Any]:
        return []

    def bounds(self) -> tuple[Any, Any]:
        return extremes(self.dtype)

    def block_bounds(self) -> tuple[NDArray[Any], ...]:
        return tuple(np.array([bound]) for bound in self.bounds())

    def read(self, index: Any = ..., *, out: Any = None, fill_value: Any = 0) -> Any:
        """There are no gaps to fill: the file's own fill value stands in unwritten cells."""
        selection = parse_index(index, self.shape)
        cells = np.empty(selection.counts, self.dtype)
        if cells.size:
            cells = self._file.read(self.name, tuple(map(_item_for, selection.axes)))
        values = selection.arrange(np.asarray(cells, self.dtype))
        if out is None:
            return values
        np.copyto(out, values)
        return out

    __getitem__ = read

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)


def _item_for(axis: Axis) -> Any:
    if not isinstance(axis, tuple):
        return axis.astype(np.int64)
    start, count, step = axis
    return slice(start, start + (count - 1) * step + 1, step)

"""Writes the iterations of a series into an HDF5 file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import bp5
from bp5._base.boxes import covers, piece_shape
from bp5._trees.hdf5 import Hdf5Store
from bp5._trees.store import UNFINISHED_ROOT, ArraySpec
from bp5.openpmd._tree_backend.editing import Entry

_CHUNK_BYTES = 2**20


class Editor(Hdf5Store):
    """It keeps the file open, and so locked: a reader would shut the next iteration out."""

    def __init__(self, path: Path, compression: Any) -> None:
        super().__init__(path, compression, openpmd=True)
        self._open("r+" if path.exists() else "w")
        self.remove(UNFINISHED_ROOT)  # A kill may have left it.

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._raise_if_refused(error)
            raise

    def put_iteration(self, base: str, entries: Sequence[Entry]) -> None:
        with self._plain_errors():
            try:
                for entry in entries:
                    self._put(UNFINISHED_ROOT + entry.path, entry)
                self._file.flush()
            except BaseException:
                self.remove(UNFINISHED_ROOT)  # On a full disk, the file would count as truncated.
                raise
            finally:
                self.specs.clear()
                self.direct.clear()
            self.remove(base)
            self._file.move(UNFINISHED_ROOT, base)

    def _put(self, path: str, entry: Entry) -> None:
        if entry.path.endswith("/."):
            raise bp5.UnsupportedError(f"{entry.path}: in HDF5, nothing can be named '.'")
        if entry.array is None:
            self.add_group(path)
        else:
            self.add_array(path, spec := self._spec_of(entry.array, entry.dtype))
            self.specs[path] = spec
            target = self.array(path)
            for box, values in entry.pieces():
                target[box] = values
        self.set_attrs(path, entry.attrs)

    def _spec_of(self, array: bp5.Array, dtype: np.dtype[Any]) -> ArraySpec:
        """Chunks let the cells that nobody has written take no room, and read as 0."""
        shape = array.shape or ()
        is_whole = covers(shape, [(block.start or (), block.shape) for block in array.blocks])
        if 0 in shape or (is_whole and self.codec is None):
            return ArraySpec(shape, dtype, None, ())
        chunks = piece_shape(shape, _CHUNK_BYTES // dtype.itemsize)
        return ArraySpec(shape, dtype, chunks, (), fill_value=np.zeros((), dtype))

    def require_group(self, path: str) -> None:
        with self._plain_errors():
            self._file.require_group(path)

    def remove(self, path: str) -> None:
        if path in self._file:
            del self._file[path]

    def update_root(self, attrs: Mapping[str, Any]) -> None:
        with self._plain_errors():
            for name in attrs.keys() & set(self._file.attrs):
                del self._file.attrs[name]
            self.set_attrs("", attrs)

    def save(self) -> None:
        with self._plain_errors():
            self._file.flush()

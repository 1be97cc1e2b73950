"""Writes large contiguous arrays past HDF5, which serves one thread at a time.

Only their speed depends on this module: h5py could write them too.
"""

import math
import operator
import os
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Box, Shape, piece_shape, shape_of, start_of, tiles
from bp5._base.system import expect_write

LARGE_BYTES = 2**24
_LARGE_STEP_BYTES = 2**22
_COPY_BYTES = 2**25
"""Progress is shown, and Ctrl-C heeded, between copies."""
_SLAB_BYTES, _FEW_SLABS_BYTES, _MOST_SLAB_BYTES = 3 * 2**19, 2**22, 2**23
_COSTLY_RUN_BYTES = 2**17


def suits(shape: Shape, dtype: np.dtype[Any]) -> bool:
    return math.prod(shape) * dtype.itemsize >= LARGE_BYTES and dtype.kind in "biufc"


class Descriptor:
    """Stays open while anything refers to it.

    An exception may leave a thread writing, and a closed number could be another file's by then.
    """

    def __init__(self, path: Path) -> None:
        self.number = os.open(path, os.O_WRONLY)
        weakref.finalize(self, os.close, self.number).atexit = False


@dataclass
class DirectArray:
    """A row-major array at `position`. Several threads may assign to it at once."""

    descriptor: Descriptor
    position: int
    shape: Shape
    dtype: np.dtype[Any]

    @classmethod
    def create(cls, file: Any, descriptor: Descriptor, path: str, shape: Shape, dtype: Any) -> Self:
        """In an `h5py.File`, which `descriptor` has open too."""
        import h5py  # type: ignore[import-untyped]

        options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        options.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        position = file.create_dataset(path, shape, dtype, dcpl=options).id.get_offset()
        (array := cls(descriptor, position, shape, dtype)).reserve()
        return array

    def reserve(self) -> None:
        """A hint that speeds up the writes, which report any failure."""
        size = math.prod(self.shape) * self.dtype.itemsize
        expect_write(self.descriptor.number, self.position, size)

    def __setitem__(self, box: Box, values: NDArray[Any]) -> None:
        start, counts = start_of(box), shape_of(box)
        values = values.reshape(counts)
        cut = max((axis for axis, n in enumerate(counts) if n < self.shape[axis]), default=0)
        for index in np.ndindex(counts[:cut]):
            moved = map(operator.add, start, index)
            self._write_from((*moved, *start[cut:]), [values[index]])

    def _write_from(self, corner: Shape, runs: Iterable[NDArray[Any]]) -> None:
        """Fill the cells from `corner` on, in C order."""
        cell = int(np.ravel_multi_index(corner, self.shape))
        position = self.position + cell * self.dtype.itemsize
        for values in runs:
            data = np.ascontiguousarray(values, self.dtype).reshape(-1).view(np.uint8).data
            while data:
                written = os.pwrite(self.descriptor.number, data, position)
                data, position = data[written:], position + written

    def has_large_steps(self, step_shape: Shape) -> bool:
        """Smaller steps are better copied many at a time than by `copies`."""
        return math.prod(step_shape) * self.dtype.itemsize >= _LARGE_STEP_BYTES

    def copies(
        self, step: Shape, source: Any, block: Shape, run_bytes: int | None, most_bytes: int
    ) -> Iterator[tuple[Callable[[], None], int]] | None:
        """Calls that copy a `bp5.Array` to the index `step` slab by slab, each with its bytes.

        None unless runs of `run_bytes` can be read from its blocks, of the shape `block`.
        """
        shape, itemsize = source.shape, self.dtype.itemsize
        if not run_bytes or not (slab := _slab(shape, block, run_bytes, itemsize, most_bytes)):
            return None

        def copy(box: Box) -> None:
            slabs = (values for _, values in source.read_pieces(slab, box))
            self._write_from((*step, *start_of(box)), slabs)

        boxes = tiles(shape, min(_COPY_BYTES, most_bytes) // itemsize, slab)
        return ((partial(copy, box), math.prod(shape_of(box)) * itemsize) for box in boxes)


def _slab(shape: Shape, block: Shape, run_bytes: int, itemsize: int, most_bytes: int) -> Shape:
    """One run in C order that if possible fits a core's cache. Empty if it would be large."""
    if not shape or len(block) != len(shape):
        return ()
    block = tuple(max(1, n) for n in map(min, block, shape))
    axis, run = len(shape) - 1, itemsize
    while run * block[axis] < run_bytes and math.prod(block[:axis]) > 1:
        axis, run = axis - 1, run * block[axis]
    thinnest = (*(1,) * axis, min(block[axis], -(-run_bytes // run)), *shape[axis + 1 :])
    if math.prod(thinnest) * itemsize > min(_MOST_SLAB_BYTES, most_bytes):
        return ()
    # Where each request costs much, fewer of them gain more than the smallest cache does.
    size = _SLAB_BYTES if run_bytes < _COSTLY_RUN_BYTES else _FEW_SLABS_BYTES
    return piece_shape(shape, min(size, most_bytes) // itemsize, thinnest)

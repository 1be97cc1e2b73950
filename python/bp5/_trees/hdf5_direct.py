"""Writes boxes of an array that lies in one stretch of a file, without the format's library."""

import ctypes
import math
import operator
import os
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Box, Shape, shape_of

_EXT4_TYPE = 0xEF53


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

    def reserve(self) -> None:
        """Speeds up the writes on ext4, and they report any failure.

        Elsewhere it may turn off compression. Where it is not supported, `os.posix_fallocate`
        would write to every page instead.
        """
        libc, status = ctypes.CDLL(None), (ctypes.c_long * 32)()  # Holds a struct statfs.
        if libc.fstatfs(self.descriptor.number, status) == 0 and status[0] == _EXT4_TYPE:
            keep_size, size = 1, math.prod(self.shape) * self.dtype.itemsize
            span = map(ctypes.c_int64, (self.position, size))
            libc.fallocate(self.descriptor.number, keep_size, *span)

    def __setitem__(self, box: Box, values: NDArray[Any]) -> None:
        start, counts = [part.start for part in box], shape_of(box)
        cut = max((axis for axis, n in enumerate(counts) if n < self.shape[axis]), default=0)
        for index in np.ndindex(counts[:cut]):
            moved = map(operator.add, start, index)
            self.write_from((*moved, *start[cut:]), [values[index]])

    def write_from(self, corner: Shape, runs: Iterable[NDArray[Any]]) -> None:
        """Fill the cells from `corner` on, in C order."""
        cell = int(np.ravel_multi_index(corner, self.shape))
        position = self.position + cell * self.dtype.itemsize
        for values in runs:
            data = np.ascontiguousarray(values, self.dtype).reshape(-1).view(np.uint8).data
            while data:
                written = os.pwrite(self.descriptor.number, data, position)
                data, position = data[written:], position + written

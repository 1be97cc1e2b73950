"""Reads a box in pieces, with so little work for each that they can be as small as a cache."""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from bp5._base.indexing import Axis, ReadCells, parse_index

Piece: TypeAlias = tuple[tuple[int, ...], NDArray[Any]]
_Span: TypeAlias = tuple[int, int, int]
"""An `Axis` with the step 1."""

_CACHE_LINE = 64


def box_of(index: Any, shape: tuple[int, ...]) -> list[_Span]:
    for item in index if isinstance(index, tuple) else (index,):
        if item is not ... and not (isinstance(item, slice) and item.step in (None, 1)):
            raise IndexError(f"a box is given by slices without a step, not by {item!r}")
    return cast("list[_Span]", parse_index(index, shape).axes)


def read_in_pieces(
    box: list[_Span], shape: int | Sequence[int], dtype: np.dtype[Any], read_cells: ReadCells
) -> Iterator[Piece]:
    """Checks `shape` at once, and reads on demand."""
    lengths = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    if len(lengths) != len(box) or min(lengths, default=1) < 1:
        raise ValueError(f"a piece needs {len(box)} positive lengths, not {lengths}")
    size = math.prod(min(n, count) for n, (_, count, _) in zip(lengths, box, strict=True))

    def pieces() -> Iterator[Piece]:
        buffer = _aligned(size, dtype)
        for axes, start, counts in _grid(box, lengths):
            values = buffer[: math.prod(counts)].reshape(counts)
            read_cells(axes, values)
            yield start, values

    return pieces() if size else iter(())


def _grid(
    box: list[_Span], lengths: tuple[int, ...]
) -> Iterator[tuple[list[Axis], tuple[int, ...], tuple[int, ...]]]:
    """Each piece's axes, start and shape. `itertools.product` would list every axis first."""
    if not box:
        yield [], (), ()
        return
    (first, count, _), length = box[-1], lengths[-1]
    for axes, start, counts in _grid(box[:-1], lengths[:-1]):
        for low in range(first, first + count, length):
            n = min(length, first + count - low)
            yield [*axes, (low, n, 1)], (*start, low), (*counts, n)


def _aligned(size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """It starts on a cache line, which makes the copies into it faster."""
    if dtype.hasobject:
        return np.empty(size, dtype)
    memory = np.empty(size * dtype.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(size, dtype, memory, -memory.ctypes.data % _CACHE_LINE)

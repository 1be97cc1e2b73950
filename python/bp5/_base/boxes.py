"""Boxes of cells, and the one way to cut them into pieces."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Shape: TypeAlias = tuple[int, ...]
Box: TypeAlias = tuple[slice, ...]

_CACHE_LINE = 64


def box_at(start: Sequence[int], shape: Sequence[int]) -> Box:
    return tuple(slice(first, first + n) for first, n in zip(start, shape, strict=True))


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, n) for n in shape)


def start_of(box: Box) -> Shape:
    return tuple(side.start for side in box)


def shape_of(box: Box) -> Shape:
    return tuple(side.stop - side.start for side in box)


def within(outer: Box, box: Box) -> Box:
    """The index of the cells of `box` in an array that holds those of `outer`."""
    return tuple(
        slice(max(0, side.start - limit.start), side.stop - limit.start)
        for limit, side in zip(outer, box, strict=True)
    )


def piece_shape(shape: Sequence[int], most_cells: int, unit: Sequence[int] = ()) -> Shape:
    """At least one `unit`, or cell. It fills the last axes first, so that it lies in few runs."""
    piece = list(unit or [1] * len(shape))
    for axis in reversed(range(len(shape))):
        piece[axis] *= max(1, min(-(-shape[axis] // piece[axis]), most_cells // math.prod(piece)))
    return tuple(piece)


def cut(start: Sequence[int], shape: Sequence[int], piece: Shape) -> Iterator[tuple[Shape, Shape]]:
    """The start and the shape of each piece of a box, in C order.

    Each costs little, and nothing is listed first, as it would be by `itertools.product`.
    """
    if not shape:
        yield (), ()
        return
    stop, length = start[-1] + shape[-1], piece[-1]
    for corner, counts in cut(start[:-1], shape[:-1], piece[:-1]) if shape[-1] else ():
        for first in range(start[-1], stop, length):
            yield (*corner, first), (*counts, min(length, stop - first))


def tiles(shape: Sequence[int], most_cells: int, unit: Sequence[int] = ()) -> Iterator[Box]:
    """A whole array in pieces of `piece_shape`."""
    piece = piece_shape(shape, most_cells, unit)
    return (box_at(*part) for part in cut([0] * len(shape), shape, piece))


def piece_buffer(cells: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """It starts on a cache line, which makes the copies into it faster."""
    if dtype.hasobject:
        return np.empty(cells, dtype)
    memory = np.empty(cells * dtype.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(cells, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def covers(shape: Sequence[int], blocks: Sequence[tuple[Shape, Shape]]) -> bool:
    """Whether each cell is in one of the blocks, which are given by their start and shape."""
    if not shape:
        return bool(blocks)
    ahead = sorted(blocks, reverse=True)
    crossed: list[tuple[Shape, Shape]] = []
    position = 0
    while position < shape[0] and all(shape):
        while ahead and ahead[-1][0][0] <= position:
            crossed.append(ahead.pop())
        crossed = [(start, count) for start, count in crossed if start[0] + count[0] > position]
        if not covers(shape[1:], [(start[1:], count[1:]) for start, count in crossed]):
            return False
        position = min(start[0] + count[0] for start, count in crossed)
    return True


def take_boxes(left: NDArray[np.bool_]) -> Iterator[Box]:
    """Grows a box from the first true cell, last axis first, clears it, and goes on."""
    flat, first = left.reshape(-1), 0
    while flat[first := first + int(flat[first:].argmax())]:
        box: list[Any] = [slice(int(i), int(i) + 1) for i in np.unravel_index(first, left.shape)]
        for axis in reversed(range(left.ndim)):
            start = box[axis].start
            box[axis] = slice(start, None)
            is_full = left[tuple(box)].all(tuple(a for a in range(left.ndim) if a != axis))
            box[axis] = slice(start, start + (int(is_full.argmin()) or len(is_full)))
        left[tuple(box)] = False
        yield tuple(box)

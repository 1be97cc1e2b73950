"""Chunks whose edges are those of the stored blocks."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bp5._base.errors import UnsupportedError
from bp5.analysis._field import Field

Chunks: TypeAlias = tuple[tuple[int, ...], ...]

_LARGEST_BYTES = 2**27
_ENOUGH_BYTES = 2**25
_ENOUGH_CHUNKS = 256
"""Blocks are joined only as far as this many chunks are left, and only up to `_ENOUGH_BYTES`."""
_MOST_PLANNED_BYTES = 2**47
"""A million of the largest chunks. Few cells of such an array need be written."""


def can_plan(field: Field) -> bool:
    return math.prod(field.shape or ()) * field.dtype.itemsize <= _MOST_PLANNED_BYTES


def plan_chunks(field: Field, steps: int | None = None, cell_bytes: int | None = None) -> Chunks:
    """With `steps`, the first axis runs over that many fields like this one."""
    shape = field.shape or ()
    if not can_plan(field):
        raise UnsupportedError(f"{field.name!r} spans over 128 TiB: too much to cut into chunks")
    starts, shapes = field.boxes
    full = shapes.all(axis=1)
    axes = [_cuts(starts[full, axis], shapes[full, axis], n) for axis, n in enumerate(shape)]
    if steps is not None:
        axes.insert(0, [1] * steps)
    if not (cells := math.prod(map(sum, axes))):
        return tuple((sum(axis),) for axis in axes)
    size = cell_bytes or field.dtype.itemsize

    def room(axis: int, most_cells: int) -> int:
        others = math.prod(max(lengths) for i, lengths in enumerate(axes) if i != axis)
        return max(most_cells // others, 1)

    # Rows are contiguous in a block, so the first axes are split and the last ones are joined.
    for axis in range(len(axes)):
        axes[axis] = _split(axes[axis], room(axis, _LARGEST_BYTES // size))
    enough = min(_ENOUGH_BYTES // size, cells // _ENOUGH_CHUNKS)
    for axis in reversed(range(len(axes))):
        axes[axis] = _join(axes[axis], room(axis, enough))
    return tuple(map(tuple, axes))


def _cuts(starts: NDArray[np.int64], counts: NDArray[np.int64], length: int) -> list[int]:
    """The lengths between those edges along one axis that run through no block."""
    starts, stops = np.sort(starts), np.sort(starts + counts)
    edges = np.unique(np.concatenate([starts, stops]))
    crossing = np.searchsorted(starts, edges, "left") - np.searchsorted(stops, edges, "right")
    inner = edges[(crossing == 0) & (edges > 0) & (edges < length)]
    lengths: list[int] = np.diff(inner, prepend=0, append=length).tolist()
    return lengths


def _split(lengths: Sequence[int], most: int) -> list[int]:
    result = []
    for length in lengths:
        count = -(-length // most)
        result += [length // count + (part < length % count) for part in range(count)]
    return result


def _join(lengths: Sequence[int], most: int) -> list[int]:
    result = [lengths[0]]
    for length in lengths[1:]:
        if result[-1] + length <= most:
            result[-1] += length
        else:
            result.append(length)
    return result

"""Reads the values that ``bp5 plot`` draws of a selection, in bounded memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5.analysis import pieces
from bp5.cli._selection import Part

_PIECE_CELLS = 2**22


def real_values(part: Part, ranges: tuple[range, ...]) -> NDArray[np.float64]:
    """Magnitudes of complex numbers, and NaN where nothing was written."""
    read = part.read(ranges)
    values = np.abs(read.data) if read.dtype.kind == "c" else read.data
    result: NDArray[np.float64] = np.where(read.mask, np.nan, values.astype("f8"))
    return result * part.field.unit_SI


def thinned(part: Part, most: int) -> Part:
    """With a stride that leaves at most `most` cells along each axis."""
    return part._replace(ranges=tuple(r[:: max(-(-len(r) // most), 1)] for r in part.ranges))


def middle_slice(part: Part) -> Part:
    """The part cut to two axes: those of one cell go first, and then the first ones."""
    spare = max(len(part.kept) - 2, 0)
    cut = sorted(part.kept, key=lambda axis: len(part.ranges[axis]) > 1)[:spare]
    ranges = (r[len(r) // 2 :][:1] if axis in cut else r for axis, r in enumerate(part.ranges))
    return part._replace(ranges=tuple(ranges), kept=tuple(a for a in part.kept if a not in cut))


def _written_pieces(part: Part) -> Iterator[tuple[range, ...]]:
    """Pieces that hold every value of the part. Of a constant, that is one cell."""
    if part.block is not None:
        return pieces(part.ranges, _PIECE_CELLS)
    if not part.field.arrays:
        return pieces([chosen[:1] for chosen in part.ranges], 1)
    if part.modes:  # The first mode need not be written wherever the others are.
        return pieces(part.ranges, _PIECE_CELLS)
    return part.field.written_pieces(part.ranges, _PIECE_CELLS)


def envelope(part: Part, cells_per_bin: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The min and max of each bin along a line, so that no peak is lost."""
    line = part.ranges[axis := part.kept[0]]
    lows, highs = np.full((2, -(-len(line) // cells_per_bin)), np.nan)
    if not part.field.arrays:
        lows[:], highs[:] = value_range(part)
        return lows, highs
    for ranges in _written_pieces(part):
        values = real_values(part, ranges).ravel()
        first_bin, into_it = divmod(line.index(ranges[axis][0]), cells_per_bin)
        firsts = np.arange(-into_it, values.size, cells_per_bin).clip(min=0)
        bins = slice(first_bin, first_bin + len(firsts))
        lows[bins] = np.fmin(lows[bins], np.fmin.reduceat(values, firsts))
        highs[bins] = np.fmax(highs[bins], np.fmax.reduceat(values, firsts))
    return lows, highs


def value_range(part: Part) -> tuple[float, float]:
    """From the metadata, if the part is a whole array whose min/max are known."""
    field = part.field
    is_whole = tuple(map(len, part.ranges)) == field.shape and all(part.ranges)
    if is_whole and not part.modes and field.has_bounds and not field.may_overlap:
        low, high = sorted(float(bound) * field.unit_SI for bound in field.bounds())
        return low, high
    low = high = np.nan
    for ranges in _written_pieces(part):
        values = real_values(part, ranges)
        low = np.fmin.reduce(values, axis=None, initial=low)
        high = np.fmax.reduce(values, axis=None, initial=high)
    return low, high

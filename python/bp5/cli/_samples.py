"""Reads as much of a selection as a picture can show, in SI units and bounded memory."""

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


def envelope(part: Part, cells_per_bin: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The min and max of each bin along a line, so that no peak is lost."""
    lows, highs = [], []
    for ranges in pieces(part.ranges, max(_PIECE_CELLS // cells_per_bin, 1) * cells_per_bin):
        values = real_values(part, ranges).ravel()
        firsts = np.arange(0, values.size, cells_per_bin)
        lows.append(np.fmin.reduceat(values, firsts))
        highs.append(np.fmax.reduceat(values, firsts))
    return np.concatenate(lows), np.concatenate(highs)


def value_range(part: Part) -> tuple[float, float]:
    """From the metadata, if the part is a whole array whose min/max are known."""
    field = part.field
    is_whole = tuple(map(len, part.ranges)) == field.shape and all(part.ranges)
    if is_whole and field.has_bounds and not field.may_overlap:
        low, high = sorted(float(bound) * field.unit_SI for bound in field.bounds())
        return low, high
    low = high = np.nan
    for ranges in pieces(part.ranges, _PIECE_CELLS):
        values = real_values(part, ranges)
        low = np.fmin.reduce(values, axis=None, initial=low)
        high = np.fmax.reduce(values, axis=None, initial=high)
    return low, high

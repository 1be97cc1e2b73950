"""A variable in one step, or an openPMD component in one iteration, behind one interface."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.boxes import tiles

if TYPE_CHECKING:
    from bp5.openpmd import RecordComponent

Ranges: TypeAlias = Sequence[range]
"""The chosen indices along each axis."""


def slices_of(ranges: Ranges) -> tuple[slice, ...]:
    return tuple(
        slice(r.start, r.stop if r.stop >= 0 else None, r.step) if r else slice(0) for r in ranges
    )


def pieces(ranges: Ranges, most_cells: int) -> Iterator[tuple[range, ...]]:
    """Cut a selection into parts of at most `most_cells`, in row-major order."""
    for box in tiles([len(chosen) for chosen in ranges], most_cells):
        yield tuple(chosen[side] for chosen, side in zip(ranges, box, strict=True))


@dataclass(eq=False)
class Field:
    """It can be pickled. Values are as stored: multiply by `unit_SI` for SI units."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None
    arrays: list[bp5.Array]
    """Several if its blocks lie in several steps, and none if it is a constant."""
    constant: Any = None
    """The value of a scalar, or of every cell."""
    unit_SI: float = 1.0

    @classmethod
    def of(cls, source: "bp5.Array | RecordComponent") -> "Field":
        if isinstance(source, bp5.Array):
            if source.kind == "scalar":
                return cls(source.name, source.dtype, (), [], source[()])
            return cls(source.name, source.dtype, source.shape, [source])
        shape, arrays = tuple(source.shape), source.arrays
        if arrays and arrays[-1].ndim:
            return cls(source.path, source.dtype, shape, arrays, None, source.unit_SI)
        value = arrays[-1][()] if arrays else source.attrs["value"]
        return cls(source.path, source.dtype, shape, [], np.ravel(value)[0], source.unit_SI)

    @cached_property
    def boxes(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """As `bp5.Array.block_boxes`. A constant is one block."""
        if not self.arrays:
            whole = np.array([self.shape], np.int64)
            return np.zeros_like(whole), whole
        if len(self.arrays) == 1:
            return self.arrays[0].block_boxes
        starts, rows = [], 0
        for array in self.arrays:
            starts.append(array.block_boxes[0].copy())
            starts[-1][:, 0] += rows
            rows += len(array) if array.kind == "joined" else 0
        return np.concatenate(starts), np.concatenate([a.block_boxes[1] for a in self.arrays])

    @cached_property
    def _findings(self) -> set[str]:
        if len(self.arrays) > 1:
            return {"inconsistency", "remark"}  # Nothing checks blocks across steps.
        return {finding.severity for array in self.arrays for finding in array.check()}

    @property
    def may_overlap(self) -> bool:
        return "inconsistency" in self._findings

    @property
    def may_have_gaps(self) -> bool:
        return bool(self._findings)

    @property
    def has_bounds(self) -> bool:
        """Whether `bounds` are the very min and max of the blocks."""
        known = (array.minmax is not None and not array.may_be_lossy for array in self.arrays)
        return self.dtype.kind in "biuf" and all(known)

    def bounds(self) -> tuple[Any, Any]:
        """As `bp5.Array.bounds`."""
        pairs = [array.bounds() for array in self.arrays] or [(self.constant, self.constant)]
        return min(low for low, _ in pairs), max(high for _, high in pairs)

    def block_bounds(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """As `bp5.Array.block_bounds`. Not for a constant."""
        lows, highs = zip(*(array.block_bounds() for array in self.arrays), strict=True)
        return np.concatenate(lows), np.concatenate(highs)

    def read_block(self, block: int, ranges: Ranges) -> NDArray[Any]:
        """Read cells of one block, by their indices in the whole."""
        if not self.arrays:
            return self.read(ranges)
        start = self.boxes[0][block].tolist()
        own = [
            range(r.start - at, r.stop - at, r.step) for r, at in zip(ranges, start, strict=True)
        ]
        for array in self.arrays:
            if block < (count := len(array.block_boxes[1])):
                break
            block -= count
        return np.asarray(array.block(block).read(slices_of(own)))

    def read(self, ranges: Ranges, fill_value: Any = 0) -> NDArray[Any]:
        """The result keeps every axis."""
        if len(self.arrays) == 1:
            return np.asarray(self.arrays[0].read(slices_of(ranges), fill_value=fill_value))
        value = fill_value if self.arrays else self.constant
        values = np.full([len(chosen) for chosen in ranges], value, self.dtype)
        for block, place in self._meetings(ranges) if self.arrays else ():
            part = [chosen[at] for chosen, at in zip(ranges, place, strict=True)]
            values[place] = self.read_block(block, part)
        return values

    def written(self, ranges: Ranges, first_block: int = 0) -> NDArray[np.bool_]:
        """Which of the cells lie in a block, from `first_block` on. Reads no values."""
        counts = [len(chosen) for chosen in ranges]
        if first_block == 0 and not self.may_have_gaps:
            return np.ones(counts, bool)
        mask = np.zeros(counts, bool)
        for block, place in self._meetings(ranges):
            mask[place] |= block >= first_block
        return mask

    def _meetings(self, ranges: Ranges) -> Iterator[tuple[int, tuple[slice, ...]]]:
        """The blocks that hold some of the cells, and where these are in the selection."""
        starts, shapes = self.boxes
        origin, stride, count = np.array([(r.start, r.step, len(r)) for r in ranges], np.int64).T
        near = np.where(stride > 0, starts, starts + shapes - 1) - origin
        far = np.where(stride > 0, starts + shapes - 1, starts) - origin
        first, stop = np.maximum(-(-near // stride), 0), np.minimum(far // stride + 1, count)
        for block in np.flatnonzero((first < stop).all(axis=1)).tolist():
            yield block, tuple(map(slice, first[block].tolist(), stop[block].tolist()))

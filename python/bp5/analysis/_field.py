"""A variable in one step, or an openPMD component in one iteration, behind one interface."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.block_array import BlockBoxes, SpanningArray, blocks_meeting
from bp5._base.boxes import tiles
from bp5._base.forks import cached_property
from bp5._base.indexing import slice_of

if TYPE_CHECKING:
    from bp5.openpmd import RecordComponent

Ranges: TypeAlias = Sequence[range]
"""The chosen indices along each axis."""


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
    def _whole(self) -> SpanningArray:
        return SpanningArray(self.arrays)

    @cached_property
    def boxes(self) -> BlockBoxes:
        """As `bp5.Array.block_boxes`. A constant is one block."""
        if self.arrays:
            return self._whole.block_boxes
        shapes = np.array([self.shape], np.int64)
        return np.zeros_like(shapes), shapes

    @cached_property
    def _checked(self) -> list[bp5.Finding]:
        return self.arrays[0].check() if self.arrays else []

    @property
    def may_overlap(self) -> bool:
        """Nothing checks blocks across steps."""
        return len(self.arrays) > 1 or any(f.severity == "inconsistency" for f in self._checked)

    @property
    def may_have_gaps(self) -> bool:
        """Blocks that overlap can hide a gap from the count of cells."""
        return self.may_overlap or any(finding.missing_cells for finding in self._checked)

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
        return self._whole.read_block(block, ranges) if self.arrays else self.read(ranges)

    def read(self, ranges: Ranges, fill_value: Any = 0) -> NDArray[Any]:
        """The result keeps every axis."""
        if not self.arrays:
            return np.full([len(chosen) for chosen in ranges], self.constant, self.dtype)
        array = self.arrays[0] if len(self.arrays) == 1 else self._whole
        return np.asarray(array.read(tuple(map(slice_of, ranges)), fill_value=fill_value))

    def written(self, ranges: Ranges, first_block: int = 0) -> NDArray[np.bool_]:
        """Which of the cells lie in a block, from `first_block` on. Reads no values."""
        counts = [len(chosen) for chosen in ranges]
        if first_block == 0 and not self.may_have_gaps:
            return np.ones(counts, bool)
        mask = np.zeros(counts, bool)
        for block, place in blocks_meeting(self.boxes, ranges):
            mask[place] |= block >= first_block
        return mask

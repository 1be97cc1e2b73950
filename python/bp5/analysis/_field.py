"""A variable in one step, or an openPMD component in one iteration, behind one interface."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.block_array import SpanningArray
from bp5._base.block_index import BlockBoxes
from bp5._base.boxes import shape_of, tiles
from bp5._base.forks import cached_property
from bp5._base.indexing import slice_of

if TYPE_CHECKING:
    from bp5.openpmd import RecordComponent

Ranges: TypeAlias = Sequence[range]
"""The chosen indices along each axis."""
Chosen: TypeAlias = range | NDArray[np.intp]

_SMALL_GAP = 8
_CELLS_WORTH_A_READ = 2**14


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

    def read(self, ranges: Sequence[Chosen], fill_value: Any = 0) -> NDArray[Any]:
        """The result keeps every axis. Any axis may have an ascending array for a range."""
        if not self.arrays:
            return np.full([len(chosen) for chosen in ranges], self.constant, self.dtype)
        lists = {axis: c for axis, c in enumerate(ranges) if not isinstance(c, range)}
        if len(lists) <= 1:
            array = self.arrays[0] if len(self.arrays) == 1 else self._whole
            index = tuple(slice_of(c) if isinstance(c, range) else c for c in ranges)
            return np.asarray(array.read(index, fill_value=fill_value))
        # An array takes one list, so the densest is read as ranges that span its small gaps.
        axis = min(lists, key=lambda axis: np.diff(lists[axis]).max(initial=0))
        parts = []
        for run in np.split(lists[axis], np.flatnonzero(np.diff(lists[axis]) > _SMALL_GAP) + 1):
            span = range(run[0], run[-1] + 1) if len(run) else range(0)
            values = self.read([*ranges[:axis], span, *ranges[axis + 1 :]], fill_value)
            parts.append(values.take(run - span.start, axis))
        return np.concatenate(parts, axis)

    def written(self, ranges: Ranges, first_block: int = 0) -> NDArray[np.bool_]:
        """Which of the cells lie in a block, from `first_block` on. Reads no values."""
        counts = [len(chosen) for chosen in ranges]
        if not self.arrays or (first_block == 0 and not self.may_have_gaps):
            return np.full(counts, first_block == 0)
        mask = np.zeros(counts, bool)
        for _, place in self._whole.index.meeting(ranges, first_block):
            mask[place] = True
        return mask

    def written_pieces(self, ranges: Ranges, most_cells: int) -> Iterator[tuple[range, ...]]:
        """As `pieces`, but if little of the selection is written, those of each block's part."""
        cells = math.prod(map(len, ranges))
        if cells > most_cells and self.may_have_gaps:
            places = [place for _, place in self._whole.index.meeting(ranges)]
            if sum(math.prod(shape_of(place)) + _CELLS_WORTH_A_READ for place in places) < cells:
                for place in places:
                    part = [chosen[side] for chosen, side in zip(ranges, place, strict=True)]
                    yield from pieces(part, most_cells)
                return
        yield from pieces(ranges, most_cells)

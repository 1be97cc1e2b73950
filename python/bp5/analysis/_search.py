"""One query in one step: which blocks can match, and which of their cells do."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5.analysis._compare import compare_bounds, compare_values
from bp5.analysis._expression import Comparison, Condition, Outcome, evaluate
from bp5.analysis._field import Field, pieces

_PIECE_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Candidates:
    """The blocks of one step that can match. Each array has a row per block."""

    step: int
    variable: str
    """Whose blocks these are: the first array that the query names."""
    blocks: NDArray[np.intp]
    starts: NDArray[np.int64] | None
    """None in a local array."""
    shapes: NDArray[np.int64]
    low: NDArray[Any]
    high: NDArray[Any]
    """`low` and `high` are as in `bp5.Array.block_bounds`."""

    @cached_property
    def are_known(self) -> NDArray[np.bool_]:
        """Where the bounds say more than the dtype does."""
        kind, dtype = self.low.dtype.kind, self.low.dtype
        least, most = (-np.inf, np.inf) if kind == "f" else (0, 1)
        if kind in "iu":
            least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        known: NDArray[np.bool_] = (self.low != least) | (self.high != most)
        return known


@dataclass(frozen=True, eq=False)
class Cells:
    """Matching cells of one block."""

    step: int
    block: int
    index: tuple[NDArray[np.intp], ...]
    """As from `numpy.nonzero`: in the whole array or, if that is local, in the block."""
    values: dict[str, NDArray[Any]]
    """Of every variable that the query names."""

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))


class Search:
    def __init__(self, condition: Condition, step: int, fields: dict[str, Field]) -> None:
        self._condition, self._step, self._fields = condition, step, fields
        for name, field in fields.items():
            if field.dtype.kind not in "biuf":
                raise ValueError(f"variable {name!r} cannot be compared: it holds no real numbers")
        self._name = min(fields, key=lambda n: (not fields[n].arrays, fields[n].shape == ()))
        self._lead = lead = fields[self._name]
        for name, field in fields.items():
            is_local = field.shape is None
            if field.shape not in ((), lead.shape) or (is_local and not self._is_aligned(field)):
                raise ValueError(
                    f"variables {self._name!r} and {name!r} cannot be compared cell by cell:"
                    f" their shapes differ in step {step}"
                )

    @property
    def block_count(self) -> int:
        return len(self._lead.boxes[1])

    def _is_aligned(self, field: Field) -> bool:
        """Whether it has the very blocks of the leading variable."""
        return field is self._lead or (
            bool(field.arrays) and all(map(np.array_equal, field.boxes, self._lead.boxes))
        )

    def _can_match(self, bounds: dict[str, tuple[Any, Any]]) -> Any:
        def compare(comparison: Comparison) -> Outcome:
            field = self._fields[comparison.name]
            if not field.arrays:
                return compare_values(comparison, field.constant)
            return compare_bounds(comparison, *bounds[comparison.name])

        return evaluate(self._condition, compare)[0]

    def candidates(self, use_index: bool) -> Candidates | None:
        lead = self._lead
        bounds = {name: field.bounds() for name, field in self._fields.items()}
        if use_index and not self._can_match(bounds):
            return None  # Most steps end here, before any block is looked at.
        for name, field in self._fields.items():
            if field.arrays and self._is_aligned(field):
                bounds[name] = field.block_bounds()
        starts, shapes = lead.boxes
        chosen = shapes.all(axis=1) & (self._can_match(bounds) if use_index else True)
        if not len(blocks := np.flatnonzero(chosen)):
            return None
        low, high = (np.atleast_1d(bound)[blocks] for bound in bounds[self._name])
        places = None if lead.shape is None else starts[blocks]
        return Candidates(self._step, self._name, blocks, places, shapes[blocks], low, high)

    def cells(self, blocks: NDArray[np.intp]) -> Iterator[Cells]:
        lead = self._lead
        aligned = {name for name, field in self._fields.items() if self._is_aligned(field)}
        starts, shapes = lead.boxes
        stops = starts + shapes if lead.shape is None else np.minimum(starts + shapes, lead.shape)
        stops = stops.astype(np.int64)
        for block in map(int, blocks):
            box = list(map(range, starts[block].tolist(), stops[block].tolist()))
            for ranges in pieces(box, _PIECE_CELLS):
                if (cells := self._matches(block, ranges, aligned)) is not None:
                    yield cells

    def _matches(self, block: int, ranges: tuple[range, ...], aligned: set[str]) -> Cells | None:
        counts, values = tuple(map(len, ranges)), {}
        mask = np.ones(counts, bool)
        if self._lead.may_overlap:
            mask &= ~self._lead.written(ranges, first_block=block + 1)
        for name, field in self._fields.items():
            if name in aligned:
                values[name] = field.read_block(block, ranges)
            elif field.arrays:
                values[name] = field.read(ranges)
                mask &= field.written(ranges)
            else:
                values[name] = np.broadcast_to(field.constant, counts)
        mask &= evaluate(self._condition, lambda c: compare_values(c, values[c.name]))[0]
        if not mask.any():
            return None
        # Many times faster than np.nonzero on several axes.
        found = np.unravel_index(np.flatnonzero(mask), counts) if ranges else ()
        index = tuple(at + chosen.start for at, chosen in zip(found, ranges, strict=True))
        return Cells(self._step, block, index, {name: v[mask] for name, v in values.items()})

"""One query in one step: which blocks can match, and which of their cells do."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5._base.block_array import extremes
from bp5._base.forks import cached_property
from bp5.analysis._expression import Comparison, Condition, Outcome, evaluate
from bp5.analysis._field import Field, pieces


def compare_values(comparison: Comparison, values: Any) -> Outcome:
    pivot, side = _locate(comparison.number, values.dtype)
    if comparison.operator == "==":
        true = (values == pivot) & (side == 0)
    else:
        true = _inequality(comparison.operator, side)(values, pivot)
    return true, ~true


def compare_bounds(comparison: Comparison, low: Any, high: Any) -> Outcome:
    """What values from `low` to `high` can give. Among floats NaN can always hide."""
    pivot, side = _locate(comparison.number, low.dtype)
    if comparison.operator == "==":
        some = (low <= pivot) & (pivot <= high) & (side == 0)
        every = some & (low == high)
    else:
        holds = _inequality(comparison.operator, side)
        at_low, at_high = holds(low, pivot), holds(high, pivot)
        some, every = at_low | at_high, at_low & at_high
    return some, ~every | (low.dtype.kind == "f")


def _inequality(symbol: str, side: int) -> Callable[[Any, Any], Any]:
    """The comparison with the pivot that says the same as `symbol` with the number."""
    if ">" in symbol:
        return operator.ge if side < 0 or (side == 0 and "=" in symbol) else operator.gt
    return operator.le if side > 0 or (side == 0 and "=" in symbol) else operator.lt


@lru_cache(maxsize=1024)
def _locate(number: Decimal, dtype: np.dtype[Any]) -> tuple[Any, int]:
    """A pivot of `dtype` with no other value between it and `number`, and the number's side.

    NumPy alone would compare large integers as doubles, and turn 1e-50 into a float32's 0.
    """
    if dtype.kind != "f":
        least, most = map(int, extremes(dtype))
        whole = least if number < least else most if number > most else math.floor(number)
        return dtype.type(whole), _side(number, whole)
    if number.is_infinite():
        return dtype.type(number), 0
    largest = np.finfo(dtype).max
    if number.copy_abs() > Decimal(int(largest)):
        pivot = largest if number > 0 else -largest
    else:
        pivot = dtype.type(str(number))
    # No float is 0.1, yet 0.1 must find the one that is printed so.
    is_meant = Decimal(np.format_float_scientific(pivot)) == number
    is_rounded = dtype.itemsize <= 8 and number != number.to_integral_value()
    if is_meant or (is_rounded and float(number) == float(pivot)):
        return pivot, 0
    return pivot, _side(number, Fraction(*pivot.as_integer_ratio()))


def _side(number: Decimal, pivot: int | Fraction) -> int:
    return int(number > pivot) - int(number < pivot)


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
        least, most = extremes(self.low.dtype)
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

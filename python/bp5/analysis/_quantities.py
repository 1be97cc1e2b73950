"""A number for each particle, stored or computed, and bounds for it from the blocks' min/max.

A bound goes through the very operations that a value does. Rounding keeps the order of numbers,
so no value can end up outside.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bp5.analysis._field import Field

Values: TypeAlias = NDArray[Any]
Bounds: TypeAlias = tuple[Values, Values]


@dataclass(frozen=True, eq=False)
class Stored:
    """A component, in SI units."""

    field: Field

    @property
    def fields(self) -> list[Field]:
        return [self.field]

    def _in_si(self, values: Values) -> Values:
        # Without a factor the dtype stays, so that large ids stay exact.
        return values if self.field.unit_SI == 1 else values * np.float64(self.field.unit_SI)

    def values(self, read: Callable[[Field], Values]) -> Values:
        return self._in_si(read(self.field))

    def bounds(self, bound: Callable[[Field], Bounds]) -> Bounds:
        return _span([self._in_si(end) for end in bound(self.field)])


@dataclass(frozen=True, eq=False)
class Computed:
    """A function of doubles, which is monotonic in each on either side of zero."""

    function: Callable[..., Values]
    operands: "tuple[Quantity, ...]"
    rule: Callable[..., Bounds]
    """Takes the function and the bounds of the operands."""

    @property
    def fields(self) -> list[Field]:
        return [field for operand in self.operands for field in operand.fields]

    def values(self, read: Callable[[Field], Values]) -> Values:
        return self.function(*(_doubles(operand.values(read)) for operand in self.operands))

    def bounds(self, bound: Callable[[Field], Bounds]) -> Bounds:
        pairs = (operand.bounds(bound) for operand in self.operands)
        return self.rule(self.function, *(tuple(map(_doubles, pair)) for pair in pairs))


Quantity: TypeAlias = Stored | Computed


def total(one: Quantity, other: Quantity) -> Quantity:
    return Computed(np.add, (one, other), _at_corners)


def quotient(above: Quantity, below: Quantity, factor: float = 1.0) -> Quantity:
    """``above / (below * factor)``."""
    return Computed(lambda a, b: a / (b * factor), (above, below), _beside_pole)


def power(base: Quantity, exponent: float) -> Quantity:
    return base if exponent == 1 else Computed(lambda b: b**exponent, (base,), _unknown)


def lorentz_factor(momenta: list[Quantity]) -> Quantity:
    def function(*parts: Values) -> Values:
        return np.asarray(np.sqrt(1 + sum(part * part for part in parts)))

    return Computed(function, tuple(momenta), _of_magnitudes)


def _doubles(values: Values) -> Values:
    return values.astype(np.float64, casting="same_kind", copy=False)


def _span(ends: list[Values]) -> Bounds:
    low, high = np.min(ends, axis=0), np.max(ends, axis=0)
    return _opened(low, high, np.isnan(low)) if low.dtype.kind == "f" else (low, high)


def _opened(low: Values, high: Values, where: Any) -> Bounds:
    return np.where(where, -np.inf, low), np.where(where, np.inf, high)


def _at_corners(function: Callable[..., Values], one: Bounds, other: Bounds) -> Bounds:
    return _span([function(a, b) for a in one for b in other])


def _beside_pole(function: Callable[..., Values], above: Bounds, below: Bounds) -> Bounds:
    return _opened(*_at_corners(function, above, below), (below[0] <= 0) & (below[1] >= 0))


def _of_magnitudes(function: Callable[..., Values], *parts: Bounds) -> Bounds:
    least = (np.clip(0, low, high) for low, high in parts)
    most = (np.maximum(-low, high) for low, high in parts)
    return function(*least), function(*most)


def _unknown(_: Callable[..., Values], base: Bounds) -> Bounds:
    """For functions whose rounding may not keep the order."""
    return _opened(*base, True)

"""Compares values, or bounds of values, with a number of a query, by one and the same rule."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from bp5.analysis._expression import Comparison, Outcome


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
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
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

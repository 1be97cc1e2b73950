"""Comparisons for objects that stand for values which have not been read."""

import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np


class ComparedByValue:
    """A comparison reads the values, and answers as NumPy would. The hash is the object's own."""

    __hash__ = object.__hash__

    def _compared_dtype(self) -> np.dtype[Any] | None:
        """None if the object stands for no values."""
        raise NotImplementedError

    def _compare(self, compare: Callable[[Any, Any], Any], other: Any) -> Any:
        own, theirs = self._compared_dtype(), _dtype_of(other)
        # So that looking for None or a name in a list of arrays reads nothing.
        if own is None or theirs is None or (own.kind in "OU") != (theirs.kind in "OU"):
            return NotImplemented
        if isinstance(other, ComparedByValue):
            other = np.asarray(other)[()]
        return compare(np.asarray(self)[()], other)

    # A weak dictionary compares a key with itself, and needs one truth value.
    def __eq__(self, other: object) -> Any:
        return np.True_ if other is self else self._compare(operator.eq, other)

    def __ne__(self, other: object) -> Any:
        return np.False_ if other is self else self._compare(operator.ne, other)

    def __lt__(self, other: object) -> Any:
        return self._compare(operator.lt, other)

    def __le__(self, other: object) -> Any:
        return self._compare(operator.le, other)

    def __gt__(self, other: object) -> Any:
        return self._compare(operator.gt, other)

    def __ge__(self, other: object) -> Any:
        return self._compare(operator.ge, other)


def _dtype_of(operand: object) -> np.dtype[Any] | None:
    """None for an operand that must answer for itself."""
    if isinstance(operand, ComparedByValue):
        return operand._compared_dtype()
    if isinstance(operand, numbers.Number):
        return np.dtype(float)  # Also those that NumPy would keep as objects.
    if isinstance(operand, str | list | tuple | range | np.ndarray | np.generic):
        try:
            return np.asarray(operand).dtype
        except ValueError:  # It is ragged.
            return None
    return None

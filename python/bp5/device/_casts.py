"""Changes the dtype of device arrays as NumPy would.

CuPy compiles with ``-ftz=true``, so its arithmetic takes float32 subnormals for zero. Here they are
handled as integers.
"""

from typing import Any

import numpy as np

_SIGN, _MAGNITUDE, _LEAST_NORMAL_BITS = -(2**31), 2**31 - 1, 2**23
_SUBNORMAL_UNIT, _LEAST_NORMAL = 2.0**-149, 2.0**-126


def widened(xp: Any, array: Any) -> Any:
    """float32 as float64, and complex64 as complex128. Other arrays stay as they are."""
    if array.dtype.char not in "fF":
        return array
    single = xp.ascontiguousarray(array).view(np.float32)
    double, magnitude = single.astype(np.float64), single.view(np.int32) & _MAGNITUDE
    subnormal = xp.copysign(magnitude.astype(np.float64) * _SUBNORMAL_UNIT, double)
    exact = xp.where(magnitude < _LEAST_NORMAL_BITS, subnormal, double)
    return exact.view("D" if array.dtype.kind == "c" else "d").reshape(array.shape)


def _narrowed(xp: Any, array: Any) -> Any:
    """The inverse of `widened`, which rounds to the nearest value."""
    double = xp.ascontiguousarray(array).view(np.float64)
    bits, magnitude = double.astype(np.float32).view(np.int32), xp.abs(double)
    units = xp.rint(xp.fmin(magnitude, _LEAST_NORMAL) / _SUBNORMAL_UNIT).astype(np.int32)
    exact = xp.where(magnitude < _LEAST_NORMAL, (bits & _SIGN) | units, bits)
    return exact.view("F" if array.dtype.kind == "c" else "f").reshape(array.shape)


def cast(xp: Any, array: Any, dtype: np.dtype[Any]) -> Any:
    """This takes several times the array's memory, so give it a tile."""
    if dtype.char not in "fF":
        array = widened(xp, array)
    elif array.dtype.char in "dD":
        array = _narrowed(xp, array)
    return array.astype(dtype, copy=False)

"""ADIOS2's names for types, and its ways to print values."""

from typing import Any

import numpy as np

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NAMES = {name: f"{name}_t" for name in _INTEGERS} | {
    "float32": "float",
    "float64": "double",
    "longdouble": "long double",
    "complex64": "float complex",
    "complex128": "double complex",
    "str": "string",
}
DTYPES = {name: np.dtype(own) for own, name in _NAMES.items()} | {"char": np.dtype("i1")}
_BY_DTYPE = {np.dtype(own): name for own, name in reversed(_NAMES.items())}


def name_of_stored(stored_type: str) -> str:
    """For a `bp5.Array.stored_type`."""
    return _NAMES.get(stored_type, stored_type)


def name_of_dtype(dtype: np.dtype[Any], title: str) -> str:
    name = "string" if dtype.kind == "U" else _BY_DTYPE.get(dtype.newbyteorder("="))
    if name is None:
        raise ValueError(f"{title}: ADIOS2 has no type for {dtype}")
    return name


def as_values(value: Any) -> Any:
    """An array on the host or a GPU. To ADIOS2, Python's booleans are integers."""
    if isinstance(value, np.ndarray):
        return value
    from bp5.device import DeviceArray, locate

    if isinstance(located := locate(value), DeviceArray):
        return located
    values = np.asarray(located)
    return values.astype("i8") if values.dtype == bool else values


def number_text(value: Any, style: str) -> str:
    """`style` is the format of floats: ``"e"`` or ``"g"``."""
    if isinstance(value, np.complexfloating):
        return f"({value.real:g},{value.imag:g})"
    return format(float(value), style) if isinstance(value, np.floating) else str(int(value))

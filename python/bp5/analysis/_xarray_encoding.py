"""Turns an xarray variable into what BP5 can hold, piece by piece, with xarray's CF encoders."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray
from numpy.typing import NDArray
from xarray.conventions import encode_cf_variable

from bp5._base.dimensions import FILL_VALUE, TEXT_TYPE
from bp5.analysis._xarray_parts import XVariable

MEANINGS = (
    "units", "calendar", "scale_factor", "add_offset", FILL_VALUE, "missing_value", "_Unsigned",
)  # fmt: skip
"""The attributes that say what the stored numbers stand for."""
_TIME_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


class Encoder:
    """Fixes one encoding, and raises for a piece that would need another."""

    def __init__(self, name: str, variable: XVariable, *, may_grow: bool) -> None:
        self._name, self._attrs = name, variable.attrs
        self._encoding = dict(variable.encoding)
        sample = variable[(slice(1),) * variable.ndim].compute()
        first = next(iter(sample.values.flat), None)
        self.is_text = sample.dtype.kind in "SUT" or (
            sample.dtype.kind == "O" and isinstance(first, str | bytes | None)
        )
        if self.is_text:
            kind = "S" if isinstance(first, bytes) else sample.dtype.kind
            self.attrs = self._attrs | ({TEXT_TYPE: kind} if kind in "SU" else {})
            self.dtype = np.dtype(object)
            return
        self._is_time = sample.dtype.kind in "mMO"
        if self._is_time:
            sample = sample if variable.chunks else variable  # All of them decide on the units.
            if may_grow or variable.chunks:
                self._choose_time_units(sample, has_all=not variable.chunks)
        encoded = self._encode(sample)
        if encoded.dtype.kind not in "biufc":
            raise TypeError(
                f"variable {name!r}: BP5 cannot hold the dtype {variable.dtype}, unless it holds"
                " only texts or only dates; convert it to numbers"
            )
        self.attrs, self.dtype = dict(encoded.attrs), encoded.dtype
        if self._is_time:
            kept = {key: self.attrs[key] for key in ("units", "calendar") if key in self.attrs}
            self._encoding |= kept | {"dtype": self.dtype}

    def _choose_time_units(self, sample: XVariable, *, has_all: bool) -> None:
        """xarray would take the coarsest that fit the times at hand, which later ones may not."""
        times, unit = sample.values, "s" if has_all else "us"
        if "units" in self._encoding:
            return
        if times.dtype.kind != "O":
            known = times[~np.isnat(times)]
            kind, finest = times.dtype.kind, np.datetime_data(times.dtype)[0]
            fitting = (u for u in _TIME_UNITS if (known.astype(f"{kind}8[{u}]") == known).all())
            unit = next(fitting, finest) if has_all else finest
        since = "" if times.dtype.kind == "m" else " since 1970-01-01"
        self._encoding = {"dtype": np.dtype("i8")} | self._encoding
        self._encoding["units"] = _TIME_UNITS[unit] + since

    def _encode(self, piece: XVariable) -> XVariable:
        own = xarray.Variable(piece.dims, piece.data, dict(self._attrs), dict(self._encoding))
        encoded: XVariable = encode_cf_variable(own, name=self._name)
        return encoded

    def values_of(self, piece: XVariable) -> NDArray[Any]:
        """`piece` is in memory."""
        if self.is_text:
            return np.array(list(map(self._text, piece.values.flat)), object).reshape(piece.shape)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* can't be serialized faithfully")  # See below.
            encoded = self._encode(piece)
        self.require_same(encoded.attrs, encoded.dtype)
        return np.asarray(encoded.values)

    def _text(self, value: object) -> str:
        if not isinstance(value, str | bytes):
            raise TypeError(f"variable {self._name!r} has {value!r} among its texts: use fillna")
        return str(value) if isinstance(value, str) else value.decode(errors="surrogateescape")

    def require_same(self, attrs: Mapping[str, Any], dtype: np.dtype[Any]) -> None:
        pairs = {key: (attrs.get(key), self.attrs.get(key)) for key in MEANINGS}
        if self._is_time:  # The date after "since" is ours, but xarray spells it in several ways.
            one, other = (str(units).split()[0].lower().rstrip("s") for units in pairs["units"])
            pairs["units"] = pairs["units"] if one != other else (one, other)
        for key, (one, other) in (pairs | {"dtype": (dtype.name, self.dtype.name)}).items():
            if not _is_same(one, other):
                raise ValueError(
                    f"variable {self._name!r} cannot be stored with one encoding: its {key} would"
                    f" be both {one} and {other}. Give it a wide enough `encoding` from the start"
                )


def _is_same(one: Any, other: Any) -> bool:
    if any(value is None or isinstance(value, str) for value in (one, other)):
        return type(one) is type(other) and bool(one == other)
    return np.array_equal(np.ravel(one), np.ravel(other), equal_nan=True)

"""Turns an xarray variable into what BP5 can hold, piece by piece, with xarray's CF encoders."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import xarray
from numpy.typing import NDArray

from bp5._base.dimensions import FILL_VALUE, TEXT_TYPE
from bp5.analysis._xarray_conventions import decode_cf_variable, encode_cf_variable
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
        self._is_time = self._is_appending = False
        # xarray would add NaN as a fill value, also to one that a file did without.
        if "missing_value" in {*self._attrs, *self._encoding} or "dtype" in self._encoding:
            self._encoding.setdefault(FILL_VALUE, None)
            if FILL_VALUE in self._attrs:
                del self._encoding[FILL_VALUE]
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

    def _encode(self, piece: XVariable, **changes: Any) -> XVariable:
        encoding, calendar = self._encoding | changes, self._encoding.get("calendar")
        # In the standard calendar, xarray looks for the earliest time, and fails if there is none.
        has_no_time = calendar and piece.dtype.kind == "M" and np.isnat(piece.values).all()
        if has_no_time:
            encoding["calendar"] = "proleptic_gregorian"
        own = xarray.Variable(piece.dims, piece.data, dict(self._attrs), encoding)
        encoded: XVariable = encode_cf_variable(own, name=self._name)
        encoded.attrs.update({"calendar": calendar} if has_no_time else {})
        return encoded

    @classmethod
    def for_appending(cls, name: str, variable: XVariable, stored: XVariable) -> Self:
        """`stored` is not decoded. Raises unless the result has its encoding."""
        dtype = np.dtype("i1") if stored.dtype == bool else stored.dtype
        with warnings.catch_warnings(action="ignore"):
            encoder = cls(name, variable, may_grow=True)
        if encoder.is_text != (stored.dtype.kind in "OSU"):
            raise TypeError(f"variable {name!r} is stored as {stored.dtype}, not {variable.dtype}")
        is_same = all(_is_same(stored.attrs.get(key), encoder.attrs.get(key)) for key in MEANINGS)
        if not encoder.is_text and not (is_same and encoder.dtype == dtype):
            decoded = decode_cf_variable(name, stored[(slice(1),) * stored.ndim])
            _require_like(name, variable, decoded)
            encoding = decoded.encoding | {"dtype": dtype} if stored.dtype != bool else {}
            own = xarray.Variable(variable.dims, variable._data, variable.attrs, encoding)
            encoder = cls(name, own, may_grow=True)
            encoder._require_same(stored.attrs, dtype)
        encoder._is_appending = True
        return encoder

    def values_of(self, piece: XVariable) -> NDArray[Any]:
        """`piece` is in memory."""
        if self.is_text:
            return np.array(list(map(self._text, piece.values.flat)), object).reshape(piece.shape)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* can't be serialized faithfully")  # See below.
            encoded = self._encode(piece)
        self._require_same(encoded.attrs, encoded.dtype)
        values = np.asarray(encoded.values)
        if (
            values.dtype != piece.dtype
            and piece.dtype.kind != "b"
            and "_Unsigned" not in self.attrs
        ):
            self._require_fit(piece, values)
        return values

    def _require_fit(self, piece: XVariable, values: NDArray[Any]) -> None:
        """xarray lets a number wrap around that is too large for the stored dtype."""
        is_integer = values.dtype.kind in "iu"
        if self._is_time and values.dtype.itemsize == 8:
            return
        if not is_integer and not (self._is_time and self._is_appending):
            return
        exact = self._encode(piece, dtype=np.dtype("f8")).values
        if self._is_time and not is_integer:
            is_fit = np.array_equal(values, exact, equal_nan=True)
        else:
            is_fit = bool(np.isclose(values, exact, rtol=1e-15, atol=0.51).all())
        if not is_fit:
            raise ValueError(
                f"variable {self._name!r} has values that its encoding as {values.dtype} cannot"
                " hold. Give it a wide enough `encoding`, with a _FillValue, from the start"
            )

    def _text(self, value: object) -> str:
        if not isinstance(value, str | bytes):
            raise TypeError(f"variable {self._name!r} has {value!r} among its texts: use fillna")
        return str(value) if isinstance(value, str) else value.decode(errors="surrogateescape")

    def _require_same(self, attrs: Mapping[str, Any], dtype: np.dtype[Any]) -> None:
        pairs = {key: (attrs.get(key), self.attrs.get(key)) for key in MEANINGS}
        # The date after "since" is ours, but xarray spells it in several ways.
        ticks = {str(units).partition(" ")[0].lower().rstrip("s") for units in pairs["units"]}
        if self._is_time and len(ticks) == 1:
            del pairs["units"]
        for key, (one, other) in (pairs | {"dtype": (dtype.name, self.dtype.name)}).items():
            if not _is_same(one, other):
                raise ValueError(
                    f"variable {self._name!r} cannot be stored with one encoding: its {key} would"
                    f" be both {one} and {other}. Give it a wide enough `encoding` from the start"
                )


def _require_like(name: str, new: XVariable, stored: XVariable) -> None:
    """Both are decoded."""
    if new.dtype.kind in "biufc":
        is_packed = "scale_factor" in stored.encoding  # That rounds anyway.
        is_like = np.can_cast(new.dtype, stored.dtype, "same_kind" if is_packed else "safe")
        kinds = [str(one.dtype) for one in (stored, new)]
    else:  # The class of a date tells its calendar.
        firsts = (
            next(iter(one[(slice(1),) * one.ndim].values.flat), None) for one in (stored, new)
        )
        kinds = [type(first).__name__ for first in firsts]
        is_like = kinds[0] == kinds[1] or not new.size
    if not is_like:
        raise TypeError(f"variable {name!r} is stored as {kinds[0]}, not {kinds[1]}")


def _is_same(one: Any, other: Any) -> bool:
    if any(value is None or isinstance(value, str) for value in (one, other)):
        return type(one) is type(other) and bool(one == other)
    return np.array_equal(np.ravel(one), np.ravel(other), equal_nan=True)

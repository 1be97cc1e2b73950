"""CF decoding for datasets whose writers may have used CF's names for other things."""

import warnings
from collections.abc import Mapping
from typing import Any

import xarray

from bp5.analysis._xarray_conventions import decode_cf_variable, decode_cf_variables
from bp5.analysis._xarray_parts import XVariable

_NUMBERS = ("scale_factor", "add_offset", "missing_value", "_FillValue")
_TEXTS = ("units", "calendar", "bounds", "coordinates")


def decode_leniently(
    variables: Mapping[str, XVariable], attrs: dict[str, Any], decoding: Mapping[str, Any]
) -> tuple[Mapping[Any, XVariable], dict[str, Any], set[Any]]:
    """As xarray's `decode_cf_variables`. An attribute that cannot be CF's stays as it is."""
    aside = {name: _not_cf(name, one, variables, decoding) for name, one in variables.items()}
    plain = {
        name: xarray.Variable(one.dims, one._data, _without(one.attrs, aside[name]), one.encoding)
        for name, one in variables.items()
    }
    own = {} if _names_any(attrs.get("coordinates"), variables) else _only(attrs, ["coordinates"])
    found, rest, coordinates = decode_cf_variables(plain, _without(attrs, own), **decoding)
    for name, variable in found.items():
        variable.attrs.update(aside[str(name)])
    return found, {**rest, **own}, coordinates


def _not_cf(
    name: str, variable: XVariable, others: Mapping[str, XVariable], decoding: Mapping[str, Any]
) -> dict[str, Any]:
    attrs = variable.attrs
    keys = [key for key in _TEXTS if not isinstance(attrs.get(key), str)]
    if variable.dtype.kind not in "OSU":
        keys += [key for key in _NUMBERS if isinstance(attrs.get(key), str | list)]
    if not _names_any(attrs.get("coordinates"), others):
        keys.append("coordinates")
    if "units" not in keys and "since" in attrs["units"] and decoding.get("decode_times", True):
        sample = xarray.Variable((), 0, _without(_only(attrs, ["units", "calendar"]), keys))
        try:
            with warnings.catch_warnings(action="ignore"):
                decode_cf_variable(name, sample)
        except ValueError:
            message = f"{name!r} stays in numbers: xarray knows no times in {attrs['units']!r}"
            warnings.warn(message, stacklevel=2)
            keys.append("units")
    return _only(attrs, keys)


def _names_any(text: object, variables: Mapping[str, XVariable]) -> bool:
    return isinstance(text, str) and any(name in variables for name in text.split())


def _only(attrs: Mapping[Any, Any], keys: list[str]) -> dict[str, Any]:
    return {key: attrs[key] for key in keys if key in attrs}


def _without(attrs: Mapping[Any, Any], keys: Any) -> dict[Any, Any]:
    return {key: value for key, value in attrs.items() if key not in keys}

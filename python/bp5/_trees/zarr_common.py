"""What writing and reading Zarr share: stores, and the JSON of attributes."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from zarr.storage import FsspecStore, LocalStore

from bp5._base.errors import UnsupportedError
from bp5._base.extras import load
from bp5._base.location import Location, Url
from bp5._base.remote.fsspec_source import FsspecSource

_TYPES = "bp5_types"


def store_at(place: Location, *, read_only: bool = False) -> LocalStore | FsspecStore:
    if not isinstance(place, Url):
        return LocalStore(place, read_only=read_only)
    if not isinstance(source := place.source, FsspecSource):
        raise UnsupportedError(f"{place}: unpack the archive to convert its Zarr")
    # zarr runs its own event loop, so it reaches the file system's through threads.
    wrapper = load("fsspec.implementations.asyn_wrapper", "a URL", extra="remote")
    files = wrapper.AsyncFileSystemWrapper(source.files, asynchronous=True)
    return FsspecStore(files, read_only, source.key_of(place.path))


def encode_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Strict JSON, with the dtypes of the numbers beside it."""
    types = {n: v.dtype.name for n, v in attrs.items() if not isinstance(v, str | list)}
    encoded = {n: _encode(v.tolist()) if n in types else v for n, v in attrs.items()}
    return encoded | {_TYPES: types} if types else encoded


def decode_attrs(encoded: Mapping[str, Any]) -> dict[str, Any]:
    attrs = dict(encoded)
    types = attrs.pop(_TYPES, {})
    return {name: _decode(value, types.get(name)) for name, value in attrs.items()}


def _encode(value: Any) -> Any:
    if isinstance(value, complex):
        value = [value.real, value.imag]
    if isinstance(value, list):
        return [_encode(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _decode(value: Any, type_name: str | None) -> Any:
    """What is neither text nor numbers becomes its JSON text."""
    if type_name is not None:
        dtype = np.dtype(type_name)
        if dtype.kind == "c":
            return np.array(value, np.finfo(dtype).dtype).view(dtype)[..., 0][()]
        return np.array(value, dtype)[()]
    items = value if isinstance(value, list) else [value]
    if items and all(isinstance(item, str) for item in items):
        return value
    is_numbers = all(isinstance(item, int | float) for item in items)
    return np.array(value)[()] if is_numbers else json.dumps(value)

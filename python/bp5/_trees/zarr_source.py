"""Reading Zarr 2 and 3, through zarr."""

import base64
import os
import re
import struct
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from zarr.storage import ZipStore

from bp5._base.boxes import Box
from bp5._base.dimensions import FILL_VALUE, fill_value_in
from bp5._base.errors import NotADatasetError, UnsupportedError
from bp5._base.location import Location, Url, is_zarr
from bp5._trees.source import Dimension, Remark, StoredArray, chunk_box, is_sparse, unnamed
from bp5._trees.zarr_common import decode_attrs, store_at

_NAMES = "_ARRAY_DIMENSIONS"
_ZARR_ERRORS = AttributeError, KeyError, NotImplementedError, TypeError, ValueError
_CHUNK_KEY = re.compile(r"(?:c[./])?([0-9]+(?:[./][0-9]+)*)")


@contextmanager
def open_tree(path: Location, remark: Remark) -> Iterator["ZarrReader"]:
    if not is_zarr(path):
        raise NotADatasetError(f"{path} is no Zarr store")
    with ExitStack() as cleanup:
        if isinstance(path, Url) and path.head == "zip://" and isinstance(path.archive, Path):
            store = cleanup.enter_context(ZipStore(path.archive, mode="r"))
            opening = partial(zarr.open, store, path=path.path, mode="r")
        else:
            opening = partial(zarr.open, store_at(path, read_only=True), mode="r")
        try:
            root = opening()
        except _ZARR_ERRORS as error:
            try:  # One member that zarr cannot read spoils the consolidated metadata.
                root = zarr.open_group(*opening.args, **opening.keywords, use_consolidated=False)
            except _ZARR_ERRORS:
                raise UnsupportedError(f"{path}: {_refusal(error)}") from error
        yield ZarrReader(root, path, remark)


def _refusal(error: Exception) -> str:
    cause = " ".join(str(error).split())
    return f"zarr cannot read it ({cause}); install what provides its codec or type"


class _Unreadable(NamedTuple):
    name: str
    refusal: str
    shape: tuple[int, ...] = ()


class ZarrReader:
    """A `TreeReader`."""

    is_netcdf = False

    def __init__(self, root: Any, path: Location, remark: Remark) -> None:
        self.root, self._path, self._remark = root, path, remark

    def _place_of(self, node: Any) -> Location:
        return self._path / str(node.path).removeprefix(self.root.path).lstrip("/")

    def children(self, group: Any) -> list[tuple[str, Any]]:
        # zarr fails for all if it cannot read one, or it warns and passes that one over.
        with warnings.catch_warnings(record=True) as doubts, suppress(*_ZARR_ERRORS):
            warnings.simplefilter("always")
            members = sorted(group.members(), key=lambda member: str(member[0]))
            if not any("not recognized" in str(doubt.message) for doubt in doubts):
                return members
        return list(self._one_by_one(group))

    def _one_by_one(self, group: Any) -> Iterator[tuple[str, Any]]:
        places: list[Location] = list(self._place_of(group).iterdir())
        for place in sorted(places, key=str):
            if is_zarr(place):
                try:
                    yield place.name, group[place.name]
                except _ZARR_ERRORS as error:
                    title = f"{group.name.rstrip('/')}/{place.name}"
                    yield place.name, _Unreadable(title, _refusal(error))
            elif place.name != "zarr.json" and not place.name.startswith("."):
                self._remark(f"{place.name!r} in {group.name} is left out: it is no part of Zarr")

    def attrs_of(self, owner: Any) -> dict[str, Any]:
        if isinstance(owner, _Unreadable):
            return {}
        stored = owner.attrs.asdict()
        attrs = decode_attrs(stored)
        is_array = isinstance(owner, zarr.Array)
        if is_array and _names_in_attrs(owner) is not None:
            del attrs[_NAMES]
        is_typed = FILL_VALUE in stored.get("bp5_types", {})
        if FILL_VALUE in stored and not is_typed and (is_array or "bp5_kind" in stored):
            fill = _decoded_fill(attrs[FILL_VALUE])
            fill = fill_value_in({FILL_VALUE: fill}, owner.dtype) if is_array else fill
            attrs |= {} if fill is None else {FILL_VALUE: fill}
        return attrs

    def describe(self, array: Any) -> StoredArray:
        if isinstance(array, _Unreadable):
            return StoredArray.refused(*array)
        names, attrs = _names_in_attrs(array), {}
        if names is not None and array.metadata.zarr_format == 2:
            # There xarray has no other place for it.
            fill = fill_value_in({FILL_VALUE: array.fill_value}, array.dtype)
            attrs = {} if fill is None else {FILL_VALUE: fill}
        if any(own := getattr(array.metadata, "dimension_names", None) or ()):
            names = own
        dimensions = None
        if names is not None:
            axes = enumerate(zip(names, array.shape, strict=True))
            dimensions = tuple(Dimension(name) if name else unnamed(k, n) for k, (name, n) in axes)
        return StoredArray(
            array.name,
            array.__getitem__,
            array.dtype,
            array.shape,
            array.chunks,
            dimensions,
            attrs,
            lambda: array.fill_value,
            partial(self._written, array),
        )

    def _written(self, array: Any) -> list[Box] | None:
        if (keys := _keys_below(self._place_of(array))) is None:
            return None
        unit = array.shards or array.chunks
        found = filter(None, map(_CHUNK_KEY.fullmatch, keys))
        indices = [[*map(int, re.split("[./]", key[1]))] for key in found]
        if any(len(i) != len(unit) for i in indices) or not is_sparse(
            len(indices), unit, array.shape
        ):
            return None
        return [chunk_box(map(int.__mul__, i, unit), unit, array.shape) for i in sorted(indices)]


def _keys_below(place: Location) -> list[str] | None:
    """None at a URL, where an empty listing proves nothing."""
    if isinstance(place, Path):
        folders = os.walk(place, onerror=_raise, followlinks=True)
        return [
            os.path.relpath(f"{at}/{name}", place) for at, _, names in folders for name in names
        ]
    if not isinstance(place.archive, Path):
        return None
    prefix = f"{place.path}/".lstrip("/")
    with zipfile.ZipFile(place.archive) as archive:
        return [name[len(prefix) :] for name in set(archive.namelist()) if name.startswith(prefix)]


def _raise(error: OSError) -> None:
    raise error


def _names_in_attrs(array: Any) -> Any:
    names = array.attrs.get(_NAMES)
    is_fit = isinstance(names, list | tuple) and len(names) == array.ndim
    return names if is_fit and all(isinstance(name, str) for name in names) else None


def _decoded_fill(value: Any) -> Any:
    """xarray writes a real number as the base64 of a double, and a complex one as two of those."""
    texts = [value] if isinstance(value, str) else value if isinstance(value, list) else []
    with suppress(ValueError, struct.error):
        parts = [struct.unpack("<d", base64.b64decode(text, validate=True))[0] for text in texts]
        if len(parts) in (1, 2):
            return np.float64(parts[0]) if len(parts) == 1 else np.complex128(*parts)
    return value

"""openPMD-api's JSON files, as a `TreeReader`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Box, take_boxes
from bp5._base.errors import DamagedError, NotADatasetError
from bp5._base.location import Location
from bp5._trees.source import Remark, StoredArray
from bp5.openpmd._enums import Datatype

OF_A_GROUP = ("attributes", "platform_byte_widths", "__openPMD_internal")


class _Group(NamedTuple):
    name: str
    content: dict[str, Any]


class _Dataset(NamedTuple):
    name: str
    content: dict[str, Any]
    shape: tuple[int, ...]


def load_document(path: Location) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            content = json.load(file)
        except (ValueError, RecursionError) as error:
            raise DamagedError(f"{path} is no JSON: {error}") from None
    if not isinstance(content, dict):
        raise NotADatasetError(f"{path} is no openPMD series")
    return content


@contextmanager
def open_tree(path: Location, remark: Remark) -> Iterator["JsonReader"]:
    yield JsonReader(load_document(path), remark)


class JsonReader:
    is_netcdf = False

    def __init__(self, content: dict[str, Any], remark: Remark) -> None:
        self.root, self._remark = _Group("", content), remark

    def children(self, group: _Group) -> Iterator[tuple[str, Any]]:
        for key, content in group.content.items():
            name, content = f"{group.name}/{key}", {} if content is None else content
            if key in OF_A_GROUP or not isinstance(content, dict):
                continue
            if isinstance(content.get("datatype"), str):
                yield key, _Dataset(name, content, _shape_of(content))
            else:
                yield key, _Group(name, content)

    def attrs_of(self, owner: _Group | _Dataset) -> dict[str, Any]:
        attrs, stored = {}, owner.content.get("attributes")
        for name, entry in stored.items() if isinstance(stored, dict) else ():
            try:
                attrs[name] = _attribute(entry)
            except (KeyError, TypeError, ValueError, OverflowError) as error:
                self._remark(f"attribute {name!r} of {owner.name or '/'} is left out: {error}")
        return attrs

    def describe(self, array: _Dataset) -> StoredArray:
        try:
            dtype = _dtype_of(array.content["datatype"])
            if "data" not in array.content:
                return StoredArray(array.name, _no_values, dtype, array.shape)
            values = _numbers(array.content["data"], dtype).reshape(array.shape)
        except (TypeError, ValueError, OverflowError) as error:
            raise DamagedError(f"{array.name} cannot be read: {error}") from None
        return StoredArray(
            array.name,
            lambda box: values[box].copy(),
            dtype,
            array.shape,
            fill=lambda: np.nan if dtype.kind in "fc" else 0,
            written=partial(_written_boxes, array.content["data"], array.shape),
        )


def _written_boxes(nested: Any, shape: tuple[int, ...]) -> list[Box] | None:
    """They cover the cells that are not null."""
    if 0 in shape:
        return None
    is_written = np.not_equal(np.array(nested, object), np.array(None)).reshape(*shape, -1).any(-1)
    return None if is_written.all() else list(take_boxes(is_written))


def _no_values(_: object) -> Any:
    raise DamagedError("the file is a template, which has shapes but no values")


def _shape_of(content: dict[str, Any]) -> tuple[int, ...]:
    if not isinstance(rows := content.get("data"), list):
        return tuple(np.ravel(content.get("extent", 1)).tolist())
    shape = []
    while isinstance(rows, list):
        shape.append(len(rows))
        rows = rows[0] if rows else None
    is_complex = content["datatype"] in ("CFLOAT", "CDOUBLE", "CLONG_DOUBLE")
    return tuple(shape[:-1] if is_complex and all(shape) else shape)


def _dtype_of(name: str) -> np.dtype[Any]:
    name = "DOUBLE" if name == "ARR_DBL_7" else name.removeprefix("VEC_")
    if not isinstance(dtype := getattr(Datatype, name, None), np.dtype):
        raise TypeError(f"{name!r} is no datatype of openPMD")
    return dtype


def _numbers(nested: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A null is a cell that was never written, or one that JSON cannot hold, such as NaN."""
    if dtype.kind not in "fc":
        cells = np.array(nested, object)
        return np.where(np.equal(cells, np.array(None)), 0, cells).astype(dtype)
    values = np.array(nested, np.finfo(dtype).dtype)
    return values.view(dtype)[..., 0] if dtype.kind == "c" and values.size else values.astype(dtype)


def _attribute(entry: Any) -> Any:
    """In the short form it is only the value."""
    value = entry["value"] if isinstance(entry, dict) else entry
    items = value if isinstance(value, list) else [value]
    if items and all(isinstance(item, str) for item in items):
        return value
    if isinstance(entry, dict):
        return _numbers(value, _dtype_of(entry["datatype"]))[()]
    return np.array(value, "f8" if None in items else None)[()]

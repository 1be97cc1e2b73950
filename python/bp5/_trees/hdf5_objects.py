"""Makes HDF5's datasets and attributes through h5py's low level, at a fraction of the cost."""

from functools import lru_cache
from typing import Any

import h5py  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Box, Shape, shape_of

CREATION_ORDER = h5py.h5p.CRT_ORDER_TRACKED | h5py.h5p.CRT_ORDER_INDEXED


@lru_cache(maxsize=64)
def _types_of_numbers(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    return h5py.h5t.py_create(dtype, logical=True), h5py.h5t.py_create(dtype)


@lru_cache(maxsize=8)
def _types_of_objects(_: np.dtype[Any], **metadata: Any) -> tuple[Any, Any]:
    return _types_of_numbers.__wrapped__(np.dtype(object, metadata=metadata))


def _types(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """In the file and in memory. Dtypes that differ only in their metadata compare equal."""
    if dtype.kind in "biufc" and not dtype.metadata:
        return _types_of_numbers(dtype)
    if dtype.kind == "O" and dtype.metadata:
        return _types_of_objects(dtype, **dtype.metadata)
    return _types_of_numbers.__wrapped__(dtype)


@lru_cache(maxsize=64)
def _space(shape: Shape) -> Any:
    return h5py.h5s.create_simple(shape) if shape else h5py.h5s.create(h5py.h5s.SCALAR)


@lru_cache(maxsize=64)
def _properties(is_ordered: bool, dtype: np.dtype[Any], fill: bytes | None) -> Any:
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_obj_track_times(False)
    if is_ordered:
        properties.set_attr_creation_order(CREATION_ORDER)
    if fill is not None:
        properties.set_fill_value(np.frombuffer(fill, dtype))
    return properties


_UTF8_NAME = h5py.h5p.create(h5py.h5p.LINK_CREATE)
_UTF8_NAME.set_char_encoding(h5py.h5t.CSET_UTF8)


def create_contiguous(
    file: Any, path: str, shape: Shape, dtype: np.dtype[Any], fill: Any, *, is_ordered: bool
) -> Any:
    """Takes and gives identifiers. `is_ordered` has it keep the order of its attributes."""
    properties = _properties(is_ordered, dtype, None if fill is None else fill.tobytes())
    link = None if path.isascii() else _UTF8_NAME
    return h5py.h5d.create(file, path.encode(), _types(dtype)[0], _space(shape), properties, link)


def set_attribute(owner: Any, name: str, value: Any) -> None:
    """Of an identifier that lacks it."""
    values = np.asarray(value, order="C")
    stored, in_memory = _types(values.dtype)
    attribute = h5py.h5a.create(owner, name.encode(), stored, _space(values.shape))
    attribute.write(values, in_memory)


class OpenArray:
    """For assigning to a box."""

    def __init__(self, identifier: Any, shape: Shape) -> None:
        self._identifier, self._shape = identifier, shape

    def __setitem__(self, box: Box, values: NDArray[Any]) -> None:
        if values.dtype.kind in "biufc" and values.shape == shape_of(box) == self._shape:
            whole = h5py.h5s.ALL
            self._identifier.write(
                whole, whole, np.asarray(values, order="C"), _types(values.dtype)[1]
            )
        else:
            h5py.Dataset(self._identifier)[box] = values

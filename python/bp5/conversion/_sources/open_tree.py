"""The members of an open tree, with attributes and types that BP5 holds."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from bp5._base.dimensions import FILL_VALUE, fill_value_in
from bp5._trees.source import StoredArray, TreeReader, children_of
from bp5.conversion._job import Job
from bp5.conversion._sources.tree_array import TreeArray, plain_dtype, time_attrs

_OWN = (
    "bp5_attribute_names", "bp5_dtype", "bp5_kind", "bp5_max", "bp5_min", "bp5_name",
    "bp5_step_axis", "bp5_step_dimension", "bp5_steps", "bp5_text_type",
)  # fmt: skip


class Tree:
    def __init__(self, job: Job, reader: TreeReader) -> None:
        self._job, self._reader = job, reader
        self.root, self.is_netcdf, self.describe = reader.root, reader.is_netcdf, reader.describe

    def children(self, node: Any) -> Iterator[tuple[str, Any]]:
        return children_of(self._reader, node, self._job.remark)

    def attrs(self, node: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return storable_attrs(self._job, self._reader.attrs_of(node), node.name)


def storable_attrs(
    job: Job, stored: dict[str, Any], owner: str, *, keeps_clongdouble: bool = False
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The source's attributes under their original names, and those of a conversion."""
    stored = dict(stored)
    own = {name: stored.pop(name) for name in _OWN if name in stored}
    names, attrs = json.loads(own.get("bp5_attribute_names", "{}")), {}
    for name, value in stored.items():
        if not isinstance(value, str | list):
            value, title = np.asarray(value), f"attribute {name!r} of {owner}"
            if value.dtype.kind not in "biufc" or (
                value.dtype.char == "G" and not keeps_clongdouble
            ):
                job.remark(f"{title} is left out: BP5 cannot hold its type")
                continue
            if value.ndim > 1:
                job.remark(f"{title} is flattened from the shape {value.shape}")
                value = value.ravel()
        attrs[names.get(name, name)] = value
    return attrs, own


def tree_array(stored: StoredArray, kind: str | None = None, dtype: str | None = None) -> TreeArray:
    """`kind` and `dtype` are what it had before a conversion."""
    plain = plain_dtype(stored.dtype)
    if kind is None:
        is_texts = plain.kind == "O" and len(stored.shape) == 1
        kind = "local values" if is_texts else "global" if stored.shape else "scalar"
    if dtype is not None and plain.kind in "fi":
        plain = np.dtype(dtype)
    return TreeArray(stored, plain, stored.shape, kind)


def completed(job: Job, array: TreeArray, attrs: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an array, with those that stand for its type. It gets its gaps."""
    stored = array.stored
    if times := time_attrs(stored.dtype):
        job.remark(f"the times in {stored.title} become integers with CF's units")
    for name, value in (stored.attrs | times).items():
        if name in attrs and not np.array_equal(attrs[name], value) and name != FILL_VALUE:
            job.remark(f"attribute {name!r} of {stored.title} gives way to its type's")
    attrs = attrs | stored.attrs | times
    if (fill := fill_of(attrs, array.dtype)) is not None:
        attrs[FILL_VALUE] = fill
    if array.keep_gaps(0 if fill is None else fill) and fill is not None and fill != 0:
        advice = "read it with its _FillValue as fill_value"
        job.remark(f"the unwritten cells of {stored.title} become gaps: {advice}")
    return attrs


def fill_of(attrs: dict[str, Any], dtype: np.dtype[Any]) -> Any:
    """As `fill_value_in`, but a complex one may be in two parts."""
    if (value := attrs.get(FILL_VALUE)) is None:
        return None
    if dtype.kind == "c" and np.shape(value) == (2,) and np.asarray(value).dtype.kind == "f":
        value = complex(*value)
    return fill_value_in({FILL_VALUE: value}, dtype)

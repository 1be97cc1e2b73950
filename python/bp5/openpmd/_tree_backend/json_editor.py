"""Writes the iterations of a series into a JSON file, in openPMD-api's long form."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.errors import warn
from bp5._base.location import hidden
from bp5.openpmd._enums import Datatype
from bp5.openpmd._tree_backend.editing import Entry
from bp5.openpmd._tree_backend.json_tree import OF_A_GROUP, load_document

_TYPES = {
    name: dtype
    for name, dtype in vars(Datatype).items()
    if isinstance(dtype, np.dtype) and dtype.kind != "U"
}
_NAME_OF = {dtype: name for name, dtype in reversed(_TYPES.items())}


class Editor:
    """It holds the whole document, and each `save` replaces the file in one act."""

    def __init__(self, path: Path, compression: Any) -> None:
        if compression:
            raise ValueError("JSON takes no compression")
        self._path = path.resolve()
        self._document = load_document(path) if path.exists() else {}
        widths = {name: dtype.itemsize for name, dtype in _TYPES.items()}
        self._document.setdefault("platform_byte_widths", widths)

    def put_iteration(self, base: str, entries: Sequence[Entry]) -> None:
        made = {entry.path: _content(base + entry.path, entry) for entry in entries}
        for path in filter(None, made):
            parent, _, name = path.rpartition("/")
            if name in OF_A_GROUP:
                raise bp5.UnsupportedError(f"{path}: in JSON, nothing can be named {name!r}")
            made[parent][name] = made[path]
        parent, _, name = base.rpartition("/")
        self._group(parent)[name] = made[""]

    def _group(self, path: str) -> dict[str, Any]:
        group = self._document
        for name in filter(None, path.split("/")):
            group[name] = group.get(name) or {}  # openPMD-api writes an empty one as null.
            group = group[name]
        return group

    def require_group(self, path: str) -> None:
        self._group(path)

    def remove(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        self._group(parent).pop(name, None)

    def update_root(self, attrs: Mapping[str, Any]) -> None:
        self._group("/attributes").update(_attributes("", attrs))

    def save(self) -> None:
        draft = hidden(self._path, "part")
        try:
            with draft.open("w", encoding="utf-8") as file:
                file.write(json.dumps(self._document, separators=(",", ":")))
            if self._path.exists():
                shutil.copymode(self._path, draft)
            draft.replace(self._path)
        finally:
            draft.unlink(missing_ok=True)

    def close(self) -> None:
        self._document = {}


def _content(title: str, entry: Entry) -> dict[str, Any]:
    content = {"attributes": _attributes(title, entry.attrs)} if entry.attrs else {}
    if (array := entry.array) is None:
        return content
    values = np.zeros(array.shape or (), entry.dtype)
    is_unwritten = np.ones(values.shape, bool)
    for box, piece in entry.pieces():
        values[box], is_unwritten[box] = piece, False
    cells = _cells(title, values)
    cells[is_unwritten] = None
    return content | {"datatype": _NAME_OF[values.dtype], "data": cells.tolist()}


def _attributes(owner: str, attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _attribute(f"{owner}/{name}", value) for name, value in attrs.items()}


def _attribute(title: str, value: Any) -> dict[str, Any]:
    if isinstance(value, str | list):
        return {"datatype": "STRING" if isinstance(value, str) else "VEC_STRING", "value": value}
    values = np.asarray(value)
    if values.ndim and values.dtype.kind == "b":  # openPMD-api has no such type.
        values = values.astype("u1")
    name = "VEC_" * values.ndim + _NAME_OF[values.dtype]
    if title.endswith("/unitDimension") and (name, values.size) == ("VEC_DOUBLE", 7):
        name = "ARR_DBL_7"
    return {"datatype": name, "value": _cells(title, values).tolist()}


def _cells(title: str, values: NDArray[Any]) -> NDArray[Any]:
    """As Python's objects. A complex number is a pair, and NaN is None."""
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], axis=-1)
    if values.dtype.kind != "f":
        return values.astype(object)
    with np.errstate(over="ignore"):
        doubles = values.astype("f8")
    if np.isinf(doubles).any():
        warn(f"{title}: JSON has no infinity, so NaN stands in its place")
    elif not np.array_equal(doubles, values, equal_nan=True):
        warn(f"{title}: JSON rounds a long double to a double")
    return np.where(np.isfinite(doubles), doubles.astype(object), np.array(None))

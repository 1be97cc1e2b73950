"""What NetCDF-4 means beyond HDF5: shared lengths, arrays of characters, and records."""

import codecs
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bp5._base.boxes import Box, Shape, shape_of, whole
from bp5._base.dimensions import FILL_VALUE
from bp5._trees.netcdf import DEFAULT_FILLS
from bp5._trees.source import Dimension, StoredArray
from bp5.conversion._job import Job
from bp5.conversion._sources.open_tree import fill_of

_MOST_STEPS = 10**6


def _axes(stored: StoredArray) -> list[tuple[Dimension, int]]:
    return list(zip(stored.dimensions or (), stored.shape, strict=False))


class NetcdfModel:
    def __init__(self, job: Job, variables: dict[str, StoredArray]) -> None:
        self._job = job
        self._lengths: dict[Dimension, int] = {}
        self._not_of_characters: set[Dimension] = set()
        for name, stored in variables.items():
            for axis, (dimension, length) in enumerate(_axes(stored), 1):
                self._lengths[dimension] = max(length, self._lengths.get(dimension, 0))
                if stored.dtype != "S1" or axis < len(stored.shape) or name == dimension.path:
                    self._not_of_characters.add(dimension)

    def as_meant(self, stored: StoredArray, attrs: dict[str, Any]) -> StoredArray:
        """It takes the attribute ``_Encoding`` that it has applied out of `attrs`."""
        if not stored.dimensions:
            return stored
        shape = tuple(self._lengths[d] if d.is_unlimited else n for d, n in _axes(stored))
        if shape != stored.shape:
            stored = self._padded(stored, shape, attrs)
        if stored.dtype == "S1" and _axes(stored)[-1][0] not in self._not_of_characters:
            return _joined(stored, _take_encoding(attrs))
        return stored

    def _padded(self, stored: StoredArray, shape: Shape, attrs: dict[str, Any]) -> StoredArray:
        """HDF5 holds a variable only as far as it was written."""
        fill, own = fill_of(attrs, stored.dtype), stored.fill()
        if stored.dtype.kind in "OS":
            text = attrs.get(FILL_VALUE)
            fill = text.encode(errors="surrogateescape") if isinstance(text, str) else b""
        elif fill is None:
            fill = DEFAULT_FILLS.get(stored.dtype.newbyteorder("="), 0) if own is None else own
            self._job.remark(f"{stored.title} is short, and has no _FillValue: {fill} fills it up")

        def read(box: Box) -> Any:
            values = np.full(shape_of(box), fill, stored.dtype)
            sides = zip(box, stored.shape, strict=True)
            held = tuple(slice(min(s.start, n), min(s.stop, n)) for s, n in sides)
            if all(shape_of(held)):
                values[whole(shape_of(held))] = stored.read(held)
            return values

        def written() -> list[Box] | None:
            fills = {
                np.asarray(v, stored.dtype).tobytes() for v in (fill, 0 if own is None else own)
            }
            if len(fills) == 1 and (boxes := stored.written()) is not None:
                return boxes
            return [whole(stored.shape)] if 2 * math.prod(stored.shape) < math.prod(shape) else None

        return replace(stored, shape=shape, read=read, fill=lambda: fill, written=written)

    def steps(self, variables: Collection[StoredArray]) -> tuple[set[Dimension], int]:
        """The dimensions that become the steps, which have one name, and their length."""
        uses = Counter(d for v in variables for d, n in _axes(v) if d.is_unlimited and n)
        leading = Counter(v.dimensions[0] for v in variables if v.dimensions)
        if not uses:
            return set(), 1
        best = max(uses, key=lambda d: (d.name.lower() == "time", leading[d], uses[d]))
        length = self._lengths[best]
        if length > _MOST_STEPS:
            self._job.remark(f"{best.path!r} stays an axis: {length:,} steps would be too many")
            return set(), 1
        chosen = {d for d in uses if (d.name, self._lengths[d]) == (best.name, length)}
        if others := ", ".join(repr(d.path) for d in uses if d not in chosen):
            self._job.remark(
                f"of the unlimited dimensions, {best.path!r} is the steps, not {others}"
            )
        return chosen, length


def _take_encoding(attrs: dict[str, Any]) -> str | None:
    try:
        encoding = codecs.lookup(attrs["_Encoding"]).name
    except (LookupError, TypeError):
        return None
    del attrs["_Encoding"]
    return encoding


def _joined(stored: StoredArray, encoding: str | None) -> StoredArray:
    """The characters along the last axis, as texts. Without an encoding they are bytes."""
    return StoredArray(
        stored.title,
        partial(_read_texts, stored, encoding or "utf-8"),
        np.dtype(object if encoding else bytes),
        stored.shape[:-1],
        stored.chunks and stored.chunks[:-1],
        stored.dimensions and stored.dimensions[:-1],
        refusal=stored.refusal,
    )


def _read_texts(stored: StoredArray, encoding: str, box: Box) -> Any:
    if not (length := stored.shape[-1]):
        return np.full(shape_of(box), "", object)
    joined = np.ascontiguousarray(stored.read((*box, slice(0, length)))).view(f"S{length}")
    texts = [text.decode(encoding, "surrogateescape") for text in joined.ravel().tolist()]
    return np.array(texts, object).reshape(shape_of(box))

"""An array of a tree as a `BlockArray`, in types that BP5 holds."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.block_index import BlockBoxes
from bp5._base.boxes import Box, Shape, box_at, shape_of, start_of, whole
from bp5._base.dimensions import FILL_VALUE
from bp5._trees.source import StoredArray
from bp5.conversion._chunking import slices

_LEAST_SPARSE_BYTES = 2**24
"""A smaller array is stored whole, so that it reads the same with any `fill_value`."""
_READ_AHEAD_BYTES = 2**18
_TIME_UNITS = {
    "D": "days", "h": "hours", "m": "minutes", "s": "seconds",
    "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds",
}  # fmt: skip


def plain_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Object for any text, and integers for times. Other objects become opaque."""
    if dtype.names is not None:
        return np.dtype([(n, plain_dtype(dtype[n].base), dtype[n].shape) for n in dtype.names])
    if dtype.kind == "O" and dtype.metadata and dtype.metadata.get("vlen") not in (str, bytes):
        return np.dtype("V1")
    return np.dtype(object if dtype.kind in "OSTU" else "i8" if time_attrs(dtype) else dtype)


def time_attrs(dtype: np.dtype[Any]) -> dict[str, Any]:
    """What makes its integers times again, by CF."""
    if dtype.names is not None:
        fields = ((key, time_attrs(dtype[key].base)) for key in dtype.names)
        return {f"{key}/{name}": value for key, attrs in fields for name, value in attrs.items()}
    unit, count = np.datetime_data(dtype) if dtype.kind in "mM" else ("", 1)
    if unit not in _TIME_UNITS or count != 1:
        return {}
    attrs = {"units": _TIME_UNITS[unit], FILL_VALUE: np.int64(np.iinfo("i8").min)}
    since = {"units": f"{_TIME_UNITS[unit]} since 1970-01-01", "calendar": "proleptic_gregorian"}
    return attrs | since if dtype.kind == "M" else attrs


def _assign(out: NDArray[Any], values: Any) -> None:
    if out.dtype.names is not None:
        for key in out.dtype.names:
            _assign(out[key], values[key])
    elif out.dtype.kind == "O":
        out.flat[:] = [
            text.decode(errors="surrogateescape") if isinstance(text, bytes) else str(text)
            for text in np.asarray(values, object).flat
        ]
    else:
        out[...] = np.reshape(values, out.shape)


@dataclass
class TreeArray:
    """A `BlockArray`, or one of its blocks."""

    stored: StoredArray
    dtype: np.dtype[Any]
    shape: Shape
    kind: str
    """Also ``"text"``, for what `text_attrs` is to hold."""
    is_labelled: bool = False
    sparse: BlockBoxes | None = None
    """The blocks, unless one covers all."""
    step: tuple[int, int] | None = None
    """An axis of the stored array that this one lacks, and the index along it."""
    origin: Shape | None = None
    """Of a block."""
    minmax = None

    @classmethod
    def holding(cls, title: str, values: NDArray[Any]) -> "TreeArray":
        stored = StoredArray(title, values.__getitem__, values.dtype, values.shape)
        return cls(stored, values.dtype, values.shape, "global")

    @property
    def refusal(self) -> str | None:
        return self.stored.refusal

    @property
    def block_boxes(self) -> BlockBoxes:
        return self.sparse or _from_zero([self.shape])

    def block(self, index: int) -> "TreeArray":
        if self.sparse is None:
            return self
        origin, shape = (tuple(table[index].tolist()) for table in self.sparse)
        return replace(self, shape=shape, sparse=None, origin=origin)

    def check(self) -> list[bp5.Finding]:
        return []

    @property
    def may_have_gaps(self) -> bool:
        size = math.prod(self.shape) * self.dtype.itemsize
        return size >= _LEAST_SPARSE_BYTES and not (self.dtype.hasobject or self.refusal)

    def keep_gaps(self, *marks: Any) -> bool:
        """If it is huge and mostly unwritten, and those cells read as one of `marks`."""
        if not self.may_have_gaps:
            return False
        fill = np.zeros((), self.dtype)
        if (chosen := self.stored.fill()) is not None:
            _assign(fill, chosen)
        if self.dtype.names is not None:
            is_marked = fill == np.zeros_like(fill)
        else:
            is_marked = any(np.array_equal(fill, mark, equal_nan=True) for mark in marks)
        if is_marked and (boxes := self.stored.written()) is not None:
            starts, shapes = ([*map(part, boxes)] for part in (start_of, shape_of))
            self.sparse = _blocks(starts, shapes, len(self.shape))
        return self.sparse is not None

    def row(self, axis: int, index: int) -> "TreeArray":
        shape, sparse = self.shape[:axis] + self.shape[axis + 1 :], None
        if self.sparse is not None and shape:
            first, count = (table[:, axis] for table in self.sparse)
            met = (first <= index) & (index < first + count)
            starts, shapes = (np.delete(table[met], axis, 1) for table in self.sparse)
            sparse = _blocks(starts, shapes, len(shape))
        step = axis, index
        return TreeArray(self.stored, self.dtype, shape, self.kind, self.is_labelled, sparse, step)

    def read_ahead(self, axis: int, most_bytes: int) -> None:
        """Read several rows at once, if they are small or share their chunks."""
        stored = self.stored
        size = max(1, math.prod(self.shape) // max(1, self.shape[axis]) * self.dtype.itemsize)
        chunk = stored.chunks[axis] if stored.chunks else 1
        count = min(most_bytes // size, chunk * max(1, _READ_AHEAD_BYTES // (size * chunk)))
        if count > 1 and not self.dtype.hasobject:
            self.stored = replace(stored, read=_Rows(stored, axis, count).read)

    def read(self, box: Box, *, out: Any = None) -> None:
        if self.origin is not None:
            box = box_at([*map(int.__add__, self.origin, start_of(box))], shape_of(box))
        if self.step is not None:
            axis, index = self.step
            box, out = (
                (*box[:axis], slice(index, index + 1), *box[axis:]),
                np.expand_dims(out, axis),
            )
        unit = self.stored.chunks or (1,) * len(box)
        for part, place in slices(box, unit, self.dtype.itemsize, out.nbytes):
            _assign(out[place], self._values(part))

    def _values(self, box: Box) -> Any:
        try:
            return self.stored.read(box)
        except (bp5.Error, MemoryError):
            raise
        except Exception as error:  # Each codec has its own.
            if isinstance(error, OSError) and error.errno:
                raise
            cause = " ".join(str(error).split())
            message = f"{self.stored.title} cannot be read ({cause}); leave it out"
            raise bp5.DamagedError(message) from error


class _Rows:
    """Keeps the latest run of rows."""

    def __init__(self, stored: StoredArray, axis: int, count: int) -> None:
        self._stored, self._axis, self._count = stored, axis, count
        self._latest: tuple[int, Any] = -1, None

    def read(self, box: Box) -> Any:
        axis, shape, (held, values) = self._axis, self._stored.shape, self._latest
        first = box[axis].start // self._count * self._count
        if held != first:
            self._latest = -1, (values := None)  # The old ones go first.
            run = slice(first, min(first + self._count, shape[axis]))
            values = self._stored.read((*whole(shape[:axis]), run, *whole(shape[axis + 1 :])))
            self._latest = first, values
        row = box[axis].start - first
        return values[(*box[:axis], slice(row, row + 1), *box[axis + 1 :])]


class LocalArray:
    """As a local `BlockArray`."""

    kind, shape = "local", None

    def __init__(self, blocks: list[TreeArray]) -> None:
        self.block, self.block_boxes = blocks.__getitem__, _from_zero([b.shape for b in blocks])
        self.dtype = blocks[0].dtype if blocks else np.dtype("f8")


def _from_zero(shapes: list[Shape]) -> BlockBoxes:
    table = np.array(shapes, np.int64)
    return np.zeros_like(table), table


def _blocks(starts: Any, shapes: Any, ndim: int) -> BlockBoxes:
    if not len(starts):
        return _from_zero([(0,) * ndim])  # An empty block keeps the variable.
    return np.array(starts, np.int64), np.array(shapes, np.int64)

"""A record component: one array of a series."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

import bp5
from bp5._base.block_array import SpanningArray, places_of
from bp5._base.comparing import ComparedByValue
from bp5._base.indexing import REVERSED, parse_index
from bp5.device import DeviceArray, locate
from bp5.openpmd._enums import SCALAR
from bp5.openpmd._errors import ErrorWrongAPIUsage, OutsideError
from bp5.openpmd._model.context import WriteContext
from bp5.openpmd._model.descriptors import JOINED, ChunkInfo, Dataset, Span
from bp5.openpmd._model.node import Node, Standard, set_member

_BOOL = np.dtype(bool)


def _stored_shape(attrs: dict[str, Any]) -> list[int] | None:
    shape: list[int] = np.ravel(attrs.get("shape", ())).astype("u8").tolist()
    return shape if shape and "value" in attrs and JOINED not in shape else None


def _check_box(path: str, start: Sequence[int], count: Sequence[int], shape: Sequence[int]) -> None:
    fits = len(start) == len(count) == len(shape)
    for axis, first in enumerate(start if fits else ()):  # Quicker than a generator.
        if not 0 <= first <= first + count[axis] <= shape[axis]:
            fits = False
    if not fits:
        raise OutsideError(
            f"{path}: the chunk {list(count)} at {list(start)} does not fit the shape {list(shape)}"
        )


def _is_everything(index: Any) -> bool:
    parts = index if isinstance(index, tuple) else (index,)
    return all(part is ... or (isinstance(part, slice) and part == slice(None)) for part in parts)


def _as_array(data: Any) -> Any:
    data = locate(data)
    return data if isinstance(data, DeviceArray) else np.asanyarray(data)


def _are_equal(one: Any, other: Any) -> bool:
    return one.equals(other) if isinstance(one, DeviceArray) else np.array_equal(one, other)


def _cast(array: Any, dtype: np.dtype[Any]) -> Any:
    """None if more than precision would be lost."""
    if (array.dtype.kind, array.dtype.itemsize) == (dtype.kind, dtype.itemsize):
        return array
    if array.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf"):
        return None
    with np.errstate(invalid="ignore"):
        converted = array.astype(dtype)
    return converted if dtype.kind in "fc" or _are_equal(converted, array) else None


def _copy_into(out: Any, values: Any) -> None:
    target = locate(out, is_out=True)
    if target.shape != np.shape(values):
        raise ValueError(
            f"out has the shape {target.shape}, but the selection has {np.shape(values)}"
        )
    if not isinstance(target, DeviceArray):
        np.copyto(target, values)
    elif np.can_cast(values.dtype, target.dtype, "same_kind"):
        target.set(np.asarray(values))
    else:
        raise TypeError(f"out has the dtype {target.dtype}, which cannot take {values.dtype}")


class RecordComponent(Node, ComparedByValue):
    """Loads are valid at once, and a stored buffer can be reused at once."""

    SCALAR = SCALAR
    unit_SI = Standard("unitSI", "f8", default=1.0)

    # While writing.
    _dtype: np.dtype[Any] | None = None
    _shape: tuple[int, ...] | None = None
    _value: NDArray[Any] | None = None
    _codec: Any = None
    _is_stored = False
    _is_fixed = False
    """It is stored as a joined array, whose cells have no place that a chunk could name."""

    @property
    def arrays(self) -> list[bp5.Array]:
        """One array for each step that holds some of its chunks. A constant has none."""
        stored = self._context.stored or self._pending.stored_values(self._path)
        load = stored.variables.get(self._path) if self._value is None else None
        return [] if load is None else load()

    @property
    def array(self) -> bp5.Array | None:
        """The array that holds all its values. None for a constant, or if it takes several."""
        arrays = self.arrays
        return arrays[0] if len(arrays) == 1 and arrays[0].ndim > 0 else None

    @property
    def has_values(self) -> bool:
        return True

    def _constant_value(self) -> NDArray[Any]:
        if self._value is not None:
            return self._value
        if "value" not in self._attrs:
            raise ErrorWrongAPIUsage(f"{self._path} has no values of its own")
        if (value := np.ravel(self._attrs["value"])).size == 0 or (value != value[0])[1:].any():
            raise bp5.DamagedError(f"the constant {self._path} has {value.size} values")
        return value[0, ...]

    @property
    def constant(self) -> bool:
        if (stored := self._context.stored) is None:
            return self._value is not None or self.empty
        return self._path not in stored.variables and "value" in self._attrs

    @property
    def empty(self) -> bool:
        return (self._context.stored is not None or self._shape is not None) and 0 in self.shape

    @property
    def shape(self) -> list[int]:
        if (stored := self._context.stored) is None:
            return list(self._shape or [1])
        if arrays := self.arrays:
            return list(SpanningArray(arrays).shape)
        self._constant_value()  # Raises if it is no constant either.
        if own := _stored_shape(self._attrs):
            return own
        record = self._path.rpartition("/")[0]
        for owner in (record, record.rpartition("/")[0]):  # It is left to the siblings.
            for path in stored.paths_below(owner):
                if "particlePatches" not in path and (
                    path in stored.variables or _stored_shape(stored.attrs_of(path))
                ):
                    return RecordComponent(stored, path).shape
        raise bp5.DamagedError(f"the constant {self._path} has no shape")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        if self._context.stored is not None:
            arrays = self.arrays
            return arrays[-1].dtype if arrays else self._constant_value().dtype
        if self._dtype is None:
            raise ErrorWrongAPIUsage(f"{self._path} needs reset_dataset first")
        return self._dtype

    def _compared_dtype(self) -> np.dtype[Any] | None:
        return self.dtype if self.has_values else None

    def _compare(self, compare: Callable[[Any, Any], Any], other: Any) -> Any:
        if self._context.stored is None and (other is None or isinstance(other, Node | str)):
            return NotImplemented  # While it cannot be read, it is only an object among others.
        return super()._compare(compare, other)

    def _label(self) -> str:
        name = super()._label()
        if not self.has_values:
            return name
        try:
            return f"{name}  {self.dtype} {tuple(self.shape)}{' constant' if self.constant else ''}"
        except bp5.Error:
            return f"{name}  without values"

    def available_chunks(self) -> list[ChunkInfo]:
        if not (arrays := self.arrays) or arrays[-1].ndim == 0:
            return [] if self.empty else [ChunkInfo([0] * self.ndim, self.shape)]
        places = getattr(arrays[0], "written_places", None)
        places = places_of(SpanningArray(arrays)) if places is None else places
        return [ChunkInfo(list(start), list(shape)) for start, shape in places if all(shape)]

    def read(
        self, index: Any = ..., *, si: bool = False, out: Any = None, fill_value: Any = 0
    ) -> Any:
        """As `bp5.Array.read`. With `si`, the values are in SI units, and so floating."""
        arrays = self.arrays
        if si and (unit := self.unit_SI) != 1:
            values = self.read(index, fill_value=fill_value) * np.float64(unit)
        elif len(arrays) == 1 and arrays[0].ndim > 0:
            if isinstance(arrays[0], bp5.Array):
                return arrays[0].read(index, out=out, fill_value=fill_value)
            values = arrays[0].read(index)
        elif arrays and arrays[-1].ndim > 0:
            values = SpanningArray(arrays).read(index, fill_value=fill_value)
        elif arrays:
            values = np.asarray(arrays[-1]).reshape(1)[index]
        else:
            values = np.broadcast_to(self._constant_value(), self.shape)[index]
            values = values if out is not None else values.copy()
        if out is None:
            return values
        _copy_into(out, values)
        return out

    def __getitem__(self, index: Any) -> Any:
        return self.read(index)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"{self._title} must be read, which makes a copy")
        return np.asarray(self.read(), dtype)

    def to_dask_array(self) -> Any:
        """As `bp5.to_dask`, in the stored units. Needs Dask."""
        return bp5.to_dask(self)

    def load_chunk(self, *arguments: Any, offset: Any = None, extent: Any = None) -> Any:
        """``load_chunk([buffer,] offset, extent)``. By default, everything."""
        given = list(arguments)
        has_buffer = len(given) + (offset is not None) + (extent is not None) == 3
        buffer = given.pop(0) if has_buffer else None
        out = locate(buffer, is_out=True)
        offset, extent = [*given, *(offset, extent)[len(given) :]]
        shape = self.shape
        start = [0] * len(shape) if offset is None else list(map(operator.index, offset))
        if extent is None or list(extent) == [JOINED]:
            extent = [n - first for first, n in zip(start, shape, strict=False)]
        _check_box(self._path, start, extent, shape)
        if out is not None and out.shape != tuple(extent) and out.flags.c_contiguous:
            out = out.reshape(extent)
        box = tuple(slice(first, first + n) for first, n in zip(start, extent, strict=True))
        values = self.read(box, out=out)
        return buffer if isinstance(values, DeviceArray) else values

    @property
    def _pending(self) -> WriteContext:
        if self._context.stored is not None:
            raise ErrorWrongAPIUsage("the series is open for reading")
        return self._context  # type: ignore[return-value]

    def _declare(self) -> WriteContext:
        """Called before the component gets values."""
        pending = self._pending
        pending.require_open()
        return pending

    def reset_dataset(self, dataset: Dataset) -> Self:
        """Set the dtype and shape. With chunks stored, the shape can only grow, on all ranks."""
        pending, shape = self._declare(), tuple(dataset.extent)
        dtype = self._dtype if dataset.dtype is None else self._storable(dataset.dtype)
        if not shape or min(shape) < 0 or JOINED in shape[1:]:
            fault = "is empty, negative, or joined along a later axis"
            raise ErrorWrongAPIUsage(f"{self._path}: the extent {list(shape)} {fault}")
        if self._is_stored and (old := self._shape) is not None:
            if dtype != self._dtype or len(shape) != len(old) or any(map(operator.lt, shape, old)):
                raise ErrorWrongAPIUsage(f"{self._path} has chunks, so it can only grow")
            if shape != old and self._is_fixed:
                raise self._refusal_of_change()
            if shape != old:
                pending.resize(self._path, shape)
        else:
            set_member(self, "_codec", pending.codec_for(self._path, dtype, dataset.options))
        set_member(self, "_dtype", dtype)
        set_member(self, "_shape", shape)
        return self

    def _refusal_of_change(self) -> Exception:
        return bp5.UnsupportedError(f"{self._path} is joined, so read_write cannot change it")

    def _storable(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        if dtype.kind not in "biufc" or dtype.char == "e":
            raise TypeError(f"{self._title}: openPMD cannot store the dtype {dtype}")
        if dtype.char == "G" and not self._pending.has_clongdouble:
            raise TypeError(f"{self._title}: BP5 cannot store the dtype {dtype}")
        return dtype if dtype.isnative else dtype.newbyteorder()

    def make_constant(self, value: Any) -> Self:
        """Without `reset_dataset`, it takes the shape of the others in its mesh or species.

        A value that the declared dtype cannot hold brings its own. A letter stands for its code.
        """
        self._declare()
        if self._is_stored:
            raise ErrorWrongAPIUsage(f"{self._path} has chunks, so it cannot become constant")
        if isinstance(located := locate(value), DeviceArray):
            value = located.get()
        if isinstance(value, str) and len(value) == 1 and self._dtype in ("i1", "u1"):
            value = ord(value)
        own = np.asanyarray(value)
        constant = None if self._dtype is None else _cast(own, self._dtype)
        if constant is None:
            constant = own.astype(dtype := self._storable(own.dtype))
            self._dtype = dtype
        constant = np.array(constant).reshape(())
        self._value = self._context.check_attribute(self._path, "value", constant)
        self._pending.note_component()
        return self

    def make_empty(self, dtype: DTypeLike, ndim: int = 1) -> Self:
        self._pending.note_component()
        return self.reset_dataset(Dataset(dtype, [0] * ndim))

    def _converted(self, data: Any) -> Any:
        """A NumPy array or a `DeviceArray`, of the component's dtype."""
        if type(data) is np.ndarray and data.dtype is self._dtype:
            return data
        array, dtype = _as_array(data), self.dtype
        if (converted := _cast(array, dtype)) is not None:
            return converted
        raise TypeError(
            f"{self._title} has the dtype {dtype}, which cannot hold these values of {array.dtype}"
        )

    def store_chunk(self, array: Any = None, offset: Any = None, extent: Any = None) -> Span | None:
        """Store `array` at `offset`, and be done with it. Not collective.

        ``store_chunk(offset, extent)`` returns a `Span` to fill.
        """
        is_ready = self._shape is not None and self._value is None
        if is_ready and extent is None and type(array) is np.ndarray and array.dtype is self._dtype:
            self._store(array, offset)
            return None
        pending, shape = self._pending, self._shape
        if shape is None or not is_ready:
            raise ErrorWrongAPIUsage(
                f"{self._path} needs reset_dataset first, and cannot be constant"
            )
        if array is None or (
            isinstance(array, list | tuple) and extent is None and offset is not None
        ):
            offset, extent = (offset, extent) if array is None else (array, offset)
            buffer = np.zeros(shape if extent is None else extent, self.dtype)
            start = None if offset is None else tuple(offset)  # The caller may reuse its list.
            pending.at_flush(lambda: self._store(buffer, start))
            return Span(buffer)
        data = self._converted(array)
        if extent is not None and tuple(extent) != data.shape and list(extent) != [JOINED]:
            if math.prod(extent) != data.size:
                raise ErrorWrongAPIUsage(
                    f"{self._path}: {data.size} values cannot fill the extent {list(extent)}"
                )
            data = data.reshape(extent)
        self._store(data, offset)
        return None

    def _store(self, data: Any, offset: Any) -> None:
        shape = self._shape
        assert shape is not None
        if self._is_fixed:
            raise self._refusal_of_change()
        if self._dtype is _BOOL:
            raise TypeError(f"{self._title}: openPMD has the dtype bool only for constants")
        if shape[0] == JOINED:
            if (offset is not None and any(offset)) or data.shape[1:] != shape[1:] or not data.ndim:
                raise ErrorWrongAPIUsage(
                    f"{self._path} is joined: a chunk has no offset, and whole rows"
                )
            self._pending.put(self._path, data, bp5.JOINED, None, self._codec)
        else:
            start = (0,) * len(shape) if offset is None else tuple(map(operator.index, offset))
            if offset is not None or data.shape != shape:
                _check_box(self._path, start, data.shape, shape)
            if data.size == 0:
                return
            self._pending.put(self._path, data, shape, start, self._codec)
        set_member(self, "_is_stored", True)

    def assign(self, data: Any) -> None:
        """Make this component the whole of `data`."""
        data = locate(data)
        array = data if hasattr(data, "dtype") else np.asarray(data)
        if array.shape:
            self.reset_dataset(Dataset(array.dtype, array.shape)).store_chunk(array)
        else:
            self.make_constant(array)

    def __setitem__(self, index: Any, data: Any) -> None:
        if self._shape is None:
            if not _is_everything(index):
                raise ErrorWrongAPIUsage(f"{self._path} needs reset_dataset to take a part")
            self.assign(data)
            return
        if self._shape[0] == JOINED:
            if not _is_everything(index):
                raise IndexError(f"{self._title} is joined: a chunk has no offset, and whole rows")
            self.store_chunk(_as_array(data))
            return
        selection = parse_index(index, self._shape)
        start = [axis[0] for axis in selection.axes if isinstance(axis, tuple) and axis[2] == 1]
        if len(start) < len(self._shape) or REVERSED in selection.arrangement:
            raise IndexError(
                f"{self._title}: a chunk is stored through integers and slices without a step"
            )
        count = selection.counts
        kept = np.shape(selection.arrange(np.broadcast_to(False, count)))
        values = self._converted(data)
        if isinstance(values, DeviceArray):
            values = values.broadcast_to(kept) if values.shape != count else values
        elif values.shape != count:
            values = np.broadcast_to(values, kept).reshape(count)
        self.store_chunk(values, start, count)

    def _complete(self, attrs: dict[str, Any], others: Iterable[Node]) -> bool:
        """At the commit: add what makes a constant to `attrs`. Returns whether it is a variable."""
        if self._is_stored:
            return True
        shape = self._shape
        if self._value is not None or (shape is not None and 0 in shape):
            value = np.zeros((), self.dtype) if self._value is None else self._value
            attrs["value"] = self._context.check_attribute(self._path, "value", value)
            shape = shape or self._shape_among(others)
            if shape[0] != JOINED:  # Only a reader knows that length, from the others.
                attrs["shape"] = np.array(shape, "u8")
            return False
        if self._dtype is _BOOL:  # It was to be a constant, and never got its value.
            return False
        if shape is not None and self._pending.is_root:  # The variable exists, chunks or not.
            nothing = np.empty((0, *shape[1:]), self.dtype)
            place = bp5.JOINED if shape[0] == JOINED else shape
            self._pending.put(self._path, nothing, place, None, self._codec)
        return shape is not None

    def _shape_among(self, others: Iterable[Node]) -> tuple[int, ...]:
        prefix = self._pending.owner_of(self._path) + "/"
        is_patch = "/particlePatches/" in self._path
        for other in others:
            is_sibling = other._path.startswith(prefix)
            is_sibling &= ("/particlePatches/" in other._path) == is_patch
            if is_sibling and isinstance(other, RecordComponent) and other._shape is not None:
                return other._shape
        return (1,)

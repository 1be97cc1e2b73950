"""A record component: one array of a series."""

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

import bp5
from bp5.openpmd._chunks import box_of, check_box, read_chunks
from bp5.openpmd._names import SCALAR, ErrorWrongAPIUsage
from bp5.openpmd._node import Node, Standard
from bp5.openpmd._options import Options, dataset_codec

if TYPE_CHECKING:
    from bp5.openpmd._draft import Draft

_JOINED = 2**64 - 1


class Dataset:
    """The dtype and shape of a component. ``Dataset(extent)`` changes only the shape."""

    JOINED_DIMENSION = _JOINED

    def __init__(
        self, dtype: Any = None, extent: Sequence[int] | None = None, options: Options = None
    ) -> None:
        if extent is None:
            dtype, extent = None, dtype
        self.dtype: np.dtype[Any] | None = None if dtype is None else np.dtype(dtype)
        self.extent = list(map(operator.index, extent))
        self.options = options

    @property
    def rank(self) -> int:
        return len(self.extent)

    def extend(self, extent: Sequence[int]) -> Self:
        self.extent = list(map(operator.index, extent))
        return self

    def __repr__(self) -> str:
        return f"Dataset({self.dtype}, {self.extent})"


class ChunkInfo(NamedTuple):
    offset: list[int]
    extent: list[int]
    source_id: int = 0


class Span(NamedTuple):
    """A buffer to fill. It is stored at the next flush, or when the iteration closes."""

    buffer: NDArray[Any]

    def current_buffer(self) -> NDArray[Any]:
        return self.buffer


class RecordComponent(Node):
    """Loads are valid at once, and a stored buffer can be reused at once."""

    SCALAR = SCALAR
    unit_SI = Standard("unitSI", "f8", default=1.0)

    # While writing.
    _dtype: np.dtype[Any] | None = None
    _shape: tuple[int, ...] | None = None
    _value: NDArray[Any] | None = None
    _codec: Any = None
    _is_stored = False

    @property
    def arrays(self) -> list[bp5.Array]:
        """What is stored: one array for each step that holds some of it, and none for a constant."""
        listing = self._context.listing
        if listing is None:
            raise ErrorWrongAPIUsage(f"{self._path} cannot be read while the series is written")
        load = listing.variables.get(self._path)
        return [] if load is None else load()

    def _constant_value(self) -> NDArray[Any]:
        if "value" not in self._attrs:
            raise ErrorWrongAPIUsage(f"{self._path} has no values of its own")
        return np.asarray(self._attrs["value"]).reshape(())

    @property
    def constant(self) -> bool:
        if (listing := self._context.listing) is None:
            return self._value is not None or self.empty
        return self._path not in listing.variables and "value" in self._attrs

    @property
    def empty(self) -> bool:
        return (self._context.listing is not None or self._shape is not None) and 0 in self.shape

    @property
    def shape(self) -> list[int]:
        if (listing := self._context.listing) is None:
            return list(self._shape or [1])
        if arrays := self.arrays:
            if arrays[-1].kind == "joined" and len(arrays) == 1 or arrays[-1].shape:
                return list(arrays[-1].shape or ())
            return [1]
        self._constant_value()
        if "shape" in self._attrs:
            return [int(n) for n in np.ravel(self._attrs["shape"])]
        record = self._path.rpartition("/")[0]
        for owner in (record, record.rpartition("/")[0]):  # It is left to the siblings.
            for path in listing.paths_below(owner):
                if "particlePatches" not in path and (
                    path in listing.variables or "shape" in listing.attrs_of(path)
                ):
                    return RecordComponent(listing, path).shape
        raise bp5.DamagedError(f"the constant {self._path} has no shape")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        if self._context.listing is not None:
            arrays = self.arrays
            return arrays[-1].dtype if arrays else self._constant_value().dtype
        if self._dtype is None:
            raise ErrorWrongAPIUsage(f"{self._path} needs reset_dataset first")
        return self._dtype

    def available_chunks(self) -> list[ChunkInfo]:
        if not (arrays := self.arrays):
            return [] if self.empty else [ChunkInfo([0] * self.ndim, self.shape)]
        blocks = (block for array in arrays for block in array.blocks if all(block.shape))
        return [ChunkInfo(list(block.start or [0]), list(block.shape or [1])) for block in blocks]

    def read(
        self, index: Any = ..., *, si: bool = False, out: Any = None, fill_value: Any = 0
    ) -> Any:
        """As `bp5.Array.read`. With `si`, the values are in SI units, and so floating."""
        arrays = self.arrays
        if si and (unit := self.unit_SI) != 1:
            values = self.read(index, fill_value=fill_value) * np.float64(unit)
        elif len(arrays) == 1 and arrays[0].ndim > 0:
            return arrays[0].read(index, out=out, fill_value=fill_value)
        elif arrays:
            values = read_chunks(arrays, tuple(self.shape), index, fill_value)
        else:
            values = np.broadcast_to(self._constant_value(), self.shape)[index]
            values = values if out is not None else values.copy()
        if out is None:
            return values
        if out.shape != np.shape(values):
            raise ValueError(
                f"out has the shape {out.shape}, but the selection has {np.shape(values)}"
            )
        np.copyto(out, values)
        return out

    def __getitem__(self, index: Any) -> Any:
        return self.read(index)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"{self._path} must be read, which makes a copy")
        return np.asarray(self.read(), dtype)

    def load_chunk(self, *arguments: Any, offset: Any = None, extent: Any = None) -> NDArray[Any]:
        """``load_chunk([buffer,] offset, extent)``. By default, everything."""
        out = (
            arguments[0]
            if len(arguments) == 3
            or (arguments and isinstance(arguments[0], np.ndarray) and extent is not None)
            else None
        )
        offset, extent = [
            *arguments[out is not None :],
            *(offset, extent)[len(arguments) - (out is not None) :],
        ]
        shape = self.shape
        start = [0] * len(shape) if offset is None else list(map(operator.index, offset))
        if extent is None or list(extent) == [_JOINED]:
            extent = [n - first for first, n in zip(start, shape, strict=False)]
        check_box(self._path, start, extent, shape)
        if out is not None and out.shape != tuple(extent) and out.flags.c_contiguous:
            out = out.reshape(extent)
        box = tuple(slice(first, first + n) for first, n in zip(start, extent, strict=True))
        values: NDArray[Any] = self.read(box, out=out)
        return values

    @property
    def _draft(self) -> "Draft":
        if self._context.listing is not None:
            raise ErrorWrongAPIUsage("the series is open for reading")
        return cast("Draft", self._context)

    def _declare(self) -> None:
        """Called before the component gets values."""
        self._draft.output.require_open()

    def reset_dataset(self, dataset: Dataset) -> Self:
        """Set the dtype and shape. Once chunks are stored, the shape can only grow, on all ranks."""
        self._declare()
        dtype, shape = (
            self._dtype if dataset.dtype is None else dataset.dtype,
            tuple(dataset.extent),
        )
        if dtype is not None and (dtype.kind not in "iufc" or dtype.char in "eG"):
            raise TypeError(f"{self._path}: openPMD cannot store the dtype {dtype}")
        if not shape or min(shape) < 0 or _JOINED in shape[1:]:
            raise ErrorWrongAPIUsage(
                f"{self._path}: the extent {list(shape)} is empty, negative, or joined along a later axis"
            )
        dtype = dtype if dtype is None or dtype.isnative else dtype.newbyteorder()
        if self._is_stored and self._shape is not None:
            if (
                dtype != self._dtype
                or len(shape) != len(self._shape)
                or any(map(operator.lt, shape, self._shape))
            ):
                raise ErrorWrongAPIUsage(f"{self._path} has chunks, so it can only grow")
            if shape != self._shape:
                self._draft.resize(self._path, shape)
        if (codec := dataset_codec(dataset.options)) is None and (
            settings := self._draft.output.settings
        ).codecs:
            codec = settings.codec_for(self._path, self._path.removeprefix(self._draft.base)[1:])
        is_misfit = isinstance(codec, bp5.Zfp) and dtype is not None and dtype.char not in "fdFD"
        self._dtype, self._shape, self._codec = dtype, shape, False if is_misfit else codec
        return self

    def make_constant(self, value: Any) -> Self:
        self._declare()
        if self._is_stored:
            raise ErrorWrongAPIUsage(f"{self._path} has chunks, so it cannot become constant")
        if self._dtype is None:
            self.reset_dataset(Dataset(np.asarray(value).dtype, self._shape or [1]))
        constant = np.array(self._converted(value)).reshape(())
        self._value = self._context.check_attribute(self._path, "value", constant)
        self._draft.note_component()
        return self

    def make_empty(self, dtype: DTypeLike, ndim: int = 1) -> Self:
        self._draft.note_component()
        return self.reset_dataset(Dataset(dtype, [0] * ndim))

    def _converted(self, data: Any) -> NDArray[Any]:
        array, dtype = np.asanyarray(data), self.dtype
        if array.dtype == dtype or (array.dtype.kind, array.itemsize) == (
            dtype.kind,
            dtype.itemsize,
        ):
            return array
        if array.dtype.kind in ("biufc" if dtype.kind == "c" else "biuf"):
            with np.errstate(invalid="ignore"):
                converted = array.astype(dtype)
            if dtype.kind in "fc" or np.array_equal(converted, array):
                return converted
        raise TypeError(
            f"{self._path} has the dtype {dtype}, which cannot hold these values of {array.dtype}"
        )

    def store_chunk(self, array: Any = None, offset: Any = None, extent: Any = None) -> Span | None:
        """Store `array` at `offset`. ``store_chunk(offset, extent)`` returns a buffer to fill."""
        draft, shape = self._draft, self._shape
        if shape is None or self._value is not None:
            raise ErrorWrongAPIUsage(
                f"{self._path} needs reset_dataset first, and cannot be constant"
            )
        if array is None or (
            isinstance(array, list | tuple) and extent is None and offset is not None
        ):
            offset, extent = (offset, extent) if array is None else (array, offset)
            buffer = np.zeros(shape if extent is None else extent, self.dtype)
            draft.at_flush(lambda: self._store(buffer, offset))
            return Span(buffer)
        data = self._converted(array)
        if extent is not None and tuple(extent) != data.shape and list(extent) != [_JOINED]:
            if math.prod(extent) != data.size:
                raise ErrorWrongAPIUsage(
                    f"{self._path}: {data.size} values cannot fill the extent {list(extent)}"
                )
            data = data.reshape(extent)
        self._store(data, offset)
        return None

    def _store(self, data: NDArray[Any], offset: Any) -> None:
        shape = self._shape
        assert shape is not None
        if shape[0] == _JOINED:
            if (offset is not None and any(offset)) or data.shape[1:] != shape[1:] or not data.ndim:
                raise ErrorWrongAPIUsage(
                    f"{self._path} is joined: a chunk has no offset, and whole rows"
                )
            self._draft.put(self._path, data, shape=bp5.JOINED, compression=self._codec)
        else:
            start = (0,) * len(shape) if offset is None else tuple(map(operator.index, offset))
            if offset is not None or data.shape != shape:
                check_box(self._path, start, data.shape, shape)
            if data.size == 0:
                return
            self._draft.put(self._path, data, shape=shape, start=start, compression=self._codec)
        self._is_stored = True

    def assign(self, data: ArrayLike) -> None:
        """Make this component the whole of `data`."""
        array: Any = data if hasattr(data, "dtype") else np.asarray(data)
        self.reset_dataset(Dataset(array.dtype, array.shape or [1]))
        if array.shape:
            self.store_chunk(array)
        else:
            self.make_constant(array)

    def __setitem__(self, index: Any, data: Any) -> None:
        if self._shape is None:
            if box_of(index, np.shape(data)) != (
                [0] * np.ndim(data),
                list(np.shape(data)),
                np.shape(data),
            ):
                raise ErrorWrongAPIUsage(
                    f"{self._path} needs reset_dataset before a part is stored"
                )
            self.assign(data)
            return
        if (box := box_of(index, self._shape)) is None:
            raise IndexError(
                f"{self._path}: a chunk is stored through integers and slices without a step"
            )
        start, count, kept = box
        values = self._converted(data)
        if values.shape != tuple(count):
            values = np.broadcast_to(values, kept).reshape(count)
        self.store_chunk(values, start, count)

    def _complete(self, attrs: dict[str, Any]) -> bool:
        """At the commit: add what makes a constant to `attrs`. Returns whether it is a variable."""
        if self._shape is None:
            return False
        if self._value is not None or 0 in self._shape:
            value = np.zeros((), self.dtype) if self._value is None else self._value
            attrs["value"] = self._context.check_attribute(self._path, "value", value)
            attrs["shape"] = np.array(self._shape, "u8")
            return False
        if (
            not self._is_stored and self._draft.output.is_root
        ):  # The variable exists, chunks or not.
            is_joined = self._shape[0] == _JOINED
            nothing = np.empty((0, *self._shape[1:]), self.dtype)
            self._draft.put(
                self._path,
                nothing,
                shape=bp5.JOINED if is_joined else self._shape,
                compression=self._codec,
            )
        return True

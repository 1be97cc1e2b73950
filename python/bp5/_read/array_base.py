"""What all that can be indexed shares: NumPy's manners, and where a read puts its result."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bp5._base.boxes import cut, piece_buffer
from bp5._base.comparing import ComparedByValue
from bp5._base.indexing import REVERSED, ReadCells, Selection, parse_index
from bp5._read.handle import ReadHandle
from bp5.device import DeviceArray, Memory, locate

if TYPE_CHECKING:
    from bp5._tasks.operation import Operation

Order: TypeAlias = Literal["C", "F"]


class Indexable(ComparedByValue, ABC):
    """Indexing it, comparing it, or passing it to NumPy, reads it."""

    def _compared_dtype(self) -> np.dtype[Any]:
        return cast("LazyArray", self).dtype  # A block has one too.

    @abstractmethod
    def read(self, index: Any = ...) -> Any: ...

    def __getitem__(self, index: Any) -> Any:
        return self.read(index)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(f"{self!r} must be read, which makes a copy")
        return np.asarray(self.read(), dtype)


class LazyArray(Indexable):
    """What makes `Array` and `Variable` pass for NumPy arrays."""

    name: str
    dtype: np.dtype[Any]
    ndim: int
    _dataset: ReadHandle

    @property
    @abstractmethod
    def attrs(self) -> Mapping[str, Any]: ...

    @abstractmethod
    def _require_shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def read(self, index: Any = ..., *, out: Any = None, fill_value: Any = 0) -> Any: ...

    @abstractmethod
    def _decoded_shape(self) -> tuple[int, ...] | None:
        """That of the largest block, if a read of any part of one may decode all of it."""

    def read_async(
        self, index: Any = ..., *, out: Any = None, fill_value: Any = 0
    ) -> "Operation[Any]":
        """`read` in the background. Leave `out` alone until the operation has finished."""
        from bp5._tasks.operation import start

        target = locate(out, is_out=True)  # Only this thread knows its current stream.

        def read() -> Any:
            values = self.read(index, out=target, fill_value=fill_value)
            return values if out is None else out

        return start(self._dataset.path, "read", {"name": self.name, "index": index}, read)

    @property
    def size(self) -> int:
        return math.prod(self._require_shape())

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __bool__(self) -> bool:
        return True  # As in h5py: the object, not its values.

    def _repr_html_(self) -> str:
        from bp5._base import html

        return html.summary(repr(self), self.attrs)


def type_name(array: LazyArray) -> str:
    return "str" if array.dtype.kind == "O" else str(array.dtype)


def _holds(target: np.dtype[Any], source: np.dtype[Any]) -> bool:
    """Floats may be rounded, but integers must not wrap around, nor numbers turn into text."""
    if target.kind in "SUV" and target.kind != source.kind:
        return False
    return np.can_cast(source, target, "same_kind" if target.kind in "fc" else "safe")


def _check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray | DeviceArray):
        raise TypeError(f"out must be a NumPy array or a device array, not {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"out has the shape {out.shape}, but the selection has {shape}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only")
    if out.size and any(n > 1 and not stride for n, stride in zip(shape, out.strides, strict=True)):
        raise ValueError("out is a broadcast array, whose cells share memory")
    if not _holds(out.dtype, dtype):
        raise TypeError(f"out has the dtype {out.dtype}, which cannot take values of {dtype}")


def read_selection(
    selection: Selection,
    dtype: np.dtype[Any],
    read_cells: ReadCells,
    out: Any = None,
    memory: Memory = None,
    order: Order = "C",
    decoded_shape: Callable[[], Sequence[int] | None] = lambda: None,
) -> Any:
    """The selected values, in `out` or a new array. Neither is referred to after the call.

    `decoded_shape` gives that of the largest block, if any read of one decodes all of it.
    """
    counts = selection.counts
    is_plain = out is None and memory in (None, "host") and order == "C"
    if is_plain and (selection.has_list or REVERSED not in selection.arrangement):
        cells = np.empty(counts, dtype)
        read_cells(selection.axes, cells)
        return selection.arrange(cells)
    if order not in ("C", "F"):
        raise ValueError(f'order must be "C" or "F", not {order!r}')
    shape = np.shape(selection.arrange(np.broadcast_to(False, counts)))
    if out is None:
        out = (DeviceArray.new if memory == "device" else np.empty)(shape, dtype, order)
    target = locate(out, memory, is_out=True)
    _check_out(target, shape, dtype)
    if isinstance(target, DeviceArray):
        from bp5.device._reading import read_into

        read_into(target, selection, dtype, read_cells, decoded_shape())
    elif target.dtype == dtype and not selection.has_list:
        read_cells(selection.axes, selection.cells_of(target))
    else:
        target[...] = read_selection(selection, dtype, read_cells)
    return out


Piece: TypeAlias = tuple[tuple[int, ...], NDArray[Any]]
_Span: TypeAlias = tuple[int, int, int]
"""An `Axis` with the step 1."""


def box_of(index: Any, shape: tuple[int, ...]) -> list[_Span]:
    for item in index if isinstance(index, tuple) else (index,):
        if item is not ... and not (isinstance(item, slice) and item.step in (None, 1)):
            raise IndexError(f"a box is given by slices without a step, not by {item!r}")
    return cast("list[_Span]", parse_index(index, shape).axes)


def read_in_pieces(
    box: list[_Span], shape: int | Sequence[int], dtype: np.dtype[Any], read_cells: ReadCells
) -> Iterator[Piece]:
    """Checks `shape` at once, and reads on demand."""
    lengths = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    if len(lengths) != len(box) or min(lengths, default=1) < 1:
        raise ValueError(f"a piece needs {len(box)} positive lengths, not {lengths}")
    size = math.prod(min(n, count) for n, (_, count, _) in zip(lengths, box, strict=True))

    def pieces() -> Iterator[Piece]:
        buffer, steps = piece_buffer(size, dtype), [1] * len(box)
        for start, counts in cut([axis[0] for axis in box], [axis[1] for axis in box], lengths):
            values = buffer[: math.prod(counts)].reshape(counts)
            read_cells([*zip(start, counts, steps)], values)  # noqa: B905 - a keyword is slow
            yield start, values

    return pieces() if size else iter(())

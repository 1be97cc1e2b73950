"""NumPy's indexing, for arrays whose cells have yet to be read."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bp5.device import DeviceArray, Memory, locate

Axis: TypeAlias = tuple[int, int, int] | NDArray[np.uint64]
"""Ascending indices: ``(start, count, step)``, or a list."""
ReadCells: TypeAlias = Callable[[list[Axis], NDArray[Any]], None]
"""Fills an array that has the axes' counts, in any layout."""
Order: TypeAlias = Literal["C", "F"]

_ALL, _REVERSED = slice(None), slice(None, None, -1)


@dataclass
class Selection:
    """An index, split into the cells to read and the way to arrange them."""

    axes: list[Axis] = field(default_factory=list)
    arrangement: list[Any] = field(default_factory=list)
    """The index that turns an array of shape `counts` into the result."""
    has_list: bool = False

    @property
    def counts(self) -> tuple[int, ...]:
        return tuple(axis[1] if isinstance(axis, tuple) else len(axis) for axis in self.axes)

    def arrange(self, cells: NDArray[Any]) -> Any:
        return cells[tuple(self.arrangement)]

    def cells_of(self, result: NDArray[Any]) -> NDArray[Any]:
        """The view of `result` that `arrange` would turn into it, if there is no list."""
        undo = [0 if item is None else None if item == 0 else item for item in self.arrangement]
        return result[tuple(undo) if ... in undo else (*undo, ...)]


def indices_of(axis: Axis) -> range | list[int]:
    if isinstance(axis, tuple):
        start, count, step = axis
        return range(start, start + count * step, step)
    return [int(index) for index in axis]


def parse_index(index: Any, shape: tuple[int, ...]) -> Selection:
    items = list(index) if isinstance(index, tuple) else [index]
    ellipses = sum(item is ... for item in items)
    given = len(items) - ellipses - sum(item is None for item in items)
    if ellipses > 1:
        raise IndexError("an index can have only one ellipsis")
    if given > len(shape):
        raise IndexError(f"too many indices: the array has {len(shape)} dimensions, not {given}")
    selection = Selection()
    axes = selection.axes
    for item in items:
        if item is ...:
            axes += [(0, n, 1) for n in shape[len(axes) : len(axes) + len(shape) - given]]
            selection.arrangement.append(...)
        elif item is None:
            selection.arrangement.append(None)
        else:
            axis, arrangement = _parse_item(item, len(axes), shape[len(axes)])
            if not isinstance(axis, tuple):
                if selection.has_list:
                    raise IndexError("only one axis can be indexed by a list or mask")
                selection.has_list = True
            axes.append(axis)
            selection.arrangement.append(arrangement)
    axes += [(0, n, 1) for n in shape[len(axes) :]]
    return selection


def _parse_item(item: Any, axis: int, length: int) -> tuple[Axis, Any]:
    if isinstance(item, slice):
        chosen = range(length)[item]
        if len(chosen) <= 1:
            return (chosen[0] if chosen else 0, len(chosen), 1), _ALL
        first = min(chosen[0], chosen[-1])
        return (first, len(chosen), abs(chosen.step)), _ALL if chosen.step > 0 else _REVERSED
    if type(item) is not int:
        array = np.asarray(item)
        if array.ndim > 0:
            return _parse_list(array, axis, length)
        if array.dtype.kind not in "iu":
            raise IndexError(f"{item!r} is no integer, slice, ellipsis, None, list or mask")
    position = operator.index(item)
    _check_bounds(position, axis, length)
    return (position % length, 1, 1), 0


def _parse_list(array: NDArray[Any], axis: int, length: int) -> tuple[Axis, Any]:
    if array.dtype.kind == "b":
        if array.shape != (length,):
            raise IndexError(f"a mask of shape {array.shape} does not fit axis {axis} of {length}")
        array = np.flatnonzero(array)
    if array.size > 0:
        if array.dtype.kind not in "iu":
            raise IndexError(f"an index list must hold integers or booleans, not {array.dtype}")
        for extreme in (array.min(), array.max()):
            _check_bounds(int(extreme), axis, length)
    wanted, order = np.unique(array.astype(np.int64) % max(length, 1), return_inverse=True)
    return wanted.astype(np.uint64), order.reshape(array.shape)


def _check_bounds(position: int, axis: int, length: int) -> None:
    if not -length <= position < length:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {length}")


def _holds(target: np.dtype[Any], source: np.dtype[Any]) -> bool:
    """Floats may be rounded, but integers must not wrap around, nor numbers turn into text."""
    if target.kind in "SUV" and target.kind != source.kind:
        return False
    return np.can_cast(source, target, "same_kind" if target.kind in "fc" else "safe")


def check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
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
    """`decoded_shape` gives that of the largest block, if any read of one decodes all of it."""
    counts = selection.counts
    is_plain = out is None and memory in (None, "host") and order == "C"
    if is_plain and (selection.has_list or _REVERSED not in selection.arrangement):
        cells = np.empty(counts, dtype)
        read_cells(selection.axes, cells)
        return selection.arrange(cells)
    if order not in ("C", "F"):
        raise ValueError(f'order must be "C" or "F", not {order!r}')
    shape = np.shape(selection.arrange(np.broadcast_to(False, counts)))
    if out is None:
        out = (DeviceArray.new if memory == "device" else np.empty)(shape, dtype, order)
    target = locate(out, memory, is_out=True)
    check_out(target, shape, dtype)
    if isinstance(target, DeviceArray):
        from bp5.device._reading import read_into

        read_into(target, selection, dtype, read_cells, decoded_shape())
    elif target.dtype == dtype and not selection.has_list:
        read_cells(selection.axes, selection.cells_of(target))
    else:
        target[...] = read_selection(selection, dtype, read_cells)
    return out

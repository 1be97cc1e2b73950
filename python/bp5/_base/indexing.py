"""NumPy's indexing, for arrays whose cells have yet to be read."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Axis: TypeAlias = tuple[int, int, int] | NDArray[np.uint64]
"""Ascending indices: ``(start, count, step)``, or a list."""
ReadCells: TypeAlias = Callable[[list[Axis], NDArray[Any]], None]
"""Fills an array that has the axes' counts, in any layout."""

_ALL, REVERSED = slice(None), slice(None, None, -1)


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


def slice_of(chosen: range) -> slice:
    stop = chosen.stop if chosen.stop >= 0 else None
    return slice(chosen.start, stop, chosen.step) if chosen else slice(0)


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
        return (first, len(chosen), abs(chosen.step)), _ALL if chosen.step > 0 else REVERSED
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

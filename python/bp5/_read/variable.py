"""One variable through the steps."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5._base.block_array import MinMax, ValueRange
from bp5._base.forks import cached_property
from bp5._base.indexing import Axis, indices_of, parse_index
from bp5._base.values import encode, lookup_key
from bp5._read.array import Array, find_array
from bp5._read.array_base import LazyArray, Order, read_selection, type_name
from bp5._read.handle import AT_END, Attributes, ReadHandle
from bp5.device import Memory


def _is_integer(item: object) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim == 0 and item.dtype.kind in "iu"
    return isinstance(item, int | np.integer) and not isinstance(item, bool)


class Variable(LazyArray):
    """An array whose first axis runs over the steps that hold the variable."""

    _is_read_at_once = False  # For pickles of the first release.

    def __init__(self, dataset: ReadHandle, steps: Sequence[int], name: object) -> None:
        if not isinstance(name, str) or (key := lookup_key(name)) is None:
            raise KeyError(name)
        history = dataset.core.history(np.array(steps, np.uint64), key)
        held = history.steps
        # A reader keeps its variables, so those that are in every step share one range.
        self._steps = steps if isinstance(steps, range) and len(held) == len(steps) else tuple(held)
        if not held:
            raise KeyError(f"{dataset.path} has no variable {name!r}")
        first = Array(dataset, history.first)
        self._dataset = dataset
        self.name, self.dtype, self.ndim = name, first.dtype, 1 + first.ndim
        self.kind = first.kind
        self.shape: tuple[int, ...] | None = None
        """None if the shape changes, or if the array is local."""
        if history.keeps_shape and first.shape is not None:
            self.shape = (len(held), *first.shape)
        self._scalars = history.values if first.kind == "scalar" and history.keeps_type else None
        self._is_read_at_once = history.keeps_type and not first._is_value
        if not history.keeps_type:
            self.dtype = np.result_type(*{array.dtype for array in self._arrays()})

    @cached_property
    def steps(self) -> Sequence[int]:
        """The numbers of the steps that hold it."""
        return list(self._steps)

    def _array(self, position: int) -> Array:
        return find_array(self._dataset, self._steps[position], self.name)

    def _arrays(self) -> Iterator[Array]:
        return map(self._array, range(len(self)))

    @property
    def first(self) -> Array:
        """The array in the first step that holds it."""
        return self._array(0)

    @property
    def attrs(self) -> Mapping[str, Any]:
        """The final values of the attributes named ``NAME/...``."""
        return Attributes(self._dataset, AT_END, f"{self.name}/")

    @property
    def minmax(self) -> MinMax:
        """The least and greatest value in any step, from the metadata. None if unknown."""
        total = ValueRange()
        for array in takewhile(lambda _: not total.is_unknown, self._arrays()):
            total.add(array)
        return total.minmax

    def _require_shape(self) -> tuple[int, ...]:
        if self.kind == "local":
            raise TypeError(f"variable {self.name!r} is a local array: read each step's blocks")
        if self.shape is None:
            raise ValueError(f"variable {self.name!r} changes its shape: read one step at a time")
        return self.shape

    def read(
        self,
        index: Any = ...,
        *,
        out: Any = None,
        fill_value: Any = 0,
        memory: Memory = None,
        order: Order = "C",
    ) -> Any:
        """As `Array.read`. If the shape changes, the first index must be an integer."""
        self._dataset.core  # noqa: B018 - raises if the dataset is closed
        items = index if isinstance(index, tuple) else (index,)
        if self.shape is None and items and _is_integer(items[0]):
            position = operator.index(items[0])
            if not -len(self) <= position < len(self):
                raise IndexError(f"index {position} is out of bounds for {len(self)} steps")
            return self._array(position).read(
                items[1:], out=out, fill_value=fill_value, memory=memory, order=order
            )
        selection = parse_index(index, self._require_shape())
        read_cells = partial(self._read_cells, fill_value=fill_value)
        return read_selection(
            selection, self.dtype, read_cells, out, memory, order, self._decoded_shape
        )

    def _decoded_shape(self) -> tuple[int, ...] | None:
        shape = self.first._decoded_shape() or self._array(-1)._decoded_shape()
        return shape and (1, *shape)

    def _read_cells(self, axes: list[Axis], cells: NDArray[Any], fill_value: Any) -> None:
        positions = indices_of(axes[0])
        if self._scalars is not None:
            cells[...] = self._scalars[positions]
            return
        if self._is_read_at_once and len(positions) > 1 and cells.size:
            first = self._array(positions[0])
            steps, stored = (
                np.array([self._steps[p] for p in positions], "u8"),
                first._as_stored(cells),
            )
            fill = first._stored_fill(fill_value, stored.dtype)
            self._dataset.core.read_steps(steps, encode(self.name), axes[1:], stored, fill)
            if stored is not cells:
                cells[...] = stored
            return
        for i, position in enumerate(positions):
            array, target = self._array(position), cells[i, ...]
            own = target if array.dtype == self.dtype else np.empty(target.shape, array.dtype)
            array._read_cells(axes[1:], own, fill_value)
            if own is not target:
                target[...] = own

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Variable, (self._dataset, self._steps, self.name)

    def __repr__(self) -> str:
        shape = self.shape or f"{len(self)} step{'' if len(self) == 1 else 's'} of"
        return f"<bp5.Variable {self.name!r}: {shape} {type_name(self)}>"

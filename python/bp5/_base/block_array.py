"""Arrays that are stored as blocks, and what several steps of one amount to."""

import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bp5._base.block_index import BlockBoxes, BlockIndex
from bp5._base.boxes import Shape
from bp5._base.errors import UnsupportedError
from bp5._base.forks import cached_property
from bp5._base.indexing import indices_of, parse_index, slice_of

MinMax: TypeAlias = tuple[Any, Any] | None


class Readable(Protocol):
    """An array or a block. Several threads may read it at once."""

    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def minmax(self) -> MinMax: ...
    @property
    def shape(self) -> Any:
        """A `Shape`, but None for a local array."""

    def read(self, index: Any, /, *, out: Any = None) -> Any: ...


class BlockArray(Readable, Protocol):
    """As `bp5.Array`, but `read` need only take a `Box` and `out`."""

    @property
    def kind(self) -> str: ...
    @property
    def block_boxes(self) -> BlockBoxes: ...
    def block(self, index: int, /) -> Readable: ...
    def check(self) -> Sequence[Any]: ...


def extremes(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if dtype.kind == "b":
        return np.False_, np.True_
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).min), dtype.type(np.iinfo(dtype).max)
    if dtype.kind != "f":
        raise TypeError(f"values of the dtype {dtype} have no order")
    return dtype.type(-np.inf), dtype.type(np.inf)


def places_of(array: BlockArray) -> Iterator[tuple[Shape, Shape]]:
    """The start and the shape of each block, without a list of them all."""
    for start, shape in zip(*array.block_boxes, strict=True):
        yield tuple(start.tolist()), tuple(shape.tolist())


class SpanningArray:
    """A `BlockArray` whose blocks lie in several steps. Later ones win, or join further rows."""

    kind, minmax = "global", None

    def __init__(self, steps: Sequence[BlockArray]) -> None:
        self._steps, self.dtype = steps, steps[-1].dtype
        self.shape: Shape = steps[-1].shape or (1,)
        if steps[-1].kind == "joined":
            self.shape = (sum(step.shape[0] for step in steps), *self.shape[1:])

    @cached_property
    def block_boxes(self) -> BlockBoxes:
        if len(self._steps) == 1:
            return self._steps[0].block_boxes
        starts, rows = [], 0
        for step in self._steps:
            starts.append(step.block_boxes[0].copy())
            starts[-1][:, :1] += rows
            rows += step.shape[0] if step.kind == "joined" else 0
        if len({table.shape[1] for table in starts}) > 1:
            raise UnsupportedError("the blocks of one array differ in their number of axes")
        return np.concatenate(starts), np.concatenate([step.block_boxes[1] for step in self._steps])

    @cached_property
    def index(self) -> BlockIndex:
        return BlockIndex(self.block_boxes)

    @cached_property
    def _first_blocks(self) -> list[int]:
        return list(accumulate((len(s.block_boxes[1]) for s in self._steps[:-1]), initial=0))

    def block(self, index: int) -> Readable:
        step = bisect.bisect_right(self._first_blocks, index, 1) - 1
        return self._steps[step].block(index - self._first_blocks[step])

    def check(self) -> list[Any]:
        """Of each step by itself."""
        return [finding for step in self._steps for finding in step.check()]

    def read_block(self, block: int, axes: Sequence[Any]) -> NDArray[Any]:
        """Read cells of one block, by their indices in the whole, as in `BlockIndex.near`."""
        own = map(_index_from, self.block_boxes[0][block].tolist(), axes)
        return np.asarray(self.block(block).read(tuple(own)))

    def read(self, index: Any, *, out: Any = None, fill_value: Any = 0) -> Any:
        """Reads only the chosen cells, unless the index is one that only NumPy takes."""
        try:
            selection = parse_index(index, self.shape)
        except IndexError:
            np.broadcast_to(False, self.shape)[index]  # Raises if NumPy refuses it too.
            return self.read(..., fill_value=fill_value)[index]
        axes = [indices_of(a) if isinstance(a, tuple) else a.astype("i8") for a in selection.axes]
        cells = np.empty(selection.counts, self.dtype) if out is None else selection.cells_of(out)
        np.copyto(cells, fill_value, "unsafe")
        for block, place in self.index.meeting(axes):
            cells[place] = self.read_block(block, [a[s] for a, s in zip(axes, place, strict=True)])
        return selection.arrange(cells)


def _index_from(origin: int, chosen: Any) -> Any:
    if not isinstance(chosen, range):
        return chosen - origin
    return slice_of(range(chosen.start - origin, chosen.stop - origin, chosen.step))


class ValueRange:
    """The least and greatest value in several steps. Unknown if it is in any that has values."""

    minmax: MinMax = None
    is_unknown = False

    def add(self, array: BlockArray) -> None:
        if not self.is_unknown and (
            (found := array.minmax) is not None
            or (array.kind != "scalar" and array.block_boxes[1].all(axis=1).any())
        ):
            self.widen(found)

    def widen(self, found: MinMax) -> None:
        if found is None or self.is_unknown:
            self.minmax, self.is_unknown = None, True
        else:
            low, high = self.minmax or found
            self.minmax = min(low, found[0]), max(high, found[1])

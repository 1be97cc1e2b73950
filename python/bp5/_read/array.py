"""One variable in one step, and its blocks."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bp5 import _core
from bp5._base.block_array import MinMax, extremes
from bp5._base.dimensions import names_in
from bp5._base.forks import cached_property
from bp5._base.indexing import Axis, indices_of, parse_index
from bp5._base.values import lookup_key
from bp5._read.array_base import (
    Indexable,
    LazyArray,
    Order,
    Piece,
    box_of,
    read_in_pieces,
    read_selection,
    type_name,
)
from bp5._read.handle import Attributes, ReadHandle
from bp5._read.near_blocks import MANY_BLOCKS, near_blocks
from bp5.device import Memory

if TYPE_CHECKING:
    from bp5._read.findings import Finding

_WORTH_CHECKING_BYTES = 2**30
"""From this size on, a result is allocated only once the files are known to hold its blocks."""


class Array(LazyArray):
    """One variable in one step. Indexing reads it, and nothing is read before."""

    def __init__(self, dataset: ReadHandle, stored: _core.StoredArray) -> None:
        self._dataset, self._stored = dataset, stored
        self.name, self.dtype, self.ndim = stored.name, stored.dtype, stored.ndim
        self.kind: str = stored.kind
        """One of scalar, local values, global, joined and local."""
        self.shape: tuple[int, ...] | None = None if self.kind == "local" else stored.shape
        """None for a local array, which is read through `blocks`."""

    @property
    def minmax(self) -> MinMax:
        """The least and greatest value, ignoring NaN, from the metadata. None if unknown."""
        return self._stored.bounds(None)

    @property
    def stored_type(self) -> str:
        """The type in the file: a dtype's name, or ``"char"``, ``"str"`` or ``"struct"``."""
        return self._stored.stored_type

    @property
    def attrs(self) -> Mapping[str, Any]:
        """The attributes named ``NAME/...``, as of this step."""
        return Attributes(self._dataset, self._stored.step, f"{self.name}/")

    @property
    def dims(self) -> tuple[str, ...] | None:
        """The names of the axes, if the writer gave any."""
        return names_in(self.attrs, self.ndim)

    @cached_property
    def blocks(self) -> "list[Block]":
        """What each put stored, by rank and then in order."""
        places = zip(*(table.tolist() for table in self.block_boxes), strict=True)
        return [
            Block(self, i, None if self.shape is None else tuple(start), tuple(count))
            for i, (start, count) in enumerate(places)
        ]

    def block(self, index: int) -> "Block":
        """One of `blocks`, without making the others."""
        starts, shapes = self.block_boxes
        if not -len(shapes) <= operator.index(index) < len(shapes):
            raise IndexError(f"variable {self.name!r} has {len(shapes)} blocks, and no {index}")
        index = operator.index(index) % len(shapes)
        start = None if self.shape is None else tuple(starts[index].tolist())
        return Block(self, index, start, tuple(shapes[index].tolist()))

    @cached_property
    def block_boxes(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The starts and the shapes of all blocks, a row for each. Local blocks start at 0."""
        if self._is_value:
            starts = np.arange(self.size, dtype=np.int64)[:, None][:, : self.ndim]
            boxes = starts, np.ones_like(starts)
        else:
            boxes = self._stored.starts, self._stored.counts
        for table in boxes:
            table.flags.writeable = False
        return boxes

    @property
    def is_compressed(self) -> bool:
        """Whether a block went through a codec, so that reading a part of it may decode more."""
        return self._stored.is_framed

    @property
    def efficient_run(self) -> int:
        """How many bytes in a row a read should take from a block, if none `is_compressed`.

        It depends on the file system, and on whether checksums are verified in full.
        """
        return self._dataset.core.efficient_run(self._stored)

    @property
    def may_be_lossy(self) -> bool:
        """Whether values may lie outside `minmax`, which describes them before compression."""
        return self._stored.may_be_lossy

    def block_bounds(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """For each block, a lower and an upper bound of all values but NaN, from the metadata.

        Where min/max are unknown or `may_be_lossy`, the bounds are the extremes of the dtype.
        """
        count = len(self.block_boxes[1])
        widest = extremes(self.dtype)
        # One NaN bound shows that the array holds NaN, which also spoils ADIOS2's other bounds.
        if self.may_be_lossy or self.minmax is None:
            table = np.tile(widest, (count, 1))
        else:
            pairs = (self._stored.bounds(block) or widest for block in range(count))
            table = np.fromiter(chain.from_iterable(pairs), self.dtype, 2 * count).reshape(-1, 2)
        return table[:, 0], table[:, 1]

    def bounds(self) -> tuple[Any, Any]:
        """As `block_bounds`, for the whole array."""
        return (None if self.may_be_lossy else self.minmax) or extremes(self.dtype)

    @property
    def first(self) -> "Array":
        """The array itself, so that it can stand in for a `Variable`."""
        return self

    def check(self) -> "list[Finding]":
        """Look for blocks that overlap or leave the shape, and for gaps. Reads no values."""
        from bp5._read.findings import check_blocks

        return check_blocks(self._stored)

    @property
    def _is_value(self) -> bool:
        return self.kind in ("scalar", "local values")

    def _require_shape(self) -> tuple[int, ...]:
        if self.shape is None:
            raise TypeError(f"variable {self.name!r} is a local array: read it through its blocks")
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
        """Read the cells that `index` selects, as in NumPy, with a list on at most one axis.

        Parameters
        ----------
        out
            An array of the selection's shape, in any layout, on the host or a GPU, to fill and
            return.
        fill_value
            The value of cells that no block covers.
        memory
            ``"device"`` for a new CuPy array. With `out`, ``"host"`` or ``"device"`` says from
            where to reach managed or pinned memory.
        order
            ``"F"`` for a new array in Fortran order.
        """
        core = self._dataset.core
        selection = parse_index(index, self._require_shape())
        if math.prod(selection.counts) * self.dtype.itemsize >= _WORTH_CHECKING_BYTES:
            core.require_stored(self._stored, selection.axes)

        def read_cells(axes: "list[Axis]", cells: "NDArray[Any]") -> None:
            self._read_cells(axes, cells, fill_value)

        return read_selection(
            selection, self.dtype, read_cells, out, memory, order, self._decoded_shape
        )

    def read_pieces(
        self, shape: int | Sequence[int], index: Any = ..., *, fill_value: Any = 0
    ) -> Iterator[Piece]:
        """Read a box piece by piece, in C order, and yield the start and the values of each.

        The values lie in one buffer, which the next piece overwrites.

        Parameters
        ----------
        shape
            That of a piece. Those at the box's upper edges may be smaller.
        index
            Slices without a step, which give the box.
        fill_value
            The value of cells that no block covers.
        """
        self._dataset.core  # noqa: B018 - raises if the dataset is closed
        box = box_of(index, self._require_shape())
        among = None if self._is_value else self._stored.blocks_in(list(box))
        read_cells = partial(self._read_cells, fill_value=fill_value, among=among)
        return read_in_pieces(box, shape, self.dtype, read_cells)

    def _decoded_shape(self) -> tuple[int, ...] | None:
        if self._is_value or not self.may_be_lossy:
            return None
        return tuple(self._stored.counts.max(axis=0, initial=1).tolist())

    def _read_cells(
        self,
        axes: list[Axis],
        cells: NDArray[Any],
        fill_value: Any,
        among: NDArray[np.uint64] | None = None,
    ) -> None:
        if self._is_value:
            cells[...] = self._stored.values[indices_of(axes[0]) if axes else 0]
            return
        stored = self._as_stored(cells)
        fill = self._stored_fill(fill_value, stored.dtype)
        if (self._stored.block_count if among is None else len(among)) > MANY_BLOCKS:
            among = near_blocks(self._stored, axes, among)
        self._dataset.core.read(self._stored, axes, stored, fill, among)
        if stored is not cells:
            cells[...] = stored

    def _stored_fill(self, value: Any, dtype: np.dtype[Any]) -> bytes:
        if type(value) is int and value == 0:
            return bytes(dtype.itemsize)
        return self._as_fill(value).astype(dtype).tobytes()

    def _as_fill(self, value: Any) -> NDArray[Any]:
        """NumPy alone would turn NaN, 1.5 or 2**40 into an int32 that looks like data."""
        try:
            with np.errstate(all="ignore"):
                fill = np.array(value, self.dtype)
            if fill.ndim == 0 and (self.dtype.kind not in "biu" or fill == value):
                return fill
        except (ValueError, OverflowError):
            pass
        raise ValueError(f"variable {self.name!r}: the fill value {value!r} is no {self.dtype}")

    def _as_stored(self, cells: NDArray[Any]) -> NDArray[Any]:
        """`cells`, or an array to stand in for it if the dtype is one that BP5 lacks."""
        if self.dtype.char in "?e":
            return np.empty(cells.shape, self._stored.stored_dtype)
        return cells

    def __bool__(self) -> bool:
        """A scalar's truth is that of its value, so that ``if step["converged"]`` holds no trap."""
        return bool(self[()]) if self.kind == "scalar" else True

    def __float__(self) -> float:
        return float(self._scalar())

    def __int__(self) -> int:
        return int(self._scalar())

    def _scalar(self) -> Any:
        if self.kind != "scalar":
            raise TypeError(f"variable {self.name!r} is no scalar")
        return self[()]

    def __len__(self) -> int:
        if not (shape := self._require_shape()):
            raise TypeError(f"variable {self.name!r} is a scalar, which has no length")
        return shape[0]

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return find_array, (self._dataset, self._stored.step, self.name)

    def __repr__(self) -> str:
        shape = "local" if self.shape is None else self.shape
        return f"<bp5.Array {self.name!r} of step {self._stored.step}: {shape} {type_name(self)}>"


def find_array(dataset: ReadHandle, step: int, name: object) -> Array:
    stored = None if (key := lookup_key(name)) is None else dataset.find(step, key)
    if stored is None:
        raise KeyError(f"step {step} has no variable {name!r}")
    return Array(dataset, stored)


class Block(Indexable):
    """What one put stored."""

    def __init__(
        self, array: Array, index: int, start: tuple[int, ...] | None, shape: tuple[int, ...]
    ) -> None:
        self._array = array
        self.index = index
        self.start = start
        """None in a local array."""
        self.shape = shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._array.dtype

    @property
    def writer(self) -> int:
        """The rank that put it, if each rank had its own subfile.

        Ranks that share one can count as one writer, and writers are numbered from 0. In BP3 and
        BP4, it is the subfile.
        """
        return self.index if self._array._is_value else self._array._stored.writer_of(self.index)

    @property
    def minmax(self) -> MinMax:
        """The least and greatest value, ignoring NaN, from the metadata. None if unknown."""
        return self._array._stored.bounds(self.index)

    def read(
        self, index: Any = ..., *, out: Any = None, memory: Memory = None, order: Order = "C"
    ) -> Any:
        """Read the block, or the part of it that `index` selects, whatever other blocks hold."""
        array, core = self._array, self._array._dataset.core
        selection = parse_index(index, self.shape)

        def read_cells(axes: "list[Axis]", cells: "NDArray[Any]") -> None:
            if array._is_value:
                return cells.fill(array._stored.values[self.index])
            stored = array._as_stored(cells)
            core.read_block(array._stored, self.index, axes, stored)
            if stored is not cells:
                cells[...] = stored

        if not array._is_value:
            core.require_block(array._stored, self.index)
        return read_selection(
            selection, self.dtype, read_cells, out, memory, order, array._decoded_shape
        )

    def __repr__(self) -> str:
        place = "" if self.start is None else f" at {self.start}"
        return f"<bp5.Block {self.index} of {self._array.name!r}: {self.shape}{place}>"

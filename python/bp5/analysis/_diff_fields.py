"""Compares the cells of two fields piece by piece, whatever their blocks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Shape
from bp5.analysis._diff_values import Deviation, Tolerance, index_in, is_number
from bp5.analysis._field import Field, Ranges, pieces

_PIECE_BYTES = 2**23
_CELLS_WORTH_A_READ = 2**14

Member = tuple[str, ...]
"""The way into a struct. It is empty for any other type."""


@dataclass
class Surplus:
    """The cells that one side has written and the other has not."""

    count: int = 0
    first: Shape | None = None

    def add(self, count: int, first: Shape) -> None:
        self.count += count
        self.first = first if self.first is None else min(first, self.first)


class CellComparison:
    """Of two fields with one shape, or of the blocks of two local arrays."""

    def __init__(self, a: Field, b: Field, tolerance: Tolerance) -> None:
        self._fields, self._tolerance = (a, b), tolerance
        self._most_cells = max(1, _PIECE_BYTES // max(8, a.dtype.itemsize, b.dtype.itemsize))
        self.surplus = Surplus(), Surplus()
        self.deviations = {
            member: Deviation(tolerance.units) for member in _members(a.dtype, b.dtype)
        }

    def add_block(self, block: int, shape: Shape) -> None:
        """The indices of its cells begin with the block's number."""
        for piece in pieces([range(n) for n in shape], self._most_cells):
            a, b = (field.read_block(block, piece)[None] for field in self._fields)
            self._add_values(a, b, (block, *_start(piece)))

    def add_whole(self, shape: Shape) -> None:
        tables = [field.boxes for field in self._fields if field.arrays]
        for piece, is_stored in _partition(shape, tables, self._most_cells):
            if is_stored:
                self._add_stored(piece)
            else:
                self._add_uniform(piece)

    def _add_stored(self, piece: Ranges) -> None:
        masks = [field.written(piece) for field in self._fields]
        both = masks[0] & masks[1]
        for surplus, mask in zip(self.surplus, masks, strict=True):
            if count := int(np.count_nonzero(alone := mask ^ both)):
                surplus.add(count, index_in(_start(piece), both.shape, alone.argmax()))
        if self.deviations and both.any():
            a, b = (_read(field, piece) for field in self._fields)
            self._add_values(a, b, _start(piece), None if both.all() else both)

    def _add_uniform(self, piece: Ranges) -> None:
        """Each side is a constant or a gap here, so one cell stands for all."""
        cells = math.prod(map(len, piece))
        constants = [side for side, field in enumerate(self._fields) if not field.arrays]
        if len(constants) == 1:
            self.surplus[constants[0]].add(cells, _start(piece))
        elif constants:
            a, b = (_read(field, [side[:1] for side in piece]) for field in self._fields)
            self._add_values(a, b, _start(piece), weight=cells)

    def _add_values(
        self,
        a: NDArray[Any],
        b: NDArray[Any],
        start: Shape,
        chosen: NDArray[np.bool_] | None = None,
        weight: int = 1,
    ) -> None:
        for member, deviation in self.deviations.items():
            x, y = a, b
            for key in member:
                x, y = x[key], y[key]
            more = x.ndim - a.ndim  # A member that is an array adds its axes.
            mask = None if chosen is None else np.broadcast_to(chosen.T, x.shape[::-1]).T
            deviation.add(x, y, start + (0,) * more, self._tolerance, mask, weight)


def _start(piece: Ranges) -> Shape:
    return tuple(side.start for side in piece)


def _read(field: Field, piece: Ranges) -> NDArray[Any]:
    if field.arrays:
        return field.read(piece)
    value = np.array(field.constant, object if field.dtype.kind in "OU" else field.dtype)
    return np.broadcast_to(value, [len(side) for side in piece])


def _members(a: np.dtype[Any], b: np.dtype[Any]) -> list[Member]:
    """What can be compared between two dtypes."""
    if a.names is None or b.names is None:
        return [()] if a.names == b.names and is_number(a) == is_number(b) else []
    return [
        (name, *rest)
        for name in a.names
        if name in b.names and a[name].shape == b[name].shape
        for rest in _members(a[name].base, b[name].base)
    ]


def _partition(
    shape: Shape, tables: list[tuple[NDArray[np.int64], NDArray[np.int64]]], most_cells: int
) -> Iterator[tuple[Ranges, bool]]:
    """Cut the shape into small pieces that meet blocks, and pieces of any size that meet none.

    The cuts follow the blocks' edges. So the work depends on what is stored and not on the shape,
    and a compressed block is seldom decoded twice. Unlike those of `Field.written_pieces`, these
    pieces never overlap, which would count cells twice.
    """
    nothing = np.empty((0, len(shape)), np.int64)
    starts = np.concatenate([nothing, *(start for start, _ in tables)])
    stops = np.concatenate([nothing, *(start + count for start, count in tables)])
    waiting = [([range(n) for n in shape], starts, stops)] if all(shape) else []
    while waiting:
        box, starts, stops = waiting.pop()
        starts = np.maximum(starts, np.array([side.start for side in box], np.int64))
        stops = np.minimum(stops, np.array([side.stop for side in box], np.int64))
        meets = (starts < stops).all(axis=1)
        starts, stops = starts[meets], stops[meets]
        worth = (stops - starts).prod(axis=1, dtype=float).sum() + len(starts) * _CELLS_WORTH_A_READ
        if not len(starts) or math.prod(map(len, box)) <= min(most_cells, float(worth)):
            yield box, bool(len(starts))
            continue
        for axis, side in enumerate(box):
            edges = np.concatenate([starts[:, axis], stops[:, axis]])
            if len(edges := np.sort(edges[(side.start < edges) & (edges < side.stop)])):
                edge = int(edges[len(edges) // 2])
                for half in range(edge, side.stop), range(side.start, edge):
                    waiting.append(([*box[:axis], half, *box[axis + 1 :]], starts, stops))
                break
        else:
            yield from ((piece, True) for piece in pieces(box, most_cells))

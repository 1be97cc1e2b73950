"""Cuts the written cells of an array along a regular grid. Knows only boxes, and no values."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Box, piece_shape


class Axis(NamedTuple):
    """An axis of `length` cells, with `chunks` chunks in every `cells` of them."""

    length: int
    cells: int
    chunks: int

    def edge(self, chunk: int) -> int:
        return min(self.length, chunk * self.cells // self.chunks)

    def chunk_of(self, cell: int) -> int:
        return ((cell + 1) * self.chunks - 1) // self.cells

    @property
    def chunk_count(self) -> int:
        return self.chunk_of(self.length - 1) + 1 if self.length else 0

    @property
    def longest_chunk(self) -> int:
        return min(self.length, -(-self.cells // self.chunks))


class Piece(NamedTuple):
    """A chunk, or a slab of one that is too large."""

    sources: list[int]
    """The positions of the written boxes that meet it, in order."""
    boxes: list[Box]
    """Its written cells, each once. That is a single box if it has no gaps."""
    is_slab: bool


@dataclass
class Layout:
    """A number of parts along each axis, a chunk shape, or with neither, contiguous."""

    decomposition: Sequence[int] | None = None
    chunks: Sequence[int] | None = None

    def __post_init__(self) -> None:
        if self.decomposition is not None and self.chunks is not None:
            raise ValueError("give a decomposition or chunks, not both")
        self.decomposition = _positive("decomposition", self.decomposition)
        self.chunks = _positive("chunks", self.chunks)

    @property
    def ndim(self) -> int | None:
        """Arrays with another number of axes are contiguous."""
        return len(self.decomposition or self.chunks or ()) or None

    def axes(self, shape: Sequence[int]) -> list[Axis]:
        if self.chunks is not None and len(shape) == self.ndim:
            return [Axis(n, chunk, 1) for n, chunk in zip(shape, self.chunks, strict=True)]
        parts = self.decomposition if len(shape) == self.ndim else None
        pairs = zip(shape, parts or [1] * len(shape), strict=True)
        return [Axis(n, max(1, n), max(1, min(n, count))) for n, count in pairs]

    def pieces(
        self, shape: Sequence[int], written: Sequence[Box], most_cells: int
    ) -> Iterator[Piece]:
        """The pieces of at most `most_cells` that the `written` boxes meet, chunk by chunk."""
        axes = self.axes(shape)
        largest = tuple(axis.longest_chunk for axis in axes)
        slab = piece_shape(largest, most_cells)
        met: dict[tuple[_Span, ...], list[int]] = defaultdict(list)
        for position, box in enumerate(written):
            for spans in itertools.product(*map(_spans, axes, slab, box)):
                met[spans].append(position)
        for spans in sorted(met, key=lambda spans: list(zip(*spans, strict=True))):
            region = tuple(slice(span.start, span.stop) for span in spans)
            boxes = _union_within(region, [written[position] for position in met[spans]])
            yield Piece(met[spans], boxes, slab != largest)


def _positive(name: str, numbers: Iterable[int] | None) -> tuple[int, ...] | None:
    if numbers is None:
        return None
    try:
        checked = tuple(map(operator.index, numbers))
    except TypeError:
        raise TypeError(f"{name} must be an integer for each axis, not {numbers!r}") from None
    if min(checked, default=0) < 1:
        raise ValueError(f"{name} must be a positive integer for each axis, not {checked}")
    return checked


class _Span(NamedTuple):
    chunk: int
    start: int
    stop: int


def _spans(axis: Axis, slab: int, part: slice) -> Iterator[_Span]:
    """The pieces that `part` meets along one axis."""
    cell = part.start
    while cell < min(part.stop, axis.length):
        chunk = axis.chunk_of(cell)
        start = cell - (cell - axis.edge(chunk)) % slab
        cell = min(start + slab, axis.edge(chunk + 1))
        yield _Span(chunk, start, cell)


def _union_within(region: Box, boxes: list[Box]) -> list[Box]:
    """Works on the grid of the boxes' faces, which has at most as many cells as the region."""
    faces, ranks = [], []
    for limit, parts in zip(region, zip(*boxes, strict=True), strict=True):
        ends = [(max(part.start, limit.start), min(part.stop, limit.stop)) for part in parts]
        faces.append(sorted(set(itertools.chain(*ends))))
        rank = {face: index for index, face in enumerate(faces[-1])}
        ranks.append([slice(rank[start], rank[stop]) for start, stop in ends])
    is_written = np.zeros([len(own) - 1 for own in faces], bool)
    for box in zip(*ranks, strict=True):
        is_written[box] = True
    return [
        tuple(slice(own[part.start], own[part.stop]) for own, part in zip(faces, box, strict=True))
        for box in _take_boxes(is_written)
    ]


def _take_boxes(left: NDArray[np.bool_]) -> Iterator[Box]:
    """Grows a box from the first true cell, last axis first, clears it, and goes on."""
    flat, first = left.reshape(-1), 0
    while flat[first := first + int(flat[first:].argmax())]:
        box: list[Any] = [slice(int(i), int(i) + 1) for i in np.unravel_index(first, left.shape)]
        for axis in reversed(range(left.ndim)):
            start = box[axis].start
            box[axis] = slice(start, None)
            is_full = left[tuple(box)].all(tuple(a for a in range(left.ndim) if a != axis))
            box[axis] = slice(start, start + (int(is_full.argmin()) or len(is_full)))
        left[tuple(box)] = False
        yield tuple(box)

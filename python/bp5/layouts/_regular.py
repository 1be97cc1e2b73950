"""Cuts the written cells of an array along a regular grid. Knows only boxes, and no values."""

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from bp5._base.boxes import Box, piece_shape, take_boxes

_Ends: TypeAlias = tuple[tuple[int, int], ...]
"""A box that can be hashed: its start and stop along each axis."""

_MOST_GRID_CELLS = 2**16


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
    """Boxes that hold each cell of `boxes` in `region` once, in C order of their starts."""
    clipped = [
        tuple(
            (max(part.start, limit.start), min(part.stop, limit.stop))
            for part, limit in zip(box, region, strict=True)
        )
        for box in boxes
    ]
    return [tuple(itertools.starmap(slice, box)) for box in sorted(_union(clipped), key=_start)]


def _start(box: _Ends) -> list[int]:
    return [start for start, _ in box]


def _union(boxes: list[_Ends]) -> list[_Ends]:
    """Works on the grid of the boxes' faces. A large one is halved first."""
    if len(boxes) <= 1:
        return boxes
    sides = list(zip(*boxes, strict=True))
    faces = [sorted(set(itertools.chain(*own))) for own in sides]
    if math.prod(len(own) - 1 for own in faces) > _MOST_GRID_CELLS:
        return _union_by_halves(boxes, faces)
    ranks = []
    for own, ends in zip(faces, sides, strict=True):
        rank = {face: index for index, face in enumerate(own)}
        ranks.append([slice(rank[start], rank[stop]) for start, stop in ends])
    is_written = np.zeros([len(own) - 1 for own in faces], bool)
    for box in zip(*ranks, strict=True):
        is_written[box] = True
    return [
        tuple((own[part.start], own[part.stop]) for own, part in zip(faces, box, strict=True))
        for box in take_boxes(is_written)
    ]


def _union_by_halves(boxes: list[_Ends], faces: list[list[int]]) -> list[_Ends]:
    """Cuts through the fewest boxes, and joins again what fits together across the cut."""
    cuts = {axis: own[len(own) // 2] for axis, own in enumerate(faces) if len(own) > 2}

    def cost(axis: int) -> tuple[int, int]:
        return sum(box[axis][0] < cuts[axis] < box[axis][1] for box in boxes), -len(faces[axis])

    cut = cuts[axis := min(cuts, key=cost)]

    def spanning(box: _Ends, start: int, stop: int) -> _Ends:
        return (*box[:axis], (start, stop), *box[axis + 1 :])

    lower = {spanning(b, b[axis][0], min(b[axis][1], cut)) for b in boxes if b[axis][0] < cut}
    upper = {spanning(b, max(b[axis][0], cut), b[axis][1]) for b in boxes if b[axis][1] > cut}
    by_face = {spanning(box, box[axis][1], box[axis][1]): box for box in _union(list(lower))}
    joined = []
    for box in _union(list(upper)):
        start, stop = box[axis]
        before = by_face.pop(spanning(box, start, start), box)
        joined.append(spanning(box, before[axis][0], stop))
    return [*by_face.values(), *joined]

"""Cuts arrays into chunks, and into the pieces that are copied at a time."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import bp5
from bp5._base.block_array import BlockArray, places_of
from bp5._base.boxes import Box, Shape, box_at, cut, piece_shape, shape_of, start_of, within

_CHUNK_BYTES = 2**21
_MOST_PADDING = 1.125
_CACHED_BYTES = 2**22
_LONG_RUN_BYTES = 2**17
_HUGE_PAGE_BYTES = 2**21


class Blocking(NamedTuple):
    """How a source stores an array."""

    shape: Shape = ()
    """Of its largest block, without the step."""
    run_bytes: int | None = None
    """If it is known that a part of a block can be read by itself, how long one should be."""


def blocking_of(array: BlockArray) -> Blocking:
    shapes = array.block_boxes[1]
    largest = tuple(shapes[shapes.prod(axis=1).argmax()].tolist()) if len(shapes) else ()
    if isinstance(array, bp5.Array) and not array.is_compressed:
        return Blocking(largest, array.efficient_run)
    return Blocking(largest)


def written_boxes(array: BlockArray) -> list[Box]:
    return [box_at(*place) for place in places_of(array)]


def default_chunks(shape: Shape, block: Shape, itemsize: int, most_bytes: int) -> Shape:
    """Parts of the source's `block`, unless that is small or the edge chunks would waste much."""
    if len(block) == len(shape) and math.prod(block) * itemsize >= _CHUNK_BYTES // 2:
        chunks = _halved(tuple(map(min, block, shape)), itemsize, most_bytes)
        padded = (-(-n // chunk) * chunk for n, chunk in zip(shape, chunks, strict=True))
        if math.prod(padded) <= _MOST_PADDING * math.prod(shape):
            return chunks
    return _halved(shape, itemsize, most_bytes)


def _halved(shape: Shape, itemsize: int, most_bytes: int) -> Shape:
    """Halves the longest axis, so that a slice along any axis reads few chunks."""
    chunks = [max(1, n) for n in shape]
    while math.prod(chunks) > max(1, min(_CHUNK_BYTES, most_bytes) // itemsize):
        longest = chunks.index(max(chunks))
        chunks[longest] = -(-chunks[longest] // 2)
    return tuple(chunks)


def pieces(region: Box, piece: Shape, written: Iterable[Box] | None = None) -> Iterator[Box]:
    """The parts of `region` on a grid of `piece`, in order. With `written`, only those it meets."""

    def clipped(box: Box) -> Box:
        sides = zip(box, region, strict=True)
        return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in sides)

    def corners(box: Box) -> Iterator[Shape]:
        if all(side.start < side.stop for side in box):
            box = tuple(slice(s.start // n * n, s.stop) for s, n in zip(box, piece, strict=True))
            yield from (corner for corner, _ in cut(start_of(box), shape_of(box), piece))

    met = (
        corners(region)
        if written is None
        else sorted({c for box in written for c in corners(clipped(box))})
    )
    return (clipped(box_at(corner, piece)) for corner in met)


def slices(box: Box, unit: Shape, itemsize: int, nbytes: int) -> Iterator[tuple[Box, Any]]:
    """Parts of a read of `nbytes`, for a source that makes copies, and their index in the result.

    They are so small that the copies take less memory than the result.
    """
    piece = piece_shape(shape_of(box), max(nbytes // 4, _LONG_RUN_BYTES) // itemsize, unit)
    if all(side.stop - side.start <= n for side, n in zip(box, piece, strict=True)):
        return iter([(box, ...)])
    return ((part, within(box, part)) for part in pieces(box, piece))


def choose_piece(
    shape: Shape, chunks: Shape | None, blocks: Blocking, itemsize: int, most_bytes: int
) -> Shape:
    """Whole chunks, and if possible whole source blocks, since each is then decompressed once.

    A small piece stays in the processor's cache. But without chunks it must also make long runs
    in the file, for which blocks that are not compressed are read in slices.
    """
    least, run_bytes = chunks or (1,) * len(shape), _LONG_RUN_BYTES
    block = (1,) * (len(shape) - len(blocks.shape)) + tuple(max(1, n) for n in blocks.shape)
    if chunks is None and blocks.run_bytes:
        block = piece_shape(block, max(blocks.run_bytes, _LONG_RUN_BYTES) // itemsize)
        run_bytes = _HUGE_PAGE_BYTES
    unit = tuple(-(-n // chunk) * chunk for n, chunk in zip(block, least, strict=True))
    size = min(max(_CACHED_BYTES, math.prod(unit) * itemsize), most_bytes)
    if math.prod(unit) * itemsize > size:
        return piece_shape(shape, most_bytes // itemsize, least)
    while True:
        piece = piece_shape(shape, size // itemsize, unit)
        split = max((axis for axis, n in enumerate(shape) if piece[axis] < n), default=None)
        run = math.inf if chunks or split is None else math.prod(piece[split:]) * itemsize
        if run >= run_bytes or (size == most_bytes and run >= _LONG_RUN_BYTES):
            return piece
        if size == most_bytes:
            return piece_shape(shape, most_bytes // itemsize, least)
        size = min(2 * size, most_bytes)

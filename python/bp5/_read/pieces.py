"""Reads a box in pieces, with so little work for each that they can be as small as a cache."""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import cut, piece_buffer
from bp5._base.indexing import ReadCells, parse_index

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

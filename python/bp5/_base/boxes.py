"""Boxes of cells."""

from collections.abc import Sequence
from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]
Box: TypeAlias = tuple[slice, ...]


def box_at(start: Sequence[int], shape: Sequence[int]) -> Box:
    return tuple(slice(first, first + n) for first, n in zip(start, shape, strict=True))


def shape_of(box: Box) -> Shape:
    return tuple(part.stop - part.start for part in box)

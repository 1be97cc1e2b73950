"""Cuts an array into boxes that follow each other in C order."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeAlias

Box: TypeAlias = tuple[slice, ...]

TILE_BYTES = 4 * 2**20
"""The size of each of the two pinned buffers."""
WORK_BYTES = 16 * 2**20
"""The most that is gathered on the device for work whose result is smaller."""
SLAB_BYTES = 4 * 2**20
"""The most that goes to a host codec which takes a block whole, and needs several times that."""


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


class Tiles:
    """Tiles of at most `most` units. A unit is a box of the shape `grain`, by default one cell.

    A tile is one unit thick before some axis, a run of units along it, and whole after it.
    """

    def __init__(self, shape: Sequence[int], most: int, grain: Sequence[int] | None = None) -> None:
        self._shape, self._grain = shape, grain or [1] * len(shape)
        self._units = [-(-n // side) for n, side in zip(shape, self._grain, strict=True)]
        self._sides: list[int] = []
        for n in reversed(self._units):
            self._sides.insert(0, max(1, min(n, most)))
            most //= max(1, n)
        self._counts = [-(-n // side) for n, side in zip(self._units, self._sides, strict=True)]
        self.largest = math.prod(self._sides)
        """The units in the first tile."""

    def __len__(self) -> int:
        return math.prod(self._counts)

    def _corner(self, number: int) -> list[int]:
        corner: list[int] = []
        for count, side in zip(reversed(self._counts), reversed(self._sides), strict=True):
            number, position = divmod(number, count)
            corner.insert(0, position * side)
        return corner

    def __getitem__(self, number: int) -> Box:
        axes = zip(self._corner(number), self._sides, self._grain, self._shape, strict=True)
        return tuple(slice(at * by, min(n, (at + side) * by)) for at, side, by, n in axes)

    def __iter__(self) -> Iterator[Box]:
        return map(self.__getitem__, range(len(self)))

    def units_before(self, number: int) -> int:
        total = 0
        for at, n in zip(self._corner(number), self._units, strict=True):
            total = total * n + at
        return total

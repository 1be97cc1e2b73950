"""Cuts an array into boxes that follow each other in C order."""

import math
from collections.abc import Sequence
from itertools import accumulate

from bp5._base.boxes import Box, shape_of, tiles

TILE_BYTES = 4 * 2**20
"""The size of each of the two pinned buffers."""
WORK_BYTES = 16 * 2**20
"""The most that is gathered on the device for work whose result is smaller."""
SLAB_BYTES = 4 * 2**20
"""The most that goes to a host codec which takes a block whole, and needs several times that."""


class Tiles(list[Box]):
    """Tiles of at most `most` units. A unit is a box of the shape `grain`, by default one cell."""

    def __init__(self, shape: Sequence[int], most: int, grain: Sequence[int] | None = None) -> None:
        grain = grain or [1] * len(shape)
        super().__init__(tiles(shape, most * math.prod(grain), grain))
        units = [
            math.prod(-(-n // by) for n, by in zip(shape_of(box), grain, strict=True))
            for box in self
        ]
        self.largest = max(units, default=1)
        self.units_before = list(accumulate(units, initial=0))

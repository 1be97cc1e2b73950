"""The values for one array of a tree, and the fastest way for them into a file."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bp5.conversion import _grid
from bp5.conversion._grid import Blocking, Box, Shape
from bp5.conversion._pump import Stream

if TYPE_CHECKING:
    from bp5.conversion._extent import Extent

_LEAST_STREAM_BYTES = 2**22
"""Smaller steps are better copied many at a time."""
_STREAM_BYTES = 2**25
"""Progress is shown, and Ctrl-C heeded, between streams."""


@dataclass
class Leaf:
    path: str
    values: Any
    """Has `shape`, `dtype` and ``read(box, out=...)``."""
    written: Callable[[], Iterable[Box]] | None = None
    """Gives the boxes that hold values, if there are gaps."""
    blocks: Blocking = field(default_factory=Blocking)
    step_dimension: str | None = None
    """The name of axis 0, if that is the step."""
    first_row: int = 0
    """How many steps the array has already."""
    row: Callable[[int], Any] | None = None
    """If axis 0 is the step, gives the source's array for an index along it."""

    @property
    def step_shape(self) -> Shape:
        """The shape without the step."""
        return tuple(self.values.shape)[self.step_dimension is not None :]

    def slab(self, most_bytes: int) -> Shape | None:
        """The piece in which to stream each step, if that pays."""
        itemsize = self.values.dtype.itemsize
        if math.prod(self.step_shape) * itemsize < _LEAST_STREAM_BYTES:
            return None
        return _grid.choose_slab(self.step_shape, self.blocks, itemsize, most_bytes)

    def streams(self, slab: Shape, extent: "Extent", most_bytes: int) -> Iterator[Stream]:
        shape, itemsize = self.step_shape, self.values.dtype.itemsize
        stretch = _grid.piece_shape(shape, slab, itemsize, min(_STREAM_BYTES, most_bytes))

        def copy(array: Any, step: Shape, box: Box) -> None:
            corner = (*step, *(part.start for part in box))
            extent.write_from(corner, (values for _, values in array.read_pieces(slab, box)))

        for step in np.ndindex(self.values.shape[: -len(shape)]):
            array = self.values if self.row is None else self.row(*step)
            for box in _grid.pieces(_grid.box_at((0,) * len(shape), shape), stretch):
                nbytes = math.prod(_grid.shape_of(box)) * itemsize
                yield Stream(partial(copy, array, step, box), nbytes)

"""The values for one array of a tree, and the fastest way for them into a file."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from bp5._base.block_array import BlockArray, Readable
from bp5._base.boxes import Box, Shape, box_at, shape_of, tiles
from bp5.conversion import _chunking
from bp5.conversion._chunking import Blocking, blocking_of
from bp5.conversion._copy_loop import Copy, Stream

if TYPE_CHECKING:
    from bp5._trees.hdf5_direct import DirectArray

_LARGE_STEP_BYTES = 2**22
"""Smaller steps are better copied many at a time."""
_STREAM_BYTES = 2**25
"""Progress is shown, and Ctrl-C heeded, between streams."""


@dataclass
class TargetArray:
    path: str
    values: Readable
    written: Callable[[], Iterable[Box]] | None = None
    """Gives the boxes that hold values, if there are gaps."""
    blocks: Blocking = field(default_factory=Blocking)
    step_dimension: str | None = None
    """The name of axis 0, if that is the step."""
    first_row: int = 0
    """How many steps the array has already."""
    row: Callable[[int], BlockArray] | None = None
    """If axis 0 is the step, gives the source's array for an index along it."""

    @property
    def step_shape(self) -> Shape:
        """The shape without the step."""
        return tuple(self.values.shape)[self.step_dimension is not None :]

    @property
    def has_large_steps(self) -> bool:
        return bool(math.prod(self.step_shape) * self.values.dtype.itemsize >= _LARGE_STEP_BYTES)

    def copies_to(self, direct: "DirectArray", most_bytes: int) -> Iterator[Copy | Stream]:
        """Step by step, since each may have other blocks."""
        if self.row is None:
            yield from _copies(self.values, self.blocks, (), direct, most_bytes)
            return
        for index in range(self.values.shape[0]):
            array = self.row(index)
            yield from _copies(array, blocking_of(array), (index,), direct, most_bytes)


def _copies(
    array: Any, blocks: Blocking, step: Shape, direct: "DirectArray", most_bytes: int
) -> Iterator[Copy | Stream]:
    shape, itemsize = tuple(array.shape), array.dtype.itemsize
    whole = box_at((0,) * len(shape), shape)
    slab = _chunking.choose_slab(shape, blocks, itemsize, most_bytes)

    def write(box: Box, values: NDArray[Any]) -> None:
        direct[*(slice(row, row + 1) for row in step), *box] = values[(None,) * len(step)]

    def stream(box: Box) -> None:
        corner = (*step, *(part.start for part in box))
        direct.write_from(corner, (values for _, values in array.read_pieces(slab, box)))

    if slab is None:
        piece = _chunking.choose_piece(shape, None, blocks, itemsize, most_bytes)
        for box in _chunking.pieces(whole, piece):
            yield Copy(array, box, partial(write, box), in_any_order=True)
    else:
        for box in tiles(shape, min(_STREAM_BYTES, most_bytes) // itemsize, slab):
            yield Stream(partial(stream, box), math.prod(shape_of(box)) * itemsize)

"""Values in the form that an array of a tree has."""

from typing import Any

import numpy as np

import bp5
from bp5._base.boxes import Box


class Rearranged:
    """A `Readable` of a variable, with its steps on another axis and its gaps filled."""

    minmax = None

    def __init__(self, source: Any, step_axis: int, fill_value: Any) -> None:
        self._source, self._axis, self.dtype = source, step_axis, source.dtype
        takes_fill = fill_value is not None and isinstance(source, bp5.Array | bp5.Variable)
        self._options = {"fill_value": fill_value} if takes_fill else {}
        self.shape = self.moved(source.shape)

    def moved(self, items: tuple[Any, ...]) -> tuple[Any, ...]:
        """From the source's order of axes into this one's."""
        return (*items[1 : self._axis + 1], *items[:1], *items[self._axis + 1 :])

    def read(self, box: Box, *, out: Any = None) -> None:
        if at := self._axis:
            box, out = (box[at], *box[:at], *box[at + 1 :]), np.moveaxis(out, at, 0)
        self._source.read(box, out=out, **self._options)

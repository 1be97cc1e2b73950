"""Each field of a struct as a `BlockArray`, for the targets that hold no structs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bp5._base.block_array import BlockArray
from bp5._base.block_index import BlockBoxes
from bp5._base.boxes import Box, shape_of
from bp5.conversion._chunking import slices
from bp5.conversion._job import Job


class StructField:
    """One field of an array, a variable or a block. An array field adds its axes."""

    minmax = None

    def __init__(self, whole: Any, key: str) -> None:
        self.whole, self.key = whole, key
        self.dtype: np.dtype[Any] = whole.dtype[key].base
        self._axes: tuple[int, ...] = whole.dtype[key].shape
        self.shape = None if whole.shape is None else (*whole.shape, *self._axes)

    @property
    def is_labelled(self) -> bool:
        return getattr(self.whole, "is_labelled", False)

    @property
    def refusal(self) -> str | None:
        return getattr(self.whole, "refusal", None)

    @property
    def kind(self) -> str:
        if self.dtype.kind == "O" and self.shape:
            if self.is_labelled:
                return "text"
            return "local values" if len(self.shape) == 1 else "global"
        is_value = self.whole.kind in ("scalar", "local values")
        return "global" if is_value and self._axes else str(self.whole.kind)

    @property
    def block_boxes(self) -> BlockBoxes:
        starts, shapes = self.whole.block_boxes
        inner = np.tile(np.array(self._axes, np.int64), (len(shapes), 1))
        return np.hstack([starts, 0 * inner]), np.hstack([shapes, inner])

    def block(self, index: int) -> "StructField":
        return StructField(self.whole.block(index), self.key)

    def check(self) -> Any:
        return self.whole.check()

    def read(self, box: Box, *, out: Any = None) -> None:
        ndim, dtype = len(self.whole.shape), self.whole.dtype
        inner: Any = (..., *box[ndim:])
        for part, place in slices(box[:ndim], (1,) * ndim, dtype.itemsize, out.nbytes):
            structs = np.empty(shape_of(part), dtype)
            self.whole.read(part, out=structs)
            out[place] = structs[self.key][inner]


def struct_fields(name: str, array: Any, is_split: bool = True) -> Iterator[tuple[str, Any]]:
    """The array itself, or its fields as ``NAME/FIELD``."""
    if not is_split or array.dtype.names is None:
        yield name, array
        return
    for key in array.dtype.names:
        yield from struct_fields(f"{name}/{key}", StructField(array, key))


def chosen_arrays(
    job: Job, step: Mapping[str, BlockArray], *, split: bool
) -> Iterator[tuple[str, str, BlockArray]]:
    """The step's chosen arrays, each after its variable's name and its own."""
    for variable in filter(job.wants, step):
        for name, array in struct_fields(variable, step[variable], split):
            if name != variable and name in step:
                raise ValueError(f"{name!r} is both a variable and a member of {variable!r}")
            yield variable, name, array

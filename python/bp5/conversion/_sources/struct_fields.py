"""Looks into a source's arrays: at their blocks, and at each field of a struct as an array."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.boxes import Box, box_at, shape_of
from bp5.conversion._chunking import Blocking, slices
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
    def kind(self) -> str:
        is_value = self.whole.kind in ("scalar", "local values")
        return "global" if is_value and self._axes else str(self.whole.kind)

    @property
    def start(self) -> tuple[int, ...] | None:
        return None if self.whole.start is None else (*self.whole.start, *(0 for _ in self._axes))

    @property
    def blocks(self) -> "list[StructField]":
        return [StructField(block, self.key) for block in self.whole.blocks]

    def check(self) -> Any:
        return self.whole.check()

    def read(self, box: Box, *, out: NDArray[Any]) -> None:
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
    job: Job, step: Mapping[str, Any], *, split: bool
) -> Iterator[tuple[str, str, Any]]:
    """The step's chosen arrays, each after its variable's name and its own."""
    for variable in filter(job.wants, step):
        for name, array in struct_fields(variable, step[variable], split):
            if name != variable and name in step:
                raise ValueError(f"{name!r} is both a variable and a member of {variable!r}")
            yield variable, name, array


def each_block(array: Any) -> Iterator[Any]:
    """Unlike a `bp5.Array`'s list of blocks, this takes no memory for each."""
    if isinstance(array, bp5.Array):
        return map(array.block, range(len(array.block_boxes[1])))
    blocks: list[Any] = array.blocks
    return iter(blocks)


def written_boxes(array: Any) -> list[Box]:
    return [box_at(block.start, block.shape) for block in each_block(array)]


def blocking_of(array: Any) -> Blocking:
    if not isinstance(array, bp5.Array):
        return Blocking(max((block.shape for block in array.blocks), key=math.prod, default=()))
    shapes = array.block_boxes[1]
    largest = tuple(shapes[shapes.prod(axis=1).argmax()].tolist()) if len(shapes) else ()
    return Blocking(largest, None if array.is_compressed else array.efficient_run)

"""Summarizes a dataset's variables from its metadata, in one pass over the steps."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import bp5
from bp5._base.block_array import MinMax, ValueRange
from bp5._base.dimensions import FOREIGN_NAMES, NAMES, names_in


class BlockSummary(NamedTuple):
    """Where a block lies, and the range of its values if that was asked for and is known."""

    start: tuple[int, ...] | None
    shape: tuple[int, ...]
    minmax: MinMax


@dataclass
class Summary(ValueRange):
    """One variable over the steps seen so far."""

    dtype: np.dtype[Any]
    kind: str
    shape: tuple[int | None, ...]
    """An axis is None if its length changes, or if the array is local."""
    steps: list[int] = field(default_factory=list)
    dims: tuple[str, ...] | None = None
    value: object = None
    """A scalar's last value."""
    blocks: dict[int, list[BlockSummary]] = field(default_factory=dict)
    """By step number."""

    def add_step(self, index: int, shape: tuple[int | None, ...]) -> None:
        """Count the step and note the axes that differ in it."""
        self.steps.append(index)
        if len(shape) != len(self.shape):
            self.shape = (None,) * len(shape)
        elif shape != self.shape:
            self.shape = tuple(
                n if n == m else None for n, m in zip(shape, self.shape, strict=True)
            )

    def add_detail(self, index: int, array: bp5.Array, *, values: bool, blocks: bool) -> None:
        """Take in the array's range and its blocks, as far as they are asked for."""
        if blocks:
            self.blocks.setdefault(index, []).extend(
                BlockSummary(block.start, block.shape, block.minmax if values else None)
                for block in array.blocks
            )
        if values and array.kind == "scalar":
            self.value = array[()]
        if values:
            self.add(array)


def summarize(
    reader: bp5.Reader, wanted: Callable[[str], bool], *, values: bool, blocks: bool
) -> dict[str, Summary]:
    """Summarize the wanted variables, sorted by name. `values` and `blocks` add that detail."""
    summaries: dict[str, Summary] = {}
    for step in reader.steps:  # Outermost, because metadata is decoded a step at a time.
        for name in filter(wanted, step):
            array = step[name]
            if name not in summaries:
                summaries[name] = Summary(array.dtype, array.kind, _shape(array))
            summary = summaries[name]
            summary.add_step(step.index, _shape(array))
            summary.add_detail(step.index, array, values=values, blocks=blocks)
    with suppress(bp5.DamagedError):  # That lies in a step which was not asked for.
        attrs = reader.steps[-1].attrs if reader.steps else {}
        for name, summary in summaries.items():
            own = {key: attrs.get(f"{name}/{key}") for key in (NAMES, FOREIGN_NAMES)}
            summary.dims = names_in(own, len(summary.shape))
    return dict(sorted(summaries.items()))


def _shape(array: bp5.Array) -> tuple[int | None, ...]:
    shape = array.shape
    return (None,) * array.ndim if shape is None else shape

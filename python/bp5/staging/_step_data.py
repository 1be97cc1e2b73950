"""What a simulation rank has of a step, and which staging rank gets which part of it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bp5.layouts import Layout

_WORTH_SHARING_BYTES = 2**20


@dataclass
class GlobalArray:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    compression: Any
    blocks: list[tuple[tuple[int, ...], NDArray[Any]]] = field(default_factory=list)
    """Pairs of a start and values. Empty blocks are left out."""


class LooseBlock(NamedTuple):
    """A block of a joined or local array, which is stored as it is."""

    name: str
    values: NDArray[Any]
    placement: Any
    compression: Any


@dataclass
class StepData:
    arrays: dict[str, GlobalArray] = field(default_factory=dict)
    loose_blocks: list[LooseBlock] = field(default_factory=list)
    scalars: dict[str, Any] = field(default_factory=dict)
    local_values: dict[str, Any] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)

    def split(self, layout: Layout, rank: int, senders: int, receivers: int) -> "list[StepData]":
        """The share of each staging rank, which may share memory with this one's arrays."""
        parts = [replace(self, arrays={}, loose_blocks=[])]
        parts += [StepData() for _ in range(receivers - 1)]
        parts[rank * receivers // senders].loose_blocks = self.loose_blocks  # In rank order.
        for name, array in self.arrays.items():
            if not array.blocks:
                parts[0].arrays[name] = array
            for part, share in zip(parts, _shares(array, layout, receivers), strict=True):
                if share.blocks:
                    part.arrays[name] = share
        return parts


def _shares(array: GlobalArray, layout: Layout, receivers: int) -> Iterator[GlobalArray]:
    """Each staging rank owns a range along one axis. It ends where a chunk does."""
    axis, edges = _ownership(array, layout, receivers)
    for low, high in itertools.pairwise(edges):
        share = replace(array, blocks=[])
        for start, values in array.blocks:
            first = start[axis]
            begin, end = max(low, first), min(high, first + values.shape[axis])
            if begin < end:
                cut = values[(slice(None),) * axis + (slice(begin - first, end - first),)]
                place = (*start[:axis], begin, *start[axis + 1 :])
                share.blocks.append((place, np.ascontiguousarray(cut)))
        yield share


def _ownership(array: GlobalArray, layout: Layout, receivers: int) -> tuple[int, list[int]]:
    shape = array.shape
    if len(shape) != layout.ndim:  # It is contiguous, but for a slab on each staging rank.
        nbytes = math.prod(shape) * array.dtype.itemsize
        slabs = min(receivers, 1 + nbytes // _WORTH_SHARING_BYTES)
        layout = Layout([slabs, *(1 for _ in shape[1:])])
    axes = layout.axes(shape)
    # The first axis that keeps all ranks busy, since a cut along axis 0 needs no copy.
    counts = [min(axis.chunk_count, receivers) for axis in axes]
    chosen = counts.index(max(counts))
    axis = axes[chosen]
    return chosen, [axis.edge(-(-r * axis.chunk_count // receivers)) for r in range(receivers + 1)]

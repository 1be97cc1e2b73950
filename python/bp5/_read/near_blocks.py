"""Spares an array of many blocks, when it is read in many parts, a look at all blocks for each."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from bp5 import _core
from bp5._base.block_index import BlockIndex
from bp5._base.indexing import Axis, indices_of

MANY_BLOCKS = 1024
"""The core goes through fewer in the time that a lookup takes."""
_READS_WORTH_AN_INDEX = 32

_reads: "WeakKeyDictionary[_core.StoredArray, int | BlockIndex]" = WeakKeyDictionary()
"""How often each has been read, and then its index. Several `Array`s may share one."""


def near_blocks(
    stored: _core.StoredArray, axes: list[Axis], otherwise: NDArray[np.uint64] | None
) -> NDArray[np.uint64] | None:
    """The blocks that a read need look at. Until there is an index, that is `otherwise`."""
    if isinstance(known := _reads.get(stored, 0), int):
        if known < _READS_WORTH_AN_INDEX:
            _reads[stored] = known + 1
            return otherwise
        known = _reads[stored] = BlockIndex((stored.starts, stored.counts))
    chosen = [indices_of(axis) if isinstance(axis, tuple) else axis for axis in axes]
    return known.near(chosen).astype(np.uint64)

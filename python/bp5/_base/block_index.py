"""Finding the blocks that a selection meets, without a look at every block."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Box

BlockBoxes: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64]]

_GROUP_BLOCKS = 128


class BlockIndex:
    """Groups of blocks that lie close together, each with the box around it.

    It leaves out the blocks that show no cell: empty ones, and those that a later one repeats.
    """

    def __init__(self, boxes: BlockBoxes) -> None:
        # A row for each axis, which NumPy reduces much faster.
        self._firsts = np.ascontiguousarray(boxes[0].T)
        self._lasts = np.ascontiguousarray((boxes[0] + (boxes[1] - 1)).T)
        blocks = np.flatnonzero(boxes[1].all(axis=1))
        if len(blocks) > _GROUP_BLOCKS and len(self._firsts):
            self._groups = list(self._grouped(self._without_repeats(blocks)))
            self._lows = np.array([self._firsts[:, g].min(axis=1) for g in self._groups]).T.copy()
            self._highs = np.array([self._lasts[:, g].max(axis=1) for g in self._groups]).T.copy()
        else:
            self._groups = [blocks]

    def _without_repeats(self, blocks: NDArray[np.intp]) -> NDArray[np.intp]:
        corners = np.vstack([self._firsts[:, blocks], self._lasts[:, blocks]])
        order = np.lexsort(corners)  # It is stable.
        is_last = np.append(np.diff(corners[:, order]).any(axis=0), True)
        return np.sort(blocks[order[is_last]])

    def _grouped(self, blocks: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        """Halves them across the axis along which the most of them fit."""
        if len(blocks) <= _GROUP_BLOCKS:
            yield blocks
            return
        firsts = self._firsts[:, blocks]
        lengths = (self._lasts[:, blocks] - firsts).mean(axis=1) + 1
        half = len(blocks) // 2
        order = firsts[(np.ptp(firsts, axis=1) / lengths).argmax()].argpartition(half)
        yield from self._grouped(blocks[order[:half]])
        yield from self._grouped(blocks[order[half:]])

    def near(self, axes: Sequence[Any]) -> NDArray[np.intp]:
        """Ascending blocks, among which are all that show chosen cells.

        Each axis is a range, or an ascending sequence of indices.
        """
        if not all(map(len, axes)):
            return np.empty(0, np.intp)
        if len(self._groups) == 1:
            return self._groups[0]
        low, high = np.array([sorted([a[0], a[-1]]) for a in axes], np.int64).T[..., None]
        met = ((self._lows <= high) & (low <= self._highs)).all(axis=0)
        groups = [self._groups[group] for group in np.flatnonzero(met).tolist()]
        return np.sort(np.concatenate(groups)) if groups else np.empty(0, np.intp)

    def meeting(self, axes: Sequence[Any], first_block: int = 0) -> Iterator[tuple[int, Box]]:
        """The blocks that show chosen cells, in order, and where these are in the selection."""
        blocks = self.near(axes)
        blocks = blocks[blocks.searchsorted(first_block) :]
        first, stop = np.empty((2, len(axes), len(blocks)), np.int64)
        for axis, chosen in enumerate(axes):
            ends = [self._firsts[axis, blocks], self._lasts[axis, blocks]]
            if isinstance(chosen, range):
                near, far = (e - chosen.start for e in (ends if chosen.step > 0 else ends[::-1]))
                first[axis] = np.maximum(-(-near // chosen.step), 0)
                stop[axis] = np.minimum(far // chosen.step + 1, len(chosen))
            else:
                first[axis] = np.searchsorted(chosen, ends[0])
                stop[axis] = np.searchsorted(chosen, ends[1], "right")
        for at in np.flatnonzero((first < stop).all(axis=0)).tolist():
            yield int(blocks[at]), tuple(map(slice, first[:, at].tolist(), stop[:, at].tolist()))

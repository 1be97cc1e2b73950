"""Reads a selection into a device array."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Box, shape_of
from bp5._base.indexing import Axis, ReadCells, Selection
from bp5.device import _tiles
from bp5.device._pipeline import upload
from bp5.device._tiles import Tiles
from bp5.device._view import DeviceArray


def _part(axis: Axis, side: slice) -> Axis:
    if isinstance(axis, tuple):
        start, _, step = axis
        return start + side.start * step, side.stop - side.start, step
    return axis[side]


def _fill(
    cells: DeviceArray,
    axes: list[Axis],
    dtype: np.dtype[Any],
    read_cells: ReadCells,
    decoded_shape: Sequence[int] | None,
) -> None:
    def read_box(box: Box, tile: NDArray[Any]) -> None:
        stored = tile if tile.dtype == dtype else np.empty(tile.shape, dtype)
        read_cells(list(map(_part, axes, box)), stored)
        if stored is not tile:  # The device would flush float32 subnormals to zero.
            np.copyto(tile, stored, "unsafe")

    if decoded_shape is None:
        upload(cells.device, cells.array, read_box)
        return
    # Tile by tile, each block would be decoded over and over.
    steps = [axis[2] if isinstance(axis, tuple) else 1 for axis in axes]
    grain = [max(1, -(-n // step)) for n, step in zip(decoded_shape, steps, strict=True)]
    for box in Tiles(cells.shape, _tiles.SLAB_BYTES // (math.prod(grain) * dtype.itemsize), grain):
        slab = np.empty(shape_of(box), dtype)
        read_box(box, slab)
        DeviceArray(cells.device, cells.array[box]).set(slab)


def read_into(
    out: DeviceArray,
    selection: Selection,
    dtype: np.dtype[Any],
    read_cells: ReadCells,
    decoded_shape: Sequence[int] | None,
) -> None:
    device, xp = out.device, out.device.xp
    fill = partial(
        _fill, axes=selection.axes, dtype=dtype, read_cells=read_cells, decoded_shape=decoded_shape
    )
    if not selection.has_list:
        fill(DeviceArray(device, selection.cells_of(out.array)))
        return
    with device.active():
        cells = xp.empty(selection.counts, out.dtype)
        fill(DeviceArray(device, cells))
        index = [xp.asarray(i) if isinstance(i, np.ndarray) else i for i in selection.arrangement]
        xp.copyto(out.array, cells[tuple(index)])
        device.wait()

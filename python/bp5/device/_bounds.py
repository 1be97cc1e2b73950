"""The least and greatest value of a device array, found on the device."""

from typing import Any, NamedTuple

import numpy as np

from bp5._base.boxes import Box
from bp5.device import _tiles
from bp5.device._casts import widened
from bp5.device._tiles import Tiles
from bp5.device._view import DeviceArray


class Bounds(NamedTuple):
    """NaN is left out, so `low` exceeds `high` if there is nothing else."""

    low: Any
    high: Any
    has_nan: bool


def bounds_of(values: DeviceArray, dtype: np.dtype[Any]) -> Bounds:
    # CuPy's min and max are much faster than nanmin and nanmax, but only on contiguous arrays.
    device, xp = values.device, values.device.xp
    tiles = Tiles(values.shape, _tiles.WORK_BYTES // dtype.itemsize)

    def gathered(box: Box) -> Any:
        return xp.ascontiguousarray(values.array[box], dtype)

    with device.active():
        table = xp.empty((len(tiles), 2), dtype)
        for number, tile in enumerate(map(gathered, tiles)):
            table[number, 0], table[number, 1] = tile.min(), tile.max()
        pairs = device.fetch(table)
        has_nan = is_unsure = np.isnan(pairs).any(axis=1)
        if dtype == np.float32:  # What seems to be zero may be a subnormal.
            is_unsure = has_nan | (np.abs(pairs) < np.finfo(dtype).tiny).any(axis=1)
        unsure = np.flatnonzero(is_unsure).tolist()
        if not unsure:
            return Bounds(pairs[:, 0].min(), pairs[:, 1].max(), False)
        table = xp.empty((len(unsure), 2), np.float64)
        for row, number in enumerate(unsure):
            tile = widened(xp, gathered(tiles[number]))
            table[row, 0], table[row, 1] = xp.fmin(tile, np.inf).min(), xp.fmax(tile, -np.inf).max()
        exact = device.fetch(table)
    pairs[unsure] = exact
    return Bounds(pairs[:, 0].min(), pairs[:, 1].max(), bool(has_nan.any()))

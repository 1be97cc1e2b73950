"""The least and greatest value of a device array, found on the device."""

from typing import Any, NamedTuple

import numpy as np

from bp5.device import _tiles
from bp5.device._tiles import Box, Tiles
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
        with_nan = np.flatnonzero(np.isnan(pairs).any(axis=1)).tolist()
        for number in with_nan:
            tile = gathered(tiles[number])
            table[number, 0] = xp.fmin(tile, dtype.type(np.inf)).min()
            table[number, 1] = xp.fmax(tile, dtype.type(-np.inf)).max()
        if with_nan:
            pairs = device.fetch(table)
    return Bounds(pairs[:, 0].min(), pairs[:, 1].max(), bool(with_nan))

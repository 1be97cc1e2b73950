"""Fixed-rate ZFP on the device. Every block of 4, 16 or 64 values takes the same bytes."""

import math
from typing import Any

import numpy as np

from bp5._codecs import zfp_can_scale
from bp5.device import _tiles
from bp5.device._bounds import Bounds
from bp5.device._pipeline import Download
from bp5.device._tiles import Box, Tiles, shape_of
from bp5.device._view import DeviceArray

_WORD_BYTES = 8
"""ZFP pads its stream to whole words."""


def can_scale(bounds: Bounds, dtype: np.dtype[Any]) -> bool:
    """False for the values that `compress_zfp` leaves to be stored without loss."""
    largest = max(abs(float(bounds.low)), abs(float(bounds.high)))
    return not bounds.has_nan and zfp_can_scale(largest, dtype)


def field_of(values: DeviceArray) -> DeviceArray | None:
    """A view in the shape that the core's `zfp_shape` gives. None if that would take a copy."""
    array = values.array.squeeze()
    if values.dtype.kind == "c" or not 1 <= array.ndim <= 3:
        if not array.flags.c_contiguous:
            return None
        if values.dtype.kind == "c":
            array = array.reshape(-1).view(values.dtype.char.lower())
        else:
            array = array.reshape(-1, *array.shape[-2:])
    return DeviceArray(values.device, array)


def stream_of(field: DeviceArray, rate: float) -> Download | None:
    """None unless a block takes whole bytes, at least two, and fewer than its values."""
    device, ndim = field.device, field.ndim
    plain_size = 4**ndim * field.dtype.itemsize
    block_size, odd_bits = divmod(math.floor(4**ndim * rate + 0.5), 8)
    if odd_bits or not 2 <= block_size < plain_size:
        return None
    try:
        from bp5.device._zfp_kernel import kernel_for
    except ImportError as error:
        raise ImportError(f"ZFP on a device needs Numba: install bp5[gpu] ({error})") from error

    def blocks_in(shape: tuple[int, ...]) -> int:
        return math.prod(-(-n // 4) for n in shape)

    def encode(box: Box) -> Any:
        shape = shape_of(box)
        tile = device.xp.ascontiguousarray(field.array[box]).reshape((1, 1, *shape)[-3:])
        stream = device.xp.empty((blocks_in(shape), block_size), np.uint8)
        device.launch(kernel_for(field.dtype, ndim), len(stream), tile, stream)
        return stream

    most = min(_tiles.TILE_BYTES // block_size, _tiles.WORK_BYTES // plain_size)
    size = -(-blocks_in(field.shape) * block_size // _WORD_BYTES) * _WORD_BYTES
    return Download(device, Tiles(field.shape, most, [4] * ndim), block_size, size, encode)

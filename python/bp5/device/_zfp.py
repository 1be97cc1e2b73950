"""Fixed-rate ZFP on the device. Every block of 4, 16 or 64 values takes the same bytes."""

import math
from typing import Any

import numpy as np

from bp5._base.boxes import Box, shape_of
from bp5._base.errors import warn
from bp5._codecs import zfp
from bp5.device import _tiles
from bp5.device._backend import Device, KernelError, ZfpEncoder
from bp5.device._bounds import Bounds
from bp5.device._pipeline import Download
from bp5.device._tiles import Tiles
from bp5.device._view import DeviceArray

_WORD_BYTES = 8
"""ZFP pads its stream to whole words."""


def can_scale(bounds: Bounds, dtype: np.dtype[Any]) -> bool:
    """False for the values that `zfp.compress` leaves to be stored without loss."""
    largest = max(abs(float(bounds.low)), abs(float(bounds.high)))
    return not bounds.has_nan and zfp.can_scale(largest, dtype)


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


def _encoder(device: Device, dtype: np.dtype[Any], ndim: int, block_size: int) -> ZfpEncoder | None:
    if not device.has_zfp_kernel:
        return None
    try:
        return device.zfp_encoder(dtype, ndim, block_size)
    except KernelError as error:
        type(device).has_zfp_kernel = False
        warn(f"the ZFP kernel does not compile, so the host compresses: {error}")
        return None


def stream_of(field: DeviceArray, rate: float) -> Download | None:
    """None unless a block takes whole bytes, at least two, and fewer than its values."""
    device, ndim = field.device, field.ndim
    plain_size = 4**ndim * field.dtype.itemsize
    block_size, odd_bits = divmod(math.floor(4**ndim * rate + 0.5), 8)
    if odd_bits or not 2 <= block_size < plain_size:
        return None
    if (encoder := _encoder(device, field.dtype, ndim, block_size)) is None:
        return None

    def blocks_in(shape: tuple[int, ...]) -> int:
        return math.prod(-(-n // 4) for n in shape)

    def encode(box: Box) -> Any:
        stream = device.xp.empty(blocks_in(shape_of(box)) * block_size, np.uint8)
        encoder(device.xp.ascontiguousarray(field.array[box]), stream)
        return stream

    room = _tiles.TILE_BYTES - _WORD_BYTES  # The last tile is followed by the padding.
    most = min(room // block_size, _tiles.WORK_BYTES // plain_size)
    size = -(-blocks_in(field.shape) * block_size // _WORD_BYTES) * _WORD_BYTES
    return Download(device, Tiles(field.shape, most, [4] * ndim), block_size, size, encode)

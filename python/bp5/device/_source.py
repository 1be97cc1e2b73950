"""Hands a device array to the core's writer."""

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Box
from bp5._base.forks import cached_property
from bp5._base.values import Position
from bp5._codecs import Codec, Zfp, compressor_of, load_library
from bp5._core import Kind
from bp5.device import _tiles, _zfp
from bp5.device._bounds import Bounds, bounds_of
from bp5.device._pipeline import Download
from bp5.device._tiles import Tiles
from bp5.device._view import DeviceArray

_STORED_AS = {"?": "u1", "e": "f4"}


class DeviceArraySource:
    """A `bp5._core.ArraySource`. It holds pinned buffers only between its first and last bytes."""

    def __init__(self, values: DeviceArray, codec: Codec | None) -> None:
        self._values, self._codec = values, codec
        self._dtype = dtype = np.dtype(_STORED_AS.get(values.dtype.char, values.dtype))
        self.outline = np.broadcast_to(np.zeros((), values.dtype), values.shape)
        """Tells the core the shape and the dtype."""

        def gather(box: Box) -> Any:
            return values.device.xp.ascontiguousarray(values.array[box], dtype)

        tiles = Tiles(values.shape, _tiles.TILE_BYTES // dtype.itemsize)
        size = values.size * dtype.itemsize
        self._cells = Download(values.device, tiles, dtype.itemsize, size, gather)

    def cells_from(self, offset: int) -> NDArray[Any]:
        return self._cells.bytes_from(offset)

    @cached_property
    def _bounds(self) -> Bounds:
        return bounds_of(self._values, self._dtype)

    def bounds(self) -> bytes:
        low, high, _ = self._bounds
        return np.array([low, high], self._dtype).tobytes() if low <= high else b""

    @cached_property
    def _stream(self) -> Download | None:
        if not isinstance(self._codec, Zfp) or self._codec.rate is None:
            return None
        field = _zfp.field_of(self._values)
        if field is None or (stream := _zfp.stream_of(field, float(self._codec.rate))) is None:
            return None
        bounds = bounds_of(field, field.dtype) if self._dtype.kind == "c" else self._bounds
        return stream if _zfp.can_scale(bounds, field.dtype) else None

    def encoded_size(self) -> int:
        return 0 if self._stream is None else self._stream.size

    def encoded_from(self, offset: int) -> NDArray[Any]:
        assert self._stream is not None
        return self._stream.bytes_from(offset)

    def snapshot(self) -> "DeviceArraySource | None":
        try:
            return DeviceArraySource(self._values.copy(), self._codec)
        except MemoryError:  # The device is full, so the host must keep the block.
            return None


def _slabs(values: DeviceArray, position: Position, most_bytes: int) -> Tiles | None:
    """Their edges are those of ZFP's blocks. None if the array must stay whole."""
    shape = values.shape
    grain = [*[1] * len(shape), 4, 4, 4][-len(shape) :]
    if position.kind == Kind.JOINED:
        grain[1:] = shape[1:]
    elif position.kind != Kind.GLOBAL or not (
        len(shape) == len(position.start) == len(position.shape)
        and all(map(operator.le, map(operator.add, position.start, shape), position.shape))
    ):
        return None  # A misplaced block must be refused before any part of it is stored.
    unit_size = math.prod(map(min, grain, shape)) * max(values.dtype.itemsize, 4)
    return Tiles(shape, most_bytes // unit_size, grain)


def blocks_of(
    values: DeviceArray, position: Position, codec: Codec | None
) -> Iterator[tuple[NDArray[Any], Position, DeviceArraySource | None]]:
    """The core's puts for one array: several if the host would otherwise need all of it at once."""
    if values.size == 0 or values.ndim == 0:
        yield values.get(), position, None
        return
    whole = DeviceArraySource(values, codec)
    on_host = None if whole.encoded_size() else codec
    load_library(on_host)
    slabs = None
    if codec and not compressor_of(codec).has_chunks and (on_host or codec.chunk_size):
        slabs = _slabs(values, position, int(codec.chunk_size or _tiles.SLAB_BYTES))
    if slabs is None or len(slabs) == 1:
        yield whole.outline, position, whole
        return
    for box in slabs:
        slab = DeviceArraySource(DeviceArray(values.device, values.array[box]), codec)
        start = [first + side.start for first, side in zip(position.start, box, strict=False)]
        yield slab.outline, position._replace(start=start), slab

"""Moves tiles through two pinned buffers: the device works on one while the host uses the other."""

import bisect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Box, shape_of
from bp5.device import _tiles
from bp5.device._backend import Device
from bp5.device._tiles import Tiles

_TAIL_BYTES = 16
"""A whole number of elements of any dtype."""


class Download:
    """The bytes of all tiles in a row, `unit_size` for each unit and `size` with zeros at the end.

    `make` queues the work that leaves a tile's bytes in a contiguous device array.
    """

    def __init__(
        self, device: Device, tiles: Tiles, unit_size: int, size: int, make: Callable[[Box], Any]
    ) -> None:
        self._queued: int | None = None
        self._ready: int | None = None
        self._device, self._tiles, self._make = device, tiles, make
        self._unit_size, self.size = unit_size, size
        self._buffers: dict[int, NDArray[np.uint8]] = {}

    def _start(self, number: int) -> int:
        if number == len(self._tiles):
            return self.size
        return self._tiles.units_before[number] * self._unit_size

    def _room(self, number: int) -> NDArray[np.uint8]:
        if number % 2 not in self._buffers:
            # No byte to spare, since CuPy's pool rounds up to a power of two.
            last_size = self.size - self._start(len(self._tiles) - 1)
            size = max(self._tiles.largest * self._unit_size, last_size)
            self._buffers[number % 2] = self._device.pinned(size)
        return self._buffers[number % 2][: self._start(number + 1) - self._start(number)]

    def _queue(self, number: int) -> None:
        source = self._make(self._tiles[number]).reshape(-1).view(np.uint8)
        room = self._room(number)
        room[source.size :] = 0
        self._queued = number
        self._device.download(source, room[: source.size])

    def _settle(self) -> int | None:
        """Waits for the tile that is on its way, if any, and gives its number."""
        if self._queued is not None:
            self._device.wait()
        arrived, self._queued = self._queued, None
        return arrived

    def _advance_to(self, offset: int) -> None:
        count = len(self._tiles)
        number = bisect.bisect_right(range(count), offset, key=self._start) - 1
        self._ready = None
        with self._device.active():
            if self._settle() != number:
                self._queue(number)
                self._settle()
            if number + 1 < count:
                self._queue(number + 1)
        self._ready, self._span = number, range(self._start(number), self._start(number + 1))
        self._tile = self._room(number)

    def bytes_from(self, offset: int) -> NDArray[np.uint8]:
        """Some bytes, which are valid until the next call."""
        if self._ready is None or offset not in self._span:
            self._advance_to(offset)
        piece = self._tile[offset - self._span.start :]
        if self._span.stop < self.size:
            return piece
        # The core keeps the last piece. A short copy in its place lets go of the buffers.
        if len(piece) > _TAIL_BYTES:
            return piece[:-_TAIL_BYTES]
        self._ready, self._buffers, self._tile = None, {}, piece.copy()
        return self._tile

    def __del__(self) -> None:
        self._settle()  # After a failure, the device may still be writing to a buffer.


def upload(device: Device, target: Any, fill: Callable[[Box, NDArray[Any]], None]) -> None:
    """`fill` puts a box's values into a host array of the target's dtype. The device reorders."""
    dtype = target.dtype
    tiles = Tiles(target.shape, _tiles.TILE_BYTES // dtype.itemsize)
    with device.active():
        size = tiles.largest * dtype.itemsize
        buffers = [device.pinned(size).view(dtype) for _ in range(min(2, len(tiles)))]
        try:
            for number, box in enumerate(tiles):
                shape = shape_of(box)
                cells = buffers[number % 2][: math.prod(shape)].reshape(shape)
                fill(box, cells)
                device.wait()  # This frees the other buffer.
                part = target[(*box, ...)]
                if part.flags.c_contiguous:
                    device.upload(cells, part)
                else:
                    staged = device.xp.empty(shape, dtype)
                    device.upload(cells, staged)
                    device.xp.copyto(part, staged)
        finally:
            device.wait()

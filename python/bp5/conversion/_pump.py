"""Copies pieces within the memory budget. A thread reads ahead while the caller's writes."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bp5.conversion._grid import Box, shape_of
from bp5.conversion._job import Job

_WORTH_A_THREAD_BYTES = 2**16
_MOST_IN_FLIGHT = 2


class Copy(NamedTuple):
    source: Any
    """Has `dtype` and ``read(box, out=...)``."""
    box: Box
    write: Callable[[NDArray[Any]], object]
    """Must be done with the values when it returns, since their buffer is used again."""

    @property
    def nbytes(self) -> int:
        return int(math.prod(shape_of(self.box)) * self.source.dtype.itemsize)

    def read(self, buffer: NDArray[np.uint8] | None = None) -> NDArray[Any]:
        values = np.ndarray(shape_of(self.box), self.source.dtype, buffer)
        if values.size:
            self.source.read(self.box, out=values)
        return values


def pump(job: Job, copies: Iterable[Copy], total_bytes: float, steps: int) -> None:
    """Write in the order given. The copies, of `total_bytes`, count for `steps` in the progress."""
    flying: deque[tuple[Copy, NDArray[np.uint8], Future[NDArray[Any]]]] = deque()
    goal = job.steps_done + steps

    def write(copy: Copy, values: NDArray[Any]) -> None:
        copy.write(values)
        job.bytes_copied += values.nbytes
        job.advance(min(steps * values.nbytes / max(1, total_bytes), goal - job.steps_done))

    def land() -> NDArray[np.uint8]:
        copy, buffer, reading = flying.popleft()
        write(copy, reading.result())
        return buffer

    def make_room(size: int) -> NDArray[np.uint8]:
        while flying and (
            len(flying) == _MOST_IN_FLIGHT
            or size + sum(buffer.size for _, buffer, _ in flying) > 2 * job.largest_piece
        ):
            if (spare := land()).size >= size:
                return spare
            del spare
        return np.empty(size, np.uint8)

    with ThreadPoolExecutor(1) as reader:
        for copy in copies:
            if (size := copy.nbytes) < _WORTH_A_THREAD_BYTES or copy.source.dtype.hasobject:
                while flying:
                    land()
                write(copy, copy.read())
            else:
                buffer = make_room(size)
                flying.append((copy, buffer, reader.submit(copy.read, buffer)))
        while flying:
            land()
    job.advance(goal - job.steps_done)

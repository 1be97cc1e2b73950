"""Copies pieces within the memory budget. Of two threads, one reads while the other writes."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bp5._base.block_array import Readable
from bp5._base.boxes import Box, piece_buffer, shape_of
from bp5._base.signals import postponed_signals
from bp5._base.system import usable_processors
from bp5._tasks import StopFlag
from bp5.conversion._job import Job

_WORKERS = 2
_MOST_QUEUED = 2 * _WORKERS
_SMALL_BYTES = 2**16
_SIGNAL_PAUSE_SECONDS = 0.05


class Copy(NamedTuple):
    source: Readable
    box: Box
    write: Callable[[NDArray[Any]], object]
    """Must be done with the values when it returns, since their buffer is used again."""
    in_any_order: bool = False
    """Whether `write` may run beside, and before, those of earlier copies."""

    @property
    def nbytes(self) -> int:
        return math.prod(shape_of(self.box)) * self.source.dtype.itemsize

    @property
    def is_small(self) -> bool:
        return self.nbytes < _SMALL_BYTES or self.source.dtype.hasobject

    def read(self, buffer: NDArray[np.uint8] | None = None) -> NDArray[Any]:
        values = np.ndarray(shape_of(self.box), self.source.dtype, buffer)
        if values.size:
            self.source.read(self.box, out=values)
        return values


class DirectCopy(NamedTuple):
    """A copy that does its own reading, within one piece's memory."""

    run: Callable[[], None]
    """May run beside, and before, earlier copies."""
    nbytes: int


def reading_threads(job: Job) -> int:
    """For each read of a source, so that the workers together fill the processors."""
    spare = usable_processors() // _WORKERS if job.team.size == 1 else 1
    return max(1, min(spare, 8))


def run_copies(
    job: Job, copies: Iterable[Copy | DirectCopy], total_bytes: float, steps: int
) -> None:
    """Write in order where that matters. The copies, of `total_bytes`, are `steps` of progress.

    A piece is written by the thread that has read it, and so has it in its cache. Small ones are
    not worth a change of thread.
    """
    buffer, goal = _Buffer(), job.steps_done + steps
    queued: deque[tuple[Future[None], int]] = deque()
    last_in_order: Future[None] | None = None

    def move(copy: Copy, before: Future[None] | None) -> None:
        values = copy.read(buffer.of(copy.nbytes)) if copy.nbytes <= job.largest_piece else None
        if before is not None:
            before.result()
        copy.write(copy.read() if values is None else values)

    def await_until(left: int) -> None:
        while len(queued) > left:
            future, size = queued.popleft()
            while not future.done() and wait([future], _SIGNAL_PAUSE_SECONDS).not_done:
                heed_signals()
            future.result()
            count(size)

    def count(size: int) -> None:
        heed_signals()
        job.bytes_copied += size
        job.advance(min(steps * size / max(1, total_bytes), goal - job.steps_done))

    with postponed_signals() as heed_signals, ExitStack() as cleanup:
        workers = ThreadPoolExecutor(_WORKERS)
        cleanup.callback(workers.shutdown, cancel_futures=True)
        cleanup.callback((stop := StopFlag()).set)
        for copy in copies:
            if isinstance(copy, DirectCopy):
                future = workers.submit(stop.run, copy.run)
            elif copy.in_any_order:
                future = workers.submit(stop.run, partial(move, copy, None))
            elif not copy.is_small:
                in_turn = partial(move, copy, last_in_order)
                future = last_in_order = workers.submit(stop.run, in_turn)
            else:
                await_until(0)
                copy.write(copy.read())
                count(copy.nbytes)
                continue
            queued.append((future, copy.nbytes))
            await_until(_MOST_QUEUED - 1)
        await_until(0)
    job.advance(goal - job.steps_done)


class _Buffer(threading.local):
    """Each thread's own."""

    _memory = np.empty(0, np.uint8)

    def of(self, size: int) -> NDArray[np.uint8]:
        if self._memory.size < size:
            self._memory = _Buffer._memory  # The old one goes first.
            self._memory = piece_buffer(size, self._memory.dtype)
        return self._memory

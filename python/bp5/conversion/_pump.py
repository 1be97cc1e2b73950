"""Copies pieces within the memory budget. Of two threads, one reads while the other writes."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bp5.conversion._grid import Box, shape_of
from bp5.conversion._job import Job

_WORKERS = 2
_MOST_QUEUED = 2 * _WORKERS
_SMALL_BYTES = 2**16
_MOST_IN_A_BATCH = 64
_CACHE_LINE = 64


class Copy(NamedTuple):
    source: Any
    """Has `dtype` and ``read(box, out=...)``, which two threads may call at once."""
    box: Box
    write: Callable[[NDArray[Any]], object]
    """Must be done with the values when it returns, since their buffer is used again."""
    in_any_order: bool = False
    """Whether `write` may run beside, and before, those of earlier copies."""

    @property
    def nbytes(self) -> int:
        return int(math.prod(shape_of(self.box)) * self.source.dtype.itemsize)

    @property
    def is_small(self) -> bool:
        return self.nbytes < _SMALL_BYTES or self.source.dtype.hasobject

    def read(self, buffer: NDArray[np.uint8] | None = None) -> NDArray[Any]:
        values = np.ndarray(shape_of(self.box), self.source.dtype, buffer)
        if values.size:
            self.source.read(self.box, out=values)
        return values


class Stream(NamedTuple):
    """A copy that does its own reading, within one piece's memory."""

    run: Callable[[], object]
    """May run beside, and before, earlier copies."""
    nbytes: int


def reading_threads(job: Job) -> int:
    """For each read of a source, so that the workers together fill the processors."""
    spare = len(os.sched_getaffinity(0)) // _WORKERS if job.ranks.size == 1 else 1
    return max(1, min(spare, 8))


def pump(
    job: Job,
    copies: Iterable[Copy | Stream],
    total_bytes: float,
    steps: int,
    *,
    bears_signals: bool = False,
) -> None:
    """Write in order where that matters. The copies, of `total_bytes`, are `steps` of progress.

    A piece is written by the thread that has read it, and so has it in its cache. The caller's
    thread, which Ctrl-C may interrupt, writes only small ones to a target that `bears_signals`:
    h5py would swallow that exception in a weak reference's callback, and zarr would go on writing.
    """
    buffer, goal = _Buffer(), job.steps_done + steps
    queued: deque[Future[int]] = deque()
    last_in_order: Future[int] | None = None

    def move(batch: list[Copy], before: Future[int] | None) -> int:
        first = batch[0]
        is_early = not first.is_small and first.nbytes <= job.largest_piece
        values = first.read(buffer.of(first.nbytes)) if is_early else None
        if before is not None:
            before.result()
        for copy in batch:
            copy.write(copy.read() if values is None else values)
        return sum(copy.nbytes for copy in batch)

    def run(stream: Stream) -> int:
        stream.run()
        return stream.nbytes

    def await_until(left: int) -> None:
        while len(queued) > left:
            count(queued.popleft().result())

    def count(size: int) -> None:
        job.bytes_copied += size
        job.advance(min(steps * size / max(1, total_bytes), goal - job.steps_done))

    workers = ThreadPoolExecutor(_WORKERS)
    try:
        for batch in _batches(copies):
            if isinstance(batch, Stream):
                queued.append(workers.submit(run, batch))
            elif bears_signals and batch[0].is_small:
                await_until(0)
                count(move(batch, None))
            elif all(copy.in_any_order for copy in batch):
                queued.append(workers.submit(move, batch, None))
            else:
                queued.append(last_in_order := workers.submit(move, batch, last_in_order))
            await_until(_MOST_QUEUED - 1)
        await_until(0)
    finally:
        workers.shutdown(cancel_futures=True)
    job.advance(goal - job.steps_done)


def _batches(copies: Iterable[Copy | Stream]) -> Iterator[list[Copy] | Stream]:
    """Each copy by itself, unless it is too small to be worth a change of thread."""
    batch: list[Copy] = []
    for copy in copies:
        if isinstance(copy, Stream):
            yield copy
            continue
        if batch and not (len(batch) < _MOST_IN_A_BATCH and batch[0].is_small and copy.is_small):
            yield batch
            batch = []
        batch.append(copy)
    if batch:
        yield batch


class _Buffer(threading.local):
    """Each thread's own. It starts on a cache line, which makes the copies into it faster."""

    _memory = np.empty(0, np.uint8)

    def of(self, size: int) -> NDArray[np.uint8]:
        if self._memory.size < size:
            self._memory = _Buffer._memory  # The old one goes first.
            memory = np.empty(size + _CACHE_LINE, np.uint8)
            self._memory = memory[-memory.ctypes.data % _CACHE_LINE :]
        return self._memory

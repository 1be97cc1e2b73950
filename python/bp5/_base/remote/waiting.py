"""Requests that the caller can stop waiting for, whichever thread it is on."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from bp5._core import heed_interrupts

T = TypeVar("T")
Item = TypeVar("Item")

_MOST_SIDE_BY_SIDE = 32
_PAUSE_SECONDS = 0.05


def in_background(
    work: Callable[..., T], *arguments: Any, future: Future[T] | None = None
) -> Future[T]:
    """On a daemon thread. An executor would keep the process alive for a stalled server."""
    future = future or Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work(*arguments))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, name="bp5-request", daemon=True).start()
    return future


def result_of(future: Future[T]) -> T:
    """Only the main thread sees Ctrl-C, so the core passes it on to the others."""
    while not future.done() and wait([future], _PAUSE_SECONDS).not_done:
        heed_interrupts()
    return future.result()


def side_by_side(work: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """As `map`, with a bounded number under way."""
    under_way: deque[Future[T]] = deque()
    results = []
    for item in items:
        if len(under_way) == _MOST_SIDE_BY_SIDE:
            results.append(result_of(under_way.popleft()))
        under_way.append(in_background(work, item))
    return [*results, *map(result_of, under_way)]

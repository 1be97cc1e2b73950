"""A future that neither Ctrl-C nor a fork can leave locked."""

import _thread
import math
import os
import threading
import time
import weakref
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_PAUSE_SECONDS = 0.05
"""A signal that the system hands to another thread does not wake the one that must handle it."""

_futures: "set[weakref.ref[SafeFuture[Any]]]" = set()
"""Unlike a `WeakSet`, this runs no Python code in a finalizer, which would swallow Ctrl-C."""


class _StateLock(_thread.RLock):  # type: ignore[misc]
    """Stands in for a future's `threading.Condition`.

    That one is taken and released by Python code, in which a signal handler can raise.
    """

    def __init__(self) -> None:
        self.sleepers: set[threading.Lock] = set()

    def notify_all(self) -> None:
        while self.sleepers:
            self.sleepers.pop().release()


class SafeFuture(Future[T]):
    """In a forked child, where nothing would finish it, an unfinished one is cancelled."""

    def __init__(self) -> None:
        super().__init__()
        self._use_new_lock()
        _futures.add(weakref.ref(self, _futures.discard))

    def _use_new_lock(self) -> None:
        self._condition: Any = _StateLock()

    def wait(self, timeout: float | None = None) -> bool:
        """Return whether it is done within `timeout` seconds. Raises no failure."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self.done() and (left := deadline - time.monotonic()) > 0:
            (sleeper := threading.Lock()).acquire()
            with self._condition:
                if self.done():
                    break
                self._condition.sleepers.add(sleeper)
            sleeper.acquire(timeout=min(left, _PAUSE_SECONDS))
            with self._condition:
                self._condition.sleepers.discard(sleeper)
        return self.done()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self.wait(timeout):
            raise TimeoutError
        return super().exception()

    def result(self, timeout: float | None = None) -> T:
        self.exception(timeout)
        return super().result()

    def _forget_parent(self) -> None:
        self._use_new_lock()
        if not self.done():
            Future.__init__(self)  # The callbacks and waiters are the parent's.
            self._use_new_lock()
            Future.cancel(self)
            self.set_running_or_notify_cancel()


def _forget_parent() -> None:
    for reference in list(_futures):
        if future := reference():
            future._forget_parent()


os.register_at_fork(after_in_child=_forget_parent)

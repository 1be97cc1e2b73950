"""A future that neither Ctrl-C nor a fork can leave locked."""

import _thread
import math
import os
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar, cast

T = TypeVar("T")
_Method = TypeVar("_Method", bound=Callable[..., Any])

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
        for sleeper in list(self.sleepers):
            with suppress(RuntimeError):  # It has been woken before.
                sleeper.release()


def _leaving_it_unlocked(method: _Method) -> _Method:
    """Python 3.14 may raise Ctrl-C between the taking of a lock and its ``with`` block."""

    @wraps(method)
    def guarded(future: "SafeFuture[Any]", *arguments: Any, **named: Any) -> Any:
        try:
            return method(future, *arguments, **named)
        except BaseException:
            with suppress(RuntimeError):  # This thread does not hold it.
                future._condition.release()
            raise

    return cast("_Method", guarded)


class SafeFuture(Future[T]):
    """In a forked child, where nothing would finish it, an unfinished one is cancelled."""

    def __init__(self) -> None:
        super().__init__()
        self._use_new_lock()
        _futures.add(weakref.ref(self, _futures.discard))

    add_done_callback = _leaving_it_unlocked(Future.add_done_callback)
    cancel = _leaving_it_unlocked(Future.cancel)
    cancelled = _leaving_it_unlocked(Future.cancelled)
    done = _leaving_it_unlocked(Future.done)
    running = _leaving_it_unlocked(Future.running)

    def _use_new_lock(self) -> None:
        self._condition: Any = _StateLock()

    def wait(self, timeout: float | None = None) -> bool:
        """Return whether it is done within `timeout` seconds. Raises no failure."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while not self.done() and (left := deadline - time.monotonic()) > 0:
            (sleeper := threading.Lock()).acquire()
            self._condition.sleepers.add(sleeper)
            if not self.done():
                sleeper.acquire(timeout=min(left, _PAUSE_SECONDS))
            self._condition.sleepers.discard(sleeper)
        return self.done()

    @_leaving_it_unlocked
    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self.wait(timeout):
            raise TimeoutError
        return super().exception()

    @_leaving_it_unlocked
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

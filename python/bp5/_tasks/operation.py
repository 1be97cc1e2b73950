"""What runs in the background, and the promise that its failure is never lost."""

import atexit
import contextlib
import itertools
import math
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Self, TypeVar

from bp5 import _core
from bp5._base.errors import users_frame
from bp5._base.extras import private_name
from bp5._base.location import Location, Url
from bp5._tasks.future import SafeFuture

T = TypeVar("T")

queue = _core.Queue()
_numbers = itertools.count()
_failed: "set[Operation[Any]]" = set()
_is_exiting = False
_thread = threading.local()


def key_of(path: Location) -> bytes:
    return os.fsencode(path.label if isinstance(path, Url) else os.path.realpath(path))


def _reports_key(key: bytes) -> bytes:
    """Reports need the GIL, so they have a thread of their own, and writing does not wait."""
    return key + b"\0"


def wait_for(key: bytes) -> None:
    """Until all that is queued for a dataset has finished, and its operations say so."""
    queue.wait(key)
    if not getattr(_thread, "is_of_queue", False):  # A report may be waiting for this very job.
        queue.wait(_reports_key(key))


def wait_if_exiting(key: bytes) -> None:
    """For work that may be queued after the exit handler has run."""
    if _is_exiting:
        wait_for(key)
        _report_unseen()


class Operation(SafeFuture[T]):
    """A `concurrent.futures.Future` that also tells what it is and where it was issued."""

    def __init__(self, kind: str, arguments: Mapping[str, Any]) -> None:
        super().__init__()
        frame, _ = users_frame()
        self.kind = kind
        """One of open, step, read and close."""
        self.arguments = arguments
        self.filename, self.line = frame.f_code.co_filename, frame.f_lineno
        self.number = next(_numbers)
        """Counts the operations of the process."""
        self.issued_at = time.time()
        self.finished_at: float | None = None
        self._task: _core.Task | None = None
        self._may_cancel = True
        self._was_seen = False

    @property
    def _is_seen(self) -> bool:
        return self._task.is_seen if self._task else self._was_seen

    def _see(self) -> None:
        if self.done():
            self._was_seen = True
            if self._task:
                self._task.is_seen = True
            _failed.discard(self)

    @property
    def _failure(self) -> BaseException | None:
        """Without counting as seen."""
        return super().exception() if self.done() and not self.cancelled() else None

    def exception(self, timeout: float | None = None) -> BaseException | None:
        failure = super().exception(timeout)
        self._see()
        return failure

    def cancel(self) -> bool:
        """Only reads and the steps of a rank alone can be cancelled, and only before they run."""
        if self.cancelled():
            return True
        return self._may_cancel and (not self._task or self._task.cancel()) and super().cancel()

    def succeeded(self) -> bool:
        """Whether it is done, and has neither failed nor been cancelled. A failure stays unseen."""
        return self.done() and not self.cancelled() and self._failure is None

    def running(self) -> bool:
        return self._task.is_running if self._task else super().running()

    def _forget_parent(self) -> None:
        self._task, self._was_seen = None, True
        super()._forget_parent()

    def _finish(self, work: Callable[[], T]) -> None:
        if not self.set_running_or_notify_cancel():
            return
        try:
            outcome = work()
        except BaseException as error:
            self.finished_at = time.time()
            error.add_note(f"In the background: {self}")
            _failed.difference_update([other for other in list(_failed) if other._is_seen])
            _failed.add(self)
            self.set_exception(error)
        else:
            self.finished_at = time.time()
            self.set_result(outcome)

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        issued = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(self.issued_at))
        place = f"{self.filename}, line {self.line}"
        return f"operation {self.number}, {self.kind}({arguments}), from {place} at {issued}"


class OperationGroup:
    """Operations that are waited for together: all of `bp5.EventSet` that a writer needs."""

    def __init__(self) -> None:
        # Every use of these is one act under the GIL. A lock could be left held by a fork.
        self._unfinished: dict[Operation[Any], None] = {}
        self._failures: dict[Operation[Any], None] = {}

    def _add(self, operation: Operation[T]) -> Operation[T]:
        self._unfinished[operation] = None
        operation.add_done_callback(self._note_end)
        return operation

    def _note_end(self, operation: Any) -> None:
        """May be called twice: waiters wake before the callbacks have run."""
        if operation._failure:
            self._failures[operation] = None
        self._unfinished.pop(operation, None)

    def _snapshot(self) -> list[Operation[Any]]:
        operations = list(self._unfinished)
        for operation in filter(Operation.done, operations):
            self._note_end(operation)
        return [operation for operation in operations if operation in self._unfinished]

    def _raise_unseen(self) -> None:
        if all(operation._is_seen for operation in list(self._failures)):
            return
        if unseen := [operation for operation in self.failures if not operation._is_seen]:
            for later in unseen[1:]:
                later._see()
                if first := unseen[0]._failure:
                    first.add_note(f"Also failed: {later}: {later._failure!r}")
            unseen[0].result()

    def __iter__(self) -> Iterator[Operation[Any]]:
        """The operations that have not finished."""
        return iter(self._snapshot())

    @property
    def count(self) -> int:
        """How many operations have not finished."""
        return sum(1 for _ in self)

    @property
    def failures(self) -> list[Operation[Any]]:
        """The operations that have failed, in the order of their issue."""
        self._snapshot()
        return sorted(self._failures, key=lambda operation: operation.number)

    def wait(self, timeout: float | None = None) -> bool:
        """Return whether all has finished within `timeout` seconds. Raises a failure, once."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        for operation in self:
            operation.wait(deadline - time.monotonic())
        unfinished = self._snapshot()
        self._raise_unseen()
        return not unfinished

    def test(self) -> bool:
        """`wait` without waiting."""
        return self.wait(0)

    def cancel(self) -> int:
        """Cancel what can be cancelled, latest first, and return how many those were."""
        return sum(operation.cancel() for operation in reversed(list(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self.wait()
        except Exception as later:
            if error is None:
                raise
            error.add_note(f"An operation in the background failed too: {later!r}")

    def __repr__(self) -> str:
        return f"<bp5.EventSet: {self.count} unfinished, {len(self.failures)} failed>"


def start(
    path: Location, kind: str, arguments: Mapping[str, Any], work: Callable[[], T]
) -> Operation[T]:
    """Run `work` after all that is queued for the dataset."""
    operation: Operation[T] = Operation(kind, {"path": str(path), **arguments})

    def job() -> None:
        _thread.is_of_queue = True
        operation._finish(work)

    queue.submit(key := key_of(path), job)
    wait_if_exiting(key)
    return operation


def watch(
    key: bytes, operation: Operation[None], task: _core.Task, afterwards: Callable[[], None]
) -> None:
    """Have `operation` report on a task of the core. `afterwards` runs if the task succeeds."""

    def conclude() -> None:
        task.rethrow()
        afterwards()

    def report() -> None:
        task.wait()
        if task.is_cancelled:
            Future.cancel(operation)
            queue.wait(key)  # What was lent to the step is in use until it has been cleared away.
        operation._finish(conclude)

    operation._task = task
    queue.submit(_reports_key(key), report)


def _report_unseen() -> None:
    for operation in sorted(_failed, key=lambda operation: operation.number):
        if not operation._is_seen:
            _core.fail_at_exit()
            with contextlib.suppress(OSError, ValueError):  # The status tells, if stderr cannot.
                print("bp5: a failure in the background was never raised:", file=sys.stderr)
                traceback.print_exception(operation.exception())


def _drain_after_ctrl_c() -> None:
    """One Ctrl-C must not cost committed steps."""
    try:
        with contextlib.suppress(OSError, ValueError):
            print("bp5: finishing the queued work; a further Ctrl-C loses it", file=sys.stderr)
        queue.drain()
    except KeyboardInterrupt:
        _core.fail_at_exit()


@atexit.register
def _finish_all() -> None:
    global _is_exiting
    _is_exiting = True
    try:
        queue.drain()
    except KeyboardInterrupt:
        _drain_after_ctrl_c()
    _report_unseen()


def _drain_early() -> None:
    """A worker of `multiprocessing` runs threading's exit handlers, but not those of atexit."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.parent_process():
        _finish_all()


def _forget_parent() -> None:
    global queue, _is_exiting
    queue, _is_exiting = _core.Queue(), False
    _failed.clear()


os.register_at_fork(after_in_child=_forget_parent)
with contextlib.suppress(RuntimeError):  # The interpreter is exiting already.
    private_name("threading", "_register_atexit", "background work")(_drain_early)

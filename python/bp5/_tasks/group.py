"""All of `bp5.EventSet` that a writer needs."""

import concurrent.futures
import threading
from collections.abc import Iterator
from typing import Any, Self, TypeVar

from bp5._tasks.operation import Operation

T = TypeVar("T")


class OperationGroup:
    """Operations that are waited for together."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unfinished: dict[Operation[Any], None] = {}
        self._failures: list[Operation[Any]] = []

    def _add(self, operation: Operation[T]) -> Operation[T]:
        with self._lock:
            self._unfinished[operation] = None
        operation.add_done_callback(self._note_end)
        return operation

    def _note_end(self, operation: Any) -> None:
        """May be called twice: waiters wake before the callbacks have run."""
        with self._lock:
            if operation in self._unfinished and operation._failure:
                self._failures.append(operation)
            self._unfinished.pop(operation, None)

    def _snapshot(self) -> list[Operation[Any]]:
        with self._lock:
            operations = list(self._unfinished)
        for operation in filter(Operation.done, operations):
            self._note_end(operation)
        return [operation for operation in operations if operation in self._unfinished]

    def _raise_unseen(self) -> None:
        if all(operation._is_seen for operation in self._failures):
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
        concurrent.futures.wait(list(self), timeout)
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

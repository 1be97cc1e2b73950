"""What an asynchronous writer has beyond a plain one."""

import collections
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bp5 import _core
from bp5._base.collective import Team
from bp5._base.errors import warn
from bp5._base.exiting import fail_if_exiting
from bp5._options.options import WriteSettings
from bp5._tasks import operation as _operation
from bp5._tasks.operation import Operation

# Each has a pool of its own, so a run with a file per step must not get far ahead of the disk.
_closing: "collections.deque[Operation[None]]" = collections.deque()
_MOST_CLOSING = 1
os.register_at_fork(after_in_child=_closing.clear)


def open_background(
    path: Path, mode: str, team: Team, settings: WriteSettings
) -> "Background | None":
    """None if the ranks' background threads cannot reach each other. Collective."""
    if settings.events is not None:
        team.each("looking for earlier failures", settings.events._raise_unseen)
    if team.size == 1:
        return Background(path, mode, team, settings, {})
    from bp5._write.rank_sockets import link_ranks

    takes_turns = settings.core.aggregation is _core.Aggregation.EveryoneWritesSerial
    try:
        sockets = link_ranks(team, team.core.partners(takes_turns))
    except ConnectionError as error:
        warn(f"writing is synchronous, since the ranks cannot connect by TCP: {error}")
        return None
    return Background(path, mode, team, settings, sockets)


class Background:
    """Opens the core's writer, and makes an `Operation` of each of its tasks."""

    def __init__(
        self, path: Path, mode: str, team: Team, settings: WriteSettings, sockets: dict[int, int]
    ) -> None:
        while len(_closing) > _MOST_CLOSING:
            _closing.popleft().wait()
        self._path, self._key = str(path), _operation.key_of(path)
        self._events, self._is_alone = settings.events, team.size == 1
        self._lost: list[Operation[None]] = []
        self._lending: collections.deque[tuple[Operation[None], int]] = collections.deque()
        self._lent_bytes, self._most_lent = 0, settings.async_memory
        self.core = _core.Writer.open_async(
            os.fsencode(path),
            settings.engine == "null",
            team.core,
            sockets,
            settings.core,
            settings.async_memory,
            settings.give_way,
            settings.write_behind,
            _operation.queue,
            self._key,
        )
        self._watch("open", {"mode": mode})

    def _watch(
        self, kind: str, arguments: dict[str, Any], afterwards: Callable[[], None] = lambda: None
    ) -> Operation[None]:
        operation: Operation[None] = Operation(kind, {"path": self._path, **arguments})
        # The other ranks could not be made to agree with a cancellation.
        operation._may_cancel = kind == "step" and self._is_alone
        lost = self._lost

        def note_loss(_: object) -> None:
            if not operation.succeeded():
                lost.append(operation)

        operation.add_done_callback(note_loss)
        _operation.watch(self._key, operation, self.core.last_task, afterwards)
        return operation if self._events is None else self._events._add(operation)

    def watch_step(self, index: int, lent: list[object]) -> Operation[None]:
        """Keeps `lent` until the step has finished. Waits while earlier steps keep too much."""
        size = sum(getattr(array, "nbytes", 0) for array in lent)
        operation = self._watch("step", {"index": index}, lent.clear)
        lending = self._lending
        while lending and (lending[0][0].done() or self._lent_bytes > self._most_lent):
            lending[0][0].wait()
            self._lent_bytes -= lending.popleft()[1]
        if size:
            lending.append((operation, size))
            self._lent_bytes += size
        return operation

    def watch_closing(
        self, lent: list[object], then: Callable[[], object] | None = None
    ) -> Operation[None]:
        """Keeps `lent` until the dataset is closed. `then` is as in `Writer.close`."""

        def conclude() -> None:
            lent.clear()
            if self._events is None:  # Then the caller may have no other operation to look at.
                for operation in self._lost:
                    if operation._failure and not operation._is_seen:
                        operation.result()
            if then is not None and not self._lost:
                then()

        _closing.append(operation := self._watch("close", {}, conclude))
        _operation.wait_if_exiting(self._key)
        return operation

    def wait(self) -> None:
        _operation.wait_for(self._key)
        self.core.wait()

    def await_closing(self, operation: Operation[None]) -> None:
        try:
            operation.result()
            self.wait()
        except Exception:
            fail_if_exiting()
            raise

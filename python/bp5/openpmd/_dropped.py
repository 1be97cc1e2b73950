"""Closes a series that a script has dropped without closing it."""

import atexit
import gc
import os
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path

import bp5
from bp5._base.collective import Team
from bp5._base.errors import warn
from bp5._base.exiting import before_closing_at_exit, fail_if_exiting, uncaught_at_exit
from bp5._base.location import Location
from bp5.openpmd._bp_backend.sinks import Sink
from bp5.openpmd._bp_backend.writer import SeriesWriter


def close_dropped(writer: SeriesWriter, team: Team, process: int) -> None:
    """Collective, as ``del series`` must be."""
    if os.getpid() != process:
        return
    before_closing_at_exit()
    error = uncaught_at_exit()
    try:
        if error is not None:
            team.prepare_to_die(error)
        with team:
            writer.close(is_abrupt=True)
    except Exception as later:
        # After an exception of its own, this rank need not hear that the others are elsewhere.
        if error is None or not isinstance(later, bp5.AbortedError):
            fail_if_exiting()
            raise
    warn(f"the series {writer.path} was never closed", ResourceWarning)


class Remainder:
    """What is left of a dropped series on one rank. It stays open while a child is in use.

    The children and the writer refer to each other, and the writer to this. So the garbage
    collector finds it once the script holds none of them.
    """

    def __init__(self, writer: SeriesWriter, team: Team, process: int) -> None:
        self._writer = writer
        self._close: Callable[[], None] | None = partial(close_dropped, writer, team, process)
        writer.owner = self
        _remainders[writer.path] = weakref.ref(self), writer.sink
        atexit.register(close_remainder, writer.path)
        team.call_before_finalizing(self.close)

    def close(self, _error: BaseException | None = None) -> None:
        close, self._close = self._close, None
        if close is not None:
            try:
                close()
            finally:
                _remainders.pop(self._writer.path, None)

    __del__ = close


_remainders: dict[Location, tuple[weakref.ref[Remainder], Sink]] = {}
"""It holds the sinks, whose own finalizers must not run before the series is closed."""


def _remainder_at(path: Location) -> Remainder | None:
    return _remainders[path][0]() if path in _remainders else None


def close_unless_in_use(path: Path) -> None:
    """If a child is, the iterations that are whole are published now."""
    gc.collect()
    if (remainder := _remainder_at(path)) is not None:
        remainder._writer.publish_whole()


def close_remainder(path: Location) -> None:
    if (remainder := _remainder_at(path)) is not None:
        remainder.close()

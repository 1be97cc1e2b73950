"""What a writer and its steps share."""

import os
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bp5 import _core
from bp5._base.collective import Team
from bp5._base.errors import MismatchError, tell, warn
from bp5._base.exiting import before_closing_at_exit, uncaught_at_exit
from bp5._base.values import as_attribute, encode_name
from bp5._options.options import WriteSettings
from bp5._tasks import await_queued

if TYPE_CHECKING:
    from bp5._tasks.operation import Operation
    from bp5._write.background import Background


def agreed_settings(mode: str, team: Team, options: Mapping[str, Any]) -> WriteSettings:
    """The core compares the rest of the options. Collective."""

    def compare(described: list[bytes]) -> bytes:
        distinct = sorted(set(described))
        return b" and ".join(distinct) if len(distinct) > 1 else b""

    settings = team.each("checking the options", lambda: WriteSettings(mode, options))
    own = f"({settings.engine}, {settings.transport}, async_write={settings.is_async}"
    own += ", atomic=True)" if settings.is_atomic else ")"
    if differences := team.core.run("comparing the options", own.encode, compare):
        raise MismatchError(f"the ranks ask for different ways to write: {differences.decode()}")
    return settings


def _close_forgotten(
    core: _core.Writer,
    background: "Background | None",
    lent: list[object],
    path: Path,
    team: Team,
    afterwards: list[Callable[[], None]],
    is_stream: bool,
    process: int,
) -> None:
    """The finalizer of a writer that was never closed. Not collective."""
    if os.getpid() != process:
        return  # A forked child must leave its parent's dataset alone.
    before_closing_at_exit()
    team.withdraw(f"leaving {path} without closing it")
    try:
        # To readers, a script that dies of an exception must not look like one that is done.
        if team.size == 1 and not (is_stream and uncaught_at_exit()):
            core.close()
        else:
            core.abandon()  # The other ranks may be anywhere, or gone.
        if background is not None:
            background.watch_closing(lent)
    finally:
        for action in afterwards:
            action()
    warn(f"the writer of {path} was never closed", ResourceWarning)


class WriteSession:
    """Owns the core's writer, and closes it when neither the writer nor a step is left.

    Making one, `commit`, `abort` and `close` are collective.
    """

    def __init__(self, path: Path, mode: str, team: Team, settings: WriteSettings) -> None:
        self._path, self.settings = path, settings
        if settings.transport != "posix":
            from bp5._write.mpiio import MpiIoTransport

            comm = team.comm if settings.transport == "mpiio-collective" else None
            settings.core.use_transport(MpiIoTransport(path, comm))
        self.background: Background | None = None
        if settings.is_async:
            from bp5._write.background import open_background

            self.background = open_background(path, mode, team, settings)
        if self.background is None:
            await_queued(path)
            discard = settings.engine in ("null", "sst")
            self.core = _core.Writer.open(os.fsencode(path), discard, team.core, settings.core)
        else:
            self.core = self.background.core
        self.lent: list[object] = []
        """Keeps alive the arrays of ``copy=False``, which the core only points to."""
        self.plain_target = _core.plain_target(self.core) if settings.rules.is_empty else None
        """None if every put must be matched with the rules of compression."""
        self.after_dropping: list[Callable[[], None]] = []
        """What to do if the writer is never closed. It must not refer to the writer."""
        self.is_in_step = False
        self._is_stream = settings.engine == "sst"
        state = self.core, self.background, self.lent, path, team, self.after_dropping
        self._finalizer = weakref.finalize(
            self, _close_forgotten, *state, self._is_stream, os.getpid()
        )
        # Asking waits for an opening in the background, so ask that only if it may warn.
        may_warn = mode == "a" or settings.core.stripe_count or settings.core.stripe_size
        self._tell_of_readers()
        if self.background is None or may_warn:
            for message in self.core.warnings:
                warn(message)

    def _tell_of_readers(self) -> None:
        """No warning, since one that is turned into an exception would end the simulation."""
        for message in self.core.warnings if self._is_stream else ():
            tell(f"{self._path}: {message}")

    @property
    def closed(self) -> bool:
        return not self._finalizer.alive or self.core.is_inherited

    def earlier_attrs(self) -> dict[str, Any]:
        return {} if self.closed else self.core.earlier_attributes()

    def store_attribute(self, name: str, value: Any) -> None:
        """One that does not belong to a step."""
        stored = as_attribute(value, name)
        self.core.set_attribute(encode_name(name, "an attribute"), stored, False)

    def begin_step(self) -> None:
        self.core.begin_step()
        self.is_in_step = True

    def commit(self, index: int) -> "Operation[None] | None":
        self.is_in_step = False
        if self.settings.transport == "mpiio-collective":
            from bp5._base.signals import postponed_signals

            with postponed_signals():  # An exception would take this rank out of MPI-IO's calls.
                self.core.commit()
        else:
            self.core.commit()
        self._tell_of_readers()
        background = self.background
        operation = background.watch_step(index, self.lent.copy()) if background else None
        # After an exception, which may be Ctrl-C, what was lent stays until a later step ends.
        self.lent.clear()
        return operation

    def abort(self, cause: bytes) -> None:
        self.is_in_step = False
        self.core.abort(cause)
        self.lent.clear()

    def abandon(self) -> None:
        """Close without a word to other ranks, or to readers."""
        self._finalizer.detach()
        self.core.abandon()

    def close(self, wait: bool, then: Callable[[], object] | None) -> "Operation[None] | None":
        """As `Writer.close`."""
        try:
            self.core.close()
            self._tell_of_readers()
        finally:
            self._finalizer.detach()
            background = self.background
            operation = background.watch_closing(self.lent, then) if background else None
        if background and operation and wait:
            background.await_closing(operation)
        if then is not None and not background:
            then()
        return operation

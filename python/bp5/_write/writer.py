"""Writing a dataset, step by step."""

import os
import warnings
import weakref
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from bp5 import _core
from bp5._base.collective import Team
from bp5._base.errors import MismatchError
from bp5._options.options import CONVERTING_ENGINES, WriteSettings
from bp5._tasks import await_queued
from bp5._write.step import AttributeWriter, StepWriter, not_plain

if TYPE_CHECKING:
    from bp5._tasks.operation import Operation
    from bp5._write.background import Background


def _close_forgotten(
    core: _core.Writer,
    background: "Background | None",
    lent: list[object],
    is_alone: bool,
    process: int,
) -> None:
    """The finalizer of a writer that was never closed. Not collective."""
    if os.getpid() != process:
        return  # A forked child must leave its parent's dataset alone.
    if is_alone:
        core.close()
    else:
        core.abandon()  # The other ranks may be anywhere, or gone.
    if background is not None:
        background.watch_closing(lent)


def _agreed_settings(mode: str, team: Team, options: Mapping[str, Any]) -> WriteSettings:
    """The core compares the rest of the options. Collective."""

    def compare(described: list[bytes]) -> bytes:
        distinct = sorted(set(described))
        return b" and ".join(distinct) if len(distinct) > 1 else b""

    settings = team.each("checking the options", lambda: WriteSettings(mode, options))
    own = f"({settings.engine}, {settings.transport}, async_write={settings.is_async})"
    if differences := team.core.run("comparing the options", own.encode, compare):
        raise MismatchError(f"the ranks ask for different ways to write: {differences.decode()}")
    return settings


def _open_background(
    path: Path, mode: str, team: Team, settings: WriteSettings
) -> "Background | None":
    """None if the writing is to be synchronous. Collective."""
    if not settings.is_async:
        return None
    from bp5._write.background import Background, link_or_warn

    if (events := settings.events) is not None:
        team.each("looking for earlier failures", events._raise_unseen)
    sockets = link_or_warn(team, settings)
    return None if sockets is None else Background(path, mode, team, settings, sockets)


class Writer:
    """A dataset that is being written. `bp5.open` makes it."""

    def __init__(self, path: Path, mode: str, team: Team, options: Mapping[str, Any]) -> None:
        settings = _agreed_settings(mode, team, options)
        self._team, self._rules = team, settings.rules
        self._merges_blocks = settings.core.merging is not _core.Merging.none
        self._waits_on_closing = settings.events is None
        self._conversion = None
        if settings.engine in CONVERTING_ENGINES:
            from bp5._convert_on_close import ConvertOnClose

            self._conversion = ConvertOnClose(path, mode, settings.engine, team)
            path = self._conversion.interim
        if settings.transport != "posix":
            from bp5._write.mpiio import MpiIoTransport

            comm = team.comm if settings.transport == "mpiio-collective" else None
            settings.core.use_transport(MpiIoTransport(path, comm))
        self._background = background = _open_background(path, mode, team, settings)
        if background is None:
            await_queued(path)
            discard = settings.engine == "null"
            core = _core.Writer.open(os.fsencode(path), discard, team.core, settings.core)
        else:
            core = background.core
        self._core = core
        self._lent: list[object] = []
        """Keeps alive the arrays of ``copy=False``, which the core only points to."""
        self._plain_put = core.make_plain_put() if self._rules.is_empty else not_plain
        self._finalizer = weakref.finalize(
            self, _close_forgotten, core, background, self._lent, team.size == 1, os.getpid()
        )
        self.path, self.engine = path, settings.engine
        self.is_async = background is not None
        self.attrs: MutableMapping[str, Any] = AttributeWriter(lambda: core, with_step=False)
        """Attributes that hold from the current or next step on, or else at the end."""
        # Asking waits for an opening in the background, so ask that only if it may warn.
        may_warn = mode == "a" or settings.core.stripe_count or settings.core.stripe_size
        if background is None or may_warn:
            for warning in core.warnings:
                warnings.warn(warning, RuntimeWarning, stacklevel=3)

    @property
    def step_count(self) -> int:
        """The steps in the dataset, those of earlier runs and those still queued included."""
        return self._core.step

    @property
    def closed(self) -> bool:
        return not self._finalizer.alive

    def step(self) -> StepWriter:
        """Begin the next step, as in ``with out.step() as step:``."""
        return StepWriter(self)

    def on_any_rank(self, condition: bool) -> bool:
        """Whether `condition` holds on any rank. Collective.

        Unlike a call on the communicator, it cannot hang if a rank has given up.
        """
        answer = self._team.core.run("asking the ranks", lambda: b"1" if condition else b"", max)
        return bool(answer)

    def wait(self) -> None:
        """Until every committed step is published. Raises a failure in the background, once."""
        if self._background is not None:
            self._background.wait()

    def close(
        self, *, wait: bool | None = None, then: Callable[[], object] | None = None
    ) -> "Operation[None] | None":
        """Finish the dataset, discarding a step that has not ended. Collective.

        An asynchronous writer returns the operation. It first waits for it, unless `wait` is false
        or, by default, the writer has an `EventSet`. `then` is called once the dataset is closed,
        as part of the operation, unless a step in the background has failed or was cancelled.
        """
        if self.closed:
            return None
        operation = None
        try:
            try:
                self._core.close()
            finally:
                self._finalizer.detach()
                if self._background is not None:
                    operation = self._background.watch_closing(
                        self._lent, None if self._conversion else then
                    )
            waits = self._conversion or (self._waits_on_closing if wait is None else wait)
            if self._background and operation and waits:
                self._background.await_closing(operation)
            if self._conversion is not None:
                self._conversion.finish()
            if then is not None and (self._conversion or not operation):
                then()
        finally:
            self._team.close()
        return operation

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _kind: object, error: BaseException | None, _traceback: TracebackType | None
    ) -> None:
        try:
            self.close()
        except Exception as later:
            if error is None:
                raise
            error.add_note(f"Closing {self.path} failed too: {later}")

    def __repr__(self) -> str:
        return f"<bp5.Writer {str(self.path)!r}: {'closed' if self.closed else 'open'}>"

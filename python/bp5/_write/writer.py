"""Writing a dataset, step by step."""

from collections.abc import Callable, MutableMapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from bp5._base.collective import Team
from bp5._base.misuse import PutsWithinSteps, tell_of_unended_step
from bp5._base.writing import AttributeWriter, close_after, is_clean_exit
from bp5._options.options import WriteSettings
from bp5._write.session import WriteSession
from bp5._write.step import StepWriter

if TYPE_CHECKING:
    from bp5._tasks.operation import Operation


class Writer(PutsWithinSteps):
    """A dataset that is being written. `bp5.open` makes it."""

    def __init__(self, path: Path, mode: str, team: Team, settings: WriteSettings) -> None:
        self._team, self._session = team, WriteSession(path, mode, team, settings)
        self.path, self.engine = path, settings.engine
        self.draft: Path | None = None
        """With ``atomic=True``, where the dataset is until it is closed."""
        self.is_async = self._session.background is not None
        self.attrs: MutableMapping[str, Any] = AttributeWriter(
            self._session.store_attribute, self._session.earlier_attrs
        )
        """Attributes that hold from the current or next step on, or else at the end."""
        team.call_before_finalizing(self._close_for_finalizing)

    @property
    def step_count(self) -> int:
        """The steps in the dataset, those of earlier runs and those still queued included."""
        return self._session.core.step

    @property
    def closed(self) -> bool:
        return self._session.closed

    def step(self) -> StepWriter:
        """Begin the next step, as in ``with out.step() as step:``."""
        return StepWriter(self._session)

    def on_any_rank(self, condition: bool) -> bool:
        """Whether `condition` holds on any rank. Collective.

        Unlike a call on the communicator, it cannot hang if a rank has given up.
        """
        return self._team.any("asking the ranks", condition)

    def wait(self) -> None:
        """Until every committed step is published. Raises a failure in the background, once."""
        if self._session.background is not None:
            self._session.background.wait()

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
        if self._session.is_in_step and self.draft is None:  # An atomic writer raises instead.
            tell_of_unended_step(self._team, self.path, self.step_count)
        with self._team:
            return self._close(self._waits_by_default if wait is None else wait, then)

    @property
    def _waits_by_default(self) -> bool:
        return self._session.settings.events is None

    def _close(self, wait: bool, then: Callable[[], object] | None) -> "Operation[None] | None":
        return self._session.close(wait, then)

    def _close_after(self, error: BaseException) -> None:
        self._close(self._waits_by_default, None)

    def _give_up(self, error: BaseException) -> None:
        """Close, and have the other ranks raise."""
        if self.closed:
            return
        self._team.prepare_to_give_up(error)
        try:
            self._close_after(error)
        finally:
            self._team.close(error)

    def _close_for_finalizing(self, error: BaseException | None) -> None:
        self.__exit__(None, error, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None or (is_clean_exit(error) and self.draft is None):
            close_after(error, self.path, self.close)
        else:
            close_after(error, self.path, partial(self._give_up, error))

    def __repr__(self) -> str:
        return f"<bp5.Writer {str(self.path)!r}: {'closed' if self.closed else 'open'}>"

"""Writing under a hidden name, and taking the place of the old dataset on closing."""

import contextlib
import errno
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bp5._base.collective import Team
from bp5._base.draft import Draft, require_replaceable
from bp5._base.errors import AbortedError, describe
from bp5._options.options import WriteSettings
from bp5._tasks import await_queued
from bp5._write.step import StepWriter
from bp5._write.writer import Writer

if TYPE_CHECKING:
    from bp5._tasks.operation import Operation


def _tell_of_discarding(team: Team, path: Path, cause: str) -> None:
    team.tell(f"the new {path} is discarded: {cause}")


def _discard_dropped(draft: Draft | None, dataset: Path, team: Team, is_async: bool) -> None:
    if draft is None:
        return
    _tell_of_discarding(team, draft.target, "it was never closed")
    if not is_async:
        draft.close()
        return
    from bp5._tasks.operation import start

    def discard() -> None:
        with draft:
            await_queued(dataset)

    start(draft.target, "close", {}, discard)


class AtomicWriter(Writer):
    """Only rank 0 has the `Draft`."""

    _may_publish_in_background = True

    def __init__(self, path: Path, mode: str, team: Team, settings: WriteSettings) -> None:
        self._draft: Draft | None = None
        self._last_step: StepWriter | None = None
        self._may_replace = mode != "x"

        def begin() -> Path:
            await_queued(path)
            self._draft = Draft(target := Path(os.path.realpath(path)))
            self._check_target(target)
            return self._dataset_in(self._draft.path)

        try:
            draft = team.from_root("beginning a draft", begin)
            super().__init__(draft, "w", team, settings)
        except BaseException:
            self._close_draft()
            raise
        self.path, self.draft = path, draft
        dropped = partial(_discard_dropped, self._draft, draft, team, self.is_async)
        self._session.after_dropping.append(dropped)

    def _check_target(self, target: Path) -> None:
        if not self._may_replace and os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
        self._require_replaceable(target)

    def _require_replaceable(self, target: Path) -> None:
        require_replaceable(target)

    def _dataset_in(self, draft: Path) -> Path:
        return draft

    def step(self) -> StepWriter:
        self._last_step = super().step()
        return self._last_step

    def _close_draft(self) -> None:
        if self._draft is not None:
            self._draft.close()

    def _require_last_step(self) -> None:
        if (step := self._last_step) is None or step._is_committed:
            return
        if not step.ended:
            raise ValueError(f"{self.path}: step {step.index} has not ended")
        raise AbortedError(f"{self.path}: its last step, {step.index}, was discarded")

    def _close(self, wait: bool, then: Callable[[], object] | None) -> "Operation[None] | None":
        is_whole: list[bool] = []

        def require_whole() -> None:
            if not is_whole:
                raise AbortedError(f"{self.path}: a step in the background was lost")

        try:
            # A rank that gives up makes another call, so then none goes on.
            self._team.each("publishing a dataset", self._require_last_step)
            is_later = self.is_async and self._may_publish_in_background
            closing = self._session.close(not is_later, lambda: is_whole.append(True))
            if not is_later:
                self._team.each("publishing a dataset", require_whole)
                self._publish()
        except BaseException as error:
            with contextlib.suppress(Exception):
                self._close_after(error)
            raise
        if closing is not None and is_later:
            closing = self._publish_later(closing, require_whole, then)
            if wait:
                self._team.each("publishing a dataset", closing.result)
        elif then is not None:
            then()
        return closing

    def _publish(self) -> None:
        """Collective."""
        self._team.from_root("publishing a dataset", self._put_in_place)

    def _put_in_place(self, new: Path | None = None) -> None:
        if self._draft is not None:
            with self._draft as draft:
                self._check_target(draft.target)
                draft.publish(new or draft.path, durable=self._session.settings.core.durable)

    def _publish_later(
        self,
        closing: "Operation[None]",
        require_whole: Callable[[], None],
        then: Callable[[], object] | None,
    ) -> "Operation[None]":
        """In the queue of the target, so that whatever opens that next waits for it."""
        from bp5._tasks.operation import start

        def finish() -> None:
            try:
                closing.result()
                require_whole()
                self._put_in_place()
            except BaseException as error:
                self._discard(error)
                raise
            if then is not None:
                then()

        operation = start(self.path, "close", {}, finish)
        operation._may_cancel = False
        events = self._session.settings.events
        return operation if events is None else events._add(operation)

    def _discard(self, error: BaseException) -> None:
        _tell_of_discarding(self._team, self.path, describe(error))
        self._close_draft()

    def _close_after(self, error: BaseException) -> None:
        try:
            if not self.closed:
                self._session.close(True, None)
        finally:
            try:
                if self.draft is not None:
                    await_queued(self.draft)  # Other ranks may still be writing queued steps there.
            finally:
                self._discard(error)

    def _close_for_finalizing(self, error: BaseException | None) -> None:
        self._give_up(error or AbortedError("it was not closed before MPI.Finalize"))

"""What a simulation rank's writer and its steps share."""

import copy
import os
import weakref
from dataclasses import replace
from typing import Any

import numpy as np

import bp5
from bp5._base.channel import call_before_finalizing
from bp5._base.collective import Team
from bp5._base.misuse import tell_of_unended_step
from bp5._base.writing import close_after, is_clean_exit
from bp5.layouts import Layout
from bp5.staging._earlier_run import EarlierRun
from bp5.staging._messages import Frames, SendingEnd, pack
from bp5.staging._step_data import StepData


def _release_others(link: SendingEnd, team: Team, process: int) -> None:
    if os.getpid() == process:
        team.withdraw("leaving the dataset without closing it")
        error = RuntimeError("it did not close the dataset")
        link.close([pack(StepData())] * link.receivers, error, awaits_answer=False)


class Sender:
    """Owns `team`, among whose ranks `commit`, `await_steps` and `close` are collective."""

    def __init__(
        self,
        checker: bp5.Writer,
        team: Team,
        link: SendingEnd,
        layout: Layout,
        steps_in_flight: int,
        step_count: int,
        earlier: EarlierRun | None,
        *,
        is_atomic: bool,
    ) -> None:
        self._earlier = earlier
        self.path, self.link, self.step_count = checker.path, link, step_count
        self._team, self.checker, self._is_atomic = team, checker, is_atomic
        self.data = StepData()
        """Of the step that is open."""
        self.last_step: bp5.StepWriter | None = None
        """The checker's."""
        self._layout, self._steps_in_flight = layout, steps_in_flight
        self._unsent_attrs: dict[str, Any] = {}
        self._good_codecs: list[tuple[Any, Any]] = []
        self._has_raised = False
        self._finalizer = weakref.finalize(self, _release_others, link, team, os.getpid())
        call_before_finalizing(self._close_for_finalizing)

    @property
    def closed(self) -> bool:
        return not self._finalizer.alive

    def earlier_attrs(self) -> dict[str, Any]:
        return {} if self._earlier is None else self._earlier.attrs

    def fix_earlier_type(self, name: str) -> None:
        """Tell the checker of an attribute from an earlier run, if there is one of that name."""
        if name in (earlier := self.earlier_attrs()) and name not in self.checker.attrs:
            self.checker.attrs[name] = earlier[name]

    def store_attribute(self, name: str, value: Any) -> None:
        self.fix_earlier_type(name)
        self.checker.attrs[name] = value
        self._unsent_attrs[name] = copy.deepcopy(value)
        self.data.attrs.pop(name, None)  # The later value wins.

    def check_codec(self, name: str, values: Any, compression: Any) -> None:
        """On one cell, since the null engine would compress the whole block."""
        if isinstance(values, str) or (compression, values.dtype) in self._good_codecs:
            return
        with bp5.open(self.path, "w", engine="null", config=False) as trial, trial.step() as step:
            step.put(name, np.zeros([1] * values.ndim, values.dtype), compression=compression)
        if values.ndim:
            self._good_codecs.append((compression, values.dtype))

    def await_steps(self, most_in_flight: int) -> None:
        self.link.take_answers(most_in_flight)  # Only rank 0 gets any, and the others wait here:
        if failure := self._team.from_root(
            "waiting for the staging ranks", lambda: self.link.failure
        ):
            self._has_raised = True
            raise bp5.AbortedError(f"{self.path}: {failure}")
        self.link.finish_sending(most_in_flight)

    def _messages(self, data: StepData) -> list[Frames]:
        data = replace(data, attrs=self._unsent_attrs | data.attrs)
        parts = data.split(self._layout, self._team.rank, self._team.size, self.link.receivers)
        return list(map(pack, parts))

    def commit(self, checked: bp5.StepWriter) -> None:
        if checked.ended:
            raise ValueError("the step has ended")
        data, self.data = self.data, StepData()
        with checked:  # So all ranks send the step, or none.
            messages = self._messages(data)
        self.await_steps(self._steps_in_flight - 1)
        self.link.send_step(messages)
        self._unsent_attrs = {}
        self.step_count += 1

    def _close_for_finalizing(self, error: BaseException | None) -> None:
        if error is None and self._is_atomic:
            error = bp5.AbortedError("it was not closed before MPI.Finalize")
        self.leave(error)

    def leave(self, error: BaseException | None) -> None:
        """Close, at the end of a ``with`` block."""
        failure = None if is_clean_exit(error) and not self._is_atomic else error
        close_after(failure, self.path, lambda: self.close(failure))

    def close(self, error: BaseException | None = None) -> None:
        """`error` is why the simulation gives up."""
        if self.closed:
            return
        if error is None and self.last_step is not None and not self.last_step.ended:
            tell_of_unended_step(self._team, self.path, self.step_count)
        self.data = StepData()
        messages = self._messages(self.data)
        self._finalizer.detach()
        if error is not None:
            self._team.prepare_to_give_up(error)
        # If this rank has withdrawn, the others may not close until it has gone on.
        awaits_answer = error is None or self._team.is_open
        try:
            self.checker.close()
        except BaseException as later:
            error = error or later
            raise
        finally:
            self.link.close(messages, error, awaits_answer=awaits_answer)
            self._team.close(error)
        if self.link.failure and not self._has_raised:
            raise bp5.AbortedError(f"{self.path}: {self.link.failure}")

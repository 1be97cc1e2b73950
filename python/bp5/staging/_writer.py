"""The dataset as a simulation rank sees it."""

import os
import weakref
from collections.abc import MutableMapping
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
from mpi4py import MPI

import bp5
from bp5.layouts import Layout
from bp5.staging._messages import Frames, SendingEnd, describe, pack
from bp5.staging._step import NotedAttributes, StagedStep
from bp5.staging._step_data import StepData


def _release_staging_ranks(link: SendingEnd, process: int) -> None:
    if os.getpid() == process and not MPI.Is_finalized():
        messages = [pack(StepData())] * link.receivers
        link.close(messages, "it did not close the dataset", awaits_answer=False)


class StagedWriter:
    """Like `bp5.Writer`. `open_staged` makes it. Collective here means: among the ranks of `comm`.

    A writer with the null engine sees every call first. So bad input, ranks that disagree and
    aborted steps raise just as without staging, and never reach the staging ranks.
    """

    def __init__(
        self,
        path: Path,
        comm: MPI.Intracomm,
        link: SendingEnd,
        layout: Layout,
        steps_in_flight: int,
        step_count: int,
    ) -> None:
        self.path = path
        self.comm = comm
        """The simulation's ranks, in their old order. It stays valid after closing."""
        self.step_count = step_count
        """The steps in the dataset, those of earlier runs and those in flight included."""
        self._own = comm.Dup()  # The caller's messages and collectives cannot meet these.
        self._checker = bp5.open(path, "w", comm=comm, engine="null", config=False)
        self._link, self._layout, self._steps_in_flight = link, layout, steps_in_flight
        self._unsent_attrs: dict[str, Any] = {}
        self._step: StagedStep | None = None
        self._good_codecs: list[tuple[Any, Any]] = []
        self._failure = ""
        self._finalizer = weakref.finalize(self, _release_staging_ranks, link, os.getpid())
        self.attrs: MutableMapping[str, Any] = NotedAttributes(self._checker.attrs, self._note)
        """Attributes that hold from the current or next step on, or else at the end."""

    def _note(self, name: str, value: Any) -> None:
        self._unsent_attrs[name] = value
        if self._step is not None:
            self._step._data.attrs.pop(name, None)  # The later value wins.

    def _check_codec(self, name: str, values: Any, compression: Any) -> None:
        """On one cell, since the null engine would compress the whole block."""
        if isinstance(values, str) or (compression, values.dtype) in self._good_codecs:
            return
        with bp5.open(self.path, "w", engine="null", config=False) as trial, trial.step() as step:
            step.put(name, np.zeros([1] * values.ndim, values.dtype), compression=compression)
        if values.ndim:
            self._good_codecs.append((compression, values.dtype))

    @property
    def closed(self) -> bool:
        return not self._finalizer.alive

    def step(self) -> StagedStep:
        """Begin the next step, as in ``with out.step() as step:``."""
        self._step = StagedStep(self, self._checker.step())
        return self._step

    def on_any_rank(self, condition: bool) -> bool:
        """As `bp5.Writer.on_any_rank`."""
        return self._checker.on_any_rank(condition)

    def poll(self) -> None:
        """Let MPI move the steps in flight, for a simulation that rarely calls it. Never waits."""
        self._link.poll()

    def wait(self) -> None:
        """Until every committed step is published. Collective."""
        self._await_steps(0)

    def _await_steps(self, most_in_flight: int) -> None:
        self._link.take_answers(most_in_flight)  # Only rank 0 gets any, and the others wait here:
        if self._checker.on_any_rank(bool(self._link.failure)):
            self._failure = self._own.bcast(self._link.failure)
            raise bp5.AbortedError(f"{self.path}: {self._failure}")
        self._link.finish_sending(most_in_flight)

    def _messages(self, part: StepData) -> list[Frames]:
        part = replace(part, attrs=self._unsent_attrs | part.attrs)
        rank, size, receivers = self._own.rank, self._own.size, self._link.receivers
        return list(map(pack, part.split(self._layout, rank, size, receivers)))

    def _commit(self, checked: bp5.StepWriter, part: StepData) -> None:
        with checked:  # So all ranks send the step, or none.
            if checked.ended:
                raise ValueError("the step has ended")
            messages = self._messages(part)
        self._await_steps(self._steps_in_flight - 1)
        self._link.send_step(messages)
        self._unsent_attrs = {}
        self.step_count += 1

    def close(self) -> None:
        """Wait for the steps in flight, and finish the dataset. Collective."""
        self._close("")

    def _close(self, failure: str) -> None:
        if self.closed:
            return
        messages = self._messages(StepData())
        self._finalizer.detach()
        try:
            self._checker.close()
        except BaseException as error:
            failure = failure or describe(error)
            raise
        finally:
            self._link.close(messages, failure, awaits_answer=True)
            self._own.Free()
        if self._link.failure and not self._failure:
            raise bp5.AbortedError(f"{self.path}: {self._link.failure}")

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _kind: object, error: BaseException | None, _traceback: TracebackType | None
    ) -> None:
        is_planned = error is None or (isinstance(error, SystemExit) and not error.code)
        try:
            self._close("" if error is None or is_planned else describe(error))
        except Exception as later:
            if error is None or is_planned:
                raise
            error.add_note(f"Closing {self.path} failed too: {later}")

    def __repr__(self) -> str:
        return f"<bp5.StagedWriter {str(self.path)!r}: {'closed' if self.closed else 'open'}>"

"""Reading a stream, which holds one step at a time."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from bp5 import _core
from bp5._base.arguments import seconds
from bp5._base.collective import Team
from bp5._base.step_filter import StepChoice, parse_filter
from bp5._read.handle import Fingerprint, ReadHandle, ReadSettings, forget_in_children
from bp5._read.reader import Reader, most_threads
from bp5._read.step import Step


class _StreamHandle(ReadHandle):
    def __init__(self, path: Path, threads: int, team: Team, timeout: float) -> None:
        self._joining = os.fsencode(path), team.core, timeout, threads
        super().__init__(path, ReadSettings(threads))
        forget_in_children(self)

    def _open(self, snapshot: bytes, earlier: Fingerprint) -> _core.Reader:
        if self._is_inherited:
            raise ValueError(f"the stream {self.path} belongs to the process that opened it")
        return _core.Reader.join_stream(*self._joining)

    def advance(self, timeout: float) -> int | None:
        """Collective."""
        self._latest = None
        return self.core.advance(timeout)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self.path} is a stream, which cannot be pickled or opened again")


class StreamReader(Reader):
    """`steps` has only the step that `follow` has yielded last. With several ranks, `follow` and
    `close` are collective.
    """

    _dataset: _StreamHandle

    def __init__(
        self,
        path: Path,
        team: Team,
        steps: StepChoice | None = None,
        threads: int | None = None,
        timeout: float | None = None,
        **_for_files: Any,
    ) -> None:
        def check() -> tuple[int, float]:
            self._filter = parse_filter(steps, 0, may_grow=True)
            if isinstance(steps, slice) and min(steps.start or 0, steps.stop or 0) < 0:
                raise ValueError("the steps of a stream cannot be counted from its end")
            return most_threads(threads, team), seconds("timeout", timeout or 0)

        most, patience = team.each("checking the options", check)
        self._team, self._indices = team, range(0)
        self._dataset = _StreamHandle(path, most, team, patience)
        team.call_before_finalizing(self._close)

    def refresh(self) -> str:
        """``"alive"``, or ``"closed"`` once `follow` has met the end. It takes in no step."""
        return self._dataset.core.refresh()

    def follow(self, timeout: float | None = None) -> Iterator[Step]:
        """Yield the step that is held, and then each new one. Asking for the next releases it.

        If `timeout` seconds pass without one, it raises `TimeoutError`, and can be called again.
        If the writer is lost, it raises `AbortedError`.
        """
        patience = math.inf if timeout is None else seconds("timeout", timeout)
        yield from self.steps
        while self._filter.has_more_than(self._dataset.core.step_count()):
            self._indices = range(0)
            if (index := self._dataset.advance(patience)) is None:
                return
            if index in self._filter:
                self._indices = range(index, index + 1)
                yield Step(self._dataset, index)

    def prefetch(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"{self.path} is a stream, which holds one step at a time: use follow")

    def __reduce__(self) -> NoReturn:
        self._dataset.__reduce__()

    def close(self) -> None:
        """Leave the stream. The writer goes on."""
        self._close(None)

    def _close(self, error: BaseException | None) -> None:
        if self.closed or self._dataset._is_inherited:
            return
        try:
            if error is None:  # Rank 0's leaving releases the step for all.
                self._team.each("leaving a stream", bytes)
        finally:
            super().close()
            self._team.close(error)

    def __exit__(self, *raised: Any) -> None:
        self._close(raised[1])

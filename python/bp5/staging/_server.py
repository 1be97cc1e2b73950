"""The work of a staging rank."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

import bp5
from bp5._base.boxes import box_at, shape_of, start_of, within
from bp5._base.collective import Team
from bp5._base.errors import describe
from bp5.layouts import Layout
from bp5.staging._messages import ReceivingEnd, Round
from bp5.staging._step_data import GlobalArray, StepData

_LARGEST_BLOCK_BYTES = 2**28


class Server:
    """Every method is collective among the staging ranks."""

    def __init__(self, link: ReceivingEnd, team: Team, out: bp5.Writer, layout: Layout) -> None:
        self._link, self._team, self._out, self._layout = link, team, out, layout
        self._error: BaseException | None = None
        self._failure = ""

    def serve(self) -> None:
        """Until the simulation closes. After a failure, steps are still received, and dropped."""
        given_up = ""
        while not self._link.has_ended:
            given_up = self._handle(self._link.receive())
        self._attempt(partial(self._close, self._failure or given_up))
        self._link.close(self._failure)
        if self._error is not None:
            raise self._error
        if self._failure or given_up:
            raise bp5.AbortedError(f"{self._out.path}: {self._failure or given_up}")

    def _close(self, failure: str) -> None:
        if failure and self._out.draft is not None:
            self._team.tell(f"the new {self._out.path} is discarded: {failure}")
            self._out.__exit__(None, bp5.AbortedError(failure), None)
        else:
            self._out.close()

    def _handle(self, received: Round) -> str:
        """Returns why the simulation has given up, if it has."""
        if not any(header.is_last for header in received.headers):
            if not self._failure:
                self._attempt(partial(self._write_step, received))
            self._link.answer_step(self._failure)
        elif not self._failure:
            self._attempt(lambda: self._out.attrs.update(_attrs(received.contents())))
        causes = [
            (h.is_echo, rank, h.failure) for rank, h in enumerate(received.headers) if h.failure
        ]
        return "the simulation failed on rank {1}: {2}".format(*min(causes)) if causes else ""

    def _attempt(self, action: Callable[[], object]) -> None:
        cause = ""
        try:
            action()
        except BaseException as error:
            self._error, cause = self._error or error, describe(error)
        first = next(filter(None, self._team.gather("comparing outcomes", cause)), "")
        self._failure = self._failure or (first and f"staging failed: {first}")

    def _write_step(self, received: Round) -> None:
        with self._out.step() as step:
            parts: list[StepData] = received.contents()
            step.attrs.update(_attrs(parts))
            for name, value in _lowest_rank_wins(p.scalars for p in parts).items():
                step[name] = value
            for name in _by_name(p.local_values for p in parts):
                _put_local_values(step, name, [p.local_values.get(name) for p in parts])
            for name, shares in _by_name(p.arrays for p in parts).items():
                _put_chunks(step, name, shares, self._layout)
            for part in parts:
                for name, rows, placement, codec in part.loose_blocks:
                    step.put(name, rows, shape=placement, compression=codec)
        self._out.wait()  # The answer says that the step is published.


def _attrs(parts: list[StepData]) -> dict[str, Any]:
    return _lowest_rank_wins(part.attrs for part in parts)


def _by_name(tables: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for table in tables:
        for name, value in table.items():
            found.setdefault(name, []).append(value)
    return found


def _lowest_rank_wins(tables: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {name: values[0] for name, values in _by_name(tables).items()}


def _put_local_values(step: bp5.StepWriter, name: str, values: list[Any]) -> None:
    """Each at its rank's place. A rank without one leaves a gap."""
    for is_gap, run in groupby(range(len(values)), lambda rank: values[rank] is None):
        if not is_gap:
            ranks = list(run)
            block = np.stack([values[rank] for rank in ranks])
            step.put(name, block, shape=len(values), start=ranks[0])


def _put_chunks(step: bp5.StepWriter, name: str, shares: list[GlobalArray], layout: Layout) -> None:
    """Assembles one chunk at a time. Blocks are in rank order, so the later one wins."""
    shape, dtype = shares[0].shape, shares[0].dtype
    put = partial(step.put, name, shape=shape, compression=shares[0].compression)
    blocks = [block for share in shares for block in share.blocks]
    if not blocks:
        put(np.empty([0] * len(shape), dtype))
    boxes = [box_at(start, values.shape) for start, values in blocks]
    for piece in layout.pieces(shape, boxes, _LARGEST_BLOCK_BYTES // dtype.itemsize):
        hull = tuple(
            slice(min(part.start for part in parts), max(part.stop for part in parts))
            for parts in zip(*piece.boxes, strict=True)
        )
        cells = np.empty(shape_of(hull), dtype)
        for source in piece.sources:
            cells[within(hull, boxes[source])] = blocks[source][1][within(boxes[source], hull)]
        for box in piece.boxes:
            put(cells[within(hull, box)], start=start_of(box))

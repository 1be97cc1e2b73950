"""Reading ahead through the steps."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bp5._base.errors import Error
from bp5._base.indexing import parse_index
from bp5._base.location import Location
from bp5._read.step import Step
from bp5._tasks import StopFlag, operation

_MOST_STEPS_AHEAD = 64


def _read(step: Step, indices: Mapping[str, Any]) -> dict[str, Any]:
    return {name: step[name][index] for name, index in indices.items() if name in step}


def _size(step: Step, indices: Mapping[str, Any]) -> float:
    try:
        arrays = [(step[name], index) for name, index in indices.items() if name in step]
        return sum(
            math.prod(parse_index(index, array._require_shape()).counts) * array.dtype.itemsize
            for array, index in arrays
        )
    except (Error, LookupError, TypeError, ValueError):
        return math.inf  # The step is read when it is due, and raises then.


def prefetch(
    path: Location, steps: Sequence[Step], indices: Mapping[str, Any], memory: int
) -> Iterator[tuple[Step, dict[str, Any]]]:
    def read_ahead(step: Step) -> operation.Operation[dict[str, Any] | None]:
        def work() -> dict[str, Any] | None:
            try:
                return stop.run(lambda: _read(step, indices))
            except Exception:
                return None  # It is no failure unless the caller gets that far.

        return operation.start(path, "read", {"step": step.index}, work)

    stop = StopFlag()
    ahead: deque[tuple[float, operation.Operation[dict[str, Any] | None]]] = deque()
    try:
        for position, step in enumerate(steps):
            due = ahead.popleft()[1] if ahead else None
            values = None if due is None or due.cancelled() else due.result()  # A fork cancels.
            values = _read(step, indices) if values is None else values
            for later in steps[position + 1 + len(ahead) : position + 1 + _MOST_STEPS_AHEAD]:
                if (size := _size(later, indices)) + sum(taken for taken, _ in ahead) > memory:
                    break
                ahead.append((size, read_ahead(later)))
            yield step, values
    finally:
        stop.set()
        for _, reading in ahead:
            reading.cancel()

"""The chosen steps of a stream, as they pass."""

from collections.abc import Iterator, Sequence
from typing import Any

import bp5
from bp5.conversion._job import Job
from bp5.conversion._sources.bp import BpSource, SourceStep


class StreamSource(BpSource):
    """For one rank."""

    def __init__(self, job: Job, reader: bp5.Reader) -> None:
        super().__init__(job, reader)
        self._attrs: dict[str, Any] = {}
        """Those that were set since the last chosen step."""

    def batches(self) -> Iterator[Sequence[int]]:
        job = self._job
        chosen = bp5.step_filter(job.steps, [], may_grow=True)
        try:
            for step in self._reader.follow(job.timeout):
                self._attrs |= step.attrs_set()
                if step.index in chosen:
                    job.steps_known += 1
                    yield [step.index]
                    job.converted.append(step.index)
                if not chosen.has_more_than(step.index + 1):
                    return
        except TimeoutError as error:
            job.remark(f"following has ended: {error}")

    def step(self, number: int) -> SourceStep:
        attrs, self._attrs = self._attrs, {}
        return self._chosen(number, self._reader.steps[0], attrs)

    def closing_attrs(self) -> dict[str, Any]:
        return self._wanted(self._attrs | self._reader.closing_attrs)

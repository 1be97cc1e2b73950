"""The chosen steps of a BP dataset, with the attributes that each brings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import bp5
from bp5._base.block_array import BlockArray
from bp5._base.dimensions import FOREIGN_NAMES, NAMES, STEP_AXIS, TEXT_SHAPE, labels_of
from bp5._base.location import Location
from bp5.conversion._job import Job


class SourceStep(NamedTuple):
    """One step of a source."""

    number: int
    arrays: Mapping[str, BlockArray]
    attrs: dict[str, Any]
    """Those that were set since the last chosen step."""


class StepSource(Protocol):
    def batches(self) -> Iterator[Sequence[int]]:
        """The numbers of the chosen steps: all at once, or as they appear. Collective."""

    def step(self, number: int) -> SourceStep:
        """Must be asked for in order."""

    def closing_attrs(self) -> dict[str, Any]: ...


class BpSource:
    def __init__(self, job: Job, reader: bp5.Reader) -> None:
        self._job, self._reader = job, reader
        self._next = 0
        self._unwanted: set[str] = set()
        self.constants: dict[str, BlockArray] = {}
        """The variables without a step axis that lie in steps which are left out."""

    @property
    def path(self) -> Location:
        return self._reader.path

    def batches(self) -> Iterator[Sequence[int]]:
        job = self._job
        for numbers in job.from_root(self._own_batches()):
            if job.team.size > 1:
                # To see what rank 0 has seen.
                job.team.each("refreshing the source", self._reader.refresh)
            job.converted += numbers
            job.steps_known = len(job.converted)
            yield numbers

    def _own_batches(self) -> Iterator[Sequence[int]]:
        job = self._job
        with self._reader.reopen(job.steps) as chosen:
            numbers = [step.index for step in chosen.steps]
            if job.follow:
                yield from self._follow(chosen)
            else:
                self._reader.refresh()
                yield numbers
            if (state := chosen.refresh()) == "dead" or (state != "closed" and not job.follow):
                job.remark(f"{self.path} has not been closed by its writer")

    def _follow(self, chosen: bp5.Reader) -> Iterator[Sequence[int]]:
        numbers: list[int] = []
        try:
            for step in chosen.follow(self._job.timeout):
                numbers.append(step.index)
                if step.index == chosen.steps[-1].index:
                    self._reader.refresh()
                    yield numbers
                    numbers = []
        except TimeoutError as error:
            self._job.remark(f"following has ended: {error}")

    def step(self, number: int) -> SourceStep:
        steps = self._reader.steps
        attrs: dict[str, Any] = {}
        constants: dict[str, BlockArray] = {}
        for step in steps[self._next : number + 1]:
            attrs |= (own := step.attrs_set())
            if step.index != number:
                constants |= self._constants_in(step, own)
        self._next = number + 1
        self.constants |= constants
        arrays = {**constants, **steps[number]} if constants else steps[number]
        return self._chosen(number, arrays, attrs)

    def _chosen(
        self, number: int, arrays: Mapping[str, BlockArray], attrs: dict[str, Any]
    ) -> SourceStep:
        if self._job.patterns is not None:
            texts = (n.rpartition("/")[0] for n in attrs if n.endswith(f"/{TEXT_SHAPE}"))
            self._unwanted.update(name for name in texts if not self._job.wants(name))
            self._unwanted.update(name for name in arrays if not self._job.wants(name))
        return SourceStep(number, arrays, self._wanted(attrs))

    def is_single(self, name: str) -> bool:
        """Whether only one step holds the variable, of all that there are."""
        return len(self._reader[name]) == 1

    def _constants_in(self, step: bp5.Step, attrs: dict[str, Any]) -> dict[str, BlockArray]:
        found: dict[str, BlockArray] = {}
        for name, _, key in (name.rpartition("/") for name in attrs):
            if key in (NAMES, STEP_AXIS, FOREIGN_NAMES) and name in step:
                array = step[name]
                labels = labels_of(name, array.attrs, array.ndim, is_single=True)
                if labels.step_axis is None and self.is_single(name):
                    found[name] = array
        return found

    def closing_attrs(self) -> dict[str, Any]:
        self._reader.refresh()
        return self._wanted(self._reader.closing_attrs)

    def _wanted(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Without those of the variables that are left out."""
        return {
            name: value
            for name, value in attrs.items()
            if name.rpartition("/")[0] not in self._unwanted
            and not (name in self._unwanted and f"{name}/{TEXT_SHAPE}" in self._reader.attrs)
        }

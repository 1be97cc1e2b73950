"""Finding variables among the steps, without going through all of them for each."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from bp5._base.errors import DamagedError, UnsupportedError
from bp5._base.values import lookup_key
from bp5._read.handle import ReadHandle
from bp5._read.variable import Variable

_PASSES_WORTH_A_LISTING = 4


class Variables:
    """What is known of the variables in `steps`. Threads may repeat work, and so need no lock."""

    def __init__(self, dataset: ReadHandle, steps: Sequence[int]) -> None:
        self._dataset, self.steps = dataset, steps
        self._found: dict[str, Variable] = {}
        self._runs: dict[str, tuple[int, ...]] | None = None
        self._steps_searched = 0

    def listing(self) -> Mapping[str, tuple[int, ...]]:
        """By name, sorted: the start and the stop in `steps` of each run that holds it."""
        core = self._dataset.core
        if self._runs is None:
            self._runs = core.names(np.array(self.steps, np.uint64))
        return self._runs

    def find(self, name: str) -> Variable:
        self._dataset.core  # noqa: B018 - raises if the dataset is closed
        if not isinstance(name, str):
            raise KeyError(f"{self._dataset.path} has no variable {name!r}")
        if (variable := self._found.get(name)) is None:
            steps = self._steps_to_search(name)
            self._steps_searched += len(steps)
            variable = self._found[name] = Variable(self._dataset, steps, name)
        return variable

    def has(self, name: object) -> bool:
        core, key = self._dataset.core, lookup_key(name)
        if key is None:
            return False
        if self._is_listed():
            return name in self.listing()
        for step in self.steps:
            self._steps_searched += 1
            if core.find(step, key):
                return True
        return False

    def _steps_to_search(self, name: str) -> Sequence[int]:
        if not self._is_listed():
            return self.steps
        edges = self.listing().get(name, ())
        runs = [self.steps[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)]
        return runs[0] if len(runs) == 1 else list(chain.from_iterable(runs))

    def _is_listed(self) -> bool:
        """Lists the names once searching for them has cost several times as much."""
        if self._runs is None and self._steps_searched > _PASSES_WORTH_A_LISTING * len(self.steps):
            try:
                self.listing()
            except (DamagedError, UnsupportedError):
                self._steps_searched = 0  # A search may end before it meets the bad step.
        return self._runs is not None

"""Learns from the metadata how each variable changes through the steps."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bp5._base.block_array import BlockArray, ValueRange
from bp5.conversion._chunking import Blocking, blocking_of
from bp5.conversion._job import Job
from bp5.conversion._sources.bp import SourceStep
from bp5.conversion._sources.struct_fields import chosen_arrays


@dataclass
class History:
    variable: str
    """The source's name for it, or for the struct that it is a field of."""
    kind: str
    shape: tuple[int, ...] | None
    dtype: np.dtype[Any]
    blocks: Blocking
    is_regular: bool = True
    """Whether its steps make one array."""
    has_gaps: bool = False
    steps: list[int] = field(default_factory=list)
    values: ValueRange = field(default_factory=ValueRange)

    def add(self, number: int, array: BlockArray) -> None:
        self.steps.append(number)
        is_same = (array.kind, array.shape, array.dtype) == (self.kind, self.shape, self.dtype)
        self.is_regular &= is_same and array.shape is not None
        self.values.add(array)


class Histories:
    def __init__(self, job: Job, *, split_structs: bool) -> None:
        self._job, self._split = job, split_structs
        self.steps: list[int] = []
        self.variables: dict[str, History] = {}
        self.attrs: dict[str, list[tuple[int | None, Any]]] = {}
        """Each value that an attribute has had, after its first step, or None for the end."""

    def add(self, source: SourceStep) -> None:
        self.steps.append(source.number)
        self.add_attrs(source.number, source.attrs)
        for variable, name, array in chosen_arrays(self._job, source.arrays, split=self._split):
            if (history := self.variables.get(name)) is None:
                history = History(
                    variable, array.kind, array.shape, array.dtype, blocking_of(array)
                )
                self.variables[name] = history
            history.add(source.number, array)
            history.has_gaps |= self._job.check(array)

    def add_attrs(self, number: int | None, attrs: dict[str, Any]) -> None:
        for name, value in attrs.items():
            values = self.attrs.setdefault(name, [])
            if not values or not _is_same(values[-1][1], value):
                values.append((number, value))


def _is_same(old: Any, new: Any) -> bool:
    if isinstance(old, str | list) or isinstance(new, str | list):
        return type(old) is type(new) and bool(old == new)
    return old.dtype == new.dtype and np.array_equal(old, new, equal_nan=True)

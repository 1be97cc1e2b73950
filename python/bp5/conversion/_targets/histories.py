"""What a survey of the steps finds about each variable and attribute."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bp5._base.block_array import BlockArray, ValueRange
from bp5._base.dimensions import TEXT_SHAPE, Labels, is_repeated_coordinate, labels_of, text_array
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


class Texts(NamedTuple):
    values: NDArray[Any]
    """With the step axis, if it has one."""
    labels: Labels


class Histories:
    def __init__(self, job: Job, *, split_structs: bool) -> None:
        self._job, self._split = job, split_structs
        self.steps: list[int] = []
        self.variables: dict[str, History] = {}
        self.attrs: dict[str, list[tuple[int | None, Any]]] = {}
        """Each value that an attribute has had, after its first step, or None for the end."""
        self.latest: dict[str, Any] = {}
        self.latest_by_owner: dict[str, dict[str, Any]] = {}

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
            self.latest[name] = value
            owner, _, key = name.rpartition("/")
            self.latest_by_owner.setdefault(owner, {})[key] = value

    def labels_of(self, name: str, is_single: Callable[[str], bool]) -> Labels:
        history, own = self.variables[name], self.latest_by_owner.get(name)
        if not own or history.shape is None:
            return Labels()
        labels = labels_of(name, own, len(history.shape), is_single=True)
        if labels.step_axis is None and not is_repeated_coordinate(name, own, self.latest):
            return labels_of(name, own, len(history.shape), is_single=is_single(history.variable))
        return labels

    def texts(self) -> dict[str, Texts]:
        """The arrays of text that attributes hold."""
        found = {}
        for name, own in self.latest_by_owner.items():
            if TEXT_SHAPE in own and name not in self.variables:
                last = text_array(self.latest.get(name), own[TEXT_SHAPE])
                if last is not None and (texts := self._texts(name, own, last)):
                    found[name] = texts
        return found

    def _texts(self, name: str, own: dict[str, Any], last: NDArray[Any]) -> Texts | None:
        labels = labels_of(name, own, last.ndim, is_single=True)
        if labels.step_axis is None:
            return Texts(last, labels)
        changes, rows, value = dict(self.attrs.get(name, ())), [], None
        for number in self.steps:
            value = changes.get(number, value)
            if (row := text_array(value, last.shape)) is None:
                return None
            rows.append(row)
        return Texts(np.stack(rows, labels.step_axis), labels) if rows else None


def _is_same(old: Any, new: Any) -> bool:
    if isinstance(old, str | list) or isinstance(new, str | list):
        return type(old) is type(new) and bool(old == new)
    return old.dtype == new.dtype and np.array_equal(old, new, equal_nan=True)

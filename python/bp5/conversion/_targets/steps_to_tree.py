"""Lays a plain dataset out as a tree. docs/conversion.md describes the result."""

import bisect
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import bp5
from bp5._base.block_array import BlockArray, ValueRange
from bp5._base.boxes import Box
from bp5._trees.store import HISTORY, Store, clean_path, parents, paths_of, unused
from bp5.conversion._chunking import Blocking, blocking_of, written_boxes
from bp5.conversion._copy_loop import reading_threads
from bp5.conversion._job import Job
from bp5.conversion._sources.bp import BpSource, SourceStep
from bp5.conversion._sources.struct_fields import chosen_arrays, struct_fields
from bp5.conversion._targets.tree_writer import TargetArray, TreeWriter, range_attrs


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


class _Place(NamedTuple):
    path: str
    step_dimension: str | None
    """None for a group with a member for each step."""


def steps_to_tree(job: Job, source: BpSource, store: Store) -> None:
    conversion = _Conversion(job, source, store)
    for numbers in source.batches():
        conversion.add(numbers)
    conversion.finish()


class _Conversion:
    def __init__(self, job: Job, source: BpSource, store: Store) -> None:
        self._job, self._source, self._tree = job, source, TreeWriter(job, store)
        self._split = not store.holds_structs
        self._histories = Histories(job, split_structs=self._split)
        self._places: dict[str, _Place] = {}
        self._own: dict[str, dict[str, Any]] = defaultdict(dict)
        self._tree.begin()

    def add(self, numbers: Sequence[int]) -> None:
        team, histories = self._job.team, self._histories
        team.each(
            "surveying steps", lambda: list(map(histories.add, map(self._source.step, numbers)))
        )
        earlier, self._places, count = self._places, self._choose_places(), len(numbers)
        if any(self._places[name] != place for name, place in earlier.items()):
            # A step of a live source has changed a shape, or taken a name. That is rare, since
            # a variable changes its form only once, so the tree is simply built again.
            self._tree.begin()
            self._own.clear()
            self._job.bytes_copied, numbers = 0, histories.steps
        if numbers:
            opening = partial(
                bp5.open,
                self._source.path,
                steps=numbers,
                threads=reading_threads(self._job),
                verify=True,
                config=False,
            )
            with team.each("opening the source", opening) as reader:
                self._tree.write(
                    team.each("planning arrays", lambda: list(self._targets(reader))), count
                )

    def _choose_places(self) -> dict[str, _Place]:
        histories = self._histories
        paths = paths_of(histories.variables, self._tree.store.clean_part)
        self._tree.taken_names = taken = {p for path in paths.values() for p in path.split("/")}

        def place(path: str, history: History) -> _Place:
            # HDF5 has no chunks for an array without cells, and so cannot let it grow.
            if not history.is_regular or (self._job.follow and not all(history.shape or ())):
                return _Place(path, None)
            is_always = len(history.steps) == len(histories.steps)
            dimension = "step" if is_always else f"{path.rpartition('/')[2]}_steps"
            return _Place(path, unused(dimension, taken))

        return {name: place(paths[name], history) for name, history in histories.variables.items()}

    def _targets(self, reader: bp5.Reader) -> Iterator[TargetArray]:
        steps = {step.index: step for step in reader.steps}

        def find(holder: Any, name: str) -> Any:
            variable = self._histories.variables[name].variable
            return dict(struct_fields(variable, holder[variable], self._split))[name]

        def row(name: str, numbers: list[int], index: int) -> Any:
            return find(steps[numbers[index]], name)

        def written(name: str, numbers: list[int]) -> Iterator[Box]:
            for index in range(len(numbers)):
                boxes = written_boxes(row(name, numbers, index))
                yield from ((slice(index, index + 1), *box) for box in boxes)

        for name, history in self._histories.variables.items():
            path, dimension = self._places[name]
            done = bisect.bisect_left(history.steps, reader.steps[0].index)
            numbers = history.steps[done:]
            if dimension is None:
                for number in numbers:
                    yield from self._step_targets(f"{path}/{number}", find(steps[number], name))
            elif numbers:
                boxes = partial(written, name, numbers) if history.has_gaps else None
                values, rows = find(reader, name), partial(row, name, numbers)
                yield TargetArray(path, values, history.blocks, boxes, dimension, done, rows)

    def _step_targets(self, path: str, array: BlockArray) -> Iterator[TargetArray]:
        self._own[path] |= {"bp5_kind": array.kind} | range_attrs(array.minmax)
        if array.shape is not None:
            yield TargetArray.of(self._job, path, array)
            return
        for index in range(len(array.block_boxes[1])):
            block = array.block(index)
            self._own[f"{path}/{index}"] |= range_attrs(block.minmax)
            yield TargetArray(f"{path}/{index}", block, Blocking(block.shape))

    def finish(self) -> None:
        histories, own = self._histories, self._own
        histories.add_attrs(
            None, self._job.team.each("reading attributes", self._source.closing_attrs)
        )
        own[""]["bp5_steps"] = np.array(histories.steps, "i8")
        for name, history in histories.variables.items():
            path, dimension = self._places[name]
            own[path] |= {"bp5_kind": history.kind} | range_attrs(history.values.minmax)
            if dimension is not None and history.steps != histories.steps:
                own[path]["bp5_steps"] = np.array(history.steps, "i8")
            if history.dtype.char in self._tree.store.substitutes:
                own[path]["bp5_dtype"] = history.dtype.name
            if path != name.removeprefix("/"):
                self._job.renamed[name] = path
        owners = self._owners()
        for name, path in owners.items():
            if name != path:
                own[path]["bp5_name"] = json.dumps(name)
        self._tree.annotate(self._attrs_by_path(owners), own)

    def _owners(self) -> dict[str, str]:
        """The path of each variable, and of each group under one of the names that lead to it."""
        groups: dict[str, str] = {}
        names = sorted(self._places, key=lambda name: name.startswith("/"))
        for parent in dict.fromkeys(parent for name in names for parent in parents(name)):
            groups.setdefault(clean_path(parent, self._tree.store.clean_part), parent)
        variables = {name: place.path for name, place in self._places.items()}
        return {name: path for path, name in groups.items()} | variables

    def _attrs_by_path(self, owners: dict[str, str]) -> dict[str, dict[str, Any]]:
        attrs: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, values in self._histories.attrs.items():
            owner, _, key = name.rpartition("/")
            path, key = (owners[owner], key) if owner in owners else ("", name)
            attrs[path][key] = values[-1][1]
            for number, value in values if len(values) > 1 else ():
                attrs[f"{HISTORY}/{'end' if number is None else number}"][name] = value
        return attrs

"""Lays a plain dataset out as a tree. docs/converted.md describes the result."""

import bisect
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import bp5
from bp5._base.block_array import BlockArray
from bp5._base.boxes import Box
from bp5._base.dimensions import (
    OWN_KEYS,
    STEP_AXIS,
    STEP_NAME,
    TEXT_TYPE,
    Labels,
    fill_value_in,
    gap_value_in,
    step_name_in,
)
from bp5._trees.store import HISTORY, Store, clean_path, parents, paths_of, unused
from bp5.conversion._chunking import Blocking, written_boxes
from bp5.conversion._copy_loop import reading_threads
from bp5.conversion._job import Job
from bp5.conversion._sources.bp import BpSource
from bp5.conversion._sources.struct_fields import struct_fields
from bp5.conversion._sources.tree_array import TreeArray
from bp5.conversion._targets.histories import Histories, History
from bp5.conversion._targets.tree_writer import TargetArray, TreeWriter, range_attrs
from bp5.conversion._targets.views import Rearranged


class _Place(NamedTuple):
    path: str
    step_dimension: str | None
    """None for a group with a member for each step."""
    labels: Labels = Labels()
    fill_value: bytes | None = None


_NOWHERE = _Place("", None)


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
        self._paths: dict[str, str] = {}
        self._step_dimension = "step"
        self._own: dict[str, dict[str, Any]] = defaultdict(dict)
        self._tree.begin()

    def add(self, numbers: Sequence[int]) -> None:
        team, histories = self._job.team, self._histories
        team.each(
            "surveying steps", lambda: list(map(histories.add, map(self._source.step, numbers)))
        )
        if not self._job.follow:  # They may name dimensions and fill values.
            self._add_closing_attrs()
        earlier, self._places, count = self._places, self._choose_places(), len(numbers)
        if any(self._places[name] != place for name, place in earlier.items()):
            # A step of a live source has changed a shape or a label, or taken a name. That is
            # rare, since a variable changes its form only once, so the tree is built again.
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

    def _add_closing_attrs(self) -> None:
        closing = self._job.team.each("reading attributes", self._source.closing_attrs)
        self._histories.add_attrs(None, closing)

    def _choose_places(self) -> dict[str, _Place]:
        histories, tree = self._histories, self._tree
        texts = histories.texts()
        self._paths = paths = paths_of([*histories.variables, *texts], tree.store.clean_part)
        tree.taken_names = taken = {part for path in paths.values() for part in path.split("/")}
        tree.group_paths = {group for path in paths.values() for group in parents(path)}
        tree.group_paths |= {paths[n] for n, h in histories.variables.items() if not h.is_regular}
        self._step_dimension = unused("step", taken)
        if given := step_name_in(histories.latest):
            groups = {path.rpartition("/")[2] for path in tree.group_paths}
            self._step_dimension = tree.unlimited = unused(tree.store.clean_part(given), groups)
        places = {name: self._place(name, history) for name, history in histories.variables.items()}
        labels = [place.labels for place in places.values()] + [t.labels for t in texts.values()]
        tree.store.is_labelled = bool(given) or any(own.names for own in labels)
        return places

    def _place(self, name: str, history: History) -> _Place:
        path, histories = self._paths[name], self._histories
        # HDF5 has no chunks for an array without cells, and so cannot let it grow.
        if not history.is_regular or (self._job.follow and not all(history.shape or ())):
            return _Place(path, None)
        dimension = self._step_dimension
        if len(history.steps) < len(histories.steps):
            dimension = unused(f"{path.rpartition('/')[2]}_steps", self._tree.taken_names)
        labels = histories.labels_of(name, self._source.is_single)
        if self._job.follow and labels.step_axis:  # Only the first axis can grow.
            labels = labels._replace(step_axis=0)
        find_fill = gap_value_in if history.has_gaps else fill_value_in
        fill = find_fill(histories.latest_by_owner.get(name, {}), history.dtype)
        return _Place(path, dimension, labels, None if fill is None else fill.tobytes())

    def _targets(self, reader: bp5.Reader) -> Iterator[TargetArray]:
        steps = {step.index: step for step in reader.steps}

        def find(holder: Any, name: str) -> Any:
            variable = self._histories.variables[name].variable
            return dict(struct_fields(variable, holder[variable], self._split))[name]

        def row(name: str, numbers: list[int], index: int) -> Any:
            is_earlier = self._histories.variables[name].variable in self._source.constants
            return find(self._source.constants if is_earlier else steps[numbers[index]], name)

        def written(name: str, numbers: list[int], view: Rearranged) -> Iterator[Box]:
            for index in range(len(numbers)):
                boxes = written_boxes(row(name, numbers, index))
                yield from (view.moved((slice(index, index + 1), *box)) for box in boxes)

        first = reader.steps[0].index
        for name, history in self._histories.variables.items():
            path, dimension, labels, fill_bytes = self._places[name]
            done = bisect.bisect_left(history.steps, first)
            numbers, axis = history.steps[done:], labels.step_axis
            if dimension is None:
                for number in numbers:
                    yield from self._step_targets(f"{path}/{number}", find(steps[number], name))
                continue
            if not numbers or (axis is None and done):
                continue
            fill = None if fill_bytes is None else np.frombuffer(fill_bytes, history.dtype)[0]
            names = labels.names or (None,) * len(history.shape or ())
            if axis is None:
                array = row(name, numbers, 0)
                boxes: Any = partial(written_boxes, array) if history.has_gaps else None
                view = Rearranged(array, 0, fill)
                yield TargetArray(path, view, history.blocks, boxes, None, 0, None, names, fill)
                continue
            view = Rearranged(find(reader, name), axis, fill)
            boxes = partial(written, name, numbers, view) if history.has_gaps else None
            if axis == 0:
                self._tree.reserve_dimension(path, dimension)
                rows = partial(row, name, numbers)
                yield TargetArray(
                    path, view, history.blocks, boxes, dimension, done, rows, names, fill
                )
            else:
                blocks = Blocking(view.moved((1, *history.blocks.shape)))
                names = labels.with_step(names, dimension)
                yield TargetArray(path, view, blocks, boxes, None, 0, None, names, fill)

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
        self._add_closing_attrs()
        texts = self._write_texts()
        own[""]["bp5_steps"] = np.array(histories.steps, "i8")
        if STEP_NAME in histories.latest or step_name_in(histories.latest):
            own[""]["bp5_step_dimension"] = step_name_in(histories.latest) or ""
        for name, history in histories.variables.items():
            path, dimension, labels, _ = self._places[name]
            steps = history.steps[: 1 if labels.step_axis is None else None]
            own[path] |= {"bp5_kind": history.kind} | range_attrs(history.values.minmax)
            if dimension is not None and steps != histories.steps:
                own[path]["bp5_steps"] = np.array(steps, "i8")
            if history.dtype.char in self._tree.store.substitutes:
                own[path]["bp5_dtype"] = history.dtype.name
        for name, (path, dimension, labels, _) in self._places.items():
            if labels.step_axis != 0:
                own[path]["bp5_step_axis"] = labels.as_attrs()[STEP_AXIS]
            if dimension and (text_type := histories.latest.get(f"{name}/{TEXT_TYPE}")):
                own[path]["bp5_text_type"] = text_type
            if path != name.removeprefix("/"):
                self._job.renamed[name] = path
        owners = self._owners()
        for name, path in owners.items():
            if name != path:
                own[path]["bp5_name"] = json.dumps(name)
        self._tree.annotate(self._attrs_by_path(owners, texts), own)
        self._tree.finish()

    def _write_texts(self) -> set[str]:
        """Those that attributes hold. Returns their names."""
        targets, found = [], {}
        for name, (values, labels) in self._histories.texts().items():
            if (path := self._paths.get(name)) is not None:
                found[name] = _Place(path, self._step_dimension, labels)
                names = labels.names or (None,) * (values.ndim - (labels.step_axis is not None))
                target = TargetArray(path, TreeArray.holding(path, values), Blocking(values.shape))
                if labels.step_axis == 0:
                    target = target._replace(step_dimension=self._step_dimension, dimensions=names)
                else:
                    target = target._replace(
                        dimensions=labels.with_step(names, self._step_dimension)
                    )
                targets.append(target)
                self._own[path]["bp5_kind"] = "text"
        self._tree.write(targets, 0)
        self._places |= found
        return set(found)

    def _owners(self) -> dict[str, str]:
        """The path of each variable, and of each group under one of the names that lead to it."""
        groups: dict[str, str] = {}
        names = sorted(self._places, key=lambda name: name.startswith("/"))
        for parent in dict.fromkeys(parent for name in names for parent in parents(name)):
            groups.setdefault(clean_path(parent, self._tree.store.clean_part), parent)
        variables = {name: place.path for name, place in self._places.items()}
        return {name: path for path, name in groups.items()} | variables

    def _attrs_by_path(self, owners: dict[str, str], texts: set[str]) -> dict[str, dict[str, Any]]:
        attrs: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, values in self._histories.attrs.items():
            owner, _, key = name.rpartition("/")
            is_in_layout = key in OWN_KEYS and self._places.get(owner, _NOWHERE).step_dimension
            if name == STEP_NAME or name in texts or is_in_layout:
                continue
            path, key = (owners[owner], key) if owner in owners else ("", name)
            attrs[path][key] = values[-1][1]
            for number, value in values if len(values) > 1 else ():
                attrs[f"{HISTORY}/{'end' if number is None else number}"][name] = value
        return attrs

"""Reads a tree as steps: those that it was converted from, the records of NetCDF, or else one."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import bp5
from bp5._base.dimensions import FILL_VALUE, STEP_NAME, TEXT_TYPE, Labels
from bp5._trees.source import Dimension, StoredArray, is_array, unnamed
from bp5._trees.store import HISTORY, require_shallow
from bp5.conversion._job import Job
from bp5.conversion._sources.bp import SourceStep
from bp5.conversion._sources.netcdf import NetcdfModel
from bp5.conversion._sources.open_tree import Tree, completed, fill_of, tree_array
from bp5.conversion._sources.struct_fields import struct_fields
from bp5.conversion._sources.tree_array import LocalArray, TreeArray

_GENERATED = re.compile(r"axis\d+_\d+(_\d+)?")


class _Stack(NamedTuple):
    """A variable with the steps along one of its axes."""

    array: TreeArray
    axis: int
    rows: Mapping[int, int]
    """By step."""


class _StepArrays(Mapping[str, Any]):
    """Makes each row on use, so that all steps can be held at once."""

    def __init__(self, number: int, stacks: Mapping[str, _Stack], own: Mapping[str, Any]) -> None:
        self._number, self._stacks, self._own = number, stacks, own

    def __getitem__(self, name: str) -> Any:
        if name in self._own:
            return self._own[name]
        array, axis, rows = self._stacks[name]
        return array.row(axis, rows[self._number])

    def __iter__(self) -> Iterator[str]:
        yield from (name for name, stack in self._stacks.items() if self._number in stack.rows)
        yield from self._own

    def __len__(self) -> int:
        return sum(1 for _ in self)


class TreeSource:
    """A `StepSource`."""

    def __init__(self, job: Job, tree: Tree) -> None:
        self._job, self._tree = job, tree
        self._attrs, own = tree.attrs(tree.root)
        self._is_converted = "bp5_steps" in own
        self._number_steps(np.ravel(own.get("bp5_steps", 0)).tolist())
        self._stacks: dict[str, _Stack] = {}
        self._arrays: dict[int, dict[str, Any]] = defaultdict(dict)
        self._timeless: dict[str, TreeArray] = {}
        """For the first step that is converted."""
        self._foreign: dict[str, tuple[StoredArray, dict[str, Any]]] = {}
        self._changes: dict[str, dict[str, Any]] = {}
        self._next = 0
        if "bp5_step_dimension" in own:
            self._attrs[STEP_NAME] = own["bp5_step_dimension"]
        if is_array(tree.root):
            fill = {n: value for n, value in self._attrs.items() if n == FILL_VALUE}
            self._foreign["data"] = tree.describe(tree.root), fill
        self._visit(tree.root, "")
        self._add_foreign()
        for changed in self._changes.values():
            for name in changed:
                self._attrs.pop(name, None)
        for stack in self._stacks.values():
            stack.array.read_ahead(stack.axis, job.largest_piece // len(self._stacks))

    def _number_steps(self, numbers: list[int]) -> None:
        self._numbers, self._rows = numbers, {number: row for row, number in enumerate(numbers)}

    def _annotate(self, name: str, attrs: Mapping[str, Any]) -> None:
        self._attrs |= {f"{name}/{attr}": value for attr, value in attrs.items()}

    def _visit(self, group: Any, prefix: str) -> None:
        tree = self._tree
        for key, node in tree.children(group):
            if self._is_converted and prefix + key == HISTORY:
                self._changes = {when: tree.attrs(at)[0] for when, at in tree.children(node)}
                continue
            require_shallow(prefix.count("/"), prefix + key)
            attrs, own = tree.attrs(node)
            name = json.loads(own["bp5_name"]) if "bp5_name" in own else prefix + key
            if self._is_converted and "bp5_kind" in own:
                if self._job.wants(name):
                    self._add_converted(name, node, attrs, own)
            elif is_array(node):
                self._foreign[name] = tree.describe(node), attrs
            else:
                self._annotate(name, attrs)
                self._visit(node, f"{prefix}{key}/")

    def _label(self, name: str, array: TreeArray, names: Sequence[str], axis: int | None) -> None:
        """`names` lack the step's."""
        for field_name, field in struct_fields(name, array):
            inner = field.shape[len(array.shape) :]
            more = [unnamed(k, n).name for k, n in enumerate(inner, len(names)) if names]
            self._annotate(field_name, Labels((*names, *more), axis).as_attrs())

    def _add_foreign(self) -> None:
        variables, steps = self._foreign, set[Dimension]()
        is_netcdf = self._tree.is_netcdf and not self._is_converted
        if is_netcdf:
            model = NetcdfModel(self._job, {name: v[0] for name, v in variables.items()})
            variables = {name: (model.as_meant(*v), v[1]) for name, v in variables.items()}
            steps, count = model.steps([stored for stored, _ in variables.values()])
            self._number_steps(list(range(count)))
            if steps:
                self._attrs[STEP_NAME] = min(steps).name
        has_names = any(stored.dimensions is not None for stored, _ in variables.values())
        for name, (stored, attrs) in variables.items():
            if not self._job.wants(name):
                continue
            if not self._numbers:
                self._job.remark(f"{name!r} is left out: there is no step to hold it")
                continue
            array = tree_array(stored)
            self._annotate(name, completed(self._job, array, attrs))
            # A scalar has no axis that could show that it belongs with named ones.
            if is_netcdf or stored.dimensions is not None or (has_names and not stored.shape):
                self._add_labelled(name, array, steps)
            else:
                self._timeless[name] = array
        for name, array in self._timeless.items():
            if array.dtype.kind == "O" and array.shape and name in self._attrs:
                self._job.remark(f"attribute {name!r} gives way to the texts of that name")

    def _add_labelled(self, name: str, array: TreeArray, steps: set[Dimension]) -> None:
        dimensions = array.stored.dimensions or ()
        axis = next((k for k, dimension in enumerate(dimensions) if dimension in steps), None)
        has_axes = len(array.shape) > (axis is not None)
        array.kind = "scalar" if not has_axes else "text" if array.dtype.kind == "O" else "global"
        array.is_labelled = True
        if array.stored.dtype.kind in "SU":
            self._annotate(name, {TEXT_TYPE: array.stored.dtype.kind})
        self._label(name, array, [d.name for k, d in enumerate(dimensions) if k != axis], axis)
        if axis is None:
            self._timeless[name] = array
        else:
            self._stacks[name] = _Stack(array, axis, self._rows)

    def _add_converted(
        self, name: str, node: Any, attrs: dict[str, Any], own: dict[str, Any]
    ) -> None:
        self._annotate(name, attrs)
        if "bp5_text_type" in own:
            self._attrs[f"{name}/{TEXT_TYPE}"] = own["bp5_text_type"]
        axis: int | None = int(np.ravel(own.get("bp5_step_axis", 0))[0])
        axis = None if axis == -1 else axis
        if not is_array(node):
            self._add_members(name, node, own.get("bp5_dtype"), axis)
            return
        array = self._converted_array(node, own["bp5_kind"], own.get("bp5_dtype"))
        if self._tree.is_netcdf and (fill := fill_of(attrs, array.dtype)) is not None:
            self._attrs[f"{name}/{FILL_VALUE}"] = fill
        self._label(name, array, _given_names(array, axis), axis)
        rows = self._rows
        if "bp5_steps" in own:
            rows = {number: row for row, number in enumerate(np.ravel(own["bp5_steps"]).tolist())}
        if axis is None and "bp5_steps" not in own:
            self._timeless[name] = array
        elif axis is None and len(rows) == 1:
            self._arrays[next(iter(rows))][name] = array
        elif axis is not None and axis >= 0 and array.shape[axis : axis + 1] == (len(rows),):
            self._stacks[name] = _Stack(array, axis, rows)
        else:
            raise bp5.DamagedError(f"{node.name} does not have the {len(rows)} steps it names")

    def _converted_array(self, node: Any, kind: str | None, dtype: str | None) -> TreeArray:
        array = tree_array(self._tree.describe(node), kind, dtype)
        if array.kind == "global":  # What was not written was a gap, whatever marks it.
            array.keep_gaps(0, 0 if (fill := array.stored.fill()) is None else fill)
        return array

    def _add_members(self, name: str, group: Any, dtype: str | None, axis: int | None) -> None:
        """One for each step."""
        tree, latest = self._tree, None
        for number, child in tree.children(group):
            if is_array(child):
                array = self._converted_array(child, tree.attrs(child)[1].get("bp5_kind"), dtype)
                if (names := _given_names(array, None)) or latest is None:
                    self._label(name, array, latest := names, axis)
                self._arrays[int(number)][name] = array
            else:
                parts = sorted(tree.children(child), key=lambda part: int(part[0]))
                blocks = [self._converted_array(block, "local", dtype) for _, block in parts]
                self._arrays[int(number)][name] = LocalArray(blocks)

    def batches(self) -> Iterator[Sequence[int]]:
        job, choice = self._job, bp5.step_filter(self._job.steps, self._numbers)
        job.converted = [number for number in self._numbers if number in choice]
        job.steps_known = len(job.converted)
        yield job.converted

    def step(self, number: int) -> SourceStep:
        attrs, self._attrs = self._attrs, {}
        for earlier in self._numbers[self._next : self._rows[number] + 1]:
            attrs |= self._changes.get(str(earlier), {})
        self._next = self._rows[number] + 1
        own, self._timeless = self._arrays.get(number, {}) | self._timeless, {}
        return SourceStep(number, _StepArrays(number, self._stacks, own), attrs)

    def closing_attrs(self) -> dict[str, Any]:
        return self._attrs | self._changes.get("end", {})


def _given_names(array: TreeArray, step_axis: int | None) -> list[str]:
    """Without the step's, and none if a conversion has made them all up."""
    names = [d.name for k, d in enumerate(array.stored.dimensions or ()) if k != step_axis]
    return [] if all(map(_GENERATED.fullmatch, names)) else names

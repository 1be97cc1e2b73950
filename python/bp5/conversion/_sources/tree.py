"""Reads HDF5 and Zarr: as the steps that they were converted from, or else as one step."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

import bp5
from bp5._base.block_index import BlockBoxes
from bp5._base.boxes import Box, Shape
from bp5._trees.store import HISTORY, require_shallow
from bp5.conversion._chunking import slices
from bp5.conversion._job import Job
from bp5.conversion._sources.bp import SourceStep


@dataclass
class TreeArray:
    """A `BlockArray` of one block, and that block."""

    stored: Any
    dtype: np.dtype[Any]
    shape: Shape
    kind: str
    row: tuple[int, ...] = ()
    minmax = None

    @property
    def block_boxes(self) -> BlockBoxes:
        return _from_zero([self.shape])

    def block(self, index: int) -> "TreeArray":
        return self

    def check(self) -> list[bp5.Finding]:
        return []

    def read(self, box: Box, *, out: Any = None) -> None:
        chunks = getattr(self.stored, "chunks", None)
        unit = chunks[len(self.row) :] if chunks else (1,) * len(box)
        for part, place in slices(box, unit, self.dtype.itemsize, out.nbytes):
            values = self.stored[(*self.row, *part)]
            out[place] = np.asarray(values, object) if self.dtype.kind == "O" else values


class _LocalArray:
    """As a local `BlockArray`."""

    kind, shape = "local", None

    def __init__(self, blocks: list[TreeArray]) -> None:
        self.block, self.block_boxes = blocks.__getitem__, _from_zero([b.shape for b in blocks])
        self.dtype = blocks[0].dtype if blocks else np.dtype("f8")


def _from_zero(shapes: list[Shape]) -> BlockBoxes:
    table = np.array(shapes, np.int64)
    return np.zeros_like(table), table


class Tree:
    """An open tree. `library` is the module of its format."""

    def __init__(self, job: Job, library: ModuleType, root: Any) -> None:
        self._job, self._library, self.root = job, library, root

    def children(self, node: Any) -> Iterator[tuple[str, Any]]:
        for name, child in () if is_array(node) else self._library.children(node):
            if child is None or (is_array(child) and child.shape is None):
                self._job.remark(f"{name!r} in {node.name} is left out: it leads to no values")
            else:
                yield name, child

    def attrs(self, node: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The source's attributes under their original names, and those of a conversion."""
        stored = self._library.attrs_of(node)
        own = {name: stored.pop(name) for name in _OWN if name in stored}
        names, attrs = json.loads(own.get("bp5_attribute_names", "{}")), {}
        for name, value in stored.items():
            title = f"attribute {name!r} of {node.name}"
            if not isinstance(value, str | list):
                if (value := np.asarray(value)).dtype.kind not in "biufc":
                    self._job.remark(f"{title} is left out: BP5 cannot hold its type")
                    continue
                if value.ndim > 1:
                    self._job.remark(f"{title} is flattened from the shape {value.shape}")
                    value = value.ravel()
            attrs[names.get(name, name)] = value
        return attrs, own

    def array(self, node: Any, kind: str | None = None, dtype: str | None = None) -> TreeArray:
        stored, own_dtype = self._library.readable(node)
        if kind is None:
            is_texts = own_dtype.kind == "O" and len(node.shape) == 1
            kind = "local values" if is_texts else "global" if node.shape else "scalar"
        if dtype is not None and own_dtype.kind == "f":
            own_dtype = np.dtype(dtype)
        return TreeArray(stored, own_dtype, tuple(node.shape), kind)


_OWN = (
    "bp5_attribute_names", "bp5_dtype", "bp5_kind", "bp5_max", "bp5_min", "bp5_name", "bp5_steps",
)  # fmt: skip


def is_array(node: Any) -> bool:
    return hasattr(node, "dtype")


class TreeSource:
    """A `StepSource`."""

    def __init__(self, job: Job, tree: Tree) -> None:
        self._job, self._tree = job, tree
        self._attrs, own = tree.attrs(tree.root)
        self._is_converted = "bp5_steps" in own
        self._numbers: list[int] = np.ravel(own.get("bp5_steps", 0)).tolist()
        self._stacks: dict[int, list[tuple[str, TreeArray, int]]] = defaultdict(list)
        """By step: the variables that only some steps hold, each with its row."""
        self._full_stacks: dict[str, TreeArray] = {}
        self._rows = {number: row for row, number in enumerate(self._numbers)}
        self._arrays: dict[int, dict[str, Any]] = defaultdict(dict)
        self._changes: dict[str, dict[str, Any]] = {}
        self._next = 0
        if is_array(tree.root):
            self._arrays[0]["data"] = tree.array(tree.root)
        self._visit(tree.root, "")
        for changed in self._changes.values():
            for name in changed:
                self._attrs.pop(name, None)

    def _visit(self, group: Any, prefix: str) -> None:
        tree = self._tree
        for key, node in tree.children(group):
            if self._is_converted and prefix + key == HISTORY:
                self._changes = {when: tree.attrs(at)[0] for when, at in tree.children(node)}
                continue
            require_shallow(prefix.count("/"), prefix + key)
            attrs, own = tree.attrs(node)
            name = json.loads(own["bp5_name"]) if "bp5_name" in own else prefix + key
            is_variable = is_array(node) or "bp5_kind" in own
            if not is_variable or self._job.wants(name):
                self._attrs |= {f"{name}/{attr}": value for attr, value in attrs.items()}
            if not is_variable:
                self._visit(node, f"{prefix}{key}/")
            elif self._is_converted and "bp5_kind" in own:
                self._add_variable(name, node, own)
            elif self._numbers:
                self._arrays[self._numbers[0]][name] = tree.array(node)
            else:
                self._job.remark(f"{name!r} is left out: there is no step to hold it")

    def _add_variable(self, name: str, node: Any, own: dict[str, Any]) -> None:
        tree, dtype = self._tree, own.get("bp5_dtype")
        if is_array(node):
            rows = self._rows
            if "bp5_steps" in own:
                rows = {number: row for row, number in enumerate(own["bp5_steps"].tolist())}
            if node.shape[:1] != (len(rows),):
                raise bp5.DamagedError(f"{node.name} does not have the {len(rows)} steps it names")
            stack = tree.array(node, own["bp5_kind"], dtype)
            if rows is self._rows:
                self._full_stacks[name] = stack
                return
            for step, row in rows.items():
                self._stacks[step].append((name, stack, row))
            return
        for number, child in tree.children(node):
            if is_array(child):
                array: Any = tree.array(child, tree.attrs(child)[1].get("bp5_kind"), dtype)
            else:
                parts = sorted(tree.children(child), key=lambda part: int(part[0]))
                array = _LocalArray([tree.array(block, "local", dtype) for _, block in parts])
            self._arrays[int(number)][name] = array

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
        full = [(name, stack, self._rows[number]) for name, stack in self._full_stacks.items()]
        arrays = {
            name: replace(stack, shape=stack.shape[1:], row=(row,))
            for name, stack, row in full + self._stacks[number]
        }
        return SourceStep(number, arrays | self._arrays[number], attrs)

    def closing_attrs(self) -> dict[str, Any]:
        return self._attrs | self._changes.get("end", {})

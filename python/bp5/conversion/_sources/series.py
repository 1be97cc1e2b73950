"""The chosen iterations of an openPMD series, whether it is stored as BP or as trees."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

import bp5
from bp5._base.block_array import BlockArray, SpanningArray
from bp5._base.location import Location
from bp5._trees.store import parents, require_shallow
from bp5.conversion._job import Job
from bp5.conversion._sources.open_tree import Tree, is_array
from bp5.conversion._sources.tree_array import TreeArray
from bp5.openpmd import Access, Series


class Entry(NamedTuple):
    """A group or a component. A constant is a group with ``value`` and ``shape``."""

    path: str
    """Within the iteration, such as ``meshes/E/x``. The iteration's own is empty."""
    attrs: dict[str, Any]
    array: BlockArray | None = None


class SeriesSource(Protocol):
    def indices(self) -> Iterator[int]:
        """Collective."""

    def known_indices(self) -> list[int]:
        """Those that are chosen among the iterations that exist by now."""

    def arrays(self, index: int) -> list[Entry]:
        """Those of `entries` that have one. Their attributes may be missing."""

    def root_attrs(self) -> dict[str, Any]: ...

    def entries(self, index: int) -> list[Entry]:
        """Parents come first."""


def chosen_entries(job: Job, entries: list[Entry]) -> list[Entry]:
    """A pattern chooses the components that it matches, and those within a group that it does."""
    if job.patterns is None:
        return entries
    kept = {""}
    for entry in entries:
        paths = [*parents(entry.path), entry.path]
        if (entry.array is not None or "value" in entry.attrs) and job.wants(*paths):
            kept.update(paths)
    return [entry for entry in entries if entry.path in kept]


class BpSeries:
    def __init__(self, job: Job, path: Location, cleanup: ExitStack) -> None:
        self._job, self._path = job, path
        self._series = self._open()
        cleanup.callback(lambda: self._series.close())

    def _open(self) -> Series:
        job = self._job
        access = Access.read_linear if job.follow else Access.read_only
        # Without a look at each member now, a damaged one is an error later, and not skipped.
        options = {"defer_iteration_parsing": True}
        with warnings.catch_warnings(record=True) as skipped:
            warnings.simplefilter("always", RuntimeWarning)
            series = Series(self._path, access, options=options, timeout=job.timeout, verify=True)
        job.findings.update((bp5.Finding("damage", str(w.message)), None) for w in skipped)
        return series

    def indices(self) -> Iterator[int]:
        for index in self._job.from_root(self._own_indices()):
            self._job.converted.append(index)
            yield index

    def _choose(self) -> tuple[Any, list[int]]:
        job, known = self._job, sorted(self._series.iterations)
        choice = bp5.step_filter(job.steps, known, noun="iteration", may_grow=job.follow)
        return choice, [index for index in known if index in choice]

    def known_indices(self) -> list[int]:
        return self._choose()[1]

    def _own_indices(self) -> Iterator[int]:
        job, (choice, chosen) = self._job, self._choose()
        job.steps_known = len(chosen)
        if not job.follow:
            yield from chosen
            return
        seen: set[int] = set()
        try:
            for index in self._series.snapshots():
                if index in seen:
                    job.remark(f"iteration {index} was written again after it was converted")
                    continue
                seen.add(index)
                if index in choice:
                    yield index
                if not choice.has_more_than(index + 1) and seen.issuperset(chosen):
                    return
        except TimeoutError as error:
            job.remark(f"following has ended: {error}")

    def root_attrs(self) -> dict[str, Any]:
        return self._series.attrs

    def arrays(self, index: int) -> list[Entry]:
        nodes: Iterator[tuple[str, Any]] = self._series.iterations[index].walk()
        return [_entry(p[1:], node) for p, node in nodes if node.has_values and not node.constant]

    def entries(self, index: int) -> list[Entry]:
        if index not in self._series.iterations:  # Rank 0 has seen it appear.
            self._series.close()
            self._series = self._open()
        return [_entry(path[1:], node) for path, node in self._series.iterations[index].walk()]


def _entry(path: str, node: Any) -> Entry:
    if node.path == "/data":  # The encoding's own attribute shares a name with the iteration's.
        return Entry(path, {n: value for n, value in node.attrs.items() if n != "snapshot"})
    if not node.has_values:
        return Entry(path, node.attrs)
    if node.constant:
        return Entry(path, node.attrs | {"shape": np.array(node.shape, "u8")})
    if (arrays := node.arrays)[-1].ndim == 0:
        return Entry(path, node.attrs, TreeArray.holding(path, np.reshape(node.read(), 1)))
    return Entry(path, node.attrs, node.array or SpanningArray(arrays))


class TreeSeries:
    """One file with a group for each iteration, or a file for each."""

    def __init__(self, job: Job, library: ModuleType, files: list[Location], cleanup: ExitStack):
        self._job, self._library, self._open_file = job, library, cleanup.enter_context(ExitStack())
        self._groups: dict[int, tuple[Location, str]] = {}
        """The file of each iteration, and its name there, which may be padded."""
        self._root: dict[str, Any] = {}
        self._current: tuple[Location, Tree] | None = None
        for file in files:
            tree = self._tree(file)
            self._root |= tree.attrs(tree.root)[0]
            if "openPMD" not in self._root:
                raise bp5.NotADatasetError(f"{file} is no openPMD series")
            if self._root.get("iterationEncoding") == "variableBased":
                raise bp5.UnsupportedError(f"{file} is variable-based; convert it as plain data")
            for name, node in tree.children(tree.root):
                for key, _ in tree.children(node) if name == "data" else [("", None)]:
                    if key.isdecimal():
                        self._groups[int(key)] = file, key
                    else:
                        job.remark(f"{file}: /{name}/{key} is left out: it is in no iteration")
        self._added_folder = ""
        """For the records that lie directly in an iteration."""
        for kind in ("meshes", "particles"):
            if str(self._root.get(f"{kind}Path", kind)).strip("./") == "":
                self._root[f"{kind}Path"] = f"{kind}/"
                self._added_folder = self._added_folder or f"{kind}/"
                job.remark(f"the empty {kind}Path becomes {kind}/")

    def _moved(self, path: str) -> str:
        """Where a path within an iteration lies in the copy."""
        if not path or not self._added_folder:
            return path
        folders = {str(self._root.get(f"{kind}Path", "")) for kind in ("meshes", "particles")}
        others = {folder.partition("/")[0] for folder in folders - {self._added_folder}}
        return path if path.partition("/")[0] in others else self._added_folder + path

    def _tree(self, file: Location) -> Tree:
        if self._current is None or self._current[0] != file:
            self._open_file.close()
            reader = self._open_file.enter_context(self._library.open_tree(file, self._job.remark))
            self._current = file, Tree(self._job, reader)
        return self._current[1]

    def known_indices(self) -> list[int]:
        choice = bp5.step_filter(self._job.steps, known := sorted(self._groups), noun="iteration")
        return [index for index in known if index in choice]

    def indices(self) -> Iterator[int]:
        job = self._job
        job.converted = self.known_indices()
        job.steps_known = len(job.converted)
        return iter(job.converted)

    def root_attrs(self) -> dict[str, Any]:
        return self._root

    def _walk(self, index: int) -> Iterator[tuple[Tree, str, Any]]:
        file, key = self._groups[index]
        tree = self._tree(file)

        def walk(path: str, node: Any) -> Iterator[tuple[Tree, str, Any]]:
            require_shallow(path.count("/"), path)
            yield tree, self._moved(path), node
            for name, child in tree.children(node):
                yield from walk(f"{path}/{name}" if path else name, child)

        return walk("", tree.root[f"data/{key}"])

    def arrays(self, index: int) -> list[Entry]:
        found = []
        for tree, path, node in self._walk(index):
            if is_array(node):
                array = tree.array(tree.describe(node))
                if array.may_have_gaps:  # Only then are the attributes worth their time.
                    tree.completed(array, tree.attrs(node)[0])
                found.append(Entry(path, {}, array))
        return found

    def entries(self, index: int) -> list[Entry]:
        found = []
        for tree, path, node in self._walk(index):
            attrs, array = tree.attrs(node)[0], None
            if is_array(node):
                attrs = tree.completed(array := tree.array(tree.describe(node)), attrs)
            found.append(Entry(path, attrs, array))
        return found

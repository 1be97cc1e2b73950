"""The chosen iterations of an openPMD series, in any backend."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

import bp5
from bp5._base.block_array import BlockArray, SpanningArray
from bp5._base.errors import SkippedWarning
from bp5._base.location import Location
from bp5._trees.store import parents
from bp5.conversion._job import Job
from bp5.conversion._sources.open_tree import completed, storable_attrs, tree_array
from bp5.conversion._sources.tree_array import TreeArray
from bp5.openpmd import Access, Mesh, Node, ParticleSpecies, Series

FOLDERS = ("meshesPath", "particlesPath")


class Entry(NamedTuple):
    """A group or a component. A constant is a group with ``value`` and ``shape``."""

    path: str
    """Within the iteration, such as ``meshes/E/x``. The iteration's own is empty."""
    attrs: dict[str, Any]
    array: BlockArray | None = None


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


class SeriesSource:
    def __init__(
        self,
        job: Job,
        path: Location,
        backend: str | None,
        cleanup: ExitStack,
        *,
        keeps_clongdouble: bool,
    ) -> None:
        """`backend` is the option of that name, or None for BP.

        `keeps_clongdouble` is for a target that takes that type in attributes and constants.
        """
        self._keeps_clongdouble = keeps_clongdouble
        self._job, self._path, self._backend = job, path, backend
        self._series = self._open()
        cleanup.callback(lambda: self._series.close())

    def _open(self) -> Series:
        job = self._job
        access = Access.read_linear if job.follow else Access.read_only
        # Without a look at each member now, a damaged one is an error later, and not skipped.
        options = {"defer_iteration_parsing": True, "backend": self._backend or "adios2"}
        with self._warnings_as_remarks():
            return Series(self._path, access, options=options, timeout=job.timeout, verify=True)

    def indices(self) -> Iterator[int]:
        """Collective."""
        for index in self._job.from_root(self._own_indices()):
            self._job.converted.append(index)
            yield index

    def _choose(self) -> tuple[Any, list[int]]:
        job, known = self._job, sorted(self._series.iterations)
        choice = bp5.step_filter(job.steps, known, noun="iteration", may_grow=job.follow)
        return choice, [index for index in known if index in choice]

    def known_indices(self) -> list[int]:
        """Those that are chosen among the iterations that exist by now."""
        return self._choose()[1]

    def _own_indices(self) -> Iterator[int]:
        job, (choice, chosen) = self._job, self._choose()
        job.steps_known = len(chosen)
        if not job.follow:
            yield from chosen
            return
        seen: set[int] = set()
        try:
            for index in self._followed():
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

    def _followed(self) -> Iterator[int]:
        indices = iter(self._series.snapshots())
        while True:
            with self._warnings_as_remarks():
                index = next(indices, None)
            if index is None:
                return
            yield index

    def root_attrs(self) -> dict[str, Any]:
        with self._warnings_as_remarks():
            attrs = self._attrs_of(self._series)
        return attrs | {key: f"{key.removesuffix('Path')}/" for key in self._empty_folders()}

    def _empty_folders(self) -> list[str]:
        """Some codes put their records directly into the iteration, which bp5 only reads."""
        root = self._series.attrs
        return [key for key in FOLDERS if not str(root.get(key, key)).strip("./")]

    def arrays(self, index: int) -> list[Entry]:
        """Those of `entries` that have one."""
        with self._warnings_as_remarks():
            entries = (self._entry(*found) for found in self._walk(index) if found[1].has_values)
            return [entry for entry in entries if entry.array is not None]

    def entries(self, index: int) -> list[Entry]:
        """Parents come first."""
        if index not in self._series.iterations:  # Rank 0 has seen it appear.
            self._series.close()
            self._series = self._open()
        with self._warnings_as_remarks():
            for path in self._series.unlisted(index):
                self._job.remark(f"{path} is left out: it is no mesh and no particle record")
            return [self._entry(path, node) for path, node in self._walk(index)]

    @contextmanager
    def _warnings_as_remarks(self) -> Iterator[None]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RuntimeWarning)
            yield
        for warning in caught:
            if issubclass(warning.category, SkippedWarning):
                self._job.findings[bp5.Finding("damage", str(warning.message))] = None
            else:
                self._job.remark(str(warning.message))

    def _walk(self, index: int) -> Iterator[tuple[str, Any]]:
        """With the paths that the objects have in the copy."""
        iteration = self._series.iterations[index]
        added = {"meshesPath": (Mesh, "meshes"), "particlesPath": (ParticleSpecies, "particles")}
        folders = dict(added[key] for key in self._empty_folders())
        for folder in folders.values():
            self._job.remark(f"the empty {folder}Path becomes {folder}/")
        yield "", iteration
        for name, child in iteration.children():
            above = f"{folders[type(child)]}/" if type(child) in folders else ""
            yield from ((above + name + path, node) for path, node in child.walk())

    def _attrs_of(self, node: Node) -> dict[str, Any]:
        if self._backend is None:
            return node.attrs
        owner, keeps = node.path or "/", self._keeps_clongdouble
        return storable_attrs(self._job, node.attrs, owner, keeps_clongdouble=keeps)[0]

    def _entry(self, path: str, node: Any) -> Entry:
        attrs = self._attrs_of(node)
        if not (node.has_values and (node.constant or node.arrays)):
            return Entry(path, attrs)
        if node.constant:
            return Entry(path, attrs | {"shape": np.array(node.shape, "u8")})
        if (arrays := node.arrays)[-1].ndim == 0:
            return Entry(path, attrs, TreeArray.holding(path, np.reshape(node.read(), 1)))
        if self._backend is None:
            return Entry(path, attrs, node.array or SpanningArray(arrays))
        array = tree_array(arrays[0].stored)
        return Entry(path, completed(self._job, array, attrs), array)

"""Writes a series as a tree in the layout of openPMD's HDF5 files."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bp5._base.location import Location
from bp5._base.patterns import is_file_based, member_path
from bp5._trees.store import Store, distinct, require_shallow
from bp5.conversion._job import Job
from bp5.conversion._sources.series import FOLDERS, Entry, SeriesSource, chosen_entries
from bp5.conversion._targets.tree_writer import TargetArray, TreeWriter, range_attrs

# openPMD-api reads any numbers for these, but the standard and its validator fix their types.
_EXACT_TYPES = {"openPMDextension": "u4", "macroWeighted": "u4"} | dict.fromkeys(
    ["unitSI", "timeUnitSI", "gridUnitSI", "unitDimension", "weightingPower"], "f8"
)
_FLOATING = ("time", "dt", "timeOffset", "position", "gridSpacing", "gridGlobalOffset")
_LISTS = ("position", "gridSpacing", "gridGlobalOffset", "axisLabels")


def series_to_tree(
    job: Job, source: SeriesSource, path: Location, store_at: Callable[[Location], Store]
) -> None:
    """Collective."""
    if not is_file_based(path):
        layout = {"iterationEncoding": "groupBased", "iterationFormat": "/data/%T/"}
        _write_file(job, source, source.indices(), store_at(path), layout)
        return
    layout = {"iterationEncoding": "fileBased", "iterationFormat": path.stem}
    for index in source.indices():
        _write_file(job, source, [index], store_at(member_path(path, index)), layout)


def _write_file(
    job: Job, source: SeriesSource, indices: Iterable[int], store: Store, layout: dict[str, str]
) -> None:
    with store:
        tree, bases = TreeWriter(job, store), []
        tree.begin()
        for index in indices:
            bases.append(f"data/{index}")
            entries = job.team.each("surveying an iteration", partial(source.entries, index))
            _write_iteration(job, tree, bases[-1], chosen_entries(job, entries))
        root = job.team.each("reading attributes", source.root_attrs)
        # Each iteration must have the folders that the root names, if only empty.
        folders = [str(root[key]).strip("/") for key in FOLDERS if key in root]
        empty = [f"{b}/{_path_of(f, store)}" for b in bases for f in folders if f]
        attrs: dict[str, Any] = {path: {} for path in ["data", *empty]}
        tree.annotate(attrs | {"": _standard(root | layout | {"basePath": "/data/%T/"})}, {})
        tree.finish()


def _path_of(path: str, store: Store) -> str:
    return "/".join(map(store.clean_part, path.split("/")))


def _paths(base: str, entries: Sequence[Entry], store: Store) -> dict[str, str]:
    paths = {"": base}
    names: dict[str, dict[str, str]] = {}
    for entry in entries[1:]:
        require_shallow(entry.path.count("/"), entry.path)
        parent, _, name = entry.path.rpartition("/")
        names.setdefault(parent, {})[name] = store.clean_part(name)
    for parent, children in names.items():
        above = paths.get(parent) or f"{base}/{_path_of(parent, store)}"
        for name, new in distinct(children).items():
            paths[f"{parent}/{name}" if parent else name] = f"{above}/{new}"
    return paths


def _write_iteration(job: Job, tree: TreeWriter, base: str, entries: Sequence[Entry]) -> None:
    paths = _paths(base, entries, tree.store)
    tree.taken_names = {path.rpartition("/")[2] for path in paths.values()}
    job.renamed |= {
        f"{base}/{name}": path for name, path in paths.items() if name and path != f"{base}/{name}"
    }
    arrays = {paths[entry.path]: entry.array for entry in entries if entry.array is not None}
    targets = (TargetArray.of(job, *item) for item in arrays.items())
    tree.write(job.team.each("planning arrays", lambda: list(targets)), 1)
    tree.annotate(
        {paths[entry.path]: _standard(entry.attrs) for entry in entries},
        {path: range_attrs(array.minmax) for path, array in arrays.items()},
    )


def _standard(attrs: dict[str, Any]) -> dict[str, Any]:
    """The standard's attributes in the types that it asks for."""

    def convert(name: str, value: Any) -> Any:
        if isinstance(value, str | list):
            return [value] if name in _LISTS and isinstance(value, str) else value
        if value.dtype.kind in "biuf" and name in _EXACT_TYPES:
            value = value.astype(_EXACT_TYPES[name])
        elif value.dtype.kind in "iu" and name in _FLOATING:
            value = value.astype("f8")
        if name in _LISTS:
            return np.atleast_1d(value)
        is_single = value.size == 1 and (name in _EXACT_TYPES or name in _FLOATING)
        return value.reshape(()) if is_single else value

    return {name: convert(name, value) for name, value in attrs.items()}

"""Copies one `Series` to another, in BP5 or JSON."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bp5._base.block_array import BlockArray
from bp5._base.location import Location
from bp5._codecs import parse_codec
from bp5.conversion._copy_loop import Copy
from bp5.conversion._job import Job
from bp5.conversion._sources.series import Entry, SeriesSource, chosen_entries
from bp5.conversion._targets.steps_to_bp import (
    Decomposition,
    copy_share,
    refusing,
    require_room,
    require_storable,
)
from bp5.openpmd import Dataset, Iteration, Node, RecordComponent, Series

_LAYOUT = ("iterationEncoding", "iterationFormat", "basePath")


def copy_series(
    job: Job, source: SeriesSource, path: Location, kind: str, cut: Decomposition
) -> None:
    """Collective."""
    codec, options = parse_codec(job.compression), {"backend": "adios2" if kind == "bp5" else kind}
    with Series(path, "w", job.team, options, compression=codec, config=False) as series:

        def copy_root() -> None:
            root = source.root_attrs()
            _set_attrs(job, series, {n: v for n, v in root.items() if n not in _LAYOUT})

        job.team.each("copying the root attributes", copy_root)
        if not job.follow:
            require_room(job, _arrays_of(job, source, series))
        for index in source.indices():
            if job.follow:
                require_room(job, _arrays_of(job, source, series, [index]))
            # A live source may have added to it.
            job.team.each("copying the root attributes", copy_root)
            title = f"iteration {index} does not fit the series"
            with refusing(title), series.write_iterations()[index] as iteration:
                copies = []
                for entry in chosen_entries(job, source.entries(index)):
                    copies += _declare(job, series, iteration, entry, cut)
                copy_share(job, copies.__iter__)


def _arrays_of(
    job: Job, source: SeriesSource, series: Series, indices: Iterable[int] | None = None
) -> Iterator[tuple[str, BlockArray]]:
    """By default of all chosen iterations."""
    for index in source.known_indices() if indices is None else indices:
        for path, _, array in chosen_entries(job, source.arrays(index)):
            is_kept = f"{path}/".startswith((series.meshes_path, series.particles_path))
            if is_kept and array is not None and array.shape and not _is_json_only(series, array):
                yield path, array


def _is_json_only(series: Series, array: BlockArray) -> bool:
    """Whether the target holds its dtype although BP5 does not."""
    return array.dtype.char == "G" and series.backend == "JSON"


def _find(series: Series, iteration: Iteration, path: str) -> Any:
    """The object at a path within the iteration, or None if openPMD has no place for one."""
    meshes, particles = series.meshes_path, series.particles_path
    if not path:
        return iteration
    if f"{path}/".startswith(meshes):
        keys = f"{path}/".removeprefix(meshes).split("/")[:-1]
        node: Any = iteration.meshes
        deepest = 2
    elif f"{path}/".startswith(particles):
        keys = f"{path}/".removeprefix(particles).split("/")[:-1]
        node, deepest = iteration.particles, 3
        if keys[1:2] == ["particlePatches"]:
            node, keys, deepest = node[keys[0]].particle_patches, keys[2:], 2
    else:
        return None
    if len(keys) > deepest:
        return None
    for key in keys:
        node = node[key]
    return node


def _declare(
    job: Job, series: Series, iteration: Iteration, entry: Entry, cut: Decomposition
) -> list[Copy]:
    node, attrs, array = _find(series, iteration, entry.path), dict(entry.attrs), entry.array
    is_component = isinstance(node, RecordComponent)
    if node is None or (array is not None and not (is_component and array.shape)):
        job.remark(f"{entry.path} is left out: it is no mesh and no particle record")
        return []
    copies = []
    if array is not None:
        job.check(array)
        if not _is_json_only(series, array):
            require_storable(entry.path, array)
        node.reset_dataset(Dataset(array.dtype, array.shape))
        for block, box, start in cut(array, job.largest_piece):
            copies.append(Copy(block, box, partial(node.store_chunk, offset=start)))
    elif is_component and "value" in attrs:
        value = np.asarray(attrs.pop("value"))
        if "shape" in attrs:
            node.reset_dataset(Dataset(value.dtype, np.ravel(attrs.pop("shape")).tolist()))
        node.make_constant(value)
    _set_attrs(job, node, attrs)
    return copies


def _set_attrs(job: Job, node: Node, attrs: dict[str, Any]) -> None:
    for name, value in attrs.items():
        if np.size(value) == 0:
            job.remark(f"attribute {name!r} is left out: openPMD-api cannot read an empty list")
            continue
        node.set_attribute(name, value)
        stored = node.attrs[name]
        is_float = isinstance(stored, np.generic | np.ndarray) and stored.dtype.kind == "f"
        if is_float and not np.array_equal(np.ravel(stored), np.ravel(value), equal_nan=True):
            job.remark(f"attribute {name!r} is rounded to {stored.dtype}")

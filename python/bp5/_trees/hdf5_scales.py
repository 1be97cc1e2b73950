"""Gives the arrays of an HDF5 file their dimension scales, as NetCDF-4 lays them out.

`attach_scale` rewrites a scale's list of users for each one, so this writes each list once.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import h5py  # type: ignore[import-untyped]
import numpy as np

from bp5._trees.hdf5_objects import set_attribute
from bp5._trees.store import ArraySpec, parents, unused

_PLACEHOLDER = "This is a netCDF dimension but not a netCDF variable."
_NOT_COORDINATE = "_nc4_non_coord_"
_USERS = np.dtype([("dataset", h5py.ref_dtype), ("dimension", "i4")], align=True)
_SCALES = h5py.vlen_dtype(h5py.ref_dtype)


def _joined(group: str, name: str) -> str:
    return f"{group}/{name}" if group else name


def attach_scales(
    file: Any, specs: Mapping[str, ArraySpec], opened: Callable[[str], Any], *, is_netcdf: bool
) -> None:
    """`opened` gives the identifier of an array. In a group, one name has one length."""
    scales: dict[tuple[str, str], Any] = {}
    """The dataset for a dimension of a group."""
    users: dict[Any, list[tuple[Any, int]]] = defaultdict(list)
    lists: dict[tuple[str, tuple[str, ...]], Any] = {}
    displaced: dict[str, Any] = {}

    def scale_for(group: str, name: str, length: int, grows: bool) -> Any:
        if (group, name) not in scales:
            above = (_joined(g, name) for g in reversed(["", *parents(f"{group}/")]))
            path = next((p for p in above if _is_scale(p, specs, length)), None)
            scales[group, name] = opened(path) if path else placeholder(group, name, length, grows)
        return scales[group, name]

    def placeholder(group: str, name: str, length: int, grows: bool) -> Any:
        path = _joined(group, name)
        if is_netcdf and path in specs:
            displaced[path] = opened(path)
            file.move(path, _joined(group, _NOT_COORDINATE + name))
        growth = {"maxshape": (None,), "chunks": (1,)} if grows or not length else {}
        made = file.create_dataset(unused(path, file), (length,), ">f4", **growth)
        made.make_scale(f"{_PLACEHOLDER}{length:10}")
        return made.id

    for path, spec in specs.items():
        group, _, name = path.rpartition("/")
        if not spec.shape:
            continue
        array = displaced.get(path) or opened(path)
        if not is_netcdf:
            set_attribute(array, "DIMENSION_LABELS", np.array(spec.dimensions, h5py.string_dtype()))
        if _is_scale(path, specs, spec.shape[0]):
            h5py.h5ds.set_scale(array, name.encode())
            users.setdefault(array, [])
            continue
        axes = enumerate(zip(spec.dimensions, spec.shape, strict=True))
        own = [scale_for(group, *axis, spec.growing_axis == at) for at, axis in axes]
        if (group, spec.dimensions) not in lists:
            lists[group, spec.dimensions] = references = np.empty(len(own), _SCALES)
            for axis, scale in enumerate(own):
                references[axis] = np.array([_reference(scale)], h5py.ref_dtype)
        set_attribute(array, "DIMENSION_LIST", lists[group, spec.dimensions])
        reference = _reference(array)
        for axis, scale in enumerate(own):
            users[scale].append((reference, axis))
    for number, (scale, own) in enumerate(users.items()):
        set_attribute(scale, "_Netcdf4Dimid", np.int32(number))
        if own:
            set_attribute(scale, "REFERENCE_LIST", np.array(own, _USERS))


def _is_scale(path: str, specs: Mapping[str, ArraySpec], length: int) -> bool:
    spec = specs.get(path)
    name = path.rpartition("/")[2]
    return spec is not None and (spec.dimensions, spec.shape) == ((name,), (length,))


def _reference(array: Any) -> Any:
    return h5py.h5r.create(array, b".", h5py.h5r.OBJECT)

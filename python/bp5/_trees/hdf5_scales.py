"""Gives the arrays of an HDF5 file their dimension scales, as NetCDF-4 lays them out.

`attach_scale` rewrites a scale's list of users for each one, so this writes each list once.
"""

from collections.abc import Callable, Mapping
from typing import Any

import h5py  # type: ignore[import-untyped]
import numpy as np

from bp5._trees.hdf5_objects import set_attribute
from bp5._trees.hdf5_scales_source import NOT_A_COORDINATE, PLACEHOLDER
from bp5._trees.store import OWN_PREFIX, ArraySpec, parents

_USERS = np.dtype([("dataset", h5py.ref_dtype), ("dimension", "i4")], align=True)
_SCALES = h5py.vlen_dtype(h5py.ref_dtype)


def _joined(group: str, name: str) -> str:
    return f"{group}/{name}" if group else name


class Scales:
    """In a group, one name of a dimension has one length. `opened` gives an array's identifier."""

    def __init__(
        self,
        file: Any,
        specs: Mapping[str, ArraySpec],
        opened: Callable[[str], Any],
        is_netcdf: bool,
    ) -> None:
        self._file, self._specs, self._opened, self._is_netcdf = file, specs, opened, is_netcdf
        self._attached: set[str] = set()
        self._lists: dict[tuple[str, tuple[str, ...]], tuple[list[str], Any]] = {}
        """For the dimensions of an array in a group: the paths of the scales, and references."""
        self._placeholders: dict[str, str] = {}
        """Where each lies, by the path that its dimension's name would give it."""
        self._users: dict[str, list[tuple[Any, int]]] = {}

    def attach(self, path: str, array: Any) -> None:
        """Once all arrays in its group and above are there."""
        spec, (group, _, name) = self._specs[path], path.rpartition("/")
        self._attached.add(path)
        if not spec.shape:
            return
        if not self._is_netcdf:
            set_attribute(array, "DIMENSION_LABELS", np.array(spec.dimensions, h5py.string_dtype()))
        if self._is_scale(path, spec.shape[0]):
            h5py.h5ds.set_scale(array, name.encode())
            self._users.setdefault(path, [])
            return
        if (group, spec.dimensions) not in self._lists:
            self._lists[group, spec.dimensions] = self._list_for(group, spec)
        scales, references = self._lists[group, spec.dimensions]
        set_attribute(array, "DIMENSION_LIST", references)
        reference = _reference(array)
        for axis, scale in enumerate(scales):
            self._users.setdefault(scale, []).append((reference, axis))

    def _is_scale(self, path: str, length: int) -> bool:
        spec, name = self._specs.get(path), path.rpartition("/")[2]
        return spec is not None and (spec.dimensions, spec.shape) == ((name,), (length,))

    def _list_for(self, group: str, spec: ArraySpec) -> tuple[list[str], Any]:
        scales, references = [], np.empty(len(spec.shape), _SCALES)
        for axis, (name, length) in enumerate(zip(spec.dimensions, spec.shape, strict=True)):
            above = (_joined(g, name) for g in reversed(["", *parents(f"{group}/")]))
            scale = next((path for path in above if self._is_scale(path, length)), None)
            grows = spec.growing_axis == axis or not length
            scales.append(scale or self._placeholder(_joined(group, name), length, grows))
            target = self._opened(scale) if scale else self._file[scales[-1]].id
            references[axis] = np.array([_reference(target)], h5py.ref_dtype)
        return scales, references

    def _placeholder(self, path: str, length: int, grows: bool) -> str:
        if path not in self._placeholders:
            group, _, name = path.rpartition("/")
            place = _joined(group, OWN_PREFIX + name) if path in self._specs else path
            self._placeholders[path] = place
            growth = {"maxshape": (None,), "chunks": (1,)} if grows else {}
            made = self._file.create_dataset(place, (length,), ">f4", **growth)
            made.make_scale(f"{PLACEHOLDER}.{length:10}")
        return self._placeholders[path]

    def finish(self) -> None:
        for path in self._specs:
            if path not in self._attached:
                self.attach(path, self._opened(path))
        for number, (path, users) in enumerate(self._users.items()):
            scale = self._file[path].id
            set_attribute(scale, "_Netcdf4Dimid", np.int32(number))
            if users:
                set_attribute(scale, "REFERENCE_LIST", np.array(users, _USERS))
        for path, place in self._placeholders.items():
            if self._is_netcdf and place != path:  # There the dimension has the first claim.
                group, _, name = path.rpartition("/")
                self._file.move(path, _joined(group, NOT_A_COORDINATE + name))
                self._file.move(place, path)


def _reference(array: Any) -> Any:
    return h5py.h5r.create(array, b".", h5py.h5r.OBJECT)

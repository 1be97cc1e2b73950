"""Reads the names of dimensions from HDF5's labels and scales, as NetCDF-4 uses them too."""

from typing import Any

import h5py  # type: ignore[import-untyped]
import numpy as np

from bp5._base.forks import cached_property
from bp5._trees.source import Dimension, unnamed

NOT_A_COORDINATE = "_nc4_non_coord_"
"""Before the name of a variable that has left its own to a dimension."""
PLACEHOLDER = "This is a netCDF dimension but not a netCDF variable"
_OF_NETCDF = ("_Netcdf4", "_NCProperties", "_nc3_strict")
_OF_SCALES = ("DIMENSION_LIST", "REFERENCE_LIST", "DIMENSION_LABELS")


def decoded(text: str | bytes) -> str:
    return text.decode(errors="surrogateescape") if isinstance(text, bytes) else text


def _text_of(dataset: Any, name: str) -> str:
    value = dataset.attrs.get(name) if h5py.h5a.exists(dataset.id, name.encode()) else None
    return decoded(value) if isinstance(value, str | bytes) else ""


def is_scale(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and _text_of(node, "CLASS") == "DIMENSION_SCALE"


def is_placeholder(node: Any) -> bool:
    is_marked = is_scale(node) and _text_of(node, "NAME").startswith(PLACEHOLDER)
    return is_marked and "bp5_kind" not in node.attrs


def is_bookkeeping(owner: Any, name: str, is_netcdf: bool) -> bool:
    """Whether an attribute only serves the dimensions."""
    if name == "CLASS":
        return is_scale(owner)
    if name == "NAME":
        own_names = "", decoded(owner.name).rpartition("/")[2]
        return is_scale(owner) and (is_netcdf or _text_of(owner, name) in own_names)
    if name in _OF_SCALES:
        return isinstance(owner, h5py.Dataset)
    return name.startswith(_OF_NETCDF) and (is_netcdf or isinstance(owner, h5py.Dataset))


class Scales:
    """Of one file."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._dimensions: dict[int, Dimension] = {}

    @cached_property
    def _paths(self) -> dict[int, bytes]:
        """By address. HDF5 would search the whole file for the name behind each reference."""
        paths: dict[int, bytes] = {}
        h5py.h5o.visit(self._file.id, lambda path, at: paths.update({at.addr: path}), info=True)
        return paths

    @cached_property
    def _numbered(self) -> dict[int, Dimension]:
        scales = filter(is_scale, (self._file[path] for path in self._paths.values()))
        return {
            int(np.ravel(scale.attrs["_Netcdf4Dimid"])[0]): self._dimension(scale.id)
            for scale in scales
            if "_Netcdf4Dimid" in scale.attrs
        }

    def _dimension(self, scale: Any) -> Dimension:
        if (address := h5py.h5g.get_objinfo(scale).objno[0]) not in self._dimensions:
            path = decoded(self._paths[address])
            is_unlimited = h5py.Dataset(scale).maxshape[:1] == (None,)
            self._dimensions[address] = Dimension(path.rpartition("/")[2], path, is_unlimited)
        return self._dimensions[address]

    def _attached(self, dataset: Any) -> list[Dimension | None]:
        if h5py.h5a.exists(dataset.id, b"DIMENSION_LIST"):
            return [
                self._dimension(h5py.h5r.dereference(scales[0], dataset.id))
                if len(scales)
                else None
                for scales in dataset.attrs["DIMENSION_LIST"]
            ]
        if not is_scale(dataset):
            return []
        if dataset.ndim == 1:
            return [self._dimension(dataset.id)]
        # A scale can have none attached, so NetCDF gives it the numbers of its dimensions.
        return [self._numbered[n] for n in dataset.attrs.get("_Netcdf4Coordinates", ())]

    def dimensions_of(self, dataset: Any, shape: tuple[int, ...]) -> tuple[Dimension, ...] | None:
        """`shape` includes the axes of its elements."""
        found = {axis: each for axis, each in enumerate(self._attached(dataset)) if each}
        if h5py.h5a.exists(dataset.id, b"DIMENSION_LABELS"):
            for axis, label in enumerate(np.ravel(dataset.attrs["DIMENSION_LABELS"]).tolist()):
                if label and isinstance(label, str | bytes):
                    found[axis] = found.get(axis, Dimension(""))._replace(name=decoded(label))
        if not found:
            return None
        return tuple(found.get(axis) or unnamed(axis, n) for axis, n in enumerate(shape))

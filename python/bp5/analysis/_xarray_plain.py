"""A plain dataset in xarray."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import xarray
from xarray.backends import CachingFileManager

import bp5
from bp5._trees.store import require_shallow
from bp5.analysis._coordinates import units_of
from bp5.analysis._field import Field
from bp5.analysis._lazy import LazyFields, Loader
from bp5.analysis._xarray_parts import (
    Dimensions,
    Request,
    StoredVariable,
    lazy_variable,
    warn_left_out,
)


@dataclass(frozen=True)
class _Loaders(Sequence[Loader]):
    """One for each step, made when it is asked for."""

    manager: CachingFileManager[Any]
    name: str
    numbers: Sequence[int]

    @overload
    def __getitem__(self, position: int) -> Loader: ...
    @overload
    def __getitem__(self, position: slice) -> "_Loaders": ...
    def __getitem__(self, position: int | slice) -> "Loader | _Loaders":
        if isinstance(position, slice):
            return _Loaders(self.manager, self.name, self.numbers[position])
        number = self.numbers[position]
        return lambda: Field.of(self.manager.acquire().steps[number][self.name])

    def __len__(self) -> int:
        return len(self.numbers)


def _unpickle(reader: bytes, mode: str) -> Any:
    """Once pickled itself, xarray's manager passes a mode whether it was given one or not."""
    return pickle.loads(reader)


def plain_dataset(whole: bp5.Reader, request: Request) -> xarray.Dataset:
    with whole.reopen() as unfiltered:  # The loaders index its steps by their numbers.
        manager = CachingFileManager(_unpickle, pickle.dumps(unfiltered), mode="r")
    with whole.reopen(request.numbers) as reader:
        names = sorted(reader)
        # A variable's attributes are those of the last step that is shown.
        is_final = not request.numbers or request.numbers[-1] == whole.steps[-1].index
        own, shared = _split_attrs(dict((reader if is_final else reader.steps[-1]).attrs), names)
        dimensions = Dimensions(names)
        every_step = dimensions.name("step", tuple(request.numbers))
        steps: dict[str, Any] = {every_step: list(request.numbers)}
        first_axes: dict[tuple[int, ...], int] = {}
        variables, irregular, axis_count = {}, [], 0
        for name in (name for name in names if name not in request.dropped):
            if (variable := reader[name]).shape is None:
                irregular.append(name)
                continue
            shape = variable.shape[1:]
            if (first_axis := first_axes.get(shape)) is None:
                first_axis = first_axes[shape] = axis_count
                axis_count += len(shape)
            dims = [dimensions.name(f"dim_{first_axis + axis}") for axis in range(len(shape))]
            if request.is_stacked:
                dims.insert(0, dimensions.name("step", tuple(variable.steps)))
                steps[dims[0]] = variable.steps
            variables[name] = _variable(variable, dims, own[name], manager)
    warn_left_out(irregular, "local, or changing in shape; for those that change, pass steps=N")
    coords = steps if request.is_stacked else {every_step: request.numbers[0]}
    dataset = xarray.Dataset(variables, coords, shared)
    dataset.set_close(manager.close)
    return dataset


def _variable(
    variable: bp5.Variable, dims: list[str], attrs: dict[str, Any], manager: CachingFileManager[Any]
) -> xarray.Variable:  # type: ignore[type-arg, unused-ignore]  # Newer ones are generic.
    is_stacked = len(dims) == variable.ndim
    if units := units_of(attrs):
        attrs = {"units": units} | attrs
    if variable.kind == "scalar":  # The metadata holds them.
        return StoredVariable(dims, variable[:] if is_stacked else np.array(variable[0]), attrs)
    shape = (variable.shape or ())[not is_stacked :]
    loaders = _Loaders(manager, variable.name, variable.steps)
    fields = LazyFields(loaders, shape, variable.dtype, is_stacked)
    return lazy_variable(dims, fields, Field.of(variable.first), attrs)


def _split_attrs(
    attrs: dict[str, Any], names: list[str]
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Those of each variable, and the rest."""
    own: dict[str, dict[str, Any]] = {name: {} for name in names}
    shared = {}
    for name, value in attrs.items():
        owner, _, key = name.rpartition("/")
        if owner in own:
            own[owner][key] = value
        else:
            shared[name] = value
    return own, shared


def plain_groups(whole: bp5.Reader, request: Request) -> dict[str, xarray.Dataset]:
    """Slashes in names make groups. A variable that is named like a group goes inside it."""
    flat = plain_dataset(whole, request)
    paths = {
        name: tuple(part.replace(".", "_") if part in (".", "..") else part for part in parts)
        for name in map(str, flat.data_vars)
        if (parts := [part for part in name.split("/") if part] or ["_"])
    }
    for name, path in paths.items():
        require_shallow(len(path) - 1, name)
    members: dict[tuple[str, ...], dict[str, xarray.Variable]] = {  # type: ignore[type-arg, unused-ignore]
        path[:depth]: {} for path in [("",), *paths.values()] for depth in range(len(path))
    }
    taken = {*flat.dims, *flat.coords}
    for name, path in paths.items():
        group, key = path if path in members else path[:-1], path[-1]
        while key in members[group] or (*group, key) in members or key in taken:
            key += "_"
        members[group][key] = flat.variables[name]
    every_step, groups = next(iter(flat.coords)), {}
    for path, own in members.items():
        # Only those that it uses, since each variable may have steps of its own.
        used = [every_step, *(dim for variable in own.values() for dim in variable.dims)]
        coords = {name: flat.variables[name] for name in used if name in flat.coords}
        groups["/" + "/".join(path)] = xarray.Dataset(own, coords)
    groups["/"].attrs = flat.attrs
    for group_dataset in groups.values():
        group_dataset.set_close(flat.close)
    return groups

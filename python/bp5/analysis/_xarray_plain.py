"""A plain dataset in xarray."""

import pickle
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias, overload

import numpy as np
import xarray
from numpy.typing import NDArray
from xarray.backends import CachingFileManager

import bp5
from bp5._base.dimensions import (
    FILL_VALUE,
    STEP_NAME,
    fill_value_in,
    gap_value_in,
    is_coordinate,
    step_name_in,
)
from bp5._base.values import encode
from bp5._trees.store import parents, require_shallow
from bp5.analysis._coordinates import units_of
from bp5.analysis._field import Field
from bp5.analysis._labelled import Labelled, labelled_variables
from bp5.analysis._lazy import LazyFields, Loader
from bp5.analysis._xarray_decoding import decode_leniently
from bp5.analysis._xarray_parts import (
    Dimensions,
    Request,
    StoredVariable,
    XVariable,
    lazy_variable,
    warn_left_out,
)

_Path: TypeAlias = tuple[str, ...]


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


class _Stored:
    """The variables of a plain dataset in xarray, before they are decoded."""

    def __init__(self, whole: bp5.Reader, request: Request) -> None:
        self.variables: dict[str, XVariable] = {}
        self.coordinates: list[str] = []
        """Those that no dimension or attribute makes coordinates."""
        self._request, self._irregular = request, list[str]()
        self._first_axes: dict[tuple[int, ...], int] = {}
        self._axis_count = 0
        with whole.reopen() as unfiltered, whole.reopen(request.numbers) as reader:
            # The loaders index its steps by their numbers.
            self.manager = CachingFileManager(_unpickle, pickle.dumps(unfiltered), mode="r")
            # A variable's attributes are those of the last step that is shown.
            is_final = not request.numbers or request.numbers[-1] == whole.steps[-1].index
            attrs = dict((reader if is_final else reader.steps[-1]).attrs)
            found, self.attrs = labelled_variables(unfiltered, reader, attrs)
            self._adds_units = self.attrs.pop(STEP_NAME, None) is None
            self._add_all({n: v for n, v in found.items() if n not in request.dropped}, attrs)
        advice = "local, or changing in shape; for those that change, pass steps=N"
        warn_left_out(self._irregular, advice)

    def _add_all(self, found: dict[str, Labelled], attrs: dict[str, Any]) -> None:
        self._irregular += [name for name, one in found.items() if one.shape is None]
        found = {name: one for name, one in found.items() if one.shape is not None}
        is_stacked, numbers = self._request.is_stacked, tuple(self._request.numbers)
        scalars = [n for n, one in found.items() if not one.shape and not self._has_steps(one)]
        self.dimensions = Dimensions(found, never=scalars)
        self._step_label = label = step_name_in(attrs) or "step"
        if is_named := step_name_in(attrs) is not None:
            self.every_step = self.dimensions.given(label, numbers) if is_stacked else label
        given = self._given_dimensions(found)
        if not is_named:
            self.every_step = self.dimensions.name(label, numbers)
        kinds = {one.labels.step_axis is None for one in found.values()}
        if not is_named and STEP_NAME not in attrs and kinds != {True}:
            steps = ((self.every_step,), list(numbers)) if is_stacked else ((), numbers[0])
            self.variables[self.every_step] = xarray.Variable(*steps)
        for name, one in found.items():
            self.variables[name] = self._variable(one, given.get(name))
        self.coordinates += [self.every_step] * (self.every_step in self.variables)

    def _has_steps(self, one: Labelled) -> bool:
        return self._request.is_stacked and one.labels.step_axis is not None

    def _given_dimensions(self, found: dict[str, Labelled]) -> dict[str, list[str]]:
        """A name stands for several if its lengths or its coordinates differ."""
        coordinates = {n for n, one in found.items() if is_coordinate(n, one.labels.names)}

        def dimension(name: str, label: str, length: int) -> str:
            nearest = (f"{group}/{label}" for group in reversed(parents(name)))
            owner = next((n for n in [*nearest, label] if n in coordinates), None)
            return self.dimensions.given(label, (length, owner))

        named = (name for name, one in found.items() if one.labels.names)
        return {
            name: [
                dimension(name, *axis)
                for axis in zip(
                    found[name].labels.names or (), found[name].shape or (), strict=True
                )
            ]
            for name in sorted(named, key=lambda name: (name.count("/"), name not in coordinates))
        }

    def _numbered_dimensions(self, shape: tuple[int, ...]) -> list[str]:
        if shape not in self._first_axes:
            self._first_axes[shape] = self._axis_count
            self._axis_count += len(shape)
        first = self._first_axes[shape]
        return [self.dimensions.name(f"dim_{first + axis}") for axis in range(len(shape))]

    def _variable(self, one: Labelled, given: list[str] | None) -> XVariable:
        shape, attrs, step_axis = one.shape or (), one.attrs, None
        dims: Sequence[str] = given or self._numbered_dimensions(shape)
        if self._has_steps(one):
            step_axis = one.labels.step_axis
            step = self.dimensions.name(self._step_label, tuple(one.steps))
            if step != self.every_step:
                self.variables[step] = xarray.Variable([step], list(one.steps))
            dims = one.labels.with_step(dims, step)
        stored = one.values
        if (fill := fill_value_in(attrs, stored.dtype)) is not None:
            attrs = attrs | {FILL_VALUE: fill}  # In another dtype it might match no value.
        fill = gap_value_in(attrs, stored.dtype)
        if isinstance(stored, np.ndarray) or stored.kind == "scalar":  # The metadata hold them.
            values = _as_text_type(stored[:], one.text_type)
            values = values[0, ...] if step_axis is None else np.moveaxis(values, 0, step_axis)
            return xarray.Variable(dims, values, attrs)
        is_stacked = step_axis is not None
        loaders = _Loaders(self.manager, stored.name, one.steps)
        shape = (len(one.steps), *shape) if is_stacked else shape
        fields = LazyFields(loaders, shape, stored.dtype, is_stacked, fill_value=fill)
        return lazy_variable(dims, fields, Field.of(stored.first), attrs, step_axis or 0)

    def decoded(self, variables: Mapping[str, XVariable], attrs: dict[str, Any]) -> xarray.Dataset:
        found, attrs, coordinates = decode_leniently(variables, attrs, self._request.decoding)
        own = {n: StoredVariable(v.dims, v._data, v.attrs, v.encoding) for n, v in found.items()}
        for variable in own.values() if self._adds_units else ():
            if "units" not in variable.encoding and (units := units_of(variable.attrs)):
                variable.attrs = {"units": units} | variable.attrs
        dataset = xarray.Dataset(own, attrs=attrs)
        dataset = dataset.set_coords({*coordinates, *self.coordinates} & own.keys())
        dataset.set_close(self.manager.close)
        return dataset


def _as_text_type(values: NDArray[Any], text_type: str | None) -> NDArray[Any]:
    if values.dtype.kind != "O" or text_type not in ("U", "S"):
        return values
    texts = values.ravel().tolist()
    return np.array(texts if text_type == "U" else list(map(encode, texts)), text_type).reshape(
        values.shape
    )


def plain_dataset(whole: bp5.Reader, request: Request) -> xarray.Dataset:
    stored = _Stored(whole, request)
    return stored.decoded(stored.variables, stored.attrs)


def plain_groups(whole: bp5.Reader, request: Request) -> dict[str, xarray.Dataset]:
    """Slashes in names make groups. A variable that is named like a group goes inside it."""
    stored = _Stored(whole, request)
    flat = stored.variables
    # Each variable may have steps of its own, so their numbers go only where they are used.
    steps = {n for n in flat if n == stored.every_step or stored.dimensions.is_made_up(n)}
    paths = {
        name: tuple(part.replace(".", "_") if part in (".", "..") else part for part in parts)
        for name in flat
        if name not in steps and (parts := [part for part in name.split("/") if part] or ["_"])
    }
    for name, path in paths.items():
        require_shallow(len(path) - 1, name)
    members: dict[_Path, dict[str, XVariable]] = {
        path[:depth]: {} for path in [("",), *paths.values()] for depth in range(len(path))
    }
    labels = _labels_by_group({paths[name]: flat[name].dims for name in paths}, stored.dimensions)
    taken = {*steps, *(labels.get(dim, dim) for one in flat.values() for dim in one.dims)}
    for name, path in paths.items():
        group, key = path if path in members else path[:-1], path[-1]
        variable = flat[name].copy(deep=False)
        variable.dims = dims = tuple(labels.get(dim, dim) for dim in variable.dims)
        if chunks := variable.encoding.get("preferred_chunks"):
            variable.encoding["preferred_chunks"] = {labels.get(d, d): n for d, n in chunks.items()}
        while (
            key in members[group] or (*group, key) in members or (key in taken and key not in dims)
        ):
            key += "_"
        members[group][key] = variable
    groups = {}
    for path, own in members.items():
        used = [stored.every_step, *(dim for variable in own.values() for dim in variable.dims)]
        own = {str(name): flat[str(name)] for name in used if name in steps} | own
        groups["/" + "/".join(path)] = stored.decoded(own, {} if path else stored.attrs)
    return groups


def _labels_by_group(
    dims: Mapping[_Path, Sequence[Hashable]], dimensions: Dimensions
) -> dict[Hashable, Hashable]:
    """The dimensions that get their given names back, since no group sees another of that name."""
    users: dict[Hashable, set[_Path]] = defaultdict(set)
    for path, own in dims.items():
        for dimension in own:
            users[dimension].add(path[:-1])
    labels: dict[Hashable, Hashable] = {}
    for dimension, label in dimensions.renamed.items():
        pairs = product(users[dimension], users[label])
        if users[label] and not any(a[: len(b)] == b[: len(a)] for a, b in pairs):
            labels[dimension] = label
            users[label] |= users[dimension]
    return labels

"""An openPMD series in xarray. Values and coordinates are in SI units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray

from bp5.analysis._coordinates import Grid, mesh_grid, seconds_of, units_of
from bp5.analysis._field import Field
from bp5.analysis._lazy import LazyFields, Parked, si_dtype
from bp5.analysis._xarray_parts import (
    Dimensions,
    Request,
    StoredVariable,
    lazy_variable,
    warn_left_out,
)

if TYPE_CHECKING:
    from bp5.openpmd import Series

# Applied to the values and coordinates, so they would now mislead.
_SPENT = {"unitSI", "value", "shape", "position", "axisLabels", "dataOrder"}
_SPENT |= {"gridSpacing", "gridGlobalOffset", "gridUnitSI"}


@dataclass(frozen=True)
class _Component:
    """In one iteration."""

    load: Parked
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    grid: Grid
    attrs: dict[str, Any]


def _components(records: Any, request: Request, *, are_meshes: bool) -> dict[str, _Component]:
    """Named as ``E_x`` or ``rho``, since ``x`` is also an axis."""
    components = {}
    for record_name, record in records.items():
        for key, component in record.items():
            name = record_name if record.scalar else f"{record_name}_{key}"
            while name in components or (not record.scalar and name in records):
                name += "_"
            if name in request.dropped:
                continue
            try:
                field = Field.of(component)
                shape = field.shape or ()
                labels = ("particle", *(f"axis_{axis}" for axis in range(1, len(shape))))
                grid = (
                    mesh_grid(record, key) if are_meshes else Grid(units_of(record.attrs), labels)
                )
            except ValueError as error:  # One odd record must not cost the others.
                warn_left_out([name], str(error))
                continue
            attrs = {n: v for n, v in (record.attrs | component.attrs).items() if n not in _SPENT}
            attrs |= {"units": grid.units} if grid.units else {}
            components[name] = _Component(Parked(field), shape, si_dtype(field), grid, attrs)
    return components


def _dataset(
    histories: dict[str, list[_Component]], numbers: Sequence[int], times: list[float], stack: bool
) -> xarray.Dataset:
    dimensions = Dimensions(histories)
    outer = [dimensions.name("iteration")]
    coords: dict[str, Any] = {
        outer[0]: (outer, numbers) if stack else numbers[0],
        dimensions.name("time"): StoredVariable(
            outer if stack else (),
            times if stack else times[0],
            {"units": "s"},
        ),
    }
    variables = {}
    for name, history in histories.items():
        last = history[-1]
        dims = []
        for label, length in zip(last.grid.labels, last.shape, strict=True):
            places = np.array([each.grid.coordinates.get(label, ()) for each in history])
            # Staggered and refined meshes have axes of their own.
            dims.append(
                dim := dimensions.name(
                    label, (length, places.tobytes(), last.grid.coordinate_units.get(label, "m"))
                )
            )
            if label in last.grid.coordinates:
                units = last.grid.coordinate_units.get(label, "m")
                moves = (places != places[0]).any()
                along, values = ([*outer, dim], places) if moves else ([dim], places[0])
                coords[dim] = StoredVariable(along, values, {"units": units} if units else {})
        fields = LazyFields(
            [each.load for each in history],
            (len(history), *last.shape) if stack else last.shape,
            np.result_type(*{each.dtype for each in history}),
            is_stacked=stack,
            si=True,
        )
        field = last.load()  # The one before has kept the dataset open.
        variables[name] = lazy_variable(outer * stack + dims, fields, field, last.attrs)
    return xarray.Dataset(variables, coords)


def series_dataset(series: "Series", request: Request) -> xarray.Dataset:
    """The meshes that all the iterations have, in one shape."""
    histories: dict[str, list[_Component]] = {}
    times = []
    for number in request.numbers:
        iteration = series.iterations[number]
        times.append(seconds_of(iteration))
        for name, component in _components(iteration.meshes, request, are_meshes=True).items():
            history = histories.setdefault(name, [])
            if history:
                history[-1] = replace(history[-1], attrs={})  # Only the last ones are shown.
            history.append(component)
    regular = {
        name: history
        for name, history in histories.items()
        if len(history) == len(times) and len({(c.shape, c.grid.labels) for c in history}) == 1
    }
    warn_left_out(
        [name for name in histories if name not in regular],
        "not in every iteration with one shape; pass steps=N, or use open_datatree",
    )
    dataset = _dataset(regular, request.numbers, times, request.is_stacked)
    return dataset.assign_attrs(series.attrs)


def series_groups(series: "Series", request: Request, wanted: str) -> dict[str, xarray.Dataset]:
    """``/30/meshes`` and ``/30/particles/electrons``. Only the iteration of `wanted` is listed."""
    groups = {"/": xarray.Dataset(attrs=series.attrs)}
    for number in request.numbers:
        if wanted.split("/")[1] not in ("", str(number)):
            continue
        iteration = series.iterations[number]
        groups[f"/{number}"] = xarray.Dataset(attrs=iteration.attrs)
        nodes: dict[str, Any] = {"meshes": iteration.meshes} if len(iteration.meshes) else {}
        nodes |= {f"particles/{name}": species for name, species in iteration.particles.items()}
        for path, node in nodes.items():
            components = _components(node, request, are_meshes=path == "meshes")
            histories = {name: [component] for name, component in components.items()}
            dataset = _dataset(histories, [number], [seconds_of(iteration)], stack=False)
            groups[f"/{number}/{path}"] = dataset.assign_attrs(node.attrs)
    return groups

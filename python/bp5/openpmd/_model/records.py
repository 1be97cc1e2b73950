"""Meshes, particle species and their records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.extras import load
from bp5.openpmd._enums import SCALAR, Geometry, Unit_Dimension
from bp5.openpmd._errors import ErrorWrongAPIUsage, NoSuchKey
from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.container import Container
from bp5.openpmd._model.context import Context, WriteContext
from bp5.openpmd._model.node import Node, Standard

if TYPE_CHECKING:
    import pandas

Component = TypeVar("Component", bound=RecordComponent)

_NO_DIMENSION = np.zeros(7)
_LENGTH = np.array([1.0, 0, 0, 0, 0, 0, 0])
_PATCHES = "particlePatches"
_OF_COMPONENTS = ("unitSI", "position")


class _UnitDimension(Standard):
    def convert(self, value: Any) -> Any:
        powers = super().convert(value)
        if powers.shape != (7,):
            raise ValueError(f"unitDimension must have 7 powers, not {value!r}")
        return powers

    def __set__(self, node: Node, value: Any) -> None:
        if isinstance(value, Mapping):
            powers = self.__get__(node)
            for base, power in value.items():
                powers[base] = power
            value = powers
        super().__set__(node, value)


class BaseRecord(Container[Component], RecordComponent):
    """Components by name. A scalar record is its own component, also under the key `SCALAR`."""

    unit_dimension = _UnitDimension("unitDimension", "f8", many=True, default=_NO_DIMENSION)
    _is_scalar = False
    _lengths: tuple[str, ...] = ()
    """How the paths of records end that are lengths by default."""

    @property
    def scalar(self) -> bool:
        if (stored := self._context.stored) is None:
            return self._is_scalar
        if self._path in stored.variables:
            return True
        return "value" in self._attrs and not stored.children_of(self._path)

    @property
    def has_values(self) -> bool:
        return self.scalar

    def _declare(self) -> WriteContext:
        pending = super()._declare()
        if self._children:
            raise ErrorWrongAPIUsage(f"{self._path} has components, so it cannot be scalar")
        self._is_scalar = True
        return pending

    def _keys(self) -> list[str]:
        return [SCALAR] if self.scalar else super()._keys()

    def _child(self, key: str) -> Component:
        if key != SCALAR and not (self.scalar if self._context.stored else self._is_scalar):
            return Container._child(self, key)
        if key == SCALAR and self._context.stored is None:
            self._declare()
        if key == SCALAR and self.scalar:
            return cast(Component, self)
        kind = "a scalar record" if self.scalar else "no scalar record"
        raise NoSuchKey(f"{self._path} is {kind}, and has no component {key!r}")

    def __getitem__(self, key: Any) -> Any:
        return self._child(key) if isinstance(key, str) else self.read(key)

    def __setitem__(self, key: Any, data: Any) -> None:
        if isinstance(key, str):
            self._child(key).assign(data)
        else:
            super().__setitem__(key, data)

    def _defaults(self) -> dict[str, Any]:
        is_length = self._path.endswith(self._lengths)
        kind: Any = type(self)
        return _record_defaults(kind, is_scalar=self._is_scalar, is_length=is_length)


@cache
def _record_defaults(kind: type[Node], *, is_scalar: bool, is_length: bool) -> dict[str, Any]:
    defaults = kind._class_defaults | ({"unitDimension": _LENGTH} if is_length else {})
    return {n: value for n, value in defaults.items() if is_scalar or n not in _OF_COMPONENTS}


@cache
def _for_axes(kind: Any, ndim: int, is_scalar: bool, has_modes: bool = False) -> dict[str, Any]:
    """The defaults of a mesh or its component, with an entry for each axis."""
    ndim, labels = (2, "rz") if has_modes and ndim == 3 else (ndim, "xyz")
    defaults = dict(_record_defaults(kind, is_scalar=is_scalar, is_length=False))
    for name in defaults.keys() & {"position", "gridSpacing", "gridGlobalOffset"}:
        defaults[name] = defaults[name].repeat(ndim)
    if "axisLabels" in defaults:
        defaults["axisLabels"] = [*labels, *(f"axis_{axis}" for axis in range(3, ndim))][:ndim]
    return defaults


class RecordContainer(Container[Component]):
    def __setitem__(self, key: str, data: Any) -> None:
        """Make a scalar record of an array, or a vector record of a mapping of arrays."""
        record: Any = self._child(key)
        for name, values in data.items() if isinstance(data, Mapping) else [(SCALAR, data)]:
            record[name] = values


class MeshComponent(RecordComponent):
    position = Standard("position", "f8", many=True, default=[0.0])

    def _defaults(self) -> dict[str, Any]:
        kind: Any = type(self)
        return _for_axes(kind, len(self._shape or (1,)), True)


class _Geometry(Standard):
    def convert(self, value: Any) -> Any:
        return super().convert(value.value if isinstance(value, Geometry) else value)

    def __get__(self, node: Node | None, owner: type | None = None) -> Any:
        text = super().__get__(node, owner)
        return text if node is None else Geometry.__members__.get(text, Geometry.other)


class _GridUnit(Standard):
    def convert(self, value: Any) -> Any:
        """From openPMD 2 on, there can be one for each axis."""
        return np.array(value, "f8") if np.size(value) > 1 else super().convert(value)


class Mesh(BaseRecord[MeshComponent], MeshComponent):
    _make = MeshComponent

    geometry = _Geometry("geometry", default="cartesian")
    geometry_parameters = Standard("geometryParameters")
    data_order = Standard("dataOrder", default="C")
    axis_labels = Standard("axisLabels", many=True, default=["x"])
    grid_spacing = Standard("gridSpacing", "f8", many=True, default=[1.0])
    grid_global_offset = Standard("gridGlobalOffset", "f8", many=True, default=[0.0])
    grid_unit_SI = _GridUnit("gridUnitSI", "f8", default=1.0)
    time_offset = Standard("timeOffset", "f4", default=0.0)

    def __init__(self, context: "Context | Mesh", path: str = "") -> None:
        """``Mesh(other)`` is a second handle on the same mesh."""
        if isinstance(context, Mesh):
            self.__dict__ = context.__dict__
        else:
            Container.__init__(self, context, path)

    def _defaults(self) -> dict[str, Any]:
        shape = self._shape
        for component in self._children.values():
            shape = shape or component._shape
        kind: Any = type(self)
        has_modes = self._own_attrs.get("geometry") == "thetaMode"
        return _for_axes(kind, len(shape or (1,)), self._is_scalar, has_modes)

    @property
    def grid_unit_dimension(self) -> list[list[float]]:
        """The powers of the base units, for each axis label. By default they are lengths."""
        if (powers := self._attrs.get("gridUnitDimension")) is None or np.size(powers) % 7:
            return [_LENGTH.tolist() for _ in self.axis_labels]
        rows: list[list[float]] = np.reshape(powers, (-1, 7)).astype("f8").tolist()
        return rows

    @grid_unit_dimension.setter
    def grid_unit_dimension(self, axes: Sequence[Any]) -> None:
        rows = [Unit_Dimension.as_array(one) if isinstance(one, Mapping) else one for one in axes]
        if not rows or any(np.shape(row) != (7,) for row in rows):
            raise ValueError(f"gridUnitDimension must have 7 powers for each axis, not {axes!r}")
        self.set_attribute("gridUnitDimension", np.ravel(rows).astype("f8"))

    @property
    def geometry_string(self) -> str:
        return str(self.get_attribute("geometry"))

    @geometry_string.setter
    def geometry_string(self, text: str) -> None:
        self.geometry = text

    def coordinates(
        self, component: str | None = None, *, cells: Sequence[range] | None = None
    ) -> dict[str, NDArray[np.float64]]:
        """Where a component's cells lie along each axis, in SI units and in the order of the axes.

        The first axis of a thetaMode mesh holds the modes, and has no entry. With `cells`, a
        range for each axis of the component, only those are given.
        """
        chosen = next(self.values()) if component is None else self._child(component)
        shape = chosen.shape[self.geometry is Geometry.thetaMode :]
        order = -1 if self.data_order == "F" else 1

        def per_axis(values: Any) -> NDArray[Any]:
            if 1 < np.size(values) < len(shape):
                raise ValueError(
                    f"{self._title} has {len(shape)} axes, but describes {np.size(values)}"
                )
            return np.broadcast_to(np.ravel(values)[: len(shape) or 1], len(shape))[::order]

        position = chosen.position
        if self.geometry is Geometry.thetaMode and len(position) == 3 and len(shape) == 2:
            position = position[::2]  # Some codes give r, theta and z.

        labels = self.axis_labels[::order]
        if len(set(labels)) != len(shape):
            labels = [f"axis_{axis}" for axis in range(len(shape))]
        grid = map(
            per_axis,
            (self.grid_global_offset, self.grid_spacing, position, self.grid_unit_SI),
        )
        ranges = list(map(range, shape)) if cells is None else cells[len(cells) - len(shape) :]
        return {
            label: (offset + (np.arange(own.start, own.stop, own.step) + position) * spacing) * unit
            for label, own, offset, spacing, position, unit in zip(
                labels, ranges, *grid, strict=True
            )
        }


class Meshes(RecordContainer[Mesh]):
    _make = Mesh


class Record(BaseRecord[RecordComponent]):
    _make = RecordComponent
    _lengths = ("/position", "/positionOffset")

    time_offset = Standard("timeOffset", "f4", default=0.0)
    macro_weighted = Standard("macroWeighted", "u4")
    weighting_power = Standard("weightingPower", "f8")


class PatchComponent(RecordComponent):
    def load(self) -> NDArray[Any]:
        return np.asarray(self)

    def store(self, *index_and_value: Any) -> None:
        """``store(index, value)``, or ``store(value)`` if the component is joined."""
        *index, value = index_and_value
        self.store_chunk(np.reshape(value, 1), index or None, [1])


class PatchRecord(BaseRecord[PatchComponent], PatchComponent):
    _make = PatchComponent


class ParticlePatches(RecordContainer[PatchRecord]):
    _make = PatchRecord

    @property
    def num_patches(self) -> int:
        return int(self["numParticles"].shape[0]) if "numParticles" in self else 0


class ParticleSpecies(RecordContainer[Record]):
    _make = Record
    particle_patches: ParticlePatches

    def __init__(self, context: Context, path: str) -> None:
        super().__init__(context, path)
        self.particle_patches = ParticlePatches(context, f"{path}/{_PATCHES}")

    def _keys(self) -> list[str]:
        return [key for key in super()._keys() if key != _PATCHES]

    def _nodes(self) -> Iterable[Node]:
        patches = self.particle_patches
        return [*super()._nodes(), patches] if patches._children else super()._nodes()

    def children(self) -> Iterator[tuple[str, Node]]:
        yield from super().children()
        if self.particle_patches:
            yield _PATCHES, self.particle_patches

    def columns(self) -> dict[str, RecordComponent]:
        """Every component, named as ``position_x`` or ``weighting``."""
        return {
            name if key == SCALAR else f"{name}_{key}": component
            for name, record in self.items()
            for key, component in record.items()
        }

    def to_df(
        self,
        slice: Any = None,
        columns: Sequence[str] | None = None,
        attributes: Sequence[str] = (),
    ) -> "pandas.DataFrame":
        """The particles, or a slice of them, in SI units. Needs pandas.

        Each of the species' `attributes` becomes a column too.
        """
        load("pandas", "a DataFrame", extra="pandas")
        import pandas

        components = self.columns()
        index = ... if slice is None else slice
        table = {name: components[name].read(index, si=True) for name in columns or components}
        return (
            pandas.DataFrame(table, copy=False)
            .rename_axis("row")
            .assign(**self._values_of(attributes))
        )

    def _values_of(self, attributes: Sequence[str]) -> dict[str, Any]:
        return {name: self.get_attribute(name) for name in attributes or ()}

    def to_dask(self, attributes: Sequence[str] = ()) -> Any:
        """The same as a Dask dataframe. Needs Dask."""
        table, values = bp5.to_dask_dataframe(self), self._values_of(attributes)
        return table.assign(**values) if values else table  # type: ignore[no-untyped-call, unused-ignore]

    def select(
        self, expression: str, columns: Sequence[str] | None = None, *, use_index: bool = True
    ) -> "pandas.DataFrame":
        """The particles that match, such as ``"uz > 500 and z < 1e-4"``: `bp5.select_particles`."""
        return bp5.select_particles(self, expression, columns, use_index=use_index)


class Particles(Container[ParticleSpecies]):
    _make = ParticleSpecies

    def __setitem__(self, key: str, records: Mapping[str, Any]) -> None:
        species = self._child(key)
        for name, data in records.items():
            species[name] = data

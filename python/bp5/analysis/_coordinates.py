"""Axes, units and time, from the attributes of a variable or of an openPMD object."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bp5._base.errors import UnsupportedError

if TYPE_CHECKING:
    from bp5.openpmd import Iteration, Mesh

_MOST_COORDINATES = 2**30
_BASE_UNITS = ("m", "kg", "s", "A", "K", "mol", "cd")
_NAMED_UNITS = {
    (1, 1, -3, -1, 0, 0, 0): "V/m",
    (2, 1, -3, -1, 0, 0, 0): "V",
    (0, 1, -2, -1, 0, 0, 0): "T",
    (0, 0, 1, 1, 0, 0, 0): "C",
    (-3, 0, 1, 1, 0, 0, 0): "C/m^3",
    (-2, 0, 0, 1, 0, 0, 0): "A/m^2",
    (2, 1, -2, 0, 0, 0, 0): "J",
}


@dataclass(frozen=True)
class Grid:
    """What is known about an array besides its values."""

    units: str = ""
    """Of the values, once multiplied by `Field.unit_SI`."""
    labels: tuple[str, ...] = ()
    """A name for each axis, or nothing."""
    coordinates: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """For the labels that have them."""
    coordinate_units: dict[str, str] = field(default_factory=dict)
    """Of those that are not in metres."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"coordinate_units": {}} | state)  # The first release's pickles lack it.


def units_of(attrs: Mapping[str, Any]) -> str:
    if "unitDimension" not in attrs:
        texts = (attrs.get(name) for name in ("units", "unit"))
        return next((text for text in texts if isinstance(text, str)), "")
    powers = tuple(np.ravel(attrs["unitDimension"]).tolist())
    factors = [
        unit if power == 1 else f"{unit}^{power:g}"
        for unit, power in zip(_BASE_UNITS, powers, strict=False)
        if power
    ]
    return _NAMED_UNITS.get(powers, " ".join(factors))


def seconds_of(iteration: "Iteration") -> float:
    return float(iteration.time * iteration.time_unit_SI)


def mesh_grid(mesh: "Mesh", component: str, cells: Sequence[range] | None = None) -> Grid:
    if cells is None and max(mesh[component].shape, default=0) > _MOST_COORDINATES:
        raise UnsupportedError(
            f"{mesh[component].path} has over 2**30 cells along an axis: too many for coordinates"
        )
    coordinates = mesh.coordinates(component, cells=cells)
    modes = ("mode",) * (len(mesh[component].shape) - len(coordinates))
    powers = mesh.grid_unit_dimension[:: -1 if mesh.data_order == "F" else 1]
    units = (units_of({"unitDimension": row}) for row in powers)
    own = dict(zip(coordinates, units, strict=True)) if len(powers) == len(coordinates) else {}
    return Grid(units_of(mesh.attrs), (*modes, *coordinates), coordinates, own)

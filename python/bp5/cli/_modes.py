"""Turns the azimuthal modes of a thetaMode mesh into the field at one angle."""

import math
import re
from typing import TYPE_CHECKING

import bp5
from bp5.cli._selection import Modes, Part

if TYPE_CHECKING:
    from bp5.analysis import Snapshots


def sum_modes(snapshots: "Snapshots", theta: float, part: Part) -> Part:
    """A part that is not all modes of a thetaMode mesh stays as it is."""
    series, shape = snapshots.source, part.field.shape or ()
    if isinstance(series, bp5.Reader) or len(shape) < 2 or not shape[0]:
        return part
    if 0 not in part.kept or part.ranges[0] != range(shape[0]):
        return part
    meshes = series.iterations[part.snapshot.number].meshes.values()
    mesh = next((m for m in meshes if f"{part.field.name}/".startswith(f"{m.path}/")), None)
    if mesh is None or mesh.geometry is not bp5.openpmd.Geometry.thetaMode:
        return part
    sign = -1 if re.search(r"imag\s*=\s*-", str(mesh.attrs.get("geometryParameters"))) else 1
    # After mode 0, each mode has a real and an imaginary part.
    factors = [1.0]
    for mode in range(1, shape[0] // 2 + 1):
        factors += [math.cos(mode * theta), sign * math.sin(mode * theta)]
    modes = Modes(theta, tuple(factors[: shape[0]]))
    return part._replace(ranges=(range(1), *part.ranges[1:]), kept=part.kept[1:], modes=modes)

"""Writes the state of the simulation in pic.py as an openPMD series, and reads it back."""

from __future__ import annotations

import math
from dataclasses import asdict, fields
from typing import TYPE_CHECKING

import numpy as np
from pic import GROWTH_RATE, Particles, Setup, Simulation, share

import bp5.openpmd as io

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

# The simulation has no units. These say what its numbers mean in one plasma.
CHARGE, MASS, PERMITTIVITY = 1.602176634e-19, 9.1093837139e-31, 8.8541878188e-12
DENSITY, SPEED = 1e18, 1e6
TIME = math.sqrt(PERMITTIVITY * MASS / DENSITY) / CHARGE
LENGTH = SPEED * TIME

U = io.Unit_Dimension
MESH_UNITS = {
    "E": (MASS * SPEED / (CHARGE * TIME), {U.L: 1, U.M: 1, U.T: -3, U.I: -1}),
    "rho": (CHARGE * DENSITY, {U.L: -3, U.T: 1, U.I: 1}),
}


def write_setup(series: io.Series, setup: Setup) -> None:
    """Record the parameters as attributes."""
    series.comment = "Two-stream instability"
    derived = {"length": setup.length, "growth_rate": GROWTH_RATE}
    for name, value in (asdict(setup) | derived).items():
        series.set_attribute(name, value)


def write_iteration(series: io.Series, index: int, state: Simulation, *, particles: bool) -> None:
    """Write the fields and, if asked, the particles. Collective."""
    kinetic, field = state.energies()
    with series.write_iterations()[index] as iteration:  # Leaving the block publishes it.
        iteration.time, iteration.dt, iteration.time_unit_SI = state.time, state.setup.dt, TIME
        iteration.set_attribute("step", state.iteration)
        iteration.set_attribute("kinetic_energy", kinetic)
        iteration.set_attribute("field_energy", field)
        _write_mesh(iteration, "E", "z", state.field, state)
        _write_mesh(iteration, "rho", io.Mesh.SCALAR, state.rho, state)
        if particles:
            _write_electrons(iteration.particles["electrons"], state)


def _write_mesh(
    iteration: io.Iteration, name: str, axis: str, values: np.ndarray, state: Simulation
) -> None:
    mesh = iteration.meshes[name]
    mesh.axis_labels, mesh.grid_spacing, mesh.grid_unit_SI = ["z"], [state.setup.dx], LENGTH
    component = mesh[axis]
    component.unit_SI, mesh.unit_dimension = MESH_UNITS[name]
    # Each rank stores one chunk.
    mine = share(len(values), state.comm)
    component.reset_dataset(io.Dataset(values.dtype, values.shape))
    component[mine] = values[mine]


def _write_electrons(species: io.ParticleSpecies, state: Simulation) -> None:
    setup, electrons = state.setup, state.electrons
    for component, values, unit in (
        (species["id"], electrons.id, 1.0),
        (species["position"]["z"], electrons.x, LENGTH),
        (species["momentum"]["z"], electrons.v, MASS * SPEED),
    ):
        component.reset_dataset(io.Dataset(values.dtype, [setup.particles]))
        component[share(setup.particles, state.comm)] = values
        component.unit_SI = unit
    # A number makes a constant component, which takes no space.
    species["positionOffset"]["z"] = 0.0
    species["mass"], species["charge"] = MASS, -CHARGE
    species["weighting"] = DENSITY * setup.length * LENGTH / setup.particles
    species["momentum"].unit_dimension = {U.L: 1, U.M: 1, U.T: -1}
    species["mass"].unit_dimension = {U.M: 1}
    species["charge"].unit_dimension = {U.T: 1, U.I: 1}
    species["weighting"].unit_dimension = {U.L: -2}


def read_checkpoint(path: str, comm: Comm | None) -> Simulation:
    """Continue from iteration 0 of a series, on any number of ranks. Collective."""
    with io.Series(path, "r", comm) as series:
        setup = Setup(**{field.name: series.get_attribute(field.name) for field in fields(Setup)})
        iteration, mine = series.iterations[0], share(setup.particles, comm)
        species = iteration.particles["electrons"]
        electrons = Particles(
            species["id"][mine], species["position"]["z"][mine], species["momentum"]["z"][mine]
        )
        return Simulation(setup, electrons, comm, iteration.get_attribute("step"))

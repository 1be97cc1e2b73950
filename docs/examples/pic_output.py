"""Writes the state of the simulation in pic.py with bp5."""

from __future__ import annotations

from dataclasses import asdict

from pic import GROWTH_RATE, Setup, Simulation, share

import bp5


def write_setup(out: bp5.Writer, setup: Setup) -> None:
    """Record the parameters as attributes."""
    out.attrs["title"] = "Two-stream instability"
    out.attrs["length"] = setup.length
    out.attrs["growth_rate"] = GROWTH_RATE
    for name, value in asdict(setup).items():
        out.attrs[name] = value


def write_step(out: bp5.Writer, simulation: Simulation, *, particles: bool) -> None:
    """Add a step with the fields and, if asked, the particles. Collective."""
    kinetic, field = simulation.energies()
    cells = simulation.setup.cells
    mine = share(cells, simulation.comm)

    with out.step() as step:
        step["time"] = simulation.time
        step["energy/kinetic"] = kinetic
        step["energy/field"] = field

        # Each rank puts one block of a global array.
        step.put("fields/E", simulation.field[mine], shape=(cells,), start=(mine.start,))
        step.put("fields/rho", simulation.rho[mine], shape=(cells,), start=(mine.start,))

        # Joined arrays are concatenated in rank order, so no rank has to know its offset.
        if particles:
            step.put("electrons/id", simulation.electrons.id, shape=bp5.JOINED)
            step.put("electrons/x", simulation.electrons.x, shape=bp5.JOINED)
            step.put("electrons/v", simulation.electrons.v, shape=bp5.JOINED)

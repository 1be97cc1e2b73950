"""A periodic, one-dimensional, electrostatic particle-in-cell code. It does no I/O.

Electrons move through a fixed, uniform background of ions. Time is in units of the inverse plasma
frequency and velocity in units of the beam speed; the mean electron density is 1.

Each rank holds a share of the particles and the whole grid. Charge is summed in integers, so
particles and fields are the same to the last bit on any number of ranks. The step number and the
particles are the whole state: a `Simulation` built from them continues a run exactly.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numba
import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

Floats = NDArray[np.float64]

WAVENUMBER = math.sqrt(3 / 8)
"""Of the mode that grows fastest between two cold beams."""
GROWTH_RATE = math.sqrt(1 / 8)
"""Of that mode's amplitude, by linear theory."""

QUANTA = 2**30
"""A particle's charge in the integer units of the deposit."""


@dataclass(frozen=True)
class Setup:
    """The parameters of a run."""

    cells: int = 256
    particles: int = 2**17
    dt: float = 0.1
    wavelengths: int = 3
    thermal_speed: float = 0.03
    perturbation: float = 3e-4

    @property
    def length(self) -> float:
        """The length of the box."""
        return self.wavelengths * 2 * math.pi / WAVENUMBER

    @property
    def dx(self) -> float:
        """The width of a cell."""
        return self.length / self.cells


@dataclass
class Particles:
    """The electrons of one rank."""

    id: NDArray[np.uint64]
    x: Floats
    v: Floats


def share(total: int, comm: Comm | None) -> slice:
    """This rank's part of `total` items."""
    rank, size = (0, 1) if comm is None else (comm.rank, comm.size)
    return slice(total * rank // size, total * (rank + 1) // size)


def two_beams(setup: Setup, comm: Comm | None) -> Particles:
    """Load this rank's electrons. Those with an even id move to the right, the others to the left.

    Even spacing and low-discrepancy velocities keep the noise far below the seeded mode.
    """
    mine = share(setup.particles, comm)
    ids = np.arange(mine.start, mine.stop, dtype=np.uint64)
    place = ids // 2 + 0.5
    x = (ids + 0.5) * (setup.length / setup.particles)
    x += setup.perturbation * np.sin(WAVENUMBER * x)
    radius = np.sqrt(-2 * np.log(place * math.sqrt(2) % 1))  # The Box-Muller transform.
    spread = radius * np.cos(2 * math.pi * (place * math.sqrt(3) % 1))
    return Particles(ids, x, np.where(ids % 2 == 0, 1.0, -1.0) + setup.thermal_speed * spread)


@numba.njit
def deposit(x: Floats, dx: float, cells: int) -> NDArray[np.int64]:
    """Split each particle linearly between its two nearest grid points."""
    quanta = np.zeros(cells, np.int64)
    for position in x:
        cell = int(position / dx)
        right = int((position / dx - cell) * QUANTA)
        quanta[cell % cells] += QUANTA - right
        quanta[(cell + 1) % cells] += right
    return quanta


@numba.njit
def kick(x: Floats, v: Floats, field: Floats, dx: float, dt: float) -> None:
    """Accelerate the electrons. The weights are those of `deposit`, which conserves momentum."""
    for i in range(len(x)):
        cell = int(x[i] / dx)
        right = x[i] / dx - cell
        v[i] -= dt * (
            (1 - right) * field[cell % len(field)] + right * field[(cell + 1) % len(field)]
        )


@numba.njit
def drift(x: Floats, v: Floats, length: float, dt: float) -> None:
    """Move the electrons around the periodic box."""
    for i in range(len(x)):
        x[i] = (x[i] + dt * v[i]) % length


def solve_gauss(rho: Floats, dx: float) -> Floats:
    """The field with zero mean whose derivative is `rho`."""
    between_points = np.cumsum(rho) * dx
    field: Floats = (between_points + np.roll(between_points, 1)) / 2
    return field - field.mean()


class Simulation:
    """Electrons and their field at one time. Construction and every method are collective."""

    def __init__(
        self, setup: Setup, electrons: Particles, comm: Comm | None, iteration: int = 0
    ) -> None:
        self.setup = setup
        self.electrons = electrons
        self.comm = comm
        self.iteration = iteration
        self.rho, self.field = self._solve()

    @property
    def time(self) -> float:
        """The time of the particles and of the field."""
        return self.iteration * self.setup.dt

    def advance(self) -> None:
        """Take a leapfrog step, with the kick halved so that x and v end at the same time."""
        setup, x, v = self.setup, self.electrons.x, self.electrons.v
        kick(x, v, self.field, setup.dx, setup.dt / 2)
        drift(x, v, setup.length, setup.dt)
        self.rho, self.field = self._solve()
        kick(x, v, self.field, setup.dx, setup.dt / 2)
        self.iteration += 1

    def energies(self) -> tuple[float, float]:
        """The kinetic and the field energy per unit length."""
        kinetic = float(np.sum(self.electrons.v**2)) / (2 * self.setup.particles)
        if self.comm is not None:
            kinetic = self.comm.allreduce(kinetic)
        return kinetic, float(np.mean(self.field**2)) / 2

    def _solve(self) -> tuple[Floats, Floats]:
        setup = self.setup
        quanta = deposit(self.electrons.x, setup.dx, setup.cells)
        if self.comm is not None:
            self.comm.Allreduce(quanta.copy(), quanta)
        rho = 1 - quanta * (setup.cells / (QUANTA * setup.particles))
        return rho, solve_gauss(rho, setup.dx)

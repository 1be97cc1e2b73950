"""Simulate the two-stream instability and write it to a BP5 dataset.

Run it alone or under MPI: mpiexec -n 2 python two_stream.py two_stream.bp
"""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING

from pic import Setup, Simulation, two_beams
from pic_output import write_setup, write_step

import bp5

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

FIELDS_EVERY = 5
PARTICLES_EVERY = 50


def world() -> Comm | None:
    """MPI's world communicator, or None where there is no MPI."""
    comm: Comm | None
    try:
        from mpi4py.MPI import COMM_WORLD as comm
    except (ImportError, RuntimeError):  # mpi4py raises the latter if it finds no MPI library.
        comm = None
    launched = int(os.environ.get("OMPI_COMM_WORLD_SIZE") or os.environ.get("PMI_SIZE") or 1)
    if launched > 1 and (comm is None or comm.size == 1):
        # Otherwise each process would run alone and overwrite the output of the others.
        sys.exit("mpi4py is missing, or it loads another MPI than that of this mpiexec")
    return comm


def positive(text: str) -> int:
    """Parse a count."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    """Run the simulation that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", default="two_stream.bp", help="dataset to replace")
    parser.add_argument("--iterations", type=positive, default=500, help="number of time steps")
    parser.add_argument("--particles", type=positive, default=Setup.particles, help="on all ranks")
    arguments = parser.parse_args()

    comm = world()
    setup = Setup(particles=arguments.particles)
    simulation = Simulation(setup, two_beams(setup, comm), comm)

    with bp5.open(arguments.output, "w", comm=comm) as out:
        write_setup(out, setup)
        write_step(out, simulation, particles=True)
        while simulation.iteration < arguments.iterations:
            simulation.advance()
            if simulation.iteration % FIELDS_EVERY == 0:
                write_step(out, simulation, particles=simulation.iteration % PARTICLES_EVERY == 0)

    if comm is None or comm.rank == 0:
        where = "without MPI" if comm is None else f"on {comm.size} MPI rank(s)"
        print(f"Wrote {arguments.output} {where}, up to t = {simulation.time:g}")


if __name__ == "__main__":
    main()

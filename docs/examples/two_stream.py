"""Simulate the two-stream instability and write it to an openPMD series.

Run it alone or under MPI: mpiexec -n 2 python two_stream.py two_stream.bp
With --restart, it goes on from its last checkpoint.
"""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pic import Setup, Simulation, two_beams
from pic_output import read_checkpoint, write_iteration, write_setup

import bp5

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

FIELDS_EVERY = 5
PARTICLES_EVERY = 50
CHECKPOINT_EVERY = 100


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
    parser.add_argument("output", nargs="?", default="two_stream.bp", help="the series to write")
    parser.add_argument("--iterations", type=positive, default=500, help="number of time steps")
    parser.add_argument("--particles", type=positive, default=Setup.particles, help="on all ranks")
    parser.add_argument("--restart", action="store_true", help="go on from the checkpoint")
    arguments = parser.parse_args()

    comm = world()
    # With %T each iteration is a dataset, and writing one again replaces it only once it is whole.
    checkpoint = f"{Path(arguments.output).with_suffix('')}_checkpoint/state_%T.bp"
    if arguments.restart:
        simulation = read_checkpoint(checkpoint, comm)
        # Whatever the earlier run wrote after its checkpoint is dropped.
        output = bp5.Series(arguments.output, "a", comm, resume_at=simulation.iteration)
    else:
        setup = Setup(particles=arguments.particles)
        simulation = Simulation(setup, two_beams(setup, comm), comm)
        output = bp5.Series(arguments.output, "w", comm)

    with output, bp5.Series(checkpoint, "w", comm) as checkpoints:

        def save() -> None:
            step = simulation.iteration
            if step % FIELDS_EVERY == 0:
                write_iteration(output, step, simulation, particles=step % PARTICLES_EVERY == 0)
            if step % CHECKPOINT_EVERY == 0:
                write_iteration(checkpoints, 0, simulation, particles=True)

        write_setup(output, simulation.setup)
        write_setup(checkpoints, simulation.setup)
        if not arguments.restart:
            save()
        while simulation.iteration < arguments.iterations:
            simulation.advance()
            save()

    if comm is None or comm.rank == 0:
        where = "without MPI" if comm is None else f"on {comm.size} MPI rank(s)"
        print(f"Wrote {arguments.output} {where}, up to t = {simulation.time:g}")


if __name__ == "__main__":
    main()

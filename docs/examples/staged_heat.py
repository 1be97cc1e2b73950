"""Diffuse heat in scattered boxes, and write regular chunks through a staging rank.

Run it on two or more ranks: mpiexec -n 4 python staged_heat.py heat.bp
"""

import sys

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

import bp5

SIZE, BOX, STEPS = 128, 16, 5


def temperature(x0: int, y0: int, time: float) -> NDArray[np.float64]:
    """One box of the exact solution for a point source, which stands in for a solver."""
    x, y = np.ogrid[x0 : x0 + BOX, y0 : y0 + BOX]
    distance_squared = (x - SIZE / 2) ** 2 + (y - SIZE / 2) ** 2
    return np.exp(-distance_squared / (4 * time)) / (4 * np.pi * time)


def main(path: str) -> None:
    """The last rank stages, and the others simulate."""
    out = bp5.open_staged(path, "w", comm=MPI.COMM_WORLD, staging_ranks=1, decomposition=(2, 2))
    if out is None:
        return  # This rank has staged every step.
    with out:
        comm = out.comm  # From here on, in place of COMM_WORLD.
        corners = [(x, y) for x in range(0, SIZE, BOX) for y in range(0, SIZE, BOX)]
        out.attrs["T/unit"] = "K"
        for n in range(STEPS):
            time = 10.0 * (n + 1)
            boxes = {at: temperature(*at, time) for at in corners[comm.rank :: comm.size]}
            heat = comm.allreduce(sum(box.sum() for box in boxes.values()))
            with out.step() as step:  # Leaving the block does not wait for the disk.
                step["time"], step["heat"] = time, heat
                for corner, box in boxes.items():
                    step.put("T", box, shape=(SIZE, SIZE), start=corner)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "heat.bp")

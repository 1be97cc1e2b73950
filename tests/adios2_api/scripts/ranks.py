"""Two ranks, of which only the first prints."""

import adios2
import numpy as np
from mpi4py import MPI
from show import show

comm = MPI.COMM_WORLD
with adios2.Stream("a.bp", "w", comm) as out:
    for _ in out.steps(2):
        block = np.full((2, 3), comm.rank + 10.0 * out.current_step())
        out.write("T", block, [2 * comm.size, 3], [2 * comm.rank, 0], [2, 3])
        out.write("rank", [comm.rank], [adios2.LocalValueDim])
        out.write("x", np.arange(comm.rank + 1), [adios2.JoinedDim], [], [comm.rank + 1])
        if comm.rank:
            out.write("local", np.arange(3), [], [], [3])
with adios2.Stream("a.bp", "r", comm) as run:
    for _ in run.steps():
        for name in run.available_variables() if comm.rank == 0 else ():
            shape = run.inquire_variable(name).shape()
            show(name, run.read, name, [0] * len(shape), shape)
            blocks = run.engine.blocks_info(name, 0)
            print([(block["WriterID"], block["Count"]) for block in blocks])

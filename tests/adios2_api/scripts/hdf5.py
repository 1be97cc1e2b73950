"""Writes or reads with the HDF5 engine."""

import sys

import adios2
import numpy as np
from mpi4py import MPI
from show import show

io = adios2.Adios(comm=MPI.COMM_SELF).declare_io("io")
io.set_engine("HDF5")
with adios2.Stream(io, "a.h5", sys.argv[1]) as stream:
    for step, _ in enumerate(stream.steps(2)):
        if sys.argv[1] == "w":
            stream.write("fields/T", np.arange(3.0) + step, [3], [0], [3])
            stream.write("z", np.array([1j]), [1], [0], [1])
            stream.write("step", step)
            stream.write("word", "text")
            stream.write_attribute("dt", 0.5)
            stream.write_attribute("title", "run")
        else:
            for name in stream.available_variables():
                show(name, stream.read, name)
            show("dt", lambda: float(stream.read_attribute("dt")))
            show("title", stream.read_attribute, "title")

"""Calls that are repeated or come late, on which programs depend."""

import adios2
import numpy as np
from adios2 import Mode
from show import show

adios, values = adios2.Adios(), np.arange(4.0)

with adios2.Stream("again.bp", "w") as out:
    for step in range(2):
        out.begin_step()
        show("begun twice", out.begin_step)
        out.write("x", values + step, [4], [0], [4])
        out.write_attribute("time", step)
        out.write_attribute("time", str(step), "x")
        out.end_step()

with adios2.Stream("again.bp", "r") as run:
    for _ in run.steps():
        show("begun twice", run.begin_step)
        show("first value", run.read_attribute, "time")
        show("x", run.read, "x")
        run.io.remove_all_variables()
        show("removed", run.available_variables)

io = adios.declare_io("reused")
with io.open("again.bp", Mode.ReadRandomAccess):
    show("removed", io.impl.RemoveVariable, "x")
    show("removed again", io.impl.RemoveVariable, "x")
    show("removed", io.impl.RemoveAttribute, "time")
    show("left", io.available_attributes)
    io.remove_all_attributes()
    x = io.define_variable("x", values, [4], [0], [4])
    with io.open("grown.bp", Mode.Write) as engine:
        engine.put(x, values)
        x.set_shape([6])
with adios2.FileReader("grown.bp") as run:
    show("grown", run.inquire_variable("x").shape)
    show("attributes", run.available_attributes)

io = adios.declare_io("old")
io.set_engine("BP4")
with adios2.Stream(io, "old.bp", "w") as out:
    for _ in out.steps(3):
        size = out.current_step() + 1
        out.write("local", values[:size], [], [], [size])
io.remove_all_variables()
with adios2.Stream(io, "old.bp", "r") as run:
    for _ in run.steps():
        for step in range(run.current_step() + 1):
            print([block["Count"] for block in run.engine.blocks_info("local", step)])

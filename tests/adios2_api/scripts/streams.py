"""Stream and FileReader."""

import adios2
import numpy as np
from show import show

with adios2.Stream("a.bp", "w") as out:
    out.write_attribute("title", "run")
    out.write_attribute("names", ["a", "b"])
    out.write_attribute("one name", ["a"])
    out.write_attribute("dt", 0.1234567891)
    out.write_attribute("count", 3)
    out.write_attribute("small", np.array([1, 2], "i2"))
    out.write_attribute("one", np.array([1.5], "f4"))
    out.write_attribute("z", [1 + 2j])
    out.write_attribute("one z", 1 + 2j)
    for _ in out.steps(3):
        n = out.current_step()
        show("writing", lambda: (out.current_step(), out.loop_index()))
        out.write("T", np.arange(6.0).reshape(2, 3) / 3 + n, [4, 3], [0, 0], [2, 3])
        out.write("T", np.arange(6.0) * 1e7, [4, 3], [2, 0], [2, 3])
        out.write("step", n)
        out.write_attribute("unit", "K", "T")
        out.write("time", np.array(n / 4, "f4"))
        out.write("word", f"w{n}")
        out.write("whole", np.arange(4, dtype="u2"))
        out.write("one cell", np.array([7]))
        out.write("local", np.arange(n + 1, dtype="i2"), [], [], [n + 1])
        out.write("each", [n], [adios2.LocalValueDim])
        out.write("joined", np.ones((2, 2), "i4"), [adios2.JoinedDim, 2], [], [2, 2])
        out.write("grows", np.arange(n + 1.0), [n + 1], [0], [n + 1])
        out.write("complex", np.array([1 + 2j, -3j]), [2], [0], [2])
        if n == 1:
            out.write("once", 1.5)
        if n:
            out.write("late", [n, n], [2], [0], [2])
    show("a writer's", lambda: {n: v["Shape"] for n, v in out.available_variables().items()})


def read(name, **selection):
    with adios2.FileReader("a.bp") as fresh:  # A variable keeps its selection.
        return fresh.read(name, **selection)


with adios2.FileReader("a.bp") as run:
    show("steps", run.num_steps)
    for name, info in run.available_variables().items():
        print(name, info)
        show("  read", read, name)
        show("  block", read, name, block_id=0)
        # Beyond a variable's own steps ADIOS2's answer varies, so another test has those.
        show(
            "  blocks",
            lambda name, count: run.all_blocks_info(name)[:count],
            name,
            int(info["AvailableStepsCount"]),
        )
        if name == "once":
            show("  its step", read, name, step_selection=[0, 1])
            continue
        if name not in ("grows", "local", "word"):
            show("  two steps", read, name, step_selection=[0, 2])
        if name not in ("grows", "local"):
            show("  second step", read, name, step_selection=[1, 1])
        show("  minmax", run.minmax, name)
        show("  minmax of a step", run.minmax, name, 1)
    for name, info in run.available_attributes().items():
        print(name, info)
        show("  read", run.read_attribute, name)
        show("  string", run.read_attribute_string, name)
    show("of T", run.available_attributes, "T")
    show("unit", run.read_attribute, "unit", "T")
    show("no attribute", run.read_attribute, "none")
    show("no variable", run.read, "none")
    show("inquire", run.inquire_variable, "none")

with adios2.FileReader("a.bp") as run:
    show("box", run.read, "T", [1, 1], [2, 2])
    show("the selection stays", run.read, "T")
    show("boxes", run.read, "T", [1, 1], [2, 2], step_selection=[1, 2])
    show("too late", run.read, "late", step_selection=[1, 2])
    buffer = np.zeros(4)
    show("buffer", run.read_in_buffer, "T", buffer, [0, 0], [2, 2], step_selection=[2, 1])
    show("filled", lambda: buffer)
    show("small buffer", run.read_in_buffer, "T", np.zeros(1), [0, 0], [2, 2])
    show("other type", run.read_in_buffer, "T", np.zeros(4, "f4"), [0, 0], [2, 2])
    later = run.read("grows", [0], [2], step_selection=[1, 1], defer_read=True)
    run.read_complete()
    show("deferred", lambda: later)
    show("no steps here", run.begin_step)
    show("mode", lambda: run.mode)

with adios2.Stream("a.bp", "r") as run:
    show("before", run.available_variables)
    show("attributes before", run.available_attributes)
    for step in run.steps():
        show("at", lambda: (run.current_step(), run.loop_index(), run.step_status()))
        show("variables", step.available_variables)
        for name in step.available_variables():
            show(name, step.read, name)
        show("value", step.read, "each", block_id=0)
        show("block", step.read, "local", block_id=0)
        show("minmax", step.minmax, "T")
        show("with steps", step.read, "T", step_selection=[0, 1])
    show("end", lambda: (run.step_status(), run.loop_index()))

with adios2.Stream("a.bp", "r") as run:
    show("next", lambda: next(run).read("step"))
    show("next", lambda: next(run).read("step"))
    show("rest", lambda: [step.read("step") for step in run])
with adios2.Stream("a.bp", "r") as run:
    show("two", lambda: [step.read("step") for step in run.steps(2)])
    show("after two", lambda: (run.step_status(), run.loop_index()))

with adios2.Stream("a.bp", "a") as out:
    out.begin_step()
    show("appending", lambda: (out.current_step(), out.loop_index()))
    out.write("step", 3)
with adios2.Stream("b.bp", "w") as out:
    out.write("outside", np.arange(3), [3], [0], [3])
    show("reading a writer", out.read, "outside")
show("bad mode", adios2.Stream, "c.bp", "q")
show("missing", adios2.FileReader, "none.bp")
show("missing", adios2.Stream, "none.bp", "r")

"""ADIOS2's side of the comparisons: `python adios2_peer.py RESULT FUNCTION ARGUMENT...`.

It runs in a process of its own, since ADIOS2 may crash and may belong to another Python. It uses
the low-level bindings, which releases 2.9 to 2.12 share.
"""

import contextlib
import os
import pickle
import sys
from pathlib import Path

import adios2
import numpy as np

api = getattr(adios2, "bindings", adios2)

DTYPES = {"float": "f4", "double": "f8", "long double": "g", "char": "i1"}
DTYPES |= {"float complex": "c8", "double complex": "c16"}


@contextlib.contextmanager
def opened(path, mode, comm=None, **parameters):
    adios = api.ADIOS() if comm is None else api.ADIOS(comm)
    io = adios.DeclareIO("peer")
    io.SetEngine("BP5")
    io.SetParameters(parameters)
    engine = io.Open(path, mode)
    yield io, engine
    engine.Close()


def get(engine, variable, shape):
    if variable.Type() == "string":
        return np.array(engine.Get(variable, api.Mode.Sync), object)
    values = np.zeros(shape, DTYPES.get(variable.Type(), variable.Type().removesuffix("_t")))
    # From 2.12 the bindings take long doubles only by address.
    by_address = values.dtype == np.longdouble and "pointer" in api.Engine.Get.__doc__
    if values.size:
        engine.Get(variable, values.ctypes.data if by_address else values, api.Mode.Sync)
    return values


def get_whole(engine, variable, shape):
    if variable.ShapeID() == api.ShapeID.LocalArray:
        return None
    if shape:
        variable.SetSelection([[0] * len(shape), shape])
    return get(engine, variable, shape)


def block_shapes(variable):
    # BlocksInfo would say how many there are, but it fails for int8 and, in 2.9, local arrays.
    shapes = []
    while variable.ShapeID() != api.ShapeID.GlobalValue:
        variable.SetBlockSelection(len(shapes))
        try:
            shapes.append(variable.Count())
        except ValueError:
            break
    return shapes


def get_blocks(engine, variable, shapes):
    blocks = []
    for number, shape in enumerate(shapes):
        variable.SetBlockSelection(number)
        blocks.append(get(engine, variable, shape))
    return blocks


def unless_it_fails(function, *arguments):
    """Call `function` in a child process. None if it crashes or raises."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            with open(writing, "wb") as pipe:
                pipe.write(pickle.dumps(function(*arguments)))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        content = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(content) if content else None


def steps_holding(path):
    """For each variable, the numbers of the steps that hold it."""
    holders = {}
    with opened(path, api.Mode.Read) as (io, engine):
        while engine.BeginStep() == api.StepStatus.OK:
            for name in io.AvailableVariables():
                holders.setdefault(name, []).append(engine.CurrentStep())
            engine.EndStep()
    return holders


def get_attribute(attribute):
    if attribute.Type() == "long double":
        return None  # From 2.12 the bindings cannot return one, even from ADIOS2's own files.
    return attribute.DataString() if attribute.Type() == "string" else attribute.Data()


def get_attributes(io):
    found = {name: io.InquireAttribute(name) for name in io.AvailableAttributes()}
    return {name: get_attribute(attribute) for name, attribute in found.items()}


def read_step_by_step(*paths):
    """For each dataset and step: ({name: (whole array, blocks, min, max)}, attributes)."""
    datasets = []
    for path in paths:
        # 2.9 fails to select a block if a writer before the first one that has the variable once
        # had it, in its own files too.
        may_fail = version() == (2, 9) and Path(path).name.startswith("wandering")
        steps = []
        with opened(path, api.Mode.Read) as (io, engine):
            while engine.BeginStep() == api.StepStatus.OK:
                variables = {}
                for name, info in io.AvailableVariables().items():
                    variable = io.InquireVariable(name)
                    whole = get_whole(engine, variable, variable.Shape())
                    bounds = info.get("Min"), info.get("Max")  # Complex numbers have none.
                    request = engine, variable, block_shapes(variable)
                    blocks = (
                        unless_it_fails(get_blocks, *request) if may_fail else get_blocks(*request)
                    )
                    variables[name] = whole, blocks, *bounds
                steps.append((variables, get_attributes(io)))
                engine.EndStep()
        datasets.append(steps)
    return datasets


def read_at_random(*paths):
    """For each dataset: ({name: [(whole array, blocks) in each of its steps]}, attributes)."""
    datasets = []
    for path in paths:
        holders = steps_holding(path) if version() == (2, 9) else None
        with opened(path, api.Mode.ReadRandomAccess) as (io, engine):
            listed = io.AvailableVariables()
            variables = {name: [] for name in listed}
            for name, steps in variables.items():
                variable = io.InquireVariable(name)
                for step in reversed(range(int(listed[name]["AvailableStepsCount"]))):
                    variable.SetStepSelection([step, 1])
                    # ADIOS2 gets the shape of a joined array wrong here, in its own files too.
                    joined = name.startswith(("joined", "particles"))
                    whole = None if joined else get_whole(engine, variable, variable.Shape(step))
                    # Count() of 2.9 wants the dataset's step number, in its own files too.
                    variable.SetStepSelection([holders[name][step] if holders else step, 1])
                    shapes = block_shapes(variable)
                    variable.SetStepSelection([step, 1])
                    steps.insert(0, (whole, get_blocks(engine, variable, shapes)))
            datasets.append((variables, get_attributes(io)))
    return datasets


def version():
    return tuple(int(part) for part in adios2.__version__.split(".")[:2])


def select_steps(path, *selections):
    """For each SelectSteps text, the values of the scalar "n" in the steps that it selects."""
    found = []
    for text in selections:
        found.append([])
        with opened(path, api.Mode.Read, SelectSteps=text) as (io, engine):
            while engine.BeginStep() == api.StepStatus.OK:
                found[-1].append(int(get(engine, io.InquireVariable("n"), ())))
                engine.EndStep()
    return found


def write(path, source):
    """Write step s of each array in the .npz file `source` as a global array of two blocks."""
    with np.load(source) as arrays, opened(path, api.Mode.Write) as (io, engine):
        io.DefineAttribute("code", "peer")
        io.DefineAttribute("axes", ["x", "y"])
        for name, steps in arrays.items():
            shape = list(steps.shape[1:])
            io.DefineVariable(name, steps, shape, [0] * len(shape), shape)
            io.DefineAttribute("corner", steps[0, 0].copy(), name)
        for index in range(2):
            engine.BeginStep()
            for name, steps in arrays.items():
                variable = io.InquireVariable(name)
                for start, block in (([0, 0], steps[index, :, :2]), ([0, 2], steps[index, :, 2:])):
                    variable.SetSelection([start, list(block.shape)])
                    engine.Put(variable, block.copy(), api.Mode.Sync)
            engine.EndStep()


def write_on_ranks(path, source, subfiles, operator=None, *settings):
    """Each rank writes its share of the rows of each step of the .npy file `source`, as "a"."""
    from mpi4py.MPI import COMM_WORLD as comm

    steps = np.load(source)
    shape = list(steps.shape[1:])
    first, end = (shape[0] * rank // comm.size for rank in (comm.rank, comm.rank + 1))
    with opened(path, api.Mode.Write, comm, NumAggregators=subfiles) as (io, engine):
        variable = io.DefineVariable("a", steps, shape, [first, 0], [end - first, shape[1]])
        if operator:
            variable.AddOperation(operator, dict(setting.split("=") for setting in settings))
        for values in steps:
            engine.BeginStep()
            engine.Put(variable, values[first:end].copy(), api.Mode.Sync)
            engine.EndStep()


def write_counting(path, count, mode="Write", first="0", keep_steps=None):
    """Write `count` steps in which the array "a" is [n, n], for n from `first` on."""
    parameters = {} if keep_steps is None else {"AppendAfterSteps": keep_steps}
    with opened(path, getattr(api.Mode, mode), **parameters) as (io, engine):
        variable = io.DefineVariable("a", np.zeros(2, "i8"), [2], [0], [2])
        for n in range(int(first), int(first) + int(count)):
            engine.BeginStep()
            engine.Put(variable, np.array([n, n], "i8"), api.Mode.Sync)
            engine.EndStep()


def read_counting(*paths):
    """For each dataset, closed or not: {name: [whole array in each of its steps]}."""
    datasets = []
    for path in paths:
        with opened(path, api.Mode.ReadRandomAccess) as (io, engine):
            datasets.append({})
            for name, info in io.AvailableVariables().items():
                variable, arrays = io.InquireVariable(name), datasets[-1].setdefault(name, [])
                for step in range(int(info["AvailableStepsCount"])):
                    variable.SetStepSelection([step, 1])
                    arrays.append(get_whole(engine, variable, variable.Shape()))
    return datasets


if __name__ == "__main__":
    result, function, *arguments = sys.argv[1:]
    Path(result).write_bytes(pickle.dumps(globals()[function](*arguments)))

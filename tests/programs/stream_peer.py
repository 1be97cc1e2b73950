"""One end of a stream: `python stream_peer.py LIBRARY ROLE PATH [NAME=VALUE...]`.

LIBRARY is bp5 or adios2, and ROLE is write or read. The rest are options or parameters. A reader
checks every value, and its rank 0 prints the numbers of the steps.
"""

import ast
import os
import sys

import numpy as np

STEPS = 4
SHAPE = (600, 120)


def field(number):
    return np.arange(np.prod(SHAPE), dtype="f8").reshape(SHAPE) + number / 8


def share(axis, comm):
    """Writers take rows and readers columns, so that each reader needs every writer."""
    rank, size = (comm.rank, comm.size) if comm else (0, 1)
    index, length = [slice(0, n) for n in SHAPE], SHAPE[axis] // size
    index[axis] = slice(rank * length, (rank + 1) * length)
    return tuple(index)


def placed(index):
    return [side.start for side in index], [side.stop - side.start for side in index]


def write_bp5(path, comm, options):
    import bp5

    index = share(0, comm)
    with bp5.open(f"{path}.sst", "w", comm=comm, **options) as out:
        out.attrs["code"] = "peer"
        for number in range(STEPS):
            with out.step() as step:
                step["number"] = number
                step.put("field", field(number)[index], shape=SHAPE, start=placed(index)[0])
                if number == 2:
                    step["late"] = np.arange(5, dtype="i4")
                    step.attrs["unit"] = "m"


def read_bp5(path, comm, options):
    import bp5

    index = share(1, comm)
    with bp5.open(f"{path}.sst", comm=comm, timeout=60, **options) as run:
        for step in run.follow(60):
            late = step["late"][:] if "late" in step else None
            yield step.index, step["number"][()], step["field"][index], late, dict(step.attrs)


def open_adios2(path, comm, mode, parameters):
    from adios2 import bindings as api

    adios = api.ADIOS(comm) if comm else api.ADIOS()
    io = adios.DeclareIO("peer")
    io.SetEngine("SST")
    io.SetParameters({"DataTransport": "WAN"} | {n: str(value) for n, value in parameters.items()})
    return api, adios, io, io.Open(path, getattr(api.Mode, mode))


def write_adios2(path, comm, parameters):
    operator = parameters.pop("operator", None)
    api, _adios, io, engine = open_adios2(path, comm, "Write", parameters)
    index, late = share(0, comm), np.arange(5, dtype="i4")
    scalar = io.DefineVariable("number", np.array(0))
    array = io.DefineVariable("field", field(0), SHAPE, *placed(index))
    if operator:
        array.AddOperation(operator, {})
    io.DefineAttribute("code", "peer")
    for number in range(STEPS):
        engine.BeginStep()
        engine.Put(scalar, np.array(number), api.Mode.Sync)
        engine.Put(array, field(number)[index].copy(), api.Mode.Sync)
        if number == 2:
            engine.Put(io.DefineVariable("late", late, [5], [0], [5]), late, api.Mode.Sync)
            io.DefineAttribute("unit", "m")
        engine.EndStep()
    engine.Close()


def read_adios2(path, comm, parameters):
    api, _adios, io, engine = open_adios2(path, comm, "Read", parameters)

    def get(name, shape, dtype, place=None):
        if not (variable := io.InquireVariable(name)):
            return None
        if place:
            variable.SetSelection(place)
        engine.Get(variable, values := np.empty(shape, dtype), api.Mode.Sync)
        return values

    place = placed(share(1, comm))
    while (status := engine.BeginStep()) == api.StepStatus.OK:
        attrs = {
            name: io.InquireAttribute(name).DataString()[0] for name in io.AvailableAttributes()
        }
        values = get("number", (), "i8"), get("field", place[1], "f8", place), get("late", 5, "i4")
        yield engine.CurrentStep(), *values, attrs
        engine.EndStep()
    assert status == api.StepStatus.EndOfStream
    engine.Close()


def main(library, role, path, *settings):
    comm = None
    if "PMI_SIZE" in os.environ or "OMPI_COMM_WORLD_SIZE" in os.environ:
        from mpi4py.MPI import COMM_WORLD as comm
    options = {name: ast.literal_eval(text) for name, text in (s.split("=") for s in settings)}
    seen = []
    for index, number, values, late, attrs in (
        globals()[f"{role}_{library}"](path, comm, options) or ()
    ):
        assert number == index
        np.testing.assert_array_equal(values, field(index)[share(1, comm)])
        assert late.tolist() == [0, 1, 2, 3, 4] if index == 2 else late is None
        assert attrs == {"code": "peer"} | ({"unit": "m"} if index >= 2 else {}), attrs
        seen.append(int(index))
    if role == "read" and (not comm or comm.rank == 0):
        print("steps", seen)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A sample series, written and read through the names that openPMD-api and bp5 share.

As a script, it runs one of its functions in a process of its own:
openpmd_sample.py MODULE RESULT FUNCTION [ARGUMENT ...]
"""

import importlib
import pickle
import sys
from pathlib import Path

import numpy as np

NAMES = {"file_based": "run_%06T.bp5", "group_based": "run.bp5", "variable_based": "run.bp5"}
INDICES = (0, 10, 25)
COUNTS = {0: 0, 10: 2, 25: 7}
"""Of electrons. With 2 of them, one of 3 ranks has none."""


def place(folder, encoding):
    return str(Path(folder) / encoding / NAMES[encoding])


def contents(index):
    """The components of an iteration, by their path in it."""
    field = np.arange(24.0).reshape(6, 4) + index
    x = np.arange(COUNTS[index]) + index / 100
    electrons = {"mass": np.full(len(x), 9.1e-31), "weighting": (x + 1).astype("f4")}
    for number, axis in enumerate("xz"):
        electrons[f"position/{axis}"] = x + number
        electrons[f"positionOffset/{axis}"] = np.zeros(len(x))
        electrons[f"momentum/{axis}"] = x * 1e-22
    meshes = {"E/x": field, "E/y": np.full((6, 4), 2.5 + index), "E/z": -field}
    meshes["rho"] = (field * 3).astype("i4")
    if index == 10:
        meshes["laser"] = (field * 1j).astype("c8")
    return {f"meshes/{path}": values for path, values in meshes.items()} | {
        f"particles/e/{path}": values for path, values in electrons.items()
    }


def write_iteration(io, iteration, index, rank=0, size=1):
    iteration.time, iteration.dt, iteration.time_unit_SI = index / 2, 0.5, 1e-15
    iteration.set_attribute("even", index % 2 == 0)
    iteration.set_attribute("note", f"número {index}")
    for path, values in contents(index).items():
        kind, name, *rest = path.split("/")
        if kind == "meshes":
            record = iteration.meshes[name]
            record.axis_labels, record.grid_spacing = ["x", "z"], [0.5, 0.25]
            record.grid_global_offset, record.grid_unit_SI = [0.0, float(index)], 1e-6
            record.unit_dimension = {io.Unit_Dimension.M: 1, io.Unit_Dimension.T: -3}
        else:
            record = iteration.particles[name][rest.pop(0)]
        component = record[rest[0] if rest else io.Record_Component.SCALAR]
        if kind == "meshes":
            component.position, component.unit_SI = [0.5, 0.0], 2.0
        if values.size == 0:
            component.make_empty(values.dtype, 1)
            continue
        component.reset_dataset(io.Dataset(values.dtype, values.shape))
        first, end = (len(values) * n // size for n in (rank, rank + 1))
        if path.endswith(("E/y", "mass")) or "Offset" in path:
            component.make_constant(values.flat[0])
        elif end > first:
            component[first:end] = values[first:end].copy()


def write(io, folder, engine="bp5", comm=None):
    """The sample in each encoding."""
    for encoding in NAMES:
        team = [] if comm is None else [comm]
        options = f'iteration_encoding = "{encoding}"\nadios2.engine.type = "{engine}"'
        _fill(io, io.Series(place(folder, encoding), io.Access.create, *team, options), comm)


def _fill(io, series, comm=None):
    series.author, series.meshes_path = "someone", "fields/"
    for index in INDICES:
        iteration = series.write_iterations()[index]
        write_iteration(io, iteration, index, *([comm.rank, comm.size] if comm else []))
        iteration.close()
    series.close()


def write_tree(io, folder, extension):
    """The sample in HDF5 or JSON. Returns the paths of both encodings."""
    paths = [f"{folder}/{name}.{extension}" for name in ("run_%06T", "run")]
    for path in paths:
        _fill(io, io.Series(path, io.Access.create))
    return paths


def write_together(io, folder):
    from mpi4py import MPI

    write(io, folder, comm=MPI.COMM_WORLD)


def read_iteration(series, iteration):
    records = {f"meshes/{name}": mesh for name, mesh in iteration.meshes.items()}
    for name, species in iteration.particles.items():
        records |= {f"particles/{name}/{key}": record for key, record in species.items()}
    values, facts = {}, {}
    for path, record in records.items():
        for name, component in record.items():
            key = path if record.scalar else f"{path}/{name}"
            values[key] = np.empty(component.shape, component.dtype)
            if values[key].size:
                values[key] = component.load_chunk()
            facts[key] = component.unit_SI, list(record.unit_dimension), component.constant
        if path.startswith("meshes"):
            facts[path + " grid"] = record.axis_labels, record.grid_global_offset
    series.flush()
    own = {name: iteration.get_attribute(name) for name in iteration.attributes}
    own.pop("snapshot", None)
    return {"values": values, "facts": facts, "attributes": own}


def read(io, path, access="read_linear"):
    """The root attributes, and the iterations in the order in which they come."""
    series = io.Series(path, getattr(io.Access, access))
    iterations = []
    for index, iteration in series.snapshots().items():
        iteration.open()
        iterations.append((index, read_iteration(series, iteration)))
    root = {name: series.get_attribute(name) for name in series.attributes}
    series.close()
    return root, iterations


def read_all(io, *paths):
    return {(p, a): read(io, p, a) for p in paths for a in ("read_linear", "read_only")}


def view(io, *paths):
    """What openPMD-viewer finds when it runs on `io`."""
    sys.modules["openpmd_api"] = io
    from openpmd_viewer import OpenPMDTimeSeries

    found = []
    for path in paths:
        series = OpenPMDTimeSeries(path, backend="openpmd-api")
        seen = {"iterations": series.iterations, "t": series.t}
        for index in INDICES[1:]:
            for name, axis in [("E", "x"), ("E", "y"), ("rho", None)]:
                seen[index, name, axis], info = series.get_field(name, axis, iteration=index)
            seen[index, "z"] = info.z
            seen[index, "slice"], _ = series.get_field("E", "z", iteration=index, slice_across="x")
            names = ["x", "z", "ux", "w"]
            seen[index, "e"] = np.array(series.get_particle(names, "e", iteration=index))
        found.append(seen)
    return found


if __name__ == "__main__":
    module, result, function, *arguments = sys.argv[1:]
    returned = globals()[function](importlib.import_module(module), *arguments)
    Path(result).write_bytes(pickle.dumps(returned))

"""What the tests of queries, dump, plot, xarray and Dask share."""

import shutil

import numpy as np

import bp5
import bp5.openpmd as io
from support import ROOT

WAKEFIELD = ROOT / "notebooks" / "data" / "wakefield"


def write_blocks(path, shape, variables, **options):
    """One step, from a list of (start, values) for each name."""
    with bp5.open(path, "w", **options) as out, out.step() as step:
        for name, blocks in variables.items():
            for start, values in blocks:
                step.put(name, np.asarray(values), shape=shape, start=start)


def write_run(path):
    """Three steps. `T[n, i, j]` is 100 n + 6 i + j, in two blocks of two rows."""
    with bp5.open(path, "w") as out:
        out.attrs["T/unit"] = "K"
        out.attrs["code"] = "wake"
        for n in range(3):
            with out.step() as step:
                values = 100.0 * n + np.arange(24).reshape(4, 6)
                for row in (0, 2):
                    step.put("T", values[row : row + 2], shape=(4, 6), start=(row, 0))
                step["time"] = 0.5 * n
                step["label"] = f"n={n}"
                step.put("gappy", np.array([1.0, 2.0]), shape=(5,), start=(2,))
                step.put("x", np.arange(n + 2.0), shape=bp5.JOINED)
                step.put("local", np.array([n, 7]), shape=bp5.LOCAL)
                step.put("local", np.array([8, 9, 10]), shape=bp5.LOCAL)
                if n != 1:
                    step["sometimes"] = np.full((4, 6), n, "i2")
    return path


def write_staggered(path):
    """Iterations 10 and 20, in millimetres and kilovolts. `E/y` lies half a cell on in x."""
    with io.Series(path, "w") as series:
        for index in (10, 20):
            with series.iterations[index] as iteration:
                iteration.time, iteration.time_unit_SI = float(index), 1e-15
                values = index + np.arange(6, dtype="f4").reshape(2, 3)
                iteration.meshes["E"] = {"x": values, "y": -values}
                mesh = iteration.meshes["E"]
                mesh.axis_labels, mesh.unit_dimension = ["y", "x"], [1, 1, -3, -1, 0, 0, 0]
                mesh.grid_spacing, mesh.grid_global_offset = [1.0, 2.0], [0.0, 10.0]
                mesh.grid_unit_SI = 1e-3
                mesh["x"].position, mesh["y"].position = [0.0, 0.0], [0.0, 0.5]
                mesh["x"].unit_SI = 1e3
                if index == 20:
                    iteration.meshes["late"] = np.ones(4)
    return path


def metadata_copy(source, target):
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns("data.*"))

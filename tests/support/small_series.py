"""A series to convert and to reorganize."""

import numpy as np

import bp5.openpmd as io
from support.arrays import counting

INDICES = [0, 50, 100]


def fill(iteration):
    index = iteration.iteration_index
    iteration.time = index / 10
    iteration.set_attribute("flag", index > 0)
    mesh = iteration.meshes["E"]
    mesh.axis_labels, mesh.grid_spacing, mesh.grid_global_offset = ["x", "z"], [1, 2], [0, 0]
    mesh["x"] = counting(4, 6) + index
    mesh["z"].reset_dataset(io.Dataset("f4", [4, 6])).store_chunk(counting(2, 3), [1, 2])
    mesh["x"].position = mesh["z"].position = [0, 0.5]
    if index:
        species = iteration.particles["electrons"]
        for axis in "xz":
            species["position"][axis] = counting(index // 10)
            species["positionOffset"][axis].make_constant(0.5)
        species["weighting"] = np.ones(index // 10)


def write_series(path):
    with io.Series(path, "w") as series:
        series.meshes_path, series.author = "fields", "Zoë"
        for index in INDICES:
            with series.write_iterations()[index] as iteration:
                fill(iteration)
    return path

"""Values that compress, and their way there and back."""

import numpy as np

import bp5
from support.arrays import write_steps


def smooth(*shape, dtype="f8"):
    return sum(np.sin(axis / 9.0) for axis in np.indices(shape, sparse=True)).astype(dtype)


def stored_size(path):
    return sum(file.stat().st_size for file in path.glob("data.*"))


def read_back(path, values, compression, **options):
    write_steps(path, {"a": values}, compression=compression, **options)
    with bp5.open(path) as run:
        return run.steps[0]["a"][...]

"""Runs under a model of network storage: `on_network_storage.py FUNCTION PATH ARGUMENT...`."""

import contextlib
import ctypes
import json
import sys
from pathlib import Path

import numpy as np

import bp5


def write_joined(path, options):
    from mpi4py.MPI import COMM_WORLD as comm

    with bp5.open(path, "w", comm=comm, **json.loads(options)) as out:
        for n in range(4):
            with out.step() as step:
                step.put("a", np.ones(100_001 + 5000 * ((comm.rank + n) % 2)), shape=bp5.JOINED)


def write_past_the_quota(path):
    committed = 0
    with contextlib.suppress(OSError), bp5.open(path, "w") as out:
        for _ in range(5):
            with out.step() as step:
                step["a"] = np.ones(100_000)
            committed += 1
    return committed


def follow(path):
    sums = []
    for step in bp5.open(path).follow(timeout=30):
        sums.append(step["a"][:].sum())
        Path(path).with_name("following").touch()
    return sums


def _counted(action):
    """The result, the requests, and the threads that made them."""
    result, model = action(), ctypes.CDLL(None)
    return result, *(ctypes.c_long.in_dll(model, n).value for n in ("far_requests", "far_threads"))


def sum_of(path, name):
    return _counted(lambda: bp5.open(path)[name][...].sum())


def count_iterations(pattern, options):
    return _counted(lambda: len(bp5.Series(pattern, "r", options).iterations))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

"""Under mpiexec: write the plans in each way of `METHODS` into the folder given as the argument."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import bp5
from support.arrays import file_size_limit
from support.counted_steps import add_counted, read_counted
from support.model import write_plan
from support.plans import PLANS

TWO_LEVEL, SERIAL = {"aggregation": "TwoLevelShm"}, {"aggregation": "EveryoneWritesSerial"}
BALANCED = {"aggregation": "DataSizeBased", "subfiles": 3}
METHODS = {
    "aligned": {"subfiles": 2, "alignment": "64KB"},
    "serial": SERIAL | {"subfiles": 2, "alignment": 4096},
    "serial-nodes": SERIAL | {"subfiles": 1, "node": 2},
    "shm": TWO_LEVEL | {"shm_size": "256KB", "durable": True},
    "shm-more-subfiles": TWO_LEVEL | {"aggregators": 2, "subfiles": 5},
    "shm-nodes": TWO_LEVEL | {"subfiles": 1, "node": 3},
    "balanced": BALANCED,
    "mpiio": {"transport": "mpiio", "subfiles": 2},
    "mpiio-serial": SERIAL | {"transport": "mpiio"},
    "collective": {"transport": "mpiio-collective", "subfiles": 1, "durable": True},
    "collective-balanced": BALANCED | {"transport": "mpiio-collective"},
}


def plan_of(name, ranks):
    """Ranks that outnumber the cores make each step dear, so there they get fewer."""
    if name == "irregular":
        return PLANS[name](ranks)[1 if ranks > 4 else 0 :]
    return PLANS[name](ranks)[: 0 if ranks > 4 else 6]


def lose_a_step(path, comm, options):
    """The disk fills up within the last rank's block."""
    with bp5.open(path, "w", comm=comm, **options) as out:
        add_counted(out, [0], comm)
        with file_size_limit(2**22), pytest.raises((OSError, bp5.AbortedError)), out.step() as step:
            step.put("x", np.ones(2**20 if comm.rank == 2 else 9), shape=bp5.JOINED)
        add_counted(out, [2], comm)
    assert read_counted(path) == [0, 2]


def main(folder, comm):
    for method, given in METHODS.items():
        options = dict(given)
        os.environ["BP5_RANKS_PER_NODE"] = str(options.pop("node", ""))
        for count in options.keys() & {"subfiles", "aggregators"}:
            options[count] = min(options[count], comm.size)
        for name in ("irregular", "wandering"):
            if plan := plan_of(name, comm.size):
                write_plan(folder / f"{name}-{method}.bp", plan, comm, **options)
        if comm.size == 3:
            lose_a_step(folder / f"{method}.full", comm, options)


if __name__ == "__main__":
    from mpi4py import MPI

    main(Path(sys.argv[1]), MPI.COMM_WORLD)

"""Under mpiexec: write the plans in each way of `METHODS` into the folder given as the argument."""

import os
import sys
from pathlib import Path

from model import write_plan
from plans import PLANS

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


def main(folder, comm):
    for method, given in METHODS.items():
        options = dict(given)
        os.environ["BP5_RANKS_PER_NODE"] = str(options.pop("node", ""))
        for count in options.keys() & {"subfiles", "aggregators"}:
            options[count] = min(options[count], comm.size)
        for name in ("irregular", "wandering"):
            if plan := plan_of(name, comm.size):
                write_plan(folder / f"{name}-{method}.bp", plan, comm, **options)


if __name__ == "__main__":
    from mpi4py import MPI

    main(Path(sys.argv[1]), MPI.COMM_WORLD)

"""Random sets of boxes. Under mpiexec, it writes some with merging into the given folder."""

import os
import sys
from pathlib import Path

import numpy as np

from support.arrays import sample
from support.model import PlannedStep, Put, write_plan

MPI_CASES = {
    "node": {},
    "two-nodes": {"node": 2, "subfiles": 1},
    "packed": {"compression": "blosc", "aggregation": "TwoLevelShm", "async_write": True},
}


def random_boxes(seed, ranks=1):
    """A grid of unequal boxes, of which some are missing and some overlap, in any layout."""
    random = np.random.default_rng(seed)
    ndim = int(random.integers(1, 5))
    edges = [np.cumsum([0, *random.integers(1, 5, 2 + 8 // ndim**2)]).tolist() for _ in range(ndim)]
    shape = tuple(faces[-1] for faces in edges)
    dtype, step = random.choice(["f8", "i2", "f2", ">f4", "?"]), PlannedStep()
    for cell in np.ndindex(*(len(faces) - 1 for faces in edges)):
        start = [faces[i] for faces, i in zip(edges, cell, strict=True)]
        count = [faces[i + 1] - faces[i] for faces, i in zip(edges, cell, strict=True)]
        if random.random() < 0.03:
            count[0] = min(count[0] + 1, shape[0] - start[0])
        for _ in range(random.choice(3, p=[0.1, 0.87, 0.03])):
            values = sample(count, np.dtype(dtype).name, len(step.puts)).astype(dtype)
            values = np.asfortranarray(values) if random.random() < 0.3 else values
            step.puts.append(Put("a", values, shape, tuple(start), int(random.integers(ranks))))
    random.shuffle(step.puts)
    for put in step.puts:
        put.name = f"a{seed}"
    return step


def parallel_plan(ranks):
    """One variable in many steps, so that ranks are left with no block of it now and then."""
    plan = [random_boxes(seed, ranks) for seed in range(12)]
    for index, step in enumerate(plan):
        for rank in range(ranks):
            start = rank * (2 + index % 2)
            step.puts.append(Put("row", np.full(2, index + rank), (3 * ranks,), (start,), rank))
    return plan


if __name__ == "__main__":
    from mpi4py.MPI import COMM_WORLD as comm

    for name, options in MPI_CASES.items():
        os.environ["BP5_RANKS_PER_NODE"] = str(options.pop("node", ""))
        path = Path(sys.argv[1]) / f"{name}.bp"
        write_plan(path, parallel_plan(comm.size), comm, merge_blocks="node", **options)

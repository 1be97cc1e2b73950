"""Under mpiexec: write every plan in every layout into the folder given as the argument."""

import os
import sys
from pathlib import Path

from mpi4py import MPI

from support.model import write_plan
from support.plans import PLANS, dataset_name, layouts


def main(folder, comm):
    for subfiles, ranks_per_node in layouts(comm.size):
        os.environ.pop("BP5_RANKS_PER_NODE", None)
        if ranks_per_node:
            os.environ["BP5_RANKS_PER_NODE"] = str(ranks_per_node)
        for name, plan in PLANS.items():
            path = folder / dataset_name(name, (subfiles, ranks_per_node))
            write_plan(path, plan(comm.size), comm, subfiles=subfiles)


if __name__ == "__main__":
    main(Path(sys.argv[1]), MPI.COMM_WORLD)

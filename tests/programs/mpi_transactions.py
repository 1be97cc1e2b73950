"""Under `mpiexec -n 3`: failures on one of two ranks, and appends by changing numbers of ranks.

The argument is a folder that holds `regrouped.bp`. The ranks' errors go to `errors.pickle` there.
"""

import contextlib
import pickle
import sys
from pathlib import Path

import bp5
from programs.mpi_scenarios import outcome_of
from support.arrays import file_size_limit
from support.counted_steps import add_counted, files_of, put_counted, write_counted

FAILURES = [
    (cause, rank, subfiles)
    for cause in ("full_disk", "exception")
    for rank in (0, 1)
    for subfiles in (1, 2)
]
# The ranks, the options, and the numbers of the steps.
RUNS = [
    (3, {"subfiles": 3}, [10, 11]),
    (1, {}, [20]),
    (2, {"subfiles": 2}, [30, 31]),
    (3, {"subfiles": 1, "keep_steps": -2}, [40]),
    (3, {"subfiles": 2}, [50]),
]


def dataset_of(folder, failure):
    return folder / "{}-{}-{}.bp".format(*failure)


def fail_in_step_2(path, comm, cause, rank, subfiles):
    def failing_step():
        with contextlib.ExitStack() as stack:
            if comm.rank == rank and cause == "full_disk":  # It fills up within the block.
                stack.enter_context(file_size_limit(size + 1000))
            with out.step() as step:
                put_counted(step, 2, comm)
                if comm.rank == rank and cause == "exception":
                    raise ZeroDivisionError("the cause")

    with bp5.open(path, "w", comm=comm, subfiles=subfiles) as out:
        add_counted(out, [0, 1], comm)
        before = files_of(path)
        size = len(before[f"data.{rank % subfiles}"])
        comm.Barrier()
        error = outcome_of(failing_step)
        comm.Barrier()
        assert files_of(path) == before, "the lost step has left bytes behind"
        comm.Barrier()
        add_counted(out, [3], comm)
    return error


def open_twice(path, comm):
    with bp5.open(path, "w", comm=comm) as out:
        error = outcome_of(write_counted, path, [9], "a", comm)
        add_counted(out, [0], comm)
    return error


def main(folder):
    from mpi4py import MPI

    def first_ranks(count):
        world = MPI.COMM_WORLD
        return world.Split(0 if world.rank < count else MPI.UNDEFINED)

    for ranks, options, numbers in RUNS:
        if comm := first_ranks(ranks):
            write_counted(folder / "regrouped.bp", numbers, "a", comm, **options)
    if comm := first_ranks(2):
        errors = {f: comm.gather(fail_in_step_2(dataset_of(folder, f), comm, *f)) for f in FAILURES}
        errors["twice"] = comm.gather(open_twice(folder / "twice.bp", comm))
        if comm.rank == 0:
            (folder / "errors.pickle").write_bytes(pickle.dumps(errors))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

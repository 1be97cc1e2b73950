"""Under mpiexec: run each scenario, and save what every rank saw in FOLDER/outcomes.pickle.

A scenario is a function of a path and a communicator. Its outcome on a rank is what it returns or
raises. The ranks meet after each one, so a rank that is left behind shows as a timeout.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

import bp5
from support.arrays import write_steps

SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


def outcome_of(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return error


def between_good_steps(action):
    """A scenario that runs `action(step, rank)` as the second of three steps."""

    def write_step(out, comm, number):
        with out.step() as step:
            step.put("rank", [10 * number + comm.rank], shape=bp5.JOINED)
            if number == 1:
                action(step, comm.rank)

    def run(path, comm):
        with bp5.open(path, "w", comm=comm, subfiles=2) as out:
            write_step(out, comm, 0)
            outcome = outcome_of(write_step, out, comm, 1)
            write_step(out, comm, 2)
        return outcome

    run.__name__ = action.__name__
    return scenario(run)


@between_good_steps
def exception_on_rank_0(step, rank):
    step.put("lost", np.ones(300_000), shape=bp5.JOINED)
    step.attrs["lost"] = 1
    if rank == 0:
        raise ZeroDivisionError


@between_good_steps
def block_outside_on_rank_2(step, rank):
    step.put("lost", [1.0], shape=(2,), start=(rank,))


@between_good_steps
def shapes_differ(step, rank):
    step.put("disputed", [1.0], shape=(5 if rank == 1 else 4,), start=(rank,))


@between_good_steps
def shapes_differ_between_subfiles(step, rank):
    if rank != 1:
        step.put("disputed", [1.0], shape=(4 + rank,), start=(rank,))


@between_good_steps
def dtypes_differ(step, rank):
    step.put("disputed", np.ones(1, "i8" if rank == 2 else "f8"), shape=(3,), start=(rank,))


@between_good_steps
def bool_meets_uint8(step, rank):
    step.put("disputed", np.ones(1, bool if rank == 2 else "u1"), shape=bp5.JOINED)


@between_good_steps
def kinds_differ(step, rank):
    step.put("disputed", [1.0], shape=bp5.LOCAL if rank == 1 else bp5.JOINED)


@between_good_steps
def joined_rows_differ(step, rank):
    step.put("disputed", np.ones((1, 2 + rank)), shape=bp5.JOINED)


@between_good_steps
def attribute_types_differ(step, rank):
    step.attrs["disputed"] = 0.5 if rank == 2 else 0


@between_good_steps
def attribute_of_last_rank(step, rank):
    if rank == 2:
        step.attrs["origin"] = "rank 2"


@between_good_steps
def local_strings(step, rank):
    step.put("host", f"node{rank}", shape=bp5.LOCAL)


@between_good_steps
def overlapping_blocks(step, rank):
    step.put("a", np.full(2, rank + 1), shape=(4,), start=(rank,))


@between_good_steps
def local_axes_differ(step, rank):
    step.put("disputed", np.ones((2, 1) if rank == 1 else 2), shape=bp5.LOCAL)


@between_good_steps
def skipped_local_values(step, rank):
    if rank != 1:
        step.put("count", rank + 1, shape=bp5.LOCAL)
        step.put("host", f"node{rank}", shape=bp5.LOCAL)


@scenario
def whole_arrays(path, comm):
    for mode, options in ("w", {"subfiles": 3}), ("a", {"async_write": True}), ("a", {}):
        with bp5.open(path, mode, comm=comm, **options) as out:
            for holders in (3, 1, 2):
                with out.step() as step:
                    if comm.rank < holders:
                        step["a"] = np.full(4, comm.rank)


@between_good_steps
def whole_arrays_and_a_part(step, rank):
    step.put("a", np.full(1 if rank == 2 else 3, rank), shape=3)


@scenario
def attribute_changes_on_a_restart(path, comm):
    with bp5.open(path, "w", comm=comm) as out:
        out.attrs["early"] = 1
        out.step().commit()
        out.attrs["late"] = 1
    with bp5.open(path, "a", comm=comm) as out:
        out.step().commit()
        return [outcome_of(out.attrs.__setitem__, name, 0.5) for name in ("early", "late")]


@scenario
def dtype_changes_on_a_new_rank(path, comm):
    with bp5.open(path, "w", comm=comm) as out:
        for rank, dtype in enumerate(["f8", "i8"]):
            with out.step() as step:
                if comm.rank == rank:
                    step["disputed"] = np.ones(2, dtype)


@scenario
def read_missing_path(path, comm):
    bp5.open(path, comm=comm)


@scenario
def read_plain_directory(path, comm):
    bp5.open(path.parent, comm=comm)


@scenario
def create_existing(path, comm):
    write_steps(path, {"n": 1}, comm=comm)
    bp5.open(path, "x", comm=comm)


@scenario
def too_many_subfiles(path, comm):
    bp5.open(path, "w", comm=comm, subfiles=comm.size + 1)


@scenario
def read_straight_after_writing(path, comm):
    with bp5.open(path, "w", comm=comm) as out, out.step() as step:
        step.put("a", [comm.rank], shape=bp5.JOINED)
    with bp5.open(path, comm=comm) as run:
        return run["a"][0, (comm.rank + 1) % comm.size]


@scenario
def split_communicator(path, comm):
    colour = comm.rank % 2
    part = comm.Split(colour, -comm.rank)
    with bp5.open(path.with_stem(f"part{colour}"), "w", comm=part) as out, out.step() as step:
        step.put("a", [comm.rank], shape=bp5.JOINED)
    part.Free()


def main(folder):
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    outcomes = {}
    for function in SCENARIOS:
        name = function.__name__
        outcomes[name] = comm.allgather(outcome_of(function, folder / f"{name}.bp", comm))
    if comm.rank == 0:
        (folder / "outcomes.pickle").write_bytes(pickle.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

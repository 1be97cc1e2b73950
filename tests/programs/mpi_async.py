"""Under mpiexec, at the lowest thread level: asynchronous writing on several ranks."""

import os
import resource
import signal
import time

import numpy as np
import pytest

import bp5
from support.model import assert_matches_plan, write_plan
from support.plans import PLANS
from support.scenarios import by_name, run_on_this_rank

STRATEGIES = ["EveryoneWrites", "EveryoneWritesSerial", "TwoLevelShm", "DataSizeBased"]


def every_strategy(folder, comm):
    plan = PLANS["irregular"](comm.size)
    for node in ("", "2"):
        os.environ["BP5_RANKS_PER_NODE"] = node
        for strategy in STRATEGIES:
            options = {"aggregation": strategy, "subfiles": 1, "async_memory": "1MB"}
            write_plan(folder / "plan.bp", plan, comm, async_write=True, **options)
            with bp5.open(folder / "plan.bp", comm=comm) as run:
                assert_matches_plan(run, plan)
            comm.Barrier()


def a_step_is_published_with_no_further_call(folder, comm):
    with bp5.open(folder / "soon.bp", "w", comm=comm, async_write=True) as out:
        with out.step() as step:
            step.put("a", [comm.rank], shape=bp5.JOINED)
        while not step.operation.done():
            time.sleep(0.001)
        assert not step.operation.cancel()
        with bp5.open(folder / "soon.bp") as run:
            assert run["a"][0].tolist() == [0, 1, 2]


def an_exception_raises_on_all_at_once(folder, comm):
    with bp5.open(folder / "raises.bp", "w", comm=comm, async_write=True) as out:
        expected = ZeroDivisionError if comm.rank == 1 else bp5.AbortedError
        with pytest.raises(expected), out.step() as step:
            step["a"] = 1 / (comm.rank - 1)
        with out.step() as step:
            step["b"] = 1
    with bp5.open(folder / "raises.bp", comm=comm) as run:
        assert list(run) == ["b"]


def a_full_disk_raises_on_all_at_the_same_step(folder, comm):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with bp5.open(folder / "full.bp", "w", comm=comm, async_write=True) as out:
        if comm.rank == 2:
            resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
        raised_at, expected = None, OSError if comm.rank == 2 else bp5.AbortedError
        for n in range(100_000):
            try:
                with out.step() as step:
                    step.put("a", np.full(10**6 if n == 1 else 1, n), shape=bp5.JOINED)
            except expected:
                raised_at = n
                break
        assert raised_at is not None
        assert comm.allgather(raised_at) == [raised_at] * 3
        with out.step() as step:
            step.put("a", [-1], shape=bp5.JOINED)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with bp5.open(folder / "full.bp", comm=comm) as run:
        assert run["a"][:, 0].tolist() == [0, -1]


def ranks_that_disagree_raise_on_closing(folder, comm):
    out = bp5.open(folder / "differs.bp", "w", comm=comm, async_write=True)
    with out.step() as step:
        step.put("a", [1], shape=5 + comm.rank)
    with pytest.raises(bp5.MismatchError, match="has the shape"):
        out.close()
    with pytest.raises(bp5.MismatchError, match="async_write"):
        bp5.open(folder / "differs.bp", "w", comm=comm, async_write=comm.rank == 0)


def a_rank_that_closes_early_hangs_none(folder, comm):
    out = bp5.open(folder / "early.bp", "w", comm=comm, async_write=True)
    with pytest.raises(bp5.AbortedError):
        out.close() if comm.rank == 1 else out.step().commit()
    out.close()


def a_signal_within_an_exchange_hangs_none(folder, comm):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for is_async in (False, True):
        with bp5.open(folder / "signal.bp", "w", comm=comm, async_write=is_async) as out:
            step = out.step()
            if comm.rank == 0:
                with pytest.raises(KeyboardInterrupt):  # noqa: PT012
                    signal.setitimer(signal.ITIMER_REAL, 0.1)
                    step.commit()
                    time.sleep(60)
            else:
                time.sleep(0.2)
                step.commit()
        assert out.step_count == 1


def a_file_per_step(folder, comm):
    with bp5.EventSet() as events:
        for n in range(4):
            with bp5.open(folder / f"{n}.bp", "w", comm=comm, events=events) as out:
                step = out.step()
                step.put("a", [n], shape=bp5.JOINED)
                step.commit()
    for n in range(4):
        with bp5.open(folder / f"{n}.bp") as run:
            assert run["a"][0].tolist() == [n] * 3


SCENARIOS = by_name(
    every_strategy,
    a_step_is_published_with_no_further_call,
    an_exception_raises_on_all_at_once,
    a_full_disk_raises_on_all_at_the_same_step,
    ranks_that_disagree_raise_on_closing,
    a_rank_that_closes_early_hangs_none,
    a_signal_within_an_exchange_hangs_none,
    a_file_per_step,
)

if __name__ == "__main__":
    import mpi4py

    mpi4py.rc.thread_level = "single"
    run_on_this_rank(SCENARIOS)

"""Scenarios for 3 ranks, of which one or all leave a writer early."""

import contextlib
import os
import signal

import numpy as np
import pytest

import bp5
from support.arrays import read_steps, write_steps
from support.scenarios import by_name, run_on_this_rank


def add_step(out, n):
    with out.step() as step:
        step["n"] = n
        step.attrs["large"] = np.zeros(2**17)  # MPI sends this much only to a rank that receives.


def raises_everywhere(comm, culprit, cause=None):
    if comm.rank == culprit:
        return pytest.raises(ZeroDivisionError)
    return pytest.raises(bp5.AbortedError, match=cause)


def an_exception_after_the_last_step_raises_on_all(folder, comm):
    def run(culprit, options):
        with bp5.open(folder / "run.bp", "w", comm=comm, **options) as out:
            add_step(out, options.get("atomic", 0))
            _ = 1 / (comm.rank != culprit)

    for options in {}, {"atomic": True}, {"atomic": True, "async_write": True}:
        for culprit in (0, 2):
            with raises_everywhere(comm, culprit):
                run(culprit, options)
            comm.Barrier()
            assert read_steps(folder / "run.bp") == [{"n": 0}]
            assert os.listdir(folder) == ["run.bp"]
            comm.Barrier()


def the_others_may_wait_in_another_writer(folder, comm):
    def run(culprit):
        with (
            bp5.open(folder / "run.bp", "w", comm=comm) as out,
            bp5.Series(folder / "s_%T.bp", "w", comm) as series,
        ):
            add_step(out, 0)
            series.iterations[0].close()
            _ = 1 / (comm.rank != culprit)
            add_step(out, 1)

    for culprit in range(3):
        with raises_everywhere(comm, culprit):
            run(culprit)
        comm.Barrier()
        assert read_steps(folder / "run.bp") == [{"n": 0}]


def a_dropped_writer_raises_on_the_others(folder, comm):
    out = bp5.open(folder / "run.bp", "w", comm=comm)
    if comm.rank == 0:
        with pytest.warns(ResourceWarning):
            del out
    else:
        with pytest.raises(bp5.AbortedError, match="without closing"), out:
            add_step(out, 0)


def a_signal_takes_no_rank_out_of_mpi_io(folder, comm):
    from bp5._write.mpiio import MpiIoTransport

    def begin(*arguments, begin=MpiIoTransport.begin):
        signal.raise_signal(signal.SIGTERM)
        begin(*arguments)

    def run():
        with bp5.open(folder / "run.bp", "w", comm=comm, transport="mpiio-collective") as out:
            add_step(out, 0)

    previous = signal.signal(signal.SIGTERM, lambda *_: 1 / (comm.rank != 1))
    with pytest.MonkeyPatch.context() as patch, raises_everywhere(comm, 1):
        patch.setattr(MpiIoTransport, "begin", begin)
        run()
    signal.signal(signal.SIGTERM, previous)
    assert read_steps(folder / "run.bp") == [{"n": 0}]


def atomic_staging_publishes_only_what_is_whole(folder, comm):
    def run(n):
        if out := bp5.open_staged(folder / "run.bp", comm=comm, atomic=True):
            with out:
                add_step(out, n)
                _ = 1 / (n == 0 or comm.rank != 1)

    run(0)
    with raises_everywhere(comm, 1, "ZeroDivisionError"):
        run(1)
    comm.Barrier()
    assert read_steps(folder / "run.bp") == [{"n": 0}]


def the_caller_may_free_its_communicator(folder, comm):
    own = comm.Dup()
    out = bp5.open(folder / "run.bp", "w", comm=own, transport="mpiio-collective")
    series = bp5.Series(folder / "s_%T.bp", "w", own)
    staged = bp5.open_staged(folder / "staged.bp", comm=own)
    own.Free()
    if staged:
        staged.comm.Free()
        with staged:
            add_step(staged, 0)
    with out, series, series.iterations[0]:
        add_step(out, 0)
    assert read_steps(folder / "run.bp") == read_steps(folder / "staged.bp") == [{"n": 0}]
    assert list(bp5.Series(folder / "s_%T.bp").iterations) == [0]


def finalizing_closes_the_writers(folder, comm):
    from mpi4py import MPI

    write_steps(folder / "atomic.bp", {"n": 0}, comm=comm)
    with contextlib.ExitStack() as stack:
        kinds = {"plain": {}, "async": {"async_write": True}, "atomic": {"atomic": True}}
        for name, options in kinds.items():
            out = stack.enter_context(bp5.open(folder / f"{name}.bp", "w", comm=comm, **options))
            add_step(out, 1)
            out.attrs["late"] = 1
        series = stack.enter_context(bp5.Series(folder / "s_%T.bp", "w", comm))
        series.iterations[0].time = 1.0
        if staged := bp5.open_staged(folder / "staged.bp", comm=comm):
            add_step(stack.enter_context(staged), 1)
        MPI.Finalize()
    for name in ("plain", "async", "staged"):
        assert read_steps(folder / f"{name}.bp") == [{"n": 1}]
    assert bp5.open(folder / "plain.bp").attrs["late"] == 1
    assert read_steps(folder / "atomic.bp") == [{"n": 0}]
    assert bp5.Series(folder / "s_%T.bp").iterations[0].time == 1
    with pytest.raises(RuntimeError, match="finalized"):
        bp5.open(folder / "plain.bp", comm=comm)


SCENARIOS = by_name(
    an_exception_after_the_last_step_raises_on_all,
    the_others_may_wait_in_another_writer,
    a_dropped_writer_raises_on_the_others,
    a_signal_takes_no_rank_out_of_mpi_io,
    atomic_staging_publishes_only_what_is_whole,
    the_caller_may_free_its_communicator,
    finalizing_closes_the_writers,  # This one must be the last.
)

if __name__ == "__main__":
    run_on_this_rank(SCENARIOS)

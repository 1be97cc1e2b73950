"""Scenarios for 5 ranks. Each rank asserts what it must see."""

import time

import numpy as np
import pytest

import bp5
from support.arrays import counting, read_steps, write_steps
from support.box_sets import random_boxes
from support.model import PlannedStep, Put
from support.scenarios import by_name, run_on_this_rank

LAYOUTS = {"parts": {"decomposition": (1, 3)}, "chunks": {"chunks": (3, 2, 5)}}


def plan(ranks):
    mixed = [Put("text", "hello", rank=1), Put("nothing", np.empty((0, 3)), (4, 3), rank=1)]
    for rank in range(ranks):
        mixed += [
            Put("first", rank, rank=rank),
            Put("each", rank / 2, bp5.LOCAL, rank=rank),
            Put("rows", counting(rank, 2), bp5.JOINED, rank=rank),
            Put("own", counting(rank + 1), bp5.LOCAL, rank=rank),
            Put("large", counting(200, 300)[::-1] + rank, (500, 300), (140 * rank, 0), rank),
        ]
    steps = [random_boxes(seed, ranks) for seed in range(10)]
    return [*steps, PlannedStep(mixed)]


def random_boxes_and_every_kind(folder, world):
    from bp5.staging import _messages

    _messages._LONGEST_PART = 100_000
    for name, layout in LAYOUTS.items():
        if out := bp5.open_staged(folder / f"{name}.bp", comm=world, staging_ranks=2, **layout):
            with out:
                assert (out.comm.rank, out.comm.size) == (world.rank, 3)
                for planned in plan(3)[: None if name == "parts" else -1]:
                    with out.step() as step:
                        for put in (put for put in planned.puts if put.rank == world.rank):
                            step.put(put.name, put.data, shape=put.shape, start=put.start)


def attributes_refusals_aborts_and_appending(folder, world):
    path = folder / "steps.bp"
    if out := bp5.open_staged(path, comm=world, staging_ranks=2, chunks=(2,)):
        with out:
            out.attrs["kept"] = world.rank
            step = out.step()
            step.attrs["lost"] = step["lost"] = 1
            if world.rank == 1:
                step.abort("a bad value")
            else:
                with pytest.raises(bp5.AbortedError, match="a bad value"):
                    step.commit()
            with pytest.raises(bp5.MismatchError), out.step() as step:
                step.put("lost", np.ones(1), shape=1 + world.rank)
            with out.step() as step:
                with pytest.raises(ValueError, match="wide"):
                    step.put("wide", np.ones(3), shape=2)
                with pytest.raises(TypeError, match="ZFP"):
                    step.put("whole", np.arange(3), compression=bp5.Zfp(accuracy=1))
                with pytest.raises(TypeError, match="string for each rank"):
                    step.put("host", "a", shape=bp5.LOCAL)
                values = np.full(1, world.rank + 1)
                step.put("a", values, shape=3, start=world.rank, compression="bzip2")
                step.resize("a", 4)
                step.attrs["list"] = values
                values[:] = -1
            out.wait()
            assert read_steps(path) == [{"a": [1, 2, 3, 0]}]
            out.attrs["end"] = "done"
        with bp5.open(path) as run:
            assert {n: np.ravel(v)[0] for n, v in run.attrs.items()} == {
                "kept": 0, "list": 1, "end": "done"
            }  # fmt: skip
    world.Barrier()
    if out := bp5.open_staged(path, "a", comm=world):
        with out, out.step() as step:
            step["index"] = step.index
            for attrs, name in (step.attrs, "kept"), (out.attrs, "end"):
                with pytest.raises(TypeError, match=name):
                    attrs[name] = 0.5
            assert out.attrs["end"] == "done"
            if world.rank != 1:
                step.put("skipped", world.rank + 1, shape=bp5.LOCAL)
            step["whole"] = [world.rank] * 2
        assert read_steps(path)[1:] == [{"index": 1, "skipped": [1, 0, 3, 4], "whole": [3, 3]}]
        assert bp5.verify(path).ok


def steps_in_flight_are_bounded(folder, world):
    from bp5.staging._server import Server

    path, gate, write = folder / "bound.bp", folder / "gate", Server._write_step

    def write_late(*arguments):
        while not gate.exists():
            time.sleep(0.01)
        time.sleep(0.1)
        write(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Server, "_write_step", write_late)
        out = bp5.open_staged(path, comm=world, steps_in_flight=2)
    if out:
        with out:
            for n in range(4):
                with out.step() as step:
                    step["n"] = n
                assert len(read_steps(path)) >= n - 1
                if n == 1:  # Two commits have returned, although nothing could be written.
                    out.comm.Barrier()
                    gate.touch()


def a_failing_simulation_rank_ends_all(folder, world):
    def simulate():
        if out := bp5.open_staged(folder / "failed.bp", comm=world, staging_ranks=2):
            with out:
                for n in range(3):
                    if (n, world.rank) == (1, 2):
                        raise FloatingPointError("diverged")
                    with out.step() as step:
                        step["n"] = n

    kind = FloatingPointError if world.rank == 2 else bp5.AbortedError
    with pytest.raises(kind, match="diverged" if world.rank >= 2 else "closing"):
        simulate()
    assert read_steps(folder / "failed.bp") == [{"n": 0}]


def a_failing_staging_rank_ends_all(folder, world):
    from bp5.staging import _messages, _server

    def no_disk(*_):
        raise OSError("the disk is full")

    def no_memory(size, dtype, empty=np.empty):
        if size == 8 * 2**16:
            raise MemoryError
        return empty(size, dtype)

    def simulate(steps):
        if out := bp5.open_staged(folder / "full.bp", comm=world, staging_ranks=2, chunks=[2**16]):
            with out:
                for _ in range(steps):
                    with out.step() as step:
                        step["a"] = np.ones(2**17)
                assert steps == 1, "the failure must stop the simulation"

    disk = (_server, "_put_chunks", no_disk), OSError, "disk is full"
    memory = (_messages.np, "empty", no_memory), MemoryError, "no room"
    for steps, (fault, kind, text) in [(1, disk), (4, disk), (4, memory)]:
        with pytest.MonkeyPatch.context() as patch:
            if world.rank == 4:
                patch.setattr(*fault)
            with pytest.raises(kind if world.rank == 4 else bp5.AbortedError, match=text):
                simulate(steps)
        assert read_steps(folder / "full.bp") == []


def opening_fails_everywhere(folder, world):
    with pytest.raises(ValueError, match="leave one of the 5 ranks"):
        bp5.open_staged(folder / "no.bp", comm=world, staging_ranks=5)
    with pytest.raises(bp5.MismatchError):
        bp5.open_staged(folder / "no.bp", comm=world, chunks=[1 + world.rank])
    write_steps(folder / "steps.bp", {"n": 1}, comm=world)
    with pytest.raises((FileExistsError, bp5.AbortedError), match="exists"):
        bp5.open_staged(folder / "steps.bp", "x", comm=world)


def a_script_that_ends_without_closing_frees_the_staging_rank(folder, world):
    global forgotten
    if world.rank == 4:
        with pytest.raises(bp5.AbortedError, match="did not close"):
            bp5.open_staged(folder / "open.bp", comm=world)
        assert read_steps(folder / "open.bp") == [{"n": 1}]
        return
    forgotten = bp5.open_staged(folder / "open.bp", comm=world)
    with forgotten.step() as step:
        step["n"] = 1


SCENARIOS = by_name(
    random_boxes_and_every_kind,
    attributes_refusals_aborts_and_appending,
    steps_in_flight_are_bounded,
    a_failing_simulation_rank_ends_all,
    a_failing_staging_rank_ends_all,
    opening_fails_everywhere,
    a_script_that_ends_without_closing_frees_the_staging_rank,  # This one must be the last.
)

if __name__ == "__main__":
    run_on_this_rank(SCENARIOS)

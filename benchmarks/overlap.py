"""How much of the VPIC-IO write kernel and of the BD-CATS read kernel hides behind computation."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import bp5
from harness import Cost, Figure, compare, heat, main, measure, speedup
from workloads import particles
from writers import COMPUTE_SECONDS, RANKS, Job, time_write

VPIC = Job("particles", 5, COMPUTE_SECONDS)


def read_on_rank(path: str, prefetches: bool) -> Cost:
    """Each rank reads the particles that it wrote."""
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    blocks = particles(comm.rank, comm.size)
    regions = {block.name: block.region for block in blocks}
    step_bytes = sum(block.values.nbytes for block in blocks)
    last: dict[str, Any] = {}

    def steps(run: bp5.Reader) -> Iterator[dict[str, Any]]:
        if prefetches:
            return (values for _, values in run.prefetch(regions, memory=step_bytes))
        return ({name: step[name][at] for name, at in regions.items()} for step in run.steps)

    def analyse() -> None:
        with bp5.open(path, comm=comm) as run:
            for values in steps(run):
                last.update(values)
                time.sleep(COMPUTE_SECONDS)

    cost = measure(analyse, comm)
    for block in blocks:
        np.testing.assert_array_equal(last[block.name], block.values)
    return Cost(cost.seconds - VPIC.steps * COMPUTE_SECONDS, cost.mib)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    path = scratch / "vpic.bp"
    write = partial(time_write, path, VPIC, "bp5")
    read = partial(heat, read_on_rank, path, ranks=RANKS)

    def gain(name: str, on: Any, off: Any, baseline: str, goal: float | None = None) -> Figure:
        ours, theirs = compare({"on": on, "off": off}, rounds).values()
        return speedup(name, ours, theirs, baseline, goal)

    lend, background = partial(write, copy=False), partial(write, async_write=True)
    yield gain("VPIC-IO write", partial(lend, async_write=True), lend, "synchronous writes", 4.8)
    yield gain("BD-CATS read", partial(read, True), partial(read, False), "synchronous reads", 4.9)
    yields, competes = (partial(background, give_way=flag) for flag in (True, False))
    yield gain("Giving way to copying puts", yields, competes, "give_way=False")


if __name__ == "__main__":
    main(benchmark)

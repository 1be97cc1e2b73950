"""How much of the VPIC-IO write kernel and of the BD-CATS read kernel hides behind computation."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import bp5
import bp5._write.background  # It loads on first use, and imports are part of no figure.
from harness import (
    Cost,
    Figure,
    compare,
    drop_from_cache,
    heat,
    main,
    measure,
    remove,
    speedup,
    warm_pages,
)
from workloads import particles
from writers import COMPUTE_SECONDS, RANKS, check_last_step, write_bp5

STEPS = 5
WARM_BYTES = 2**29


class Computation:
    """A pause that is not counted. Both methods are collective."""

    def __init__(self, comm: Any) -> None:
        self._comm, self._seconds = comm, 0.0

    def run(self, chore: Callable[[], object]) -> None:
        began = time.perf_counter()
        time.sleep(COMPUTE_SECONDS)
        chore()
        warm_pages(WARM_BYTES)
        self._comm.Barrier()
        self._seconds += time.perf_counter() - began

    def taken_from(self, cost: Cost) -> Cost:
        return Cost(cost.seconds - min(self._comm.allgather(self._seconds)))


def write_on_rank(path: str, options: dict[str, Any]) -> Cost:
    from mpi4py import MPI

    import bp5._write.rank_sockets  # noqa: F401

    comm = MPI.COMM_WORLD
    blocks, computation = particles(comm.rank, comm.size), Computation(comm)

    def steps() -> Iterator[int]:
        for step in range(STEPS):
            # Left to itself, the kernel would write back in the middle of the last step.
            computation.run(partial(drop_from_cache, Path(path)))
            yield step

    cost = measure(lambda: write_bp5(path, comm, blocks, steps(), **options), comm)
    check_last_step(path, blocks, STEPS)
    return computation.taken_from(cost)


def read_on_rank(path: str, prefetches: bool) -> Cost:
    """Each rank reads the particles that it wrote."""
    from mpi4py import MPI

    comm = MPI.COMM_WORLD
    blocks, computation = particles(comm.rank, comm.size), Computation(comm)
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
                computation.run(partial(last.update, values))  # Frees the step before.

    cost = measure(analyse, comm)
    for block in blocks:
        np.testing.assert_array_equal(last[block.name], block.values)
    return computation.taken_from(cost)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    path = scratch / "vpic.bp"
    read = partial(heat, read_on_rank, path, ranks=RANKS)

    def write(**options: Any) -> Any:
        remove(path)
        return heat(write_on_rank, path, options, ranks=RANKS)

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

"""Reads a load-balanced mesh of small boxes as written, merged and reorganised, in six patterns.

The mesh has 432 MiB in boxes of 16**3 cells. A Morton curve through them is cut into runs of equal
work, as for 288 ranks, and the runs are dealt in turn to 4 ranks, which count as 2 nodes.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import (
    Cost,
    Figure,
    compare,
    drop_from_cache,
    heat,
    main,
    measure,
    peak_mib,
    remove,
    warm_pages,
)

SIZE, BOX = 384, 16
SHAPE = (SIZE,) * 3
RUNS, RANKS, RANKS_PER_NODE = 288, 4, 2
WRITTEN = {"as written": None, "merged by rank": "rank", "merged by node": "node"}
REORGANISED = {"reorganised 4,4,4": (4, 4, 4), "contiguous": None}
ALL, HALF, ONE = slice(0, SIZE), slice(100, 292), slice(200, 201)
PATTERNS = {
    "whole": (ALL, ALL, ALL),
    "sub-volume": (HALF, HALF, HALF),
    "plane [i]": (ONE, ALL, ALL),
    "plane [:, j]": (ALL, ONE, ALL),
    "plane [:, :, k]": (ALL, ALL, ONE),
    "part of plane [i]": (ONE, HALF, HALF),
}
CACHES = ("warm", "dropped")


def mesh(box: tuple[slice, ...]) -> NDArray[np.float64]:
    x, y, z = np.ogrid[box]
    return ((x * SIZE + y) * SIZE).astype("f8") + z


def corners_of(rank: int) -> list[list[int]]:
    """A box near the centre is up to five times the work of one at the edge."""
    cells = np.indices([SIZE // BOX] * 3).reshape(3, -1).T
    bits = range((SIZE // BOX).bit_length())
    morton = sum((cells[:, a] >> bit & 1) << (3 * bit + 2 - a) for a in range(3) for bit in bits)
    corners = cells[np.argsort(morton)] * BOX
    work = 1 + 4 * np.exp(-((((corners + BOX / 2) / SIZE - 0.5) / 0.25) ** 2).sum(axis=1))
    run = ((np.cumsum(work) - work / 2) / work.sum() * RUNS).astype(int)
    return corners[run % RANKS == rank].tolist()


def cost_of(action: Callable[[], object], comm: Any) -> Cost:
    """As `harness.measure`, whose 2 GiB of warm pages would be too many on each of 4 ranks."""
    warm_pages(2**31 // comm.size)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_mib()
    comm.Barrier()
    began = time.perf_counter()
    action()
    own = time.perf_counter() - began, peak_mib() - before
    return Cost(*map(max, zip(*comm.allgather(own), strict=True)))


def write(path: str, merging: str | None) -> Cost:
    from mpi4py.MPI import COMM_WORLD as comm

    import bp5

    os.environ["BP5_RANKS_PER_NODE"] = str(RANKS_PER_NODE)
    boxes = [(at, mesh(tuple(slice(n, n + BOX) for n in at))) for at in corners_of(comm.rank)]

    def run() -> None:
        with bp5.open(path, "w", comm=comm, merge_blocks=merging) as out, out.step() as step:
            for corner, values in boxes:
                step.put("E", values, shape=SHAPE, start=corner)

    return cost_of(run, comm)


def reorganise(source: str, target: str, decomposition: list[int] | None) -> Cost:
    from bp5 import reorganize

    return measure(lambda: reorganize(source, target, decomposition=decomposition))


def read_all(paths: dict[str, str], rounds: int) -> dict[str, float]:
    """The median seconds from opening to closing, into memory that has been touched."""
    import bp5

    seconds: dict[str, list[float]] = {}
    for pattern, box in PATTERNS.items():
        wanted = mesh(box)
        found = np.empty_like(wanted)
        for number in range(rounds):
            for layout, path in paths.items():
                drop_from_cache(Path(path))
                for cache in reversed(CACHES):  # The first read warms the cache for the second.
                    found.fill(-1)
                    began = time.perf_counter()
                    with bp5.open(path) as run:
                        run.steps[0]["E"].read(box, out=found)
                    took = time.perf_counter() - began
                    seconds.setdefault(f"{pattern}, {cache}: {layout}", []).append(took)
                    if number == 0 and not np.array_equal(found, wanted):
                        raise AssertionError(f"{pattern} of {layout} has wrong values")
    return {case: median(times) for case, times in seconds.items()}


def block_count(path: Path) -> int:
    import bp5

    with bp5.open(path) as run:
        return len(run.steps[0]["E"].blocks)


def writing(paths: dict[str, Path], rounds: int) -> Iterator[Figure]:
    def make(layout: str) -> Any:
        remove(paths[layout])
        if layout in WRITTEN:
            return heat(write, paths[layout], WRITTEN[layout], ranks=RANKS)
        return heat(reorganise, paths["as written"], paths[layout], REORGANISED[layout])

    costs = compare({layout: partial(make, layout) for layout in paths}, rounds)
    boxes = math.prod(SHAPE) // BOX**3
    for layout, cost in costs.items():
        who = f"{RANKS} ranks" if layout in WRITTEN else "1 process, afterwards"
        detail = f"{cost.seconds * 1e3:.0f} ms and {cost.mib:.0f} MiB more on each; {who}"
        ratio = cost.seconds / costs["as written"].seconds
        goal = 1.5 if WRITTEN.get(layout) else None
        yield Figure(f"Time to write, {layout}", ratio, "x", detail, at_most=goal)
    for layout in list(paths)[1:]:
        count, goal = block_count(paths[layout]), 33.3 if layout in WRITTEN else None
        share = 100 * count / boxes
        yield Figure(f"Blocks left, {layout}", share, "%", f"{count} of {boxes}", at_most=goal)


def reading(paths: dict[str, Path], rounds: int) -> Iterator[Figure]:
    seconds = heat(read_all, paths, rounds)
    for cache in CACHES:
        cuts = {}
        for pattern in PATTERNS:
            before = seconds[f"{pattern}, {cache}: as written"]
            for layout in list(paths)[1:]:
                after = seconds[case := f"{pattern}, {cache}: {layout}"]
                detail = f"{after * 1e3:.1f} ms against {before * 1e3:.1f} ms as written"
                yield Figure(case, before / after, "x", detail + "; SLOWER" * (after > before))
                if layout in REORGANISED:
                    cuts[f"{pattern}, {layout}"] = 100 * (1 - after / before)
        best = max(cuts, key=cuts.__getitem__)
        yield Figure(f"Time cut by reorganising, {cache}", cuts[best], "%", best, at_least=85)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    paths = {layout: scratch / f"{n}.bp" for n, layout in enumerate(WRITTEN | REORGANISED)}
    yield from writing(paths, rounds)
    yield from reading(paths, rounds)


if __name__ == "__main__":
    main(benchmark)

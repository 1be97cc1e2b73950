"""Writes on 2 ranks, beside ADIOS2, parallel HDF5 and a bare write(2)."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harness import Figure, compare, main, memory, remove, speedup
from writers import COMPUTE_SECONDS, RANKS, Job, time_write

FILE_PER_RANK = {"AggregationType": "EveryoneWrites", "NumAggregators": str(RANKS)}


class Case(NamedTuple):
    job: Job
    speedup: float
    over_bare: float | None = None
    mib: float = 32
    with_hdf5: bool = False


CASES = {
    "Write particles": Case(Job("particles", 3), 2.1, over_bare=1.15, with_hdf5=True),
    "Write boxes": Case(Job("boxes", 2), 4, over_bare=1.2),
    "Write with ghost cells": Case(Job("ghosts", 2), 2.3),
    "Write column-major": Case(Job("fortran", 2), 3.8),
    "Write climate": Case(Job("climate", 300), 4.5),
    "Write particles, async": Case(Job("particles", 5, COMPUTE_SECONDS), 6.5, mib=256 + 32),
}


def race(name: str, case: Case, path: Path, rounds: int) -> Iterator[Figure]:
    write = partial(time_write, path, case.job)
    is_async = case.job.compute_seconds > 0
    adios2 = partial(write, "adios2", AsyncWrite=str(is_async))
    contenders: dict[str, Any] = {
        "bp5": partial(write, "bp5", async_write=is_async),
        "ADIOS2": adios2,
        "tuned ADIOS2": partial(adios2, **FILE_PER_RANK),
    }
    if case.with_hdf5:
        contenders["parallel HDF5"] = partial(write, "h5py")
    if case.over_bare:
        contenders["bare"] = partial(write, "bare")
    costs = compare(contenders, rounds)
    remove(path)
    ours, bare = costs.pop("bp5"), costs.pop("bare", None)
    fastest = min(costs, key=costs.__getitem__)
    yield speedup(name, ours, costs[fastest], fastest, case.speedup)
    if bare:
        ratio, detail = ours.seconds / bare.seconds, f"{bare.seconds * 1e3:.1f} ms for write(2)"
        yield Figure(f"{name}, time over a bare write", ratio, "x", detail, at_most=case.over_bare)
    yield memory(name, ours, costs[fastest], fastest, case.mib)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    for name, case in CASES.items():
        yield from race(name, case, scratch / "out.bp", rounds)


if __name__ == "__main__":
    main(benchmark)

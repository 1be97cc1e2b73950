"""TwoLevelShm on the race's particles, beside ADIOS2's: 2 ranks, one aggregator, one subfile."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness import Figure, compare, main, memory, speedup
from writers import Job, time_write

SHM_MIB = 16
OPTIONS: dict[str, Any] = {"aggregation": "TwoLevelShm", "aggregators": 1, "subfiles": 1}
PARAMETERS = {"AggregationType": "TwoLevelShm", "NumAggregators": "1", "NumSubFiles": "1"}


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    write = partial(time_write, scratch / "out.bp", Job("particles", 3))
    contenders = {
        "bp5": partial(write, "bp5", copy=False, shm_size=SHM_MIB * 2**20, **OPTIONS),
        "adios2": partial(write, "adios2", **PARAMETERS),
    }
    ours, theirs = compare(contenders, rounds).values()
    yield speedup("TwoLevelShm", ours, theirs, "ADIOS2", 2)
    yield memory("TwoLevelShm", ours, theirs, "ADIOS2", SHM_MIB + 32)


if __name__ == "__main__":
    main(benchmark)

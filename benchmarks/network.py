"""The race on a model of network storage, which far_storage.c describes."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from harness import Figure, compare, heat, main, memory, remove, speedup
from race_reads import DATASETS, read
from race_writes import Case, race
from writers import Job, time_write, tools_for

MOST_MIB = 64
WRITES = {
    "Write particles": Case(Job("particles", 3), 2, mib=MOST_MIB),
    "Write boxes": Case(Job("boxes", 2), 2, mib=MOST_MIB),
    "Write climate": Case(Job("climate", 300), 1.6, mib=MOST_MIB),
}
READS = {
    "boxes": {"whole": 1, "cube": 1.3, "plane 1": 1},
    "slabs": {"whole": 2.5, "plane 1": 12},
    "bp5's slabs": {"whole": 2.3, "plane 1": 12},
    "climate": {"last step": 60, "history": 5},
}


def race_read(name: str, path: Path, what: str, goal: float, rounds: int) -> Iterator[Figure]:
    adios2 = partial(heat, read, "adios2", path, what, tools=tools_for("adios2"))
    contenders = {
        "bp5": partial(heat, read, "bp5", path, what),
        "ADIOS2": adios2,
        "ADIOS2 on 16 threads": partial(adios2, {"Threads": "16"}),
    }
    costs = compare(contenders, rounds)
    ours = costs.pop("bp5")
    fastest = min(costs, key=costs.__getitem__)
    yield speedup(name, ours, costs[fastest], fastest, goal)
    yield memory(name, ours, costs[fastest], fastest, MOST_MIB)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    source, library = Path(__file__).with_name("far_storage.c"), scratch / "far_storage.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
    (root := scratch / "storage").mkdir()
    path = root / "run.bp"
    model = patch.dict(os.environ, FAR_ROOT=str(root), LD_PRELOAD=str(library))
    with model:
        for name, case in WRITES.items():
            yield from race(name, case, path, rounds)
    for dataset, goals in READS.items():
        time_write(path, *DATASETS[dataset][:2])
        with model:
            for what, goal in goals.items():
                yield from race_read(f"Read {dataset}: {what}", path, what, goal, rounds)
    remove(path)


if __name__ == "__main__":
    main(benchmark)

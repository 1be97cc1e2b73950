"""The metadata of 525 arrays and 1000 scalars from each of up to 14,336 simulated ranks."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np

import bp5
from harness import Cost, Figure, compare, growth, heat, main, measure, remove
from many_ranks import write_with_many_ranks
from workloads import CLIMATE_ARRAYS, CLIMATE_SCALARS

RANK_COUNTS = (896, 3584, 14336)
RANKS_PER_NODE = 56


def write(path: Path, ranks: int, rounds: int) -> Cost:
    _first, *later = write_with_many_ranks(
        path,
        nodes=ranks // RANKS_PER_NODE,
        ranks_per_node=RANKS_PER_NODE,
        arrays=CLIMATE_ARRAYS,
        scalars=CLIMATE_SCALARS,
        steps=1 + rounds,
    )
    return Cost(median(step.seconds for step in later), max(step.mib for step in later))


def read(path: str, ranks: int) -> Cost:
    found = []

    def get() -> None:
        with bp5.open(path) as run:
            found.append(run.steps[-1]["atm/field_300"][:])

    cost = measure(get)
    np.testing.assert_array_equal(found[0], np.arange(ranks))
    return cost


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    path = scratch / "climate.bp"
    costs: dict[str, dict[int, Cost]] = {"Root's step": {}, "Open, get one": {}}
    root, reader = costs.values()
    for ranks in RANK_COUNTS:
        root[ranks] = write(path, ranks, rounds)
        reader[ranks] = compare({"bp5": partial(heat, read, path, ranks)}, rounds)["bp5"]
        size = (path / "md.0").stat().st_size / (1 + rounds) / 2**20
        yield Figure(f"Metadata per step, {ranks:,} ranks", size, "MiB")
        remove(path)
    for name, own in costs.items():
        for few, many in pairwise(RANK_COUNTS):
            yield from growth(f"{name}, {few:,} to {many:,} ranks", own[few], own[many], many / few)


if __name__ == "__main__":
    main(benchmark)

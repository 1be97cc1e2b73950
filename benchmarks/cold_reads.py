"""The race's slices with the dataset dropped from the page cache, beside ADIOS2."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Cost, Figure, compare, drop_from_cache, heat, main, measure, remove, speedup
from race_reads import DATASETS
from readers import SLICES, Reading
from writers import time_write, tools_for


def io_counters() -> tuple[int, int]:
    """This process's read calls, and the bytes that it has had from the device."""
    fields = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(fields["syscr"]), int(fields["read_bytes"])


def read_cold(library: str, path: str, what: str) -> tuple[Cost, str]:
    reading, counts = Reading(library, path, what), []

    def run() -> None:
        counts.append(io_counters())
        reading.run()
        counts.append(io_counters())

    drop_from_cache(Path(path))
    cost = measure(run)
    reading.check()
    calls, fetched = (after - before for before, after in zip(*counts, strict=True))
    return cost, f"{calls:,} calls and {fetched / 2**20:.1f} MiB"


def race(name: str, path: Path, what: str, rounds: int) -> Figure:
    traffic = {}

    def run(library: str) -> Cost:
        cost, traffic[library] = heat(read_cold, library, path, what, tools=tools_for(library))
        return Cost(*cost)

    ours, theirs = compare(
        {name: partial(run, name) for name in ("bp5", "adios2")}, rounds
    ).values()
    peer = f"ADIOS2; {traffic['bp5']} against {traffic['adios2']}"
    return speedup(name, ours, theirs, peer, 1)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    path = scratch / "in.bp"
    for dataset, (job, writer, goals) in DATASETS.items():
        if goals.keys() <= SLICES.keys():
            time_write(path, job, writer)
            yield from (race(f"Cold {dataset}: {what}", path, what, rounds) for what in goals)
    remove(path)


if __name__ == "__main__":
    main(benchmark)

"""Opening and reading from the page cache, beside ADIOS2."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Cost, Figure, compare, heat, main, measure, memory, remove, speedup
from readers import LONG_RUN, SLICES, Reading
from writers import Job, time_write, tools_for

# Each dataset's job and writer, and the goal for each selection from it.
DATASETS: dict[str, tuple[Job, str, dict[str, float]]] = {
    "boxes": (
        Job("boxes", 2),
        "adios2",
        dict(zip(SLICES, (1.4, 1.4, 1.4, 4, 1.4, 3.5), strict=True)),
    ),
    "slabs": (
        Job("slabs", 2),
        "adios2",
        dict(zip(SLICES, (3, 15, 2, 100, 8, 170), strict=True)),
    ),
    "bp5's slabs": (Job("slabs", 2), "bp5", {"whole": 4.5, "plane 1": 110}),
    "climate": (Job("climate", LONG_RUN), "adios2", {"last step": 500, "history": 60}),
    "BP4": (Job("probe", LONG_RUN), "adios2-bp4", {"history": 1}),
}


def read(library: str, path: str, what: str, options: dict[str, str] | None = None) -> Cost:
    reading = Reading(library, path, what, **options or {})
    cost = measure(reading.run, result_bytes=reading.expected.nbytes)
    reading.check()
    return cost


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    path = scratch / "in.bp"
    for dataset, (job, writer, goals) in DATASETS.items():
        time_write(path, job, writer)
        for what, goal in goals.items():
            contenders = {
                library: partial(heat, read, library, path, what, tools=tools_for(library))
                for library in ("bp5", "adios2")
            }
            ours, theirs = compare(contenders, rounds).values()
            yield speedup(f"Read {dataset}: {what}", ours, theirs, "ADIOS2", goal)
            yield memory(f"Read {dataset}: {what}", ours, theirs, "ADIOS2", 32)
    remove(path)


if __name__ == "__main__":
    main(benchmark)

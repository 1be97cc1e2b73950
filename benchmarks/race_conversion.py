"""`bp5 convert` beside ADIOS2's bp2h5, on a mesh in shuffled boxes."""

import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import OURS, Cost, Figure, compare, main, peer, remove, speedup
from writers import Job, time_write

SOURCES = {"Convert to HDF5": ("adios2", 2), "Convert bp5's own to HDF5": ("bp5", None)}


def time_process(command: list[Path | str], source: Path) -> Cost:
    """The whole process counts, with its start-up."""
    target = source.with_name("converted.h5")
    began = time.perf_counter()
    subprocess.run([*command, source, target], check=True, capture_output=True)
    seconds = time.perf_counter() - began
    target.unlink()
    return Cost(seconds)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    source = scratch / "boxes.bp"
    commands: dict[str, list[Path | str]] = {
        "bp5": [OURS / "bp5", "convert"],
        "bp2h5": [peer("adios2-2.12.1") / "bp2h5"],
    }
    contenders = {name: partial(time_process, words, source) for name, words in commands.items()}
    for name, (writer, goal) in SOURCES.items():
        time_write(source, Job("boxes", 2), writer)
        ours, theirs = compare(contenders, rounds).values()
        yield speedup(name, ours, theirs, "bp2h5", goal)
    remove(source)


if __name__ == "__main__":
    main(benchmark)

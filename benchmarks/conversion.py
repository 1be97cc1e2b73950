"""`bp5 convert` on a mesh in shuffled boxes: its time beside ADIOS2's bp2h5, and its memory."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from harness import OURS, Cost, Figure, compare, heat, main, peak_mib, peer, remove, speedup
from writers import Job, time_write

BOX = 64
SOURCES = {"Convert to HDF5": ("adios2", 2), "Convert bp5's own to HDF5": ("bp5", None)}
# 800 MiB and 8 GiB, each as a number of steps and their shape.
ONE_STEP = [(1, (400, 512, 512)), (1, (4096, 512, 512))]
MANY_STEPS = [(4, (64, 640, 640)), (41, (64, 640, 640))]


def write_boxes(path: str, steps: int, shape: list[int]) -> None:
    import bp5

    corners = BOX * np.array(list(np.ndindex(*(-(-n // BOX) for n in shape))))
    random = np.random.default_rng(0)
    values = random.random((BOX,) * 3)
    with bp5.open(path, "w") as out:
        for _ in range(steps):
            with out.step() as step:
                for corner in random.permutation(corners):
                    box = values[tuple(slice(n) for n in shape - corner)]
                    step.put("B", box, shape=shape, start=corner)


def time_process(command: list[Path | str], source: Path) -> Cost:
    """The whole process counts, with its start-up."""
    target = source.with_name("converted.h5")
    began = time.perf_counter()
    subprocess.run([*command, source, target], check=True, capture_output=True)
    seconds = time.perf_counter() - began
    target.unlink()
    return Cost(seconds)


def peak_of_converting(source: str, target: str) -> float:
    import bp5

    bp5.convert(source, target)
    return round(peak_mib(), 1)


def memory(
    scratch: Path, title: str, sizes: Sequence[tuple[int, Sequence[int]]]
) -> Iterator[Figure]:
    source = scratch / "large.bp"
    peaks: dict[str, list[float]] = {"h5": [], "zarr": [], "nc": [], "bp": []}
    for steps, shape in sizes:
        heat(write_boxes, source, steps, shape)
        for suffix, own in peaks.items():
            target = scratch / f"converted.{suffix}"
            own.append(heat(peak_of_converting, source, target))
            remove(target)
        remove(source)
    for suffix, (small, large) in peaks.items():
        name = f"Convert to .{suffix}: peak for 8 GiB in {title}"
        yield Figure(name, large, "MiB", f"{small:.1f} MiB for 800 MiB", at_most=small)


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
    yield from memory(scratch, "one step", ONE_STEP)
    yield from memory(scratch, "41 steps", MANY_STEPS)


if __name__ == "__main__":
    main(benchmark)

"""The peak memory of converting a mesh in shuffled boxes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from harness import Figure, heat, main, peak_mib, remove

BOX = 64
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


def benchmark(scratch: Path, _rounds: int) -> Iterator[Figure]:
    yield from memory(scratch, "one step", ONE_STEP)
    yield from memory(scratch, "41 steps", MANY_STEPS)


if __name__ == "__main__":
    main(benchmark)

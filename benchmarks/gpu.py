"""Writing 1 GiB from a GPU, beside `cupy.asnumpy` followed by the same write from the host."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cupy

import bp5
from harness import Cost, Figure, compare, main, peak_mib, remove, speedup

SHAPE = (1024, 512, 512)
CASES = {"plain": (None, 1.5), "ZFP at rate 8": (bp5.Zfp(rate=8), 3)}


def mesh() -> Any:
    x, y, z = (cupy.arange(n, dtype="f4") for n in SHAPE)
    return cupy.sin(x / 17)[:, None, None] * cupy.cos(y[:, None] / 31 + z / 53)


def write(path: Path, values: Any, codec: bp5.Zfp | None, *, through_host: bool) -> Cost:
    remove(path)
    cupy.cuda.Device().synchronize()
    cupy.get_default_pinned_memory_pool().free_all_blocks()
    Path("/proc/self/clear_refs").write_text("5")
    before, began = peak_mib(), time.perf_counter()
    with bp5.open(path, "w", compression=codec) as out, out.step() as step:
        step["E"] = cupy.asnumpy(values) if through_host else values
    return Cost(time.perf_counter() - began, peak_mib() - before)


def benchmark(folder: Path, rounds: int) -> Iterator[Figure]:
    values = mesh()
    for name, (codec, goal) in CASES.items():
        ours = partial(write, folder / "device.bp", values, codec, through_host=False)
        theirs = partial(write, folder / "host.bp", values, codec, through_host=True)
        ours()  # This compiles the kernels.
        costs = compare({"ours": ours, "theirs": theirs}, rounds)
        with bp5.open(folder / "device.bp") as one, bp5.open(folder / "host.bp") as other:
            if not (one["E"][...] == other["E"][...]).all():
                raise AssertionError(f"{name}: the two datasets differ")
        yield speedup(f"GPU write, {name}", costs["ours"], costs["theirs"], "asnumpy first", goal)
        yield Figure(f"GPU write, {name}: host memory", costs["ours"].mib, "MiB", at_most=64)


if __name__ == "__main__":
    print(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())
    main(benchmark)

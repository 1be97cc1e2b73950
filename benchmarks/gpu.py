"""Writing 1 GiB from a GPU, beside `cupy.asnumpy` plus a write, and beside the limit."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cupy
import cupyx
import numpy as np

import bp5
from harness import Cost, Figure, compare, main, peak_mib, remove, speedup

SHAPE = (1024, 512, 512)
TILE_BYTES = 4 * 2**20
RATE = 8


def mesh() -> Any:
    x, y, z = (cupy.arange(n, dtype="f4") for n in SHAPE)
    return cupy.sin(x / 17)[:, None, None] * cupy.cos(y[:, None] / 31 + z / 53)


def write(path: Path, values: Any, codec: bp5.Zfp | None = None) -> None:
    with bp5.open(path, "w", compression=codec) as out, out.step() as step:
        step["E"] = values


def write_through_host(path: Path, values: Any) -> None:
    write(path, cupy.asnumpy(values))


def write_bare(path: Path, values: Any) -> None:
    """The limit: each tile is copied to pinned memory while the one before it is written."""
    tiles = values.reshape(-1).view(np.uint8).reshape(-1, TILE_BYTES)
    buffers = [cupyx.empty_pinned(TILE_BYTES, np.uint8) for _ in range(2)]
    stream = cupy.cuda.Stream(non_blocking=True)
    tiles[0].get(stream=stream, out=buffers[0], blocking=False)
    with path.open("wb") as file:  # So large a write bypasses Python's buffer.
        for number in range(len(tiles)):
            stream.synchronize()
            if number + 1 < len(tiles):
                tiles[number + 1].get(stream=stream, out=buffers[(number + 1) % 2], blocking=False)
            file.write(buffers[number % 2])


def cost(action: Callable[..., None], path: Path, *arguments: Any) -> Cost:
    remove(path)
    cupy.cuda.Device().synchronize()
    cupy.get_default_pinned_memory_pool().free_all_blocks()
    Path("/proc/self/clear_refs").write_text("5")
    before, began = peak_mib(), time.perf_counter()
    action(path, *arguments)
    return Cost(time.perf_counter() - began, peak_mib() - before)


def check(path: Path, values: Any, tolerance: float) -> None:
    with bp5.open(path) as run:
        if not np.abs(run["E"][0] - cupy.asnumpy(values)).max() <= tolerance:
            raise AssertionError(f"{path.name} does not hold the values")


def benchmark(folder: Path, rounds: int) -> Iterator[Figure]:
    values, path = mesh(), folder / "device.bp"
    through_host = partial(cost, write_through_host, folder / "host.bp", values)

    ours, limit = partial(cost, write, path, values), partial(cost, write_bare, folder / "bare")
    ours()  # This compiles the kernels.
    costs = compare({"ours": ours, "host": through_host, "limit": lambda: limit(values)}, rounds)
    check(path, values, 0)
    yield speedup("GPU write", costs["ours"], costs["host"], "asnumpy and a write", 1.5)
    ratio = costs["ours"].seconds / costs["limit"].seconds
    detail = f"{costs['limit'].seconds * 1e3:.1f} ms for a pinned copy and a bare write"
    yield Figure("GPU write: time over the limit", ratio, "x", detail, at_most=1.2)
    yield Figure("GPU write: host memory", costs["ours"].mib, "MiB", at_most=64)

    name, ours = f"GPU write, ZFP at rate {RATE}", partial(ours, bp5.Zfp(rate=RATE))
    ours()
    costs = compare({"ours": ours, "host": through_host}, rounds)
    if find_spec("zfpy"):
        check(path, values, 1e-3)
    else:
        name += ", not read back without zfpy"
    yield speedup(name, costs["ours"], costs["host"], "asnumpy and a plain write", 3)
    yield Figure(f"{name}: host memory", costs["ours"].mib, "MiB", at_most=64)


if __name__ == "__main__":
    print(cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode())
    main(benchmark)

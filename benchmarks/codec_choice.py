"""Every codec on the field Ez of a WarpX run: ratio, error and speed."""

import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bp5
from harness import Figure, main, peer

CHUNK = "1MB"


def warpx_field(scratch: Path) -> NDArray[Any]:
    run = [peer("warpx") / "warpx.3d", Path(__file__).with_name("wakefield.in")]
    subprocess.run(run, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    with bp5.Series(scratch / "diags/out/openpmd_%T.bp5") as series:
        return np.asarray(series.iterations[max(series.iterations)].meshes["E"]["z"])


def codecs(bound: float) -> dict[str, Any]:
    return {
        "none": None,
        "Blosc, lz4": bp5.Blosc(),
        "Blosc, zstd 3": bp5.Blosc("zstd", 3),
        "bzip2": bp5.Bzip2(chunk_size=CHUNK),
        "PNG": bp5.Png(chunk_size=CHUNK),
        "ZFP, rate 8": bp5.Zfp(rate=8, chunk_size=CHUNK),
        "ZFP, accuracy": bp5.Zfp(accuracy=bound, chunk_size=CHUNK),
        "SZ3, accuracy": bp5.Sz3(accuracy=bound, chunk_size=CHUNK),
    }


def write(path: Path, values: NDArray[Any], codec: Any) -> None:
    with bp5.open(path, "w", compression=codec) as out, out.step() as step:
        step["E"] = values


def read(path: Path, index: Any) -> Any:
    with bp5.open(path) as run:
        return run.steps[0]["E"][index]


def seconds(action: Callable[[], object], rounds: int) -> float:
    action()  # It loads the codec's library.
    times = []
    for _ in range(rounds):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return median(times)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    values, path = warpx_field(scratch), scratch / "field.bp"
    largest, mib = np.abs(values).max(), values.nbytes / 2**20
    for name, codec in codecs(1e-4 * largest).items():
        writing = seconds(partial(write, path, values, codec), rounds)
        reading, plane = (seconds(partial(read, path, index), rounds) for index in (..., 100))
        error = np.abs(read(path, ...) - values).max() / largest
        cells = f"{error:.1e}" if error else "0", f"{mib / writing:,.0f}", f"{mib / reading:,.0f}"
        ratio = values.nbytes / (path / "data.0").stat().st_size
        yield Figure(name, ratio, "x", "; ".join([*cells, f"{plane * 1e3:.1f}"]))


if __name__ == "__main__":
    main(benchmark)

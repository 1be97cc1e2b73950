"""What chunk_size gains: ZFP beside ADIOS2 2.12.1, one plane beside the whole, and random rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import compression
from harness import OURS, Cost, Figure, compare, heat, main, measure, memory, peer, remove, speedup

SHAPE = (256, 256, 256)
ACCURACY = 1e-6
ROWS, ROW_READS = (2**19, 32), 5000


def mesh() -> NDArray[np.float64]:
    x, y, z = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    return np.asarray(np.sin(x / 17) * np.cos(y / 31 + z / 53))


def load_bp5() -> Any:
    """Imports are part of no figure."""
    import pysz  # noqa: F401
    import zfpy  # noqa: F401

    return compression.load_bp5()


def write_bp5(path: str, codec: str) -> Cost:
    bp5, values = load_bp5(), mesh()

    def write() -> None:
        chosen = getattr(bp5, codec)(accuracy=ACCURACY, chunk_size="4MB")
        with bp5.open(path, "w", compression=chosen) as out, out.step() as step:
            step["E"] = values

    return measure(write)


def read_bp5(path: str, planes: int) -> Cost:
    bp5 = load_bp5()

    def read() -> Any:
        with bp5.open(path) as run:
            return run.steps[0]["E"][-planes:]

    return compression.measure_read(read, mesh()[-planes:])


def write_adios2(path: str) -> Cost:
    return compression.write_with_adios2(path, mesh(), "zfp", {"accuracy": str(ACCURACY)})


def read_adios2(path: str) -> Cost:
    return compression.read_with_adios2(path, 0, mesh())


def read_rows(path: str, chunk_size: str | None) -> Cost:
    bp5 = load_bp5()
    values = mesh().reshape(ROWS).astype("f4").astype("f8")
    codec = chunk_size and bp5.Blosc(chunk_size=chunk_size)
    with bp5.open(path, "w", compression=codec) as out, out.step() as step:
        step["rows"] = values
    array = bp5.open(path).steps[0]["rows"]
    rows = np.random.default_rng(0).integers(ROWS[0], size=ROW_READS).tolist()
    np.testing.assert_array_equal(array[rows[0]], values[rows[0]])
    return measure(lambda: [array[row] for row in rows])


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    adios2, theirs = peer("adios2-2.12.1"), scratch / "adios2.bp"

    def write(function: Any, path: Path, *arguments: str, tools: Path = OURS) -> Any:
        remove(path)
        return heat(function, path, *arguments, tools=tools)

    for codec in ("Zfp", "Sz3"):
        path, title = scratch / f"{codec}.bp", codec.upper()
        cases = {
            "write": partial(write, write_bp5, path, codec),
            "read": partial(heat, read_bp5, path, SHAPE[0]),
            "plane": partial(heat, read_bp5, path, 1),
        }
        if codec == "Zfp":
            cases["their write"] = partial(write, write_adios2, theirs, tools=adios2)
            cases["their read"] = partial(heat, read_adios2, theirs, tools=adios2)
        costs = compare(cases, rounds)
        yield speedup(f"{title}: one plane", costs["plane"], costs["read"], "the whole", 8)
        for case in ("write", "read") if codec == "Zfp" else ():
            pair = costs[case], costs[f"their {case}"]
            yield speedup(f"ZFP: {case}", *pair, "ADIOS2", 1.6)
            yield memory(f"ZFP: {case}", *pair, "ADIOS2", 64)

    sizes = {"plain": None, "Blosc": "16kB"}
    rows = {
        name: partial(heat, read_rows, scratch / "rows.bp", size) for name, size in sizes.items()
    }
    plain, packed = (cost.seconds / ROW_READS * 1e6 for cost in compare(rows, rounds).values())
    detail = f"{packed:.0f} µs against {plain:.1f} µs without compression"
    yield Figure("Blosc: time of a random row", packed / plain, "x", detail, at_most=15)


if __name__ == "__main__":
    main(benchmark)

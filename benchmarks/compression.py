"""Blosc on a mesh of 400 MiB in one block, beside ADIOS2 2.10.2 with the same settings."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import OURS, Cost, Figure, compare, heat, main, measure, memory, peer, remove, speedup

SHAPE = (200, 512, 512)
THREADS = 2
PLANES = {"whole": (0, SHAPE[0]), "plane": (120, 1)}


def mesh(first: int = 0, count: int = SHAPE[0]) -> NDArray[np.float64]:
    """A wave with the precision of a float32, so that about half of the bytes are noise."""
    x, y, z = np.ogrid[first : first + count, : SHAPE[1], : SHAPE[2]]
    wave = np.sin(x / 17).astype("f4") * np.cos(y / 31 + z / 53).astype("f4")
    return np.asarray(wave, np.float64)


def load_bp5() -> Any:
    """Imports are part of no figure."""
    import blosc2  # noqa: F401

    import bp5

    return bp5


def write_bp5(path: str) -> Cost:
    bp5, values = load_bp5(), mesh()

    def write() -> None:
        codec = bp5.Blosc("lz4", 1, "byte")
        with bp5.open(path, "w", compression=codec, threads=THREADS) as out, out.step() as step:
            step["E"] = values

    return measure(write)


def write_adios2(path: str) -> Cost:
    settings = {"compressor": "lz4", "clevel": "1", "doshuffle": "BLOSC_SHUFFLE"}
    return write_with_adios2(path, mesh(), "blosc", settings | {"nthreads": str(THREADS)})


def write_with_adios2(
    path: str, values: NDArray[Any], codec: str, settings: dict[str, str]
) -> Cost:
    from adios2 import bindings

    def write() -> None:
        adios = bindings.ADIOS()
        io = adios.DeclareIO("out")
        variable = io.DefineVariable("E", values, values.shape, (0, 0, 0), values.shape)
        variable.AddOperation(adios.DefineOperator("codec", codec, {}), settings)
        engine = io.Open(path, bindings.Mode.Write)
        engine.BeginStep()
        engine.Put(variable, values)
        engine.EndStep()
        engine.Close()

    return measure(write)


def read_with_adios2(path: str, first: int, wanted: NDArray[Any]) -> Cost:
    from adios2 import bindings

    def read() -> Any:
        adios = bindings.ADIOS()
        io = adios.DeclareIO("in")
        engine = io.Open(path, bindings.Mode.ReadRandomAccess)
        variable = io.InquireVariable("E")
        variable.SetSelection([(first, 0, 0), wanted.shape])
        engine.Get(variable, found := np.empty(wanted.shape), bindings.Mode.Sync)
        engine.Close()
        return found

    return measure_read(read, wanted)


def measure_read(read: Callable[[], Any], wanted: NDArray[Any]) -> Cost:
    results = []
    cost = measure(lambda: results.append(read()), result_bytes=wanted.nbytes)
    np.testing.assert_allclose(results[0], wanted, rtol=0, atol=1e-6)
    return cost


def read(library: str, path: str, first: int, count: int) -> Cost:
    if library == "adios2":
        return read_with_adios2(path, first, mesh(first, count))
    bp5 = load_bp5()

    def with_bp5() -> Any:
        with bp5.open(path, threads=THREADS) as run:
            return run.steps[0]["E"][first : first + count]

    return measure_read(with_bp5, mesh(first, count))


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    tools = {"bp5": OURS, "adios2": peer("adios2-2.10.2")}
    paths = {name: scratch / f"{name}.bp" for name in tools}

    def write(name: str) -> Any:
        remove(paths[name])
        return heat(globals()[f"write_{name}"], paths[name], tools=tools[name])

    cases = {"write": {name: partial(write, name) for name in tools}}
    for what, planes in PLANES.items():
        cases[f"read {what}"] = {
            name: partial(heat, read, name, paths[name], *planes, tools=tools[name])
            for name in tools
        }
    for (case, contenders), goal in zip(cases.items(), (1.2, 1.2, 10), strict=True):
        ours, theirs = compare(contenders, rounds).values()
        yield speedup(f"Blosc: {case}", ours, theirs, "ADIOS2 2.10.2", goal)
        yield memory(f"Blosc: {case}", ours, theirs, "ADIOS2", 64)
    sizes = [(path / "data.0").stat().st_size / 2**20 for path in paths.values()]
    detail = f"{sizes[0]:.0f} MiB against {sizes[1]:.0f} MiB for ADIOS2"
    yield Figure("Blosc: stored size", sizes[0] / sizes[1], "x", detail, at_most=1.05)


if __name__ == "__main__":
    main(benchmark)

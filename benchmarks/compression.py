"""Blosc on a mesh of 400 MiB in one block, beside ADIOS2 2.10.2 with the same settings."""

from collections.abc import Iterator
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
    from adios2 import bindings

    values = mesh()

    def write() -> None:
        adios = bindings.ADIOS()
        io = adios.DeclareIO("out")
        variable = io.DefineVariable("E", values, SHAPE, (0, 0, 0), SHAPE)
        settings = {"compressor": "lz4", "clevel": "1", "doshuffle": "BLOSC_SHUFFLE"}
        operator = adios.DefineOperator("codec", "blosc", {})
        variable.AddOperation(operator, settings | {"nthreads": str(THREADS)})
        engine = io.Open(path, bindings.Mode.Write)
        engine.BeginStep()
        engine.Put(variable, values)
        engine.EndStep()
        engine.Close()

    return measure(write)


def read(library: str, path: str, first: int, count: int) -> Cost:
    results: list[NDArray[np.float64]] = []

    def with_bp5() -> None:
        with module.open(path, threads=THREADS) as run:
            results.append(run.steps[0]["E"][first : first + count])

    def with_adios2() -> None:
        adios = module.ADIOS()
        io = adios.DeclareIO("in")
        engine = io.Open(path, module.Mode.ReadRandomAccess)
        variable = io.InquireVariable("E")
        variable.SetSelection([(first, 0, 0), (count, *SHAPE[1:])])
        results.append(np.empty((count, *SHAPE[1:])))
        engine.Get(variable, results[0], module.Mode.Sync)
        engine.Close()

    module = load_bp5() if library == "bp5" else __import__("adios2").bindings
    wanted = mesh(first, count)
    cost = measure(with_bp5 if library == "bp5" else with_adios2, result_bytes=wanted.nbytes)
    np.testing.assert_allclose(results[0], wanted, rtol=0, atol=1e-6)
    return cost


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
    yield Figure("Blosc: stored size", sizes[0], "MiB", f"{sizes[1]:.0f} MiB for ADIOS2")


if __name__ == "__main__":
    main(benchmark)

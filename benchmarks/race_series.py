"""One openPMD script under bp5.openpmd and under openPMD-api."""

import importlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import Cost, Figure, compare, heat, main, measure, memory, remove, speedup
from writers import tools_for

ITERATIONS = 500
FIELD = np.random.default_rng(0).random((32, 32))
MODULES = ("bp5.openpmd", "openpmd_api")


def write_series(api: Any, path: str, iterations: int) -> None:
    series = api.Series(path, api.Access.create, {"iteration_encoding": "variable_based"})
    for number in range(iterations):
        iteration = series.write_iterations()[number]
        iteration.time = float(number)
        for mesh in ("E", "B", "j"):
            for axis in "xyz":
                component = iteration.meshes[mesh][axis]
                component.reset_dataset(api.Dataset(FIELD.dtype, FIELD.shape))
                component.store_chunk(FIELD)
        iteration.close()
    series.close()


def read_last(api: Any, path: str, iterations: int) -> Any:
    series = api.Series(path, api.Access.read_only, {"defer_iteration_parsing": True})
    last = series.iterations[iterations - 1]
    last.open()
    values = last.meshes["E"]["x"][:, :]
    series.flush()
    series.close()
    return values


def time_writing(path: str, iterations: int, module: str = MODULES[0]) -> Cost:
    api = importlib.import_module(module)
    remove(Path(path))
    cost = measure(lambda: write_series(api, path, iterations))
    np.testing.assert_array_equal(read_last(api, path, iterations), FIELD)
    return cost


def time_reading(path: str, iterations: int, module: str = MODULES[0]) -> Cost:
    api, found = importlib.import_module(module), []
    cost = measure(lambda: found.append(read_last(api, path, iterations)))
    np.testing.assert_array_equal(found[0], FIELD)
    return cost


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    path = scratch / "series.bp5"
    # openPMD-api writes last, so both read its series.
    cases = {"Series: write": (time_writing, 3.5), "Series: last iteration": (time_reading, 15)}
    for name, (action, goal) in cases.items():
        contenders = {
            module: partial(heat, action, path, ITERATIONS, module, tools=tools_for(module))
            for module in MODULES
        }
        ours, theirs = compare(contenders, rounds).values()
        yield speedup(name, ours, theirs, "openPMD-api", goal)
        yield memory(name, ours, theirs, "openPMD-api", 32)
    remove(path)


if __name__ == "__main__":
    main(benchmark)

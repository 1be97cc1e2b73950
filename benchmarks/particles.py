"""Selecting particles from 1% of the blocks, beside loading and masking with openPMD-api."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from harness import Cost, Figure, compare, heat, main, measure

BLOCKS, ROWS = 100, 50_000
MASS, LIGHT_SPEED = 9.1093837139e-31, 299_792_458.0
COLUMNS = ["x", "y", "z", "ux", "uy", "uz", "weighting"]


def write_source(path: Path) -> int:
    """Returns the number of matches, which all lie in one block."""
    import bp5.openpmd as io

    rng, matches = np.random.default_rng(0), 0
    dataset = io.Dataset(np.dtype("f8"), [BLOCKS * ROWS])
    with io.Series(path, "w") as series, series.iterations[0] as iteration:
        beam = iteration.particles["beam"]
        beam["mass"] = MASS
        beam["positionOffset"] = dict.fromkeys("xyz", 0.0)
        for component in [beam[r][a] for r in ("position", "momentum") for a in "xyz"]:
            component.reset_dataset(dataset)
        beam["weighting"].reset_dataset(dataset)
        for block in range(BLOCKS):
            position, u = rng.uniform(0, 2e-4, (3, ROWS)), rng.normal(0, 10, (3, ROWS))
            u[2] += 500 * (block == BLOCKS // 2)
            matches += np.count_nonzero((u[2] > 500) & (position[2] < 1e-4))
            for n, axis in enumerate("xyz"):
                beam["position"][axis].store_chunk(position[n], [block * ROWS])
                beam["momentum"][axis].store_chunk(u[n] * MASS * LIGHT_SPEED, [block * ROWS])
            beam["weighting"].store_chunk(rng.random(ROWS), [block * ROWS])
    return int(matches)


def with_openpmd_api(path: str, matches: int) -> Cost:
    import openpmd_api as io

    def select() -> None:
        series = io.Series(path, io.Access.read_only)
        beam = series.iterations[0].particles["beam"]
        position = {axis: beam["position"][axis].load_chunk() for axis in "xyz"}
        momentum = {axis: beam["momentum"][axis].load_chunk() for axis in "xyz"}
        weighting = beam["weighting"].load_chunk()
        series.flush()
        offset = {axis: beam["positionOffset"][axis].get_attribute("value") for axis in "xyz"}
        unit = beam["mass"].get_attribute("value") * LIGHT_SPEED
        mask = (momentum["z"] > 500 * unit) & (position["z"] < 1e-4 - offset["z"])
        table = {axis: position[axis][mask] + offset[axis] for axis in "xyz"}
        table |= {f"u{axis}": momentum[axis][mask] / unit for axis in "xyz"}
        table["weighting"] = weighting[mask]
        series.close()
        assert len(table["uz"]) == matches

    select()  # That loads the code.
    return measure(select)


def with_bp5(path: str, matches: int) -> Cost:
    import bp5

    def select() -> None:
        with bp5.Series(path) as series:
            beam = series.iterations[0].particles["beam"]
            assert len(beam.select("uz > 500 and z < 1e-4", COLUMNS)) == matches

    select()  # That loads the code.
    return measure(select)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    matches = write_source(path := scratch / "beam.bp5")
    contenders = {
        "bp5": partial(heat, with_bp5, path, matches),
        "api": partial(heat, with_openpmd_api, path, matches),
    }
    ours, theirs = compare(contenders, rounds).values()
    detail = f"{ours.seconds * 1e3:.0f} ms against {theirs.seconds * 1e3:.0f} ms"
    name = "Selecting particles, speed over that of openPMD-api"
    yield Figure(name, theirs.seconds / ours.seconds, "x", detail, at_least=10)


if __name__ == "__main__":
    main(benchmark)

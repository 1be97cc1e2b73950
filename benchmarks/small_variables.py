"""Converting 2,000 small variables, beside writing them with h5py."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from harness import Cost, Figure, compare, heat, main, measure, remove

COUNT, STEPS, LENGTH = 2000, 4, 32


def variables() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {f"v{n}": rng.random((STEPS, LENGTH)) for n in range(COUNT)}


def write_source(path: Path) -> None:
    import bp5

    values = variables()
    with bp5.open(path, "w") as out:
        out.attrs.update({f"{name}/units": "K" for name in values})
        for n in range(STEPS):
            with out.step() as step:
                for name, rows in values.items():
                    step[name] = rows[n]


def with_h5py(target: str) -> Cost:
    import h5py

    def write() -> None:
        with h5py.File(target, "w") as file:
            for name, rows in values.items():
                file.create_dataset(name, data=rows).attrs["units"] = "K"

    values = variables()
    return measure(write)


def with_bp5(source: str, target: str) -> Cost:
    import bp5

    bp5.convert(source, target, variables="v0", force=True)  # That loads the code.
    remove(Path(target))
    return measure(partial(bp5.convert, source, target))


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    write_source(source := scratch / "run.bp")
    for title, suffix in {"HDF5": ".h5", "NetCDF-4": ".nc", "Zarr": ".zarr"}.items():
        contenders = {
            "bp5": partial(heat, with_bp5, source, source.with_suffix(suffix)),
            "h5py": partial(heat, with_h5py, scratch / "direct.h5"),
        }
        ours, direct = compare(contenders, rounds).values()
        detail = f"{ours.seconds * 1e3:.0f} ms against {direct.seconds * 1e3:.0f} ms"
        name = f"To {title}, time over that of h5py"
        yield Figure(name, ours.seconds / direct.seconds, "x", detail, at_most=2)


if __name__ == "__main__":
    main(benchmark)

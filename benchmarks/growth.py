"""How time and memory grow when one dimension of the work becomes ten times as large."""

import contextlib
import io
import resource
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py  # noqa: F401 - so that no conversion is timed with its import
import numpy as np
import xarray

import bp5
import bp5.cli
import bp5.conversion
import bp5.openpmd
import race_series
from harness import Cost, Figure, compare, growth, heat, main, measure, remove, status_mib
from many_ranks import write_with_many_ranks

FACTOR = 10
ROW = np.arange(32.0)
DESCRIPTORS = 64
SPARE_MIB = 128
SLAB = (4, 512, 512)  # 8 MiB


def write_steps(path: str, count: int, mode: Any = "w") -> None:
    with bp5.open(path, mode) as out:
        for number in range(count):
            with out.step() as step:
                step["number"], step["row"] = number, ROW


def read_last_step(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert int(run.steps[-1]["number"]) == count - 1


def read_history(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert np.array_equal(run["number"][:], np.arange(count))


def append_step(path: str, _count: int) -> None:
    write_steps(path, 1, "a")


def write_variables(path: str, count: int) -> None:
    with bp5.open(path, "w") as out:
        for _ in range(10):
            with out.step() as step:
                for number in range(count):
                    step[f"v{number}"] = ROW


def read_variables(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert sum(array[:][1] for array in run.steps[-1].values()) == count


def write_blocks(path: str, count: int) -> None:
    with bp5.open(path, "w") as out, out.step() as step:
        for row in np.random.default_rng(0).permutation(count).tolist():
            step.put("a", ROW[None], shape=(count, len(ROW)), start=(row, 0))


def read_blocks(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert run.steps[0]["a"][...].sum() == count * ROW.sum()


def read_block_by_block(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert sum(block.read()[0, 1] for block in run.steps[0]["a"].blocks) == count


def make_subfiles(path: Path, count: int) -> None:
    write_with_many_ranks(path, nodes=count, ranks_per_node=1, arrays=8, scalars=0, steps=1)


def limit_descriptors() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))


def read_subfiles(path: str, count: int) -> None:
    limit_descriptors()
    with bp5.open(path) as run:
        for array in run.steps[0].values():
            assert np.array_equal(array[:], np.arange(count))


def append_to_subfiles(path: str, count: int) -> None:
    limit_descriptors()
    append_step(path, count)


def limit_memory() -> None:
    most = int((status_mib("VmData") + SPARE_MIB) * 2**20)
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))


def write_slabs(path: str, mib: int) -> None:
    limit_memory()
    slab = np.ones(SLAB)
    shape = (mib * 2**20 // slab[0].nbytes, *SLAB[1:])
    with bp5.open(path, "w") as out, out.step() as step:
        for first in range(0, shape[0], len(slab)):
            step.put("a", slab, shape=shape, start=(first, 0, 0))


def read_slabs(path: str, mib: int) -> None:
    limit_memory()
    with bp5.open(path, threads=2) as run:  # Each thread's stack counts towards the limit.
        array = run.steps[0]["a"]
        total = sum(array[first : first + 8].sum() for first in range(0, len(array), 8))
    assert total == mib * 2**20 // 8


def index_step_by_step(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert sum(run["row"][step][1] for step in range(count)) == count


def write_brief_variables(path: str, count: int) -> None:
    with bp5.open(path, "w") as out:
        for number in range(count):
            with out.step() as step:
                step[f"data/{number}/a"] = ROW


def list_shapes(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert len([variable.shape for variable in run.values()]) == count


def read_histories(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert sum(variable[-1, 1] for variable in run.values()) == count


def read_row_by_row(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert sum(row[1] for row in run.steps[0]["a"]) == count


def write_attributes(path: str, count: int) -> None:
    with bp5.open(path, "w") as out:
        out.attrs.update({f"x{number}": 1 for number in range(count)})


def read_attributes(path: str, count: int) -> None:
    with bp5.open(path) as run:
        assert sum(run.attrs.values()) == count


def write_overlapping(path: str, count: int) -> None:
    with bp5.open(path, "w") as out, out.step() as step:
        for block in range(count):
            start = (block // 50 * 2, block % 50 * 2)
            step.put("a", np.ones((4, 4)), shape=(count // 25 + 2, 102), start=start)


def count_matches(path: str, count: int) -> None:
    assert bp5.query(path, "a > 0").count() == (count // 25 + 2) * 102


def write_scattered(path: str, count: int) -> None:
    with bp5.open(path, "w") as out, out.step() as step:
        for row in range(count):
            step.put("a", np.ones((1, 1)), shape=(count, 64), start=(row, row * 7 % 64))


def reorganize(path: str, _count: int) -> None:
    bp5.reorganize(path, Path(path).with_name("regular.bp"), force=True)


def write_meshes(path: str, count: int) -> None:
    with bp5.Series(path, "w") as series:
        for number in range(count):
            with series.iterations[number] as iteration:
                iteration.meshes["a"] = ROW


def load_in_xarray(path: str, count: int) -> None:
    assert xarray.open_dataset(path, engine="bp5")["a"].values.shape == (count, len(ROW))


def read_ends_in_xarray(path: str, _count: int) -> None:
    assert xarray.open_dataset(path, engine="bp5")["row"].isel(step=[0, -1]).values.any()


def write_deep(path: str, depth: int) -> None:
    with bp5.open(path, "w") as out, out.step() as step:
        step["g/" * depth + "a"] = ROW


def convert(path: str, _size: int) -> None:
    bp5.convert(path, Path(path).with_suffix(".h5"), force=True)


def convert_back(path: str, _size: int) -> None:
    bp5.convert(Path(path).with_suffix(".h5"), Path(path).with_name("back.bp"), force=True)


def write_sparse(path: str, length: int) -> None:
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", ROW, shape=(length,), start=(length // 2,))


def plot(path: str, _size: int) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
        bp5.cli.main(["plot", path, "a", "-o", f"{path}/a.png"])
    assert Path(path, "a.png").exists()


def time_action(name: str, path: str, size: int) -> Cost:
    return measure(partial(globals()[name], path, size))


def timed(action: Callable[[str, int], None]) -> Callable[[Path, int], Any]:
    return partial(heat, time_action, action.__name__)


class Dimension(NamedTuple):
    usual: int
    phases: dict[str, Callable[[Path, int], Any]]
    """They run in this order, on one dataset."""
    prepare: Callable[[Any, int], None] = lambda path, _size: remove(path)


DIMENSIONS = {
    "steps": Dimension(
        10_000,
        {
            "write": timed(write_steps),
            "read the last": timed(read_last_step),
            "read a scalar of all": timed(read_history),
            "index step by step": timed(index_step_by_step),
            "the first and last in xarray": timed(read_ends_in_xarray),
            "append one": timed(append_step),
        },
    ),
    "variables": Dimension(
        1500,
        {
            "write": timed(write_variables),
            "read": timed(read_variables),
            "read through the steps": timed(read_histories),
        },
    ),
    "attributes": Dimension(2000, {"read": timed(read_attributes)}, write_attributes),
    "blocks": Dimension(
        10_000,
        {
            "write": timed(write_blocks),
            "read": timed(read_blocks),
            "read one by one": timed(read_block_by_block),
            "read row by row": timed(read_row_by_row),
        },
    ),
    "subfiles": Dimension(
        100, {"read": timed(read_subfiles), "append": timed(append_to_subfiles)}, make_subfiles
    ),
    "iterations": Dimension(
        1000,
        {
            "write": partial(heat, race_series.time_writing),
            "read the last": partial(heat, race_series.time_reading),
        },
    ),
    "one-step variables": Dimension(
        1000, {"list the shapes": timed(list_shapes)}, write_brief_variables
    ),
    "overlapping blocks": Dimension(1000, {"query": timed(count_matches)}, write_overlapping),
    "scattered blocks": Dimension(2500, {"reorganize": timed(reorganize)}, write_scattered),
    "meshes": Dimension(500, {"load in xarray": timed(load_in_xarray)}, write_meshes),
    "nested groups": Dimension(
        10, {"convert": timed(convert), "convert back": timed(convert_back)}, write_deep
    ),
    "cells, few written": Dimension(10**11, {"plot": timed(plot)}, write_sparse),
    "MiB": Dimension(256, {"write": timed(write_slabs), "read": timed(read_slabs)}),
}


def costs_at(size: int, dimension: Dimension, path: Path, rounds: int) -> dict[str, Cost]:
    def run(phase: str) -> Any:
        if phase == next(iter(dimension.phases)):
            dimension.prepare(path, size)
        return dimension.phases[phase](path, size)

    return compare({phase: partial(run, phase) for phase in dimension.phases}, rounds)


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    path = scratch / "grown.bp5"
    for unit, dimension in DIMENSIONS.items():
        few, many = dimension.usual, FACTOR * dimension.usual
        small, large = (costs_at(size, dimension, path, rounds) for size in (few, many))
        remove(path)
        for phase in dimension.phases:
            name = f"{few:,} to {many:,} {unit}: {phase}"
            yield from growth(name, small[phase], large[phase], FACTOR)


if __name__ == "__main__":
    main(benchmark)

"""The minimum and maximum that are stored with each block."""

import numpy as np
import pytest

import bp5
from support import DATA
from support.arrays import NATIVE_DTYPES, write_steps

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("blocks", "wanted"),
    [
        ([[NAN, 1, 2, -3]], (-3, 2)),
        ([[1, 2, -3, NAN]], (-3, 2)),
        ([[5, 6, 7], []], (5, 7)),
        ([[NAN], [-5, -6]], (-6, -5)),
        ([[NAN] * 100 + [4] + [NAN] * 100], (4, 4)),
        ([[INF, INF]], (INF, INF)),
        ([[-INF, 0, NAN]], (-INF, 0)),
        ([[NAN] * 100], None),
        ([[]], None),
    ],
)
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "g"])
def test_nan_and_empty_blocks_are_ignored(path, dtype, blocks, wanted):
    with bp5.open(path, "w") as out, out.step() as step:
        for block in blocks:
            step.put("a", np.array(block, dtype), shape=bp5.JOINED)
    with bp5.open(path) as run:
        assert run.steps[0]["a"].minmax == wanted


@pytest.mark.parametrize("dtype", [d for d in NATIVE_DTYPES if d.kind != "c"], ids=str)
def test_extremes_are_found_in_every_vector_lane(path, dtype):
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    size = 150
    with bp5.open(path, "w") as out, out.step() as step:
        for position in range(size):
            block = np.ones(size, dtype)
            block[position], block[position - 1] = limits.min, limits.max
            step.put("a", block, shape=bp5.LOCAL)
    with bp5.open(path) as run:
        found = [block.minmax for block in run.steps[0]["a"].blocks]
    assert found == [(limits.min, limits.max)] * size


def test_a_large_view_counts_only_its_own_cells(path):
    field = np.full((1000, 1000), 99.0)
    inner = field[2:-2, 2:-2]
    inner[...] = NAN
    inner[0, 0], inner[-1, -1] = 3, -4
    write_steps(path, {"a": inner})
    with bp5.open(path) as run:
        assert run.steps[0]["a"].minmax == (-4, 3)


def test_complex_numbers_have_none(path):
    write_steps(path, {"a": [1 + 2j]})
    with bp5.open(path) as run:
        assert run.steps[0]["a"].minmax is None


def test_unknown_if_written_without_statistics(path):
    write_steps(path, {"a": [5.0, 6.0, 7.0]}, stats=False)
    with bp5.open(path) as run:
        assert run.steps[0]["a"].minmax is None
        assert run["a"][0].tolist() == [5, 6, 7]


def test_unknown_if_adios2_stored_none():
    with bp5.open(DATA / "adios2-2.9.2-1rank-nostats.bp") as run:
        array = run.steps[0]["T"]
        assert (array.minmax, array.blocks[0].minmax) == (None, None)

"""merge_blocks changes the blocks, and never a value."""

import numpy as np
import pytest

import bp5
from support import TESTS
from support.arrays import assert_same, box, counting
from support.box_sets import MPI_CASES, parallel_plan, random_boxes
from support.model import predict, write_plan


def assert_same_cells(path, plan):
    """Returns the share of the blocks that is left."""
    before = after = 0
    with bp5.open(path, verify=True) as run:
        for step, planned in zip(run.steps, plan, strict=True):
            for name, prediction in predict(planned).items():
                array, wanted = step[name], prediction.values
                assert_same(array[...], wanted.astype(wanted.dtype.name), name)
                cover = np.zeros(array.shape, int)
                for start, values in prediction.blocks:
                    cover[box(start, values.shape)] += 1
                for block in array.blocks:
                    cover[box(block.start, block.shape)] -= 1
                    assert block.minmax == (block.read().min(), block.read().max())
                assert not cover.any()
                before, after = before + len(prediction.blocks), after + len(array.blocks)
    return after / before


def assert_adios2_reads(adios2, path):
    [steps] = adios2("read_step_by_step", path)
    with bp5.open(path) as run:
        for step, (variables, _) in zip(run.steps, steps, strict=True):
            assert sorted(variables) == sorted(step)
            for name, (whole, *_) in variables.items():
                if "overlap" not in str(step[name].check()):  # ADIOS2 has no rule for those.
                    np.testing.assert_array_equal(whole, step[name][...], name)


@pytest.mark.parametrize(
    "options", [{}, {"compression": "blosc"}, {"aggregation": "DataSizeBased"}], ids=str
)
def test_random_boxes(path, adios2, options):
    plan = [random_boxes(seed) for seed in range(60)]
    write_plan(path, plan, merge_blocks="rank", **options)
    assert assert_same_cells(path, plan) < 0.7
    if "compression" not in options:
        assert_adios2_reads(adios2, path)


def test_random_boxes_across_a_node(mpirun, adios2, tmp_path):
    mpirun(3, TESTS / "support/box_sets.py", tmp_path)
    plan = parallel_plan(3)
    shares = {name: assert_same_cells(tmp_path / f"{name}.bp", plan) for name in MPI_CASES}
    assert shares["node"] == shares["packed"] < shares["two-nodes"] < 1
    for name in ("node", "two-nodes"):
        assert_adios2_reads(adios2, tmp_path / f"{name}.bp")


@pytest.mark.parametrize("copy", [True, False])
def test_the_limit_caps_merged_blocks(path, copy):
    values = counting(64, 64)
    with bp5.open(path, "w", merge_blocks="node", merge_limit="8KB") as out, out.step() as step:
        for start in np.ndindex(8, 8):
            start = 8 * start[0], 8 * start[1]
            step.put("a", values[box(start, (8, 8))], shape=(64, 64), start=start, copy=copy)
        for row in values[:3]:
            step.put("joined", row, shape=bp5.JOINED)
    with bp5.open(path) as run:
        assert [block.read().nbytes for block in run.steps[0]["a"].blocks] == [8192] * 4
        assert len(run.steps[0]["joined"].blocks) == 3
        assert_same(run["a"][0], values)


def test_exact_blocks_are_not_merged_into_lossy_ones(path):
    values = np.sin(counting(2, 999))
    with bp5.open(path, "w", merge_blocks="rank") as out, out.step() as step:
        for row, codec in enumerate([bp5.Zfp(accuracy=0.1), False]):
            step.put("a", values[row : row + 1], shape=(2, 999), start=(row, 0), compression=codec)
    with bp5.open(path) as run:
        assert_same(run["a"][0, 1], values[1])

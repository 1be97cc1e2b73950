"""Mode "a" and `keep_steps`, also in turns with ADIOS2."""

import shutil
from contextlib import nullcontext

import numpy as np
import pytest

import bp5
from support import DATA
from support.arrays import io_counter, linux_only, read_steps, write_steps
from support.counted_steps import (
    add_counted,
    assert_adios2_read,
    cut,
    files_of,
    put_counted,
    read_counted,
    write_counted,
)


def test_appending_creates_a_dataset(path):
    write_counted(path, [0], "a")
    write_counted(path, [1], "a")
    assert read_counted(path) == [0, 1]


@pytest.mark.parametrize(("keep", "kept"), [(0, 0), (9, 3), (-1, 3), (-2, 2), (-9, 0)])
def test_keep_steps_means_what_it_does_in_adios2(path, adios2, keep, kept):
    write_counted(path, range(3))
    theirs = shutil.copytree(path, path.with_stem("theirs"))
    is_beyond = abs(keep) == 9
    with pytest.warns(RuntimeWarning, match="only 3 steps") if is_beyond else nullcontext():
        write_counted(path, [7], "a", keep_steps=keep)
    adios2("write_counting", theirs, 1, "Append", 7, keep)
    assert read_counted(path) == read_counted(theirs) == [*range(kept), 7]


@pytest.mark.parametrize("async_write", [False, True])
def test_keeping_steps_of_a_dataset_that_is_not_there_warns(path, async_write):
    with pytest.warns(RuntimeWarning, match="keep_steps is 5, .* only 0 steps"):
        write_counted(path, [5], "a", keep_steps=5, async_write=async_write)


def test_dropped_steps_free_their_space(path):
    write_counted(path, [0])
    short = files_of(path)
    write_counted(path, [1, 2], "a")
    write_counted(path, [], "a", keep_steps=1)
    assert files_of(path) == short


def test_appending_cuts_away_what_a_crash_left(path):
    crashed = path.with_stem("crashed")
    with bp5.open(path, "w") as out:
        add_counted(out, [0])
        sound = files_of(path)
        with out.step() as step:
            put_counted(step, 1)
            step["new"] = 1
        shutil.copytree(path, crashed)
    cut(crashed / "md.idx", 1)
    with bp5.open(crashed, "a") as out:
        assert out.step_count == 1
        assert files_of(crashed) == sound


def test_a_power_loss_drops_its_steps_with_a_warning(path):
    with bp5.open(path, "w") as out:
        add_counted(out, range(3))
        crashed = shutil.copytree(path, path.with_stem("crashed"))
    cut(crashed / "data.0", 1)
    with pytest.warns(RuntimeWarning, match="last 1 of 3 steps"):
        write_counted(crashed, [7], "a")
    assert read_counted(crashed) == [0, 1, 7]


@pytest.mark.parametrize("name", ["md.idx", "md.0", "mmd.0", "data.0"])
def test_a_closed_dataset_with_a_damaged_end_is_left_alone(path, name):
    write_counted(path, range(3))
    cut(path / name, 1)
    before = files_of(path)
    with pytest.raises(bp5.DamagedError, match="bp5 repair"):
        bp5.open(path, "a")
    assert files_of(path) == before


def test_adios2_steps_that_have_lost_their_index_are_left_alone(path):
    shutil.copytree(DATA / "adios2-2.12.1-1rank-kinds.bp", path)
    (path / "md.idx").write_bytes(b"")
    before = files_of(path)
    with pytest.raises(bp5.DamagedError, match=r"md\.idx is empty"):
        bp5.open(path, "a")
    assert files_of(path) == before
    assert not bp5.verify(path).ok


def test_a_dtype_holds_across_runs(path):
    write_steps(path, {"v": np.zeros(4)})
    with bp5.open(path, "a") as out, out.step() as step:
        with pytest.raises(TypeError, match="float64"):
            step["v"] = np.ones(4, "f4")
        step["v"] = np.ones(2)
    assert read_steps(path) == [{"v": [0] * 4}, {"v": [1] * 2}]


def test_bp5_and_adios2_take_turns(path, adios2):
    adios2("write_counting", path, 3)
    write_counted(path, [10, 11], "a", keep_steps=2)
    adios2("write_counting", path, 2, "Append", 20, 3)
    write_counted(path, [30], "a")
    numbers = [0, 1, 10, 20, 21, 30]
    assert read_counted(path) == numbers
    assert_adios2_read(*adios2("read_counting", path), numbers, [10, 30])
    result = bp5.verify(path)
    assert (result.findings, result.bytes_unchecked) == ([], 4 * 16)


@pytest.mark.parametrize("name", ["2ranks-killed", "4ranks-append", "1rank-kinds", "4ranks-struct"])
def test_appending_keeps_what_adios2_wrote(path, name):
    def contents(step):
        arrays = {n: a.blocks if a.shape is None else [a] for n, a in step.items()}
        return {n: [part.read() for part in parts] for n, parts in arrays.items()}

    original = DATA / f"adios2-2.12.1-{name}.bp"
    shutil.copytree(original, path)
    with bp5.open(path, "a") as out, out.step() as step:
        step["added"] = [1, 2]
    with bp5.open(original) as before, bp5.open(path) as after:
        for old, new in zip(before.steps, after.steps[:-1], strict=True):
            np.testing.assert_equal(contents(new), contents(old))
        assert after.steps[-1]["added"][...].tolist() == [1, 2]


@linux_only
def test_appending_reads_only_the_index_the_formats_and_the_last_step(path):
    count = 20_000
    write_steps(path, *({"a": np.array([n, n])} for n in range(count)))
    size = {file.name: file.stat().st_size for file in path.iterdir()}
    before = io_counter("rchar")
    with bp5.open(path, "a") as out, out.step() as step:
        step["a"] = np.array([-1, -1])
    beyond_index = io_counter("rchar") - before - size["md.idx"]
    assert beyond_index < 20_000 < min(size["md.0"], size["data.0"]) / 10
    with bp5.open(path) as run:
        assert run["a"][-2:, 0].tolist() == [count - 1, -1]

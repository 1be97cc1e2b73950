"""After a restart or a replacement, whatever was opened before gives its own values or raises."""

import contextlib
import copy
import pickle
import shutil

import numpy as np
import pytest
import xarray

import bp5
from support import DATA
from support.arrays import assert_same


def write(path, values, mode="w", **options):
    with bp5.open(path, mode, **options) as out:
        for value in values:
            with out.step() as step:
                step["t"], step["a"] = float(value), np.full(100, float(value))


def restart(path, **options):
    write(path, range(102, 108), "a", keep_steps=2, **options)


def replace(path, **options):
    write(path, range(100, 108), **options)


def raises_if_not(wanted, read):
    with contextlib.suppress(bp5.DamagedError):
        assert_same(np.asarray(read()), wanted)


@pytest.fixture
def old(path):
    write(path, range(5))
    return path


CHANGES = pytest.mark.parametrize("change", [restart, replace])


@CHANGES
def test_a_follower_notices(old, change):
    with bp5.open(old, "a") as live, bp5.open(old) as run:
        steps = run.follow(timeout=2)
        assert [float(next(steps)["t"]) for _ in range(5)] == [0, 1, 2, 3, 4]
        live.close()
        change(old)
        with pytest.raises(bp5.DamagedError, match="after it was opened"):
            next(steps)


@CHANGES
@pytest.mark.parametrize("checksums", [True, False])
def test_what_is_held_never_shows_the_new_run(path, change, checksums):
    write(path, range(5), checksums=checksums)
    run = bp5.open(path)
    array, variable = run.steps[4]["a"], run["a"]
    block = array.blocks[0]
    assert array[0] == 4
    change(path, checksums=checksums)
    for read in (lambda: array[:3], lambda: block[:3], lambda: variable[4, :3]):
        raises_if_not(np.full(3, 4.0), read)
    raises_if_not(np.arange(5.0), lambda: run["t"][:])


@CHANGES
def test_what_reopens_raises(old, change):
    with bp5.open(old) as run:
        pickles = [pickle.dumps(held) for held in (run, run["a"], run.steps[4]["a"])]
    query = bp5.query(old, "a > 2")
    dataset = xarray.open_dataset(old, engine="bp5")
    change(old)
    reads = [run.reopen, lambda: copy.deepcopy(run), query.count, dataset["a"].load]
    for read in [*reads, *(lambda data=data: pickle.loads(data) for data in pickles)]:
        with pytest.raises(bp5.DamagedError, match="cut back or replaced"):
            read()


def test_an_identity_survives_appending_and_copying(old):
    with bp5.open(old, "a") as out:
        out.attrs["late"] = 1
    with bp5.open(old) as run:
        pickled = pickle.dumps(run["a"])
    write(old, [5], "a")
    shutil.copytree(old.rename(old.with_name("moved")), old)
    assert_same(pickle.loads(pickled)[:, 0], np.arange(5.0))
    assert_same(run.reopen(steps=[-1])["t"][:], np.array([5.0]))


@pytest.mark.parametrize("name", ["bp5-format-1.bp", "adios2-2.12.1-4ranks-append.bp"])
def test_steps_of_other_writers_are_told_apart_too(path, name):
    shutil.copytree(DATA / name, path)
    with bp5.open(path) as run:
        pickled, count = pickle.dumps(run), len(run.steps)
    with bp5.open(path, "a") as out, out.step() as step:
        step["new"] = 1
    assert len(pickle.loads(pickled).steps) == count
    with bp5.open(path, "a", keep_steps=1) as out:
        for number in range(50):
            with out.step() as step:
                step[f"new{number}"] = np.ones(9)
    with pytest.raises(bp5.DamagedError, match="cut back or replaced"):
        pickle.loads(pickled)


@pytest.mark.parametrize("chunks", [{}, -1])
def test_dask_tells_the_runs_apart(old, chunks):
    before = xarray.open_dataset(old, engine="bp5", chunks=chunks).persist()
    write(old, [102, 103, 104], "a", keep_steps=2)
    change = xarray.open_dataset(old, engine="bp5", chunks=chunks) - before
    assert change["t"].values.tolist() == change["a"].values[:, 0].tolist() == [0, 0, 100, 100, 100]


@pytest.mark.parametrize("name", ["s.bp", "s_%T.bp"])
def test_a_series_does_not_mix_with_its_replacement(tmp_path, name):
    def write_series(first):
        with bp5.Series(tmp_path / name, "w") as series:
            for index in range(12):  # More members than stay open.
                with series.iterations[index] as iteration:
                    iteration.meshes["a"] = np.full(4, first + index, "f8")

    write_series(0)
    series, dataset = (
        bp5.Series(tmp_path / name),
        xarray.open_dataset(tmp_path / name, engine="bp5"),
    )
    write_series(100)
    for index in range(12):
        raises_if_not(np.full(4, index, "f8"), lambda i=index: series.iterations[i].meshes["a"][:])
    with pytest.raises(bp5.DamagedError):
        dataset["a"].load()


def test_a_conversion_that_follows_stops_at_a_restart(old, tmp_path):
    live = bp5.open(old, "a")

    def progress(done, _):
        if done == 5 and not live.closed:
            live.close()
            restart(old)

    with pytest.raises(bp5.DamagedError):
        bp5.convert(old, tmp_path / "run.h5", follow=True, timeout=5, progress=progress)
    assert not (tmp_path / "run.h5").exists()

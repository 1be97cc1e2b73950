"""Reruns whose metadata are those of the run before: what exactly raises, and what stays."""

import copy
import pickle
import shutil

import numpy as np
import pytest
import xarray as xr

import bp5
from support import DATA
from support.arrays import io_counter, linux_only

LENGTH = 20_000
GONE = "cut back|replaced"


def values_of(n):
    """Their min and max do not depend on `n`, so neither does a step's metadata."""
    return np.concatenate([[0, 999], np.full(LENGTH - 2, n)])


def write(path, numbers, mode="w", **options):
    with bp5.open(path, mode, **options) as out:
        for n in numbers:
            with out.step() as step:
                step["a"] = values_of(n)


def restart(path, **options):
    write(path, [101, 102], "a", keep_steps=1, **options)


def replace(path, **options):
    write(path, [100, 101, 102], **options)


def delete_and_write(path, **options):
    shutil.rmtree(path)
    replace(path, **options)


RERUNS = pytest.mark.parametrize("rerun", [restart, replace, delete_and_write])


@pytest.fixture
def run_path(path):
    write(path, range(3))
    return path


@pytest.mark.parametrize(
    "options", [{}, {"checksums": False}, {"checksums": False, "compression": "bzip2"}], ids=str
)
def test_a_cut_step_raises_and_a_kept_one_stays(path, options):
    write(path, range(3), **options)
    with bp5.open(path) as held, bp5.open(path) as untouched:
        array, variable = held.steps[2]["a"], held["a"]
        assert array[5] == 2
        restart(path, **options)
        for read in (
            lambda: array[5],
            lambda: array[...],
            lambda: array.blocks[0][5:7],
            lambda: list(array.read_pieces(100)),
            lambda: array.read_async(5).result(),
            lambda: variable[:, 5],
            lambda: untouched.steps[1]["a"],
            held.refresh,
        ):
            with pytest.raises(bp5.DamagedError, match="cut back"):
                read()
        assert variable[0, 5] == untouched.steps[0]["a"][5] == 0


def test_a_flattened_dataset_notices_the_cut_of_any_step(path):
    def write_cells(numbers, mode, **options):
        with bp5.open(path, mode, checksums=False, **options) as out:
            for n in numbers:
                with out.step() as step:
                    step.put("a", [n], shape=(2,), start=(step.index,))

    write_cells([0, 1], "w", flatten_steps=True)
    with bp5.open(path) as run:
        array = run.steps[0]["a"]
        write_cells([7], "a", keep_steps=1)
        with pytest.raises(bp5.DamagedError, match="cut back"):
            array[:]


@pytest.mark.parametrize("length", [1, 5000])  # Large metadata are read piecemeal.
def test_attributes_are_not_those_of_a_restart(path, length):
    def write_attrs(n, mode, **options):
        with bp5.open(path, mode, **options) as out:
            with out.step() as step:
                step["a"], step.attrs["n"] = [0], np.full(length, n)
            out.attrs["end"] = n

    write_attrs(1, "w")
    with bp5.open(path) as touched, bp5.open(path) as untouched:
        assert touched.steps[0].attrs_set()["n"][0] == 1
        write_attrs(2, "a", keep_steps=0)
        for read in (lambda: untouched.steps[0].attrs["n"], lambda: untouched.closing_attrs):
            with pytest.raises(bp5.DamagedError, match="cut back"):
                read()
        if length == 1:
            assert touched.steps[0].attrs["n"] == [1]
        else:
            with pytest.raises(bp5.DamagedError, match="cut back"):
                touched.steps[0].attrs["n"]


def test_closing_attributes_that_appending_has_moved_need_a_refresh(path):
    with bp5.open(path, "w") as out:
        out.step().commit()
        out.attrs["end"] = 1
    with bp5.open(path) as run:
        write(path, [1], "a")
        with pytest.raises(bp5.DamagedError, match="refresh"):
            run.attrs["end"]
        run.refresh()
        assert run.attrs["end"] == 1


def reopeners(path):
    """Each opens the dataset by its path, and gives the 2 in the last step."""
    with bp5.open(path) as run:
        step, variable = run.steps[2], run["a"]
        array = step["a"]
        pickles = [pickle.dumps(each) for each in (run, step, variable, array, array.blocks[0])]
        lazy = bp5.to_dask(array)
        lazy_variable = pickle.dumps(bp5.to_dask(variable))
    dataset, query = xr.open_dataset(path, engine="bp5", cache=False), bp5.query(path, "a == 2")
    dataset.close()
    return [
        lambda: pickle.loads(pickles[0])["a"][2, 5],
        lambda: pickle.loads(pickles[1])["a"][5],
        lambda: pickle.loads(pickles[2])[2, 5],
        lambda: pickle.loads(pickles[3])[5],
        lambda: pickle.loads(pickles[4])[5],
        lambda: copy.deepcopy(step)["a"][5],
        lambda: run.reopen()["a"][2, 5],
        lambda: lazy[5].compute(scheduler="sync"),
        lambda: pickle.loads(lazy_variable)[2, 5].compute(scheduler="sync"),
        lambda: dataset["a"][2, 5].item(),
        lambda: pickle.loads(pickle.dumps(dataset))["a"][2, 5].item(),
        lambda: next(query.cells()).values["a"][0],
    ]


@RERUNS
def test_nothing_reopens_another_run(run_path, rerun):
    reads = reopeners(run_path)
    rerun(run_path)
    for read in reads:
        with pytest.raises(bp5.DamagedError, match=GONE):
            read()


def test_an_identity_survives_appending_and_copying(run_path):
    with bp5.open(run_path, "a") as out:
        out.attrs["end"] = 1
    reads = reopeners(run_path)
    write(run_path, [3, 4], "a")
    write(run_path, [5], "a", keep_steps=3)
    copied = shutil.copytree(run_path, run_path.with_stem("copy"))
    shutil.rmtree(run_path)
    copied.rename(run_path)
    assert [read() for read in reads] == [2] * len(reads)


def test_the_steps_of_adios2_are_told_by_their_metadata(path, adios2):
    adios2("write_counting", path, 3)
    with bp5.open(path) as run:
        array, pickled = run.steps[2]["a"], pickle.dumps(run)
        adios2("write_counting", path, 1, "Append", 3)
        write(path, [], "a")
        assert array[0] == pickle.loads(pickled)["a"][2, 0] == 2
        adios2("write_counting", path, 3, "Append", 101, 1)
        for read in (lambda: array[0], lambda: run.steps[1]["a"], lambda: pickle.loads(pickled)):
            with pytest.raises(bp5.DamagedError, match="cut back"):
                read()


def test_a_dataset_of_the_first_release_has_an_identity(path):
    shutil.copytree(DATA / "bp5-format-1.bp", path)
    with bp5.open(path) as run:
        array = run.steps[1]["field"]
        write(path, [1], "a")
        assert array[0, 0] == run.reopen().steps[1]["field"][0, 0] == 1
        restart(path)
        for read in (lambda: array[0, 0], run.reopen):
            with pytest.raises(bp5.DamagedError, match="cut back"):
                read()


@linux_only
def test_only_an_unverified_read_costs_one_more(run_path):
    def reads_in(action):
        start, before = io_counter("syscr"), io_counter("syscr")
        action()
        return io_counter("syscr") - before - (before - start)

    with bp5.open(run_path) as run:
        array = run.steps[0]["a"]
        assert reads_in(lambda: run.steps[1]["a"]) == 1
        assert reads_in(lambda: array[...]) == 1  # The values with their checksums.
        assert reads_in(lambda: array[5]) == 2  # The value and the trailer.


def write_series(path, indices, value, mode="w", **options):
    with bp5.Series(path, mode, **options) as series:
        for index in indices:
            with series.iterations[index] as iteration:
                iteration.meshes["a"] = values_of(value)


SERIES = pytest.mark.parametrize("name", ["s.bp", "s_%T.bp"])


@SERIES
@pytest.mark.parametrize("options", [{}, {"mode": "a", "resume_at": 0}], ids=str)
def test_a_series_does_not_mix_runs(tmp_path, name, options):
    write_series(path := tmp_path / name, range(12), 1)  # More members than stay open.
    dataset, query = xr.open_dataset(path, engine="bp5"), bp5.query(path, "a == 1")
    with bp5.Series(path) as series:
        listed = series.iterations[1].meshes["a"]
        assert listed.attributes
        for index in range(3, 12):
            assert series.iterations[index].attributes
        write_series(path, range(1, 12), 2, **options)
        for read in (
            lambda: listed[5],
            lambda: series.iterations[2].meshes["a"][5],
            lambda: dataset["a"].values,
            query.count,
        ):
            with pytest.raises(bp5.DamagedError, match=GONE):
                read()


@pytest.mark.parametrize("options", [{}, {"mode": "a", "resume_at": 0}], ids=str)
def test_a_follower_of_members_notices_another_run(tmp_path, options):
    write_series(path := tmp_path / "s_%T.bp", range(2), 1)
    with bp5.Series(path, "read_linear") as series:
        iterations = series.read_iterations()
        assert [next(iterations).meshes["a"][5] for _ in range(2)] == [1, 1]
        write_series(path, range(1 if options else 0, 3), 2, **options)
        with pytest.raises(bp5.DamagedError, match=GONE):
            next(iterations)


def test_a_follower_of_members_may_delete_what_it_has_read(tmp_path):
    write_series(path := tmp_path / "s_%T.bp", [0], 1)
    with bp5.Series(path, "read_linear") as series:
        iterations = series.read_iterations()
        assert next(iterations).meshes["a"][5] == 1
        write_series(path, [1], 2, "a")
        shutil.rmtree(tmp_path / "s_0.bp")
        assert [iteration.meshes["a"][5] for iteration in iterations] == [2]


def lazy_a(path, as_tree):
    if not as_tree:
        return xr.open_dataset(path, engine="bp5", chunks={})["a"]
    tree = xr.open_datatree(path, engine="bp5", chunks={})
    return tree["1/meshes/a"] if "1" in tree else tree["a"]


@pytest.mark.parametrize("as_tree", [False, True])
@pytest.mark.parametrize("name", ["run.bp", "s.bp", "s_%T.bp"])
def test_dask_keys_change_with_the_run(tmp_path, name, as_tree):
    path = tmp_path / name
    write(path, [1, 1]) if name == "run.bp" else write_series(path, range(2), 1)
    before = lazy_a(path, as_tree).persist(scheduler="sync")
    if name == "run.bp":
        write(path, [5], "a", keep_steps=1)
    else:
        write_series(path, [1], 5, "a", resume_at=0)
    assert (lazy_a(path, as_tree) - before).values.ravel()[-1] == 4


def test_loaded_values_need_no_bp5_to_be_unpickled(run_path):
    with xr.open_dataset(run_path, engine="bp5") as dataset:
        pickled = pickle.dumps(dataset["a"].variable.load())
    assert b"bp5.analysis" not in pickled
    assert pickle.loads(pickled)[2, 5] == 2


@pytest.mark.parametrize("expression", ["t < 50", "t > 50", "a > 1000"])
@pytest.mark.parametrize("length", [1, 3])
def test_a_query_does_not_answer_for_another_run(path, expression, length):
    def write_times(times):
        with bp5.open(path, "w") as out:
            for time in times:
                with out.step() as step:
                    step["t"], step["a"] = time, [20 * time]

    write_times([1, 2, 60])
    query = bp5.query(path, expression)
    write_times([3, 70, 4][:length])
    with pytest.raises(bp5.DamagedError, match=GONE):
        query.count()


def test_the_attributes_of_replaced_members_are_not_silently_empty(tmp_path):
    write_series(path := tmp_path / "s_%T.bp", range(2), 1)
    with bp5.Series(path) as series:
        write_series(path, range(2), 2)
        with pytest.raises(bp5.DamagedError, match=GONE):
            series.attrs["openPMD"]


@pytest.mark.parametrize("name", ["BP3", "BP4"])
def test_older_formats_are_told_apart(path, name):
    def copy_of(stored):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        (shutil.copytree if stored.is_dir() else shutil.copy)(stored, path)

    stored = sorted((DATA / "legacy").glob("*.bp"))
    first, *_, last = (p for p in stored if (run := bp5.open(p)).format == name and run.steps)
    copy_of(first)
    run = bp5.open(path)
    copy_of(first)
    assert len(run.reopen().steps) == len(run.steps)
    copy_of(last)
    with pytest.raises(bp5.DamagedError, match=GONE):
        run.reopen()

"""xarray datasets go to BP5, and come back identical."""

import pickle
import tracemalloc

import dask.array
import numpy as np
import pytest
import xarray as xr
from xarray.testing import assert_equal, assert_identical

import bp5
from support.labelled import climate, random_dataset


def test_values_attributes_and_encodings_come_back(path):
    bp5.from_xarray(climate(), path, step_dim="time")
    found = xr.open_dataset(path)
    assert_identical(found, climate())
    assert {name: v.dtype for name, v in found.items()} == {
        n: v.dtype for n, v in climate().items()
    }
    wanted = climate()["T"].encoding
    assert {key: found["T"].encoding[key] for key in wanted} == wanted
    with bp5.open(path) as run:
        assert (run["T"].shape, run["T"].dtype, run["lat"].steps) == ((4, 2, 3), "i2", [0])
        assert run.attrs["station"] == ["Köln", "Oslo"]


@pytest.mark.parametrize("seed", range(40))
def test_random_datasets_come_back_identical(path, seed):
    dataset, step_dim = random_dataset(seed)
    bp5.from_xarray(dataset.chunk(2) if seed % 2 else dataset, path, step_dim)
    assert_identical(xr.open_dataset(path), dataset)


def test_lazy_indexing_with_the_steps_on_another_axis(path):
    cube = xr.Dataset({"v": (("y", "time", "x"), np.arange(60.0).reshape(3, 4, 5))})
    bp5.from_xarray(cube, path, "time")
    for found in (
        xr.open_dataset(path),
        pickle.loads(pickle.dumps(xr.open_dataset(path, chunks={}))),
    ):
        for index in [{"y": 1}, {"time": 2}, {"y": 0, "time": [3, 0], "x": slice(1, None, 2)}]:
            assert_identical(found.isel(index), cube.isel(index))


def test_chosen_steps_keep_what_was_written_once(path):
    bp5.from_xarray(climate(), path, "time")
    assert_identical(xr.open_dataset(path, steps="2:3"), climate().isel(time=[2, 3]))
    assert_identical(xr.open_dataset(path, steps=2), climate().isel(time=2))


def test_other_calendars_bytes_and_empty_arrays(path):
    time = xr.date_range("0001-02-29", periods=3, calendar="360_day", use_cftime=True)
    parts = {
        "code": ("time", np.array([b"a", b"\xff", b""])),
        "none": (("time", "k"), np.ones((3, 0))),
    }
    dataset = xr.Dataset(parts | {"words": ("k", np.array([], "U"))}, {"time": time})
    bp5.from_xarray(dataset, path, "time")
    assert_identical(xr.open_dataset(path), dataset)


def test_appending_in_the_stored_encoding(path):
    bp5.from_xarray(climate([0]), path, "time", "a")
    later = climate([1, 2, 50])
    later["T"].encoding = {}
    bp5.from_xarray(later, path, mode="a")
    assert_identical(xr.open_dataset(path), climate([0, 1, 2, 50]))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d.drop_vars("rain"), "in all steps or in none"),
        (lambda d: d.assign(more=d["rain"]), "in all steps or in none"),
        (lambda d: d.assign_coords(lat=[1, 2]), "differs from the stored"),
        (lambda d: d.assign(rain=d["rain"].T), "has the axes"),
        (lambda d: d.assign(rain=d["rain"] + 0.5), "stored as int64"),
        (lambda d: d.assign(T=d["T"].assign_attrs(units="degC")), "units would be both"),
        (lambda d: d.assign_coords(time=d["time"] + np.timedelta64(1, "ms")), "one encoding"),
    ],
)
@pytest.mark.filterwarnings("ignore:Times can't be serialized")
def test_what_does_not_fit_is_not_appended(path, change, words):
    bp5.from_xarray(climate(), path, "time")
    with pytest.raises((ValueError, TypeError), match=words):
        bp5.from_xarray(change(climate([7])), path, mode="a")
    assert_identical(xr.open_dataset(path), climate())


@pytest.mark.parametrize(
    ("dataset", "words"),
    [
        (xr.Dataset({1: 2}), "must be renamed"),
        (xr.Dataset({"a": 1}, attrs={"a/b": 2}), "taken for something else"),
        (xr.Dataset({"a": 1}, attrs={"b": None}), "attribute 'b'"),
        (xr.Dataset({"a": ("x", np.array(["b", 1], object))}), "among its texts"),
        (xr.Dataset({"a": ("x", np.array([{}, {}]))}), "cannot hold the dtype object"),
    ],
)
def test_what_bp5_cannot_hold_leaves_the_old_dataset(path, dataset, words):
    bp5.from_xarray(climate(), path)
    with pytest.raises((ValueError, TypeError), match=words):
        bp5.from_xarray(dataset, path)
    assert_identical(xr.open_dataset(path), climate())


def test_a_dataset_can_replace_the_one_that_it_is_read_from(path):
    bp5.from_xarray(climate(), path, "time")
    bp5.from_xarray(xr.open_dataset(path, chunks={}).isel(lon=[2]), path, "time")
    assert_equal(xr.open_dataset(path), climate().isel(lon=[2]))


@pytest.mark.parametrize("step_dim", ["time", None])
def test_dask_arrays_go_chunk_by_chunk(path, monkeypatch, step_dim):
    monkeypatch.setattr("bp5.analysis._from_xarray._MOST_BYTES", 2**21)
    values = dask.array.random.default_rng(0).random((2, 2048, 2048), chunks=(1, 256, 512))
    dataset = xr.Dataset({"v": (("time", "y", "x"), values)})
    bp5.from_xarray(dataset.isel(x=[0]), path, step_dim)  # That loads the code.
    tracemalloc.start()
    try:
        bp5.from_xarray(dataset, path, step_dim)
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 4
    finally:
        tracemalloc.stop()
    assert_identical(xr.open_dataset(path), dataset)
    assert bp5.open(path).steps[0]["v"].blocks[0].shape[-2:] == (256, 512)


def stepped(values, attrs=None, **encoding):
    return xr.Dataset({"v": xr.Variable("t", values, attrs, encoding)})


def days(*texts):
    return np.array(texts, "M8[ns]")


def in_calendar(name):
    return xr.date_range("2000-01-01", periods=1, calendar=name, use_cftime=True).values


PACKING = {"dtype": "i2", "scale_factor": 0.001, "add_offset": 270.0}


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (stepped([260.0], **PACKING), stepped([400.0])),
        (stepped([260.0], **PACKING), stepped([np.nan])),
        (
            stepped(days("2000"), units="seconds since 1970-01-01", dtype="i4"),
            stepped(days("2050")),
        ),
        (
            stepped(days("2000"), units="days since 1850-01-01", dtype="f4"),
            stepped(days("2000-01-01T00:01")),
        ),
        (stepped(in_calendar("noleap")), stepped(in_calendar("360_day"))),
        (stepped(days("2000")), stepped(np.array([1], "m8[ns]"))),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_values_that_the_stored_encoding_would_garble(path, first, later):
    bp5.from_xarray(first, path, "t")
    with pytest.raises((ValueError, TypeError), match="variable 'v'"):
        bp5.from_xarray(later, path, mode="a")
    assert len(bp5.open(path).steps) == 1


@pytest.mark.parametrize(
    "dataset",
    [
        stepped([True, False]),
        stepped([0.1, np.nan], dtype="f4"),
        stepped([1.0, np.nan], dtype="i2", _FillValue=-1),
        stepped([1.0, np.nan], missing_value=-9.0),
        stepped([1.0, 2.0], {"units": "days since 2000-01-01"}),
        stepped([1.0, 2.0], {"units": "months since 2000-01-01"}),
        stepped([1, -1], {"_FillValue": -1, "scale_factor": 0.5}),
        stepped(days("NaT", "2000"), units="days since 1900-01-01", calendar="standard").chunk(1),
        stepped([1, 2]).assign(c=xr.Variable("x", [0.1], encoding={"dtype": "f4"})),
    ],
)
@pytest.mark.filterwarnings("ignore:.*stays in numbers")
def test_a_dataset_can_be_appended_to_itself(path, dataset):
    bp5.from_xarray(dataset, path, "t")
    once = xr.load_dataset(path)
    bp5.from_xarray(dataset, path, mode="a")
    assert_identical(xr.load_dataset(path).isel(t=[2, 3]), once)


def test_a_stacked_index_says_what_to_do(path):
    with pytest.raises(TypeError, match="reset_index"):
        bp5.from_xarray(climate().stack(cell=("lat", "lon")), path)

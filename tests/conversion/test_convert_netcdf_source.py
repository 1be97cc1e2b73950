"""NetCDF to BP5."""

import netCDF4
import numpy as np
import pytest
import xarray

import bp5
from bp5._base.dimensions import NAMES, STEP_AXIS, STEP_NAME, TEXT_SHAPE, TEXT_TYPE
from support.arrays import DTYPES, assert_same, counting, sample

# netCDF4's extension is built against an older NumPy, which NumPy tolerates.
pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")


def create(path, **dimensions):
    file = netCDF4.Dataset(path, "w")
    for name, length in dimensions.items():
        file.createDimension(name, length)
    return file


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_the_unlimited_dimension_becomes_the_steps(tmp_path, engine):
    variables = {
        "T": (("time", "y", "x"), counting(3, 2, 4).astype("f4"), {"units": "K", "level": 2}),
        "late": (("y", "time"), counting(2, 3).astype("i4")),
        "height": ((), 2.0),
        "note": ("time", ["a", "b", "c"]),
        "tags": (("time", "y"), [["a", "b"], ["c", "d"], ["e", "f"]]),
    }
    dataset = xarray.Dataset(variables, {"time": [5, 6, 7], "y": ["n", "s"]}, {"title": "t"})
    dataset.to_netcdf(tmp_path / "in", engine=engine, unlimited_dims=["time"])
    report = bp5.convert(tmp_path / "in", tmp_path / "out.bp", steps="1:3")
    assert (report.steps, report.findings) == ([1, 2], [])
    with bp5.open(report.target) as run:
        assert sorted(run) == ["T", "height", "late", "note", "time"]
        assert {n: v for n, v in run.attrs.items() if "/" not in n} == {
            STEP_NAME: "time",
            "title": "t",
            "y": ["n", "s"],
            "tags": ["e", "f"],
        }
        assert_same(run["T"][:], dataset["T"].values[1:])
        assert_same(run["late"][:].T, dataset["late"].values[:, 1:])
        attrs = dict(run["T"].attrs)
        assert_same(np.asarray(attrs.pop("_FillValue")), np.array(np.nan, "f4"))
        assert attrs == {NAMES: ["y", "x"], "units": "K", "level": 2}
        assert np.shape(attrs["level"]) == ()
        assert dict(run["late"].attrs) == {NAMES: ["y"], STEP_AXIS: 1}
        assert (list(run["height"].steps), run["height"].attrs[STEP_AXIS]) == ([0], -1)
        assert (run["note"][:].tolist(), dict(run["time"].attrs)) == (["b", "c"], {})
        assert run.steps[0].attrs["tags"] == ["c", "d"]


@pytest.mark.parametrize("length", [2, None])
def test_without_records_there_is_one_step(tmp_path, length):
    with create(tmp_path / "in.nc", t=length, x=3) as file:
        file.createVariable("a", "i4", ("t", "x"))
    with bp5.open(bp5.convert(tmp_path / "in.nc", tmp_path / "out.bp").target) as run:
        assert run["a"].shape == (1, length or 0, 3)
        assert dict(run.attrs) == {f"a/{NAMES}": ["t", "x"], f"a/{STEP_AXIS}": -1}


def test_what_was_not_written_stays_missing(tmp_path):
    with create(tmp_path / "in.nc", time=None, other=None, x=2) as file:
        file.createVariable("long", "i2", ("time", "other"), fill_value=-1)[:3, :2] = 1
        file.createVariable("short", "f4", ("time", "x"), fill_value=-9)[0, 0] = 1
        file.createVariable("narrow", "i2", ("other",), fill_value=-2)[0] = 1
        file.createVariable("bare", "i2", ("time",))
        file.createVariable("words", str, ("time",))[0] = "a"
    report = bp5.convert(tmp_path / "in.nc", tmp_path / "out.bp")
    with bp5.open(report.target) as run:
        assert run["short"][:].tolist() == [[1, -9], [-9, -9], [-9, -9]]
        assert run["narrow"][:].tolist() == [[1, -2]]
        assert run["bare"][:].tolist() == [netCDF4.default_fillvals["i2"]] * 3
        assert run["words"][:].tolist() == ["a", "", ""]
    short, choice = (finding.message for finding in report.findings)
    assert short.startswith("/bare is short")
    assert "'time' is the steps, not 'other'" in choice


def test_too_many_records_stay_an_axis(tmp_path):
    with create(tmp_path / "in.nc", time=None) as file:
        file.createVariable("a", "i4", ("time",), fill_value=-1)[10**9] = 5
    report = bp5.convert(tmp_path / "in.nc", tmp_path / "out.bp")
    assert "stays an axis" in report.findings[0].message
    with bp5.open(report.target) as run:
        assert run["a"][0, -2:].tolist() == [-1, 5]


def test_characters_become_text(tmp_path):
    with create(tmp_path / "in.nc", time=None, x=2, chars=3) as file:
        file.createVariable("x", "S1", ("x", "chars"))[:] = [[b"a", b"b", b""], [b"c", b"", b""]]
        file.createVariable("one", "S1", ("chars",))[:] = [b"\xe9", b"", b""]
        file["one"]._Encoding = "latin-1"
        file.createVariable("each", "S1", ("time", "chars"))[:2, 0] = [b"p", b"q"]
        file.createVariable("letters", "S1", ("x",))[:] = [b"u", b"v"]
        file.setncattr_string("single", "s")
        file.empty = ""
    report = bp5.convert(tmp_path / "in.nc", tmp_path / "out.bp")
    with bp5.open(report.target) as run:
        assert (run.attrs["x"], run.attrs[f"x/{NAMES}"]) == (["ab", "c"], ["x"])
        assert (run["one"][0], run["each"][:].tolist()) == ("é", ["p", "q"])
        assert (run.attrs["letters"], list(run.attrs[f"letters/{TEXT_SHAPE}"])) == (["u", "v"], [2])
        assert (run.attrs["single"], run.attrs["empty"], report.findings) == ("s", "", [])
        assert (run.attrs[f"x/{TEXT_TYPE}"], dict(run["one"].attrs)) == ("S", {STEP_AXIS: -1})


def test_groups_and_a_variable_named_as_another_dimension(tmp_path):
    with create(tmp_path / "in.nc", time=None, x=2, y=3) as file:
        file.createVariable("x", "i4", ("y",))[:] = [1, 2, 3]
        file.createGroup("g").createVariable("a", "i4", ("time", "x"))[:2] = counting(2, 2)
    with bp5.open(bp5.convert(tmp_path / "in.nc", tmp_path / "out.bp").target) as run:
        assert {name: run[name].attrs[NAMES] for name in run} == {"g/a": ["x"], "x": ["y"]}
        assert_same(run["g/a"][:], counting(2, 2).astype("i4"))


def test_many_records_that_share_their_chunks(tmp_path):
    with create(tmp_path / "in.nc", time=None, x=300) as file:
        array = file.createVariable("a", "f8", ("x", "time"), zlib=True, chunksizes=(100, 70))
        array[:, :250] = counting(300, 250)
    target = bp5.convert(tmp_path / "in.nc", tmp_path / "out.bp", memory=2**20).target
    with bp5.open(target) as run:
        assert_same(run["a"][:].T, counting(300, 250).astype("f8"))


def test_converted_netcdf_comes_back(path, tmp_path):
    arrays = {dtype.name: sample(3, dtype) for dtype in DTYPES}
    with bp5.open(path, "w") as out:
        out.attrs.update({"float32/_FillValue": np.float32(-9), "title": "t", "n": 1})
        out.attrs["complex64/_FillValue"] = np.complex64(1 + 2j)
        for n in range(2):
            with out.step() as step:
                for name, values in (arrays | {"growing": counting(n + 1), "s": "é"}).items():
                    step[name] = values
                if n:
                    step["late"] = [n]
    report = bp5.convert(bp5.convert(path, tmp_path / "out.nc").target, tmp_path / "back.bp")
    assert report.findings == []
    with bp5.open(report.target) as back, bp5.open(path) as run:
        assert dict(back.attrs) == dict(run.attrs)
        for ours, theirs in zip(back.steps, run.steps, strict=True):
            assert sorted(ours) == sorted(theirs)
            for name in ours:
                assert_same(np.asarray(ours[name]), np.asarray(theirs[name]))


def test_each_version_is_named_with_its_way_to_bp5(tmp_path):
    netCDF4.Dataset(tmp_path / "old", "w", format="NETCDF3_CLASSIC").close()
    netCDF4.Dataset(tmp_path / "new", "w").close()
    with pytest.raises(bp5.UnsupportedError, match=r"is NetCDF-3.*nccopy -4"):
        bp5.convert(tmp_path / "old", tmp_path / "out.bp")
    with pytest.raises(bp5.NotADatasetError, match=r"is NetCDF-3.*nccopy -4 .*bp5 convert"):
        bp5.open(tmp_path / "old")
    with pytest.raises(bp5.NotADatasetError, match=r"is NetCDF-4.*bp5 convert"):
        bp5.open(tmp_path / "new")

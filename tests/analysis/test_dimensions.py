"""Names of dimensions, and CF's attributes."""

import numpy as np
import pytest
import xarray as xr

import bp5


def write_map(path, steps=2):
    with bp5.open(path, "w") as out:
        out.attrs["lat/units"] = "degrees_north"
        for n in range(steps):
            with out.step() as step:
                if n == 0:
                    step.put("lat", [0.0, 60.0], dims="lat")
                step.put("T", np.full((2, 3), n + 1.0), dims=("lat", "lon"))
                step["other"] = np.ones(2)
    return path


def test_a_coordinate_that_is_written_once_has_no_step_axis(path):
    run = xr.open_dataset(write_map(path))
    weighted = run["T"] * np.cos(np.deg2rad(run["lat"]))
    assert weighted.dims == ("step", "lat", "lon")
    np.testing.assert_allclose(weighted[1, :, 0], [2, 1])
    assert (run["other"].dims, run["T"].attrs) == (("step", "dim_0"), {})
    assert xr.open_dataset(path, steps=1)["T"].sel(lat=60).values.tolist() == [2, 2, 2]
    step = bp5.open(path).steps[1]
    assert (step["T"].dims, step["other"].dims) == (("lat", "lon"), None)


def test_a_coordinate_that_moves_keeps_its_steps(path):
    with bp5.open(path, "w") as out:
        for n in range(2):
            with out.step() as step:
                step.put("z", np.arange(3) + n, dims=["z"])
    assert xr.open_dataset(path).coords["z"].dims == ("step", "z")


@pytest.mark.parametrize(
    ("dims", "error"),
    [(("x",), ValueError), (("x", 1), TypeError), ("xy", ValueError), (3, TypeError)],
)
def test_wrong_names_store_nothing(path, dims, error):
    with bp5.open(path, "w") as out, out.step() as step, pytest.raises(error, match="'v'"):
        step.put("v", np.ones((2, 2)), dims=dims)
    assert (len(run := bp5.open(path)), len(run.attrs)) == (0, 0)


@pytest.mark.parametrize(
    ("key", "value", "dims"),
    [
        ("__xarray_dimensions__", ["x", "y"], ("x", "y")),
        ("dimensions", "x y", ("x", "y")),
        ("dimensions", "kg m/s", ("dim_0", "dim_1")),
        ("__xarray_dimensions__", ["x"], ("dim_0", "dim_1")),
        ("__xarray_dimensions__", [1, 2], ("dim_0", "dim_1")),
    ],
)
def test_the_names_of_other_tools(path, key, value, dims):
    with bp5.open(path, "w") as out, out.step() as step:
        step["n"], step.attrs[f"n/{key}"] = np.ones((2, 3)), value
    assert xr.open_dataset(path)["n"].dims == ("step", *dims)


def test_the_layout_of_xarray_adios2(path, tmp_path):
    with bp5.open(path, "w") as out:
        out.attrs.update({"step_dimension": "t", "x/dimensions": "x", "v/dimensions": "x"})
        for n in range(2):
            with out.step() as step:
                step["t"], step["x"], step["v"] = n / 2, [5, 6], [n, n]
    wanted = xr.Dataset({"v": (("t", "x"), [[0, 0], [1, 1]])}, {"t": [0, 0.5], "x": [5, 6]})
    xr.testing.assert_equal(xr.open_dataset(path), wanted)
    bp5.convert(path, tmp_path / "run.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "run.nc"), wanted)


def test_one_name_for_several_lengths_and_groups(path):
    with bp5.open(path, "w") as out, out.step() as step:
        for group, places in {"a": [1, 2], "b": [3, 4], "c": [5, 6, 7]}.items():
            step.put(f"{group}/x", places, dims="x")
            step.put(f"{group}/v", places, dims="x")
    assert [xr.open_dataset(path)[f"{g}/v"].dims[1] for g in "abc"] == ["x", "x_2", "x_3"]
    tree = xr.open_datatree(path, engine="bp5")
    assert [tree[g]["v"].sel(x=x).item() for g, x in zip("abc", (2, 3, 7), strict=True)] == [
        2,
        3,
        7,
    ]


def test_cf_attributes_are_decoded_unless_that_is_turned_off(path):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("T", np.array([100, -32768], "i2"), shape=(3,))
        step["u"], step["time"] = np.array([1, -9.9e36], "f4"), 36
        out.attrs.update({"T/_FillValue": -32768, "T/scale_factor": 0.01, "T/add_offset": 279.0})
        out.attrs.update({"u/_FillValue": -9.9e36, "time/units": "hours since 2000-01-01"})
    for run in (xr.open_dataset(path), xr.open_datatree(path, engine="bp5")):
        np.testing.assert_allclose(run["T"], [[280, np.nan, np.nan]])
        np.testing.assert_array_equal(run["u"], [[1, np.nan]])
        assert run["time"].values[0] == np.datetime64("2000-01-02T12")
    assert xr.open_dataset(path, decode_times=False)["time"].values[0] == 36
    for keyword in ("mask_and_scale", "decode_cf"):
        assert xr.open_dataset(path, **{keyword: False})["T"].values[0, 0] == 100
    with pytest.raises(TypeError, match="no option 'decode'"):
        xr.open_dataset(path, decode=False)


def test_ls_and_plot_show_the_names(path, cli, tmp_path):
    assert "T float64 2 (lat: 2, lon: 3)" in cli("ls", write_map(path)).rows
    assert cli("ls", path, "--json").json()["variables"]["T"]["dims"] == ["lat", "lon"]
    assert cli("plot", path, "T", "-o", tmp_path / "T.svg").status == 0
    picture = (tmp_path / "T.svg").read_text()
    assert all(f"<!-- {text} -->" in picture for text in ("lat (degrees_north)", "lon", "60"))


@pytest.mark.parametrize(
    ("values", "advice"),
    [
        (np.zeros(2, "M8[s]"), "int64"),
        (np.array(["a", "b"]), "attribute"),
        (np.zeros(2, "i4,f4"), "field"),
    ],
)
def test_a_refused_dtype_says_what_to_do(path, values, advice):
    with bp5.open(path, "w") as out, out.step() as step, pytest.raises(TypeError, match=advice):
        step["v"] = values


@pytest.mark.parametrize(
    "attrs",
    [
        {"units": "seconds since start"},
        {"coordinates": 3},
        {"coordinates": "r z"},
        {"scale_factor": "none"},
    ],
)
@pytest.mark.filterwarnings("ignore:.*stays in numbers")
def test_attributes_that_only_look_like_cf_stay(path, attrs):
    with bp5.open(path, "w") as out, out.step() as step:
        step["T"], step.attrs["coordinates"] = [1.0, 2], "cylindrical"
        step.attrs.update({f"T/{key}": value for key, value in attrs.items()})
    run = xr.open_dataset(path)
    assert (run["T"].values.tolist(), run["T"].attrs) == ([[1, 2]], attrs)
    assert run.attrs == {"coordinates": "cylindrical"}

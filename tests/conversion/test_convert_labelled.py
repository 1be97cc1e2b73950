"""Names of dimensions and missing values, in the form that the targets' readers expect."""

import shutil

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from xarray.testing import assert_equal

import bp5
from support.labelled import climate, random_dataset

READERS = [(".nc", "netcdf4"), (".nc", "h5netcdf"), (".zarr", "zarr"), (".h5", "h5netcdf")]
each_reader = pytest.mark.parametrize(("suffix", "engine"), READERS)


def loaded(path, engine):
    options = {"netcdf4": {"auto_complex": True}, "zarr": {"consolidated": True}}.get(engine, {})
    return xr.load_dataset(path, engine=engine, **options)


@each_reader
@pytest.mark.parametrize("options", [{}, {"follow": True}, {"compression": "gzip"}], ids=str)
def test_a_climate_dataset(path, suffix, engine, options):
    bp5.from_xarray(climate(), path, "time")
    report = bp5.convert(path, path.with_suffix(suffix), **options)
    wanted = climate().transpose("time", ...) if "follow" in options else climate()
    assert_equal(loaded(report.target, engine), wanted)
    assert not report.findings


@pytest.mark.parametrize("suffix", [".nc", ".zarr", ".bp5"])
def test_chosen_steps_and_variables(path, suffix):
    bp5.from_xarray(climate(), path, "time")
    bp5.convert(path, target := path.with_suffix(suffix), steps="2:3", variables=["T", "t*", "l*"])
    assert_equal(xr.load_dataset(target), climate()[["T"]].isel(time=[2, 3]))


@pytest.mark.parametrize("seed", range(25))
def test_random_datasets_go_on_to_netcdf_and_zarr_and_back(path, seed):
    dataset, step_dim = random_dataset(seed)
    bp5.from_xarray(dataset, path, step_dim)
    for suffix, engine in (READERS[seed % 2], READERS[2]):
        there = bp5.convert(path, path.with_suffix(suffix)).target
        assert_equal(loaded(there, engine), dataset)
        bp5.convert(there, path, force=True)
        assert_equal(xr.open_dataset(path), dataset)


def test_netcdf_can_be_appended_to_along_the_steps(path):
    bp5.from_xarray(climate(), path, "time")
    with netCDF4.Dataset(bp5.convert(path, path.with_suffix(".nc")).target, "a") as file:
        assert [name for name, dim in file.dimensions.items() if dim.isunlimited()] == ["time"]
        file["T"][4] = 281
        assert file["T"][3:, 0, 0].tolist() == [283, 281]


def test_hdf5_has_scales_and_labels(path):
    bp5.from_xarray(climate(), path, "time")
    with h5py.File(bp5.convert(path, path.with_suffix(".h5")).target) as file:
        assert [axis.label for axis in file["T"].dims] == ["time", "lat", "lon"]
        assert file["T"].dims[1][0][:].tolist() == [0, 60]
        assert h5py.h5ds.is_attached(file["height"].id, file["lon"].id, 1)


@pytest.mark.parametrize(("suffix", "engine"), READERS[:3])
def test_names_that_collide(path, suffix, engine):
    with bp5.open(path, "w") as out:
        for n in range(2):
            with out.step() as step:
                step.put("z", [n, 9], dims="z")
                step.put("a", [1, 2, 3], dims="z")
                step.put("b", [1], dims="g")
                step.put("g/c", [4, 5], dims="z")
    report = bp5.convert(path, path.with_suffix(suffix))
    found = loaded(report.target, engine)
    assert [found[name].dims[1] for name in "zab"] == ["z", "z_1", "g_1"]
    assert found["z"].values.tolist() == [[0, 9], [1, 9]]
    assert len(report.findings) == 2


@pytest.mark.parametrize(("suffix", "engine"), READERS[:3])
@pytest.mark.parametrize("key", ["_FillValue", "missing_value"])
@pytest.mark.parametrize(
    ("dtype", "fill"), [("f8", np.nan), ("f4", np.array([-999.0])), ("i2", -999), ("u1", 255)]
)
def test_missing_cells_stay_missing(path, suffix, engine, key, dtype, fill):
    with bp5.open(path, "w") as out:
        with out.step() as step:
            step["T"] = np.array([1, np.ravel(fill)[0]], dtype)
        out.attrs[f"T/{key}"] = fill
    found = loaded(bp5.convert(path, path.with_suffix(suffix)).target, engine)
    np.testing.assert_array_equal(found["T"], [[1, np.nan]])


@pytest.mark.parametrize(("suffix", "engine"), READERS[:3])
@pytest.mark.parametrize("key", ["_FillValue", "missing_value"])
def test_gaps_become_the_fill_value(path, suffix, engine, key):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("T", np.array([1], "i4"), shape=(5,))
        step.attrs[f"T/{key}"] = -1
    found = loaded(bp5.convert(path, path.with_suffix(suffix), chunks=[2]).target, engine)
    np.testing.assert_array_equal(found["T"], [[1, *[np.nan] * 4]])


@pytest.mark.parametrize(("suffix", "engine"), READERS[:3])
def test_a_fill_value_that_the_dtype_lacks_is_set_aside(path, suffix, engine):
    with bp5.open(path, "w") as out, out.step() as step:
        step["T"], step.attrs["T/_FillValue"] = [0, 1], 0.5
    report = bp5.convert(path, path.with_suffix(suffix))
    assert loaded(report.target, engine)["T"].values.tolist() == [[0, 1]]
    assert "'x_FillValue'" in str(*report.findings)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_a_finding_tells_where_netcdf4_would_mask_real_values(path, dtype):
    with bp5.open(path, "w") as out, out.step() as step:
        step["v"], step["w"] = (
            np.array([1, netCDF4.default_fillvals[dtype]], dtype),
            np.ones(2, dtype),
        )
    report = bp5.convert(path, path.with_suffix(".nc"))
    with netCDF4.Dataset(report.target) as file:
        is_masked = np.ma.is_masked(file["v"][:])
    assert ["in 'v' for missing" in str(f) for f in report.findings] == [True] * is_masked
    assert is_masked == (dtype[1] != "1")


def test_consolidated_metadata_show_what_the_nodes_do(path):
    with bp5.open(path, "w") as out, out.step() as step:
        for name in ("a/b/c", "a/B/d", "A/x", "a-b/y", "a/z", "top"):
            step[name], step.attrs[f"{name}/unit"] = [1, 2], name
    target = bp5.convert(path, path.with_suffix(".zarr")).target
    one, other = (
        {
            name: node.attrs.asdict()
            for name, node in zarr.open_group(target, mode="r", use_consolidated=use).members(None)
        }
        for use in (True, False)
    )
    assert one == other
    assert len(one) == 11


@pytest.mark.parametrize("suffix", [".h5", ".zarr", ".nc"])
def test_what_cannot_fit_is_refused_but_gaps_take_no_room(path, monkeypatch, suffix):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("sparse", np.ones((4, 4)), shape=(2**20, 2**20))
        step["dense"] = np.ones(2**18)
    usage = shutil.disk_usage(path)._replace(free=2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match="are free"):
        bp5.convert(path, path.with_suffix(suffix))
    assert list(path.parent.iterdir()) == [path]
    bp5.convert(path, path.with_suffix(suffix), variables="sparse")


@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_netcdf_from_xarray_is_identical_in_bp5(path, engine, unlimited):
    climate().to_netcdf(source := path.with_suffix(".nc"), engine=engine, unlimited_dims=unlimited)
    assert len(bp5.convert(source, path).steps) == (4 if unlimited else 1)
    xr.testing.assert_identical(xr.open_dataset(path), xr.load_dataset(source))


@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("version", [2, 3])
def test_zarr_from_xarray_is_identical_in_bp5(path, cli, version):
    climate().to_zarr(source := path.with_suffix(".zarr"), zarr_format=version, consolidated=False)
    assert cli("convert", shutil.make_archive(source, "zip", source), path).status == 0
    xr.testing.assert_identical(xr.open_dataset(path), climate())

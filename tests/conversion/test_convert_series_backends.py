"""A series goes from any backend to any other."""

import itertools

import h5py
import numpy as np
import pytest

import bp5
import bp5.openpmd as io


def write(path):
    with io.Series(path, "w") as series:
        series.author = "me"
        for index in (10, 20):
            iteration = series.iterations[index]
            iteration.time = index / 4
            iteration.meshes["E"] = {"x": np.arange(6.0).reshape(2, 3) + index, "y": 0.5}
            iteration.particles["e"] = {"id": np.arange(3, dtype="u8"), "mass": 2.0}


@pytest.mark.parametrize(
    "names",
    [
        ["a.json", "b.h5", "c.zarr", "d.nc", "e.json", "f.bp"],
        ["a.bp", "b_%T.json", "c_%T.zarr", "d_%T.h5", "e.h5", "f_%T.bp"],
    ],
)
def test_a_chain_of_conversions_changes_nothing(tmp_path, cli, names):
    write(tmp_path / names[0])
    for source, target in itertools.pairwise(names):
        report = bp5.convert(tmp_path / source, tmp_path / target)
        assert (report.steps, report.findings) == ([10, 20], [])
    result = cli("diff", tmp_path / names[0], tmp_path / names[-1])
    assert result.status == 0, result


def test_what_has_no_place_in_a_series_is_named(tmp_path):
    write(tmp_path / "a.h5")
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        for name in ("notes", "data/extra", "data/10/other/x", "data/20/meshes/E/deep/x"):
            file[name] = [1]
    report = bp5.convert(tmp_path / "a.h5", tmp_path / "b.bp")
    assert sorted(finding.message.split()[0] for finding in report.findings) == [
        "/data/10/other/x",
        "/data/20/meshes/E/deep/x",
        "/data/extra",
        "/notes",
    ]


def test_json_takes_no_plain_dataset(path):
    with bp5.open(path, "w") as out, out.step() as step:
        step["x"] = 1
    with pytest.raises(ValueError, match="only an openPMD series"):
        bp5.convert(path, path.with_suffix(".json"))
    assert not path.with_suffix(".json").exists()


def test_nan_in_a_large_json_array_does_not_become_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr("bp5.conversion._sources.tree_array._LEAST_SPARSE_BYTES", 0)
    values = np.array([1, np.nan, np.nan, 4])
    with io.Series(tmp_path / "a.json", "w") as series:
        series.iterations[0].meshes["f"] = values
    bp5.convert(tmp_path / "a.json", tmp_path / "b.bp")
    np.testing.assert_array_equal(io.Series(tmp_path / "b.bp").iterations[0].meshes["f"][:], values)


def test_clongdouble_goes_between_hdf5_and_json(tmp_path):
    values = np.array([1 + 2j, 3 - 4j], "G")
    names = ["a.h5", "b.json", "c.h5"]
    with io.Series(tmp_path / names[0], "w") as series:
        series.set_attribute("root", values[0])
        meshes = series.iterations[0].meshes
        meshes["f"], meshes["constant"] = values, values[1]
    for source, target in itertools.pairwise(names):
        assert not bp5.convert(tmp_path / source, tmp_path / target).findings
    with io.Series(tmp_path / names[-1]) as series:
        meshes = series.iterations[0].meshes
        for found in (meshes["f"][:], [series.attrs["root"], meshes["constant"][0]]):
            np.testing.assert_array_equal(found, values, strict=True)


def test_the_range_is_no_attribute_of_the_series_and_does_not_go_stale(tmp_path):
    write(tmp_path / "a.bp")
    bp5.convert(tmp_path / "a.bp", path := tmp_path / "b.h5")
    with io.Series(path) as series:
        assert "bp5_max" not in series.iterations[10].meshes["E"]["x"].attrs
    with io.Series(path, io.Access.read_write) as series:
        series.iterations[10].meshes["E"]["x"][0, 0] = 99
    with h5py.File(path) as file:
        assert "bp5_max" not in file["data/10/meshes/E/x"].attrs
        assert file["data/20/meshes/E/x"].attrs["bp5_max"] == 25


@pytest.mark.parametrize(("name", "backend"), [("b.zarr", "zarr"), ("b.nc", "hdf5")])
def test_clongdouble_is_narrowed_for_zarr_and_netcdf_with_a_remark(tmp_path, name, backend):
    with io.Series(tmp_path / "a.h5", "w") as series:
        series.iterations[0].meshes["f"] = np.array([1 + 2j], "G") / 3
    report = bp5.convert(tmp_path / "a.h5", tmp_path / name)
    assert any("meshes/f" in str(finding) for finding in report.findings)
    with io.Series(tmp_path / name, options={"backend": backend}) as series:
        found = series.iterations[0].meshes["f"][:]
    np.testing.assert_array_equal(found, np.array([1 + 2j]) / 3, strict=True)


@pytest.mark.parametrize("stem", ["b", "b_%T"])
@pytest.mark.parametrize(("suffix", "backend"), [(".zarr", "Zarr"), (".nc", "HDF5")])
def test_a_converted_series_opens_by_its_extension(tmp_path, stem, suffix, backend):
    write(source := tmp_path / f"a{stem}{suffix}")  # It is BP, whatever its name.
    write(tmp_path / "c.bp")
    bp5.convert(tmp_path / "c.bp", target := tmp_path / f"{stem}{suffix}")
    for path, wanted in [(source, "ADIOS2"), (target, backend)]:
        with io.Series(path) as series:
            assert (series.backend, list(series.iterations)) == (wanted, [10, 20])
            assert series.iterations[20].meshes["E"]["x"][1].tolist() == [23, 24, 25]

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

"""Series in HDF5 and JSON, also those that break the standard in small ways."""

import json
import pickle

import h5py
import numpy as np
import pytest
import xarray as xr

import bp5
import bp5.openpmd as io
from support.arrays import assert_same, counting
from support.small_series import INDICES, write_series
from support.web_server import serving


def new_file(path, **changes):
    file = h5py.File(path, "w")
    root = {"openPMD": "1.1.0", "basePath": "/data/%T/", "iterationEncoding": "groupBased"}
    root |= {"meshesPath": "meshes/", "particlesPath": "particles/"}
    file.attrs.update({name: np.bytes_(text) for name, text in (root | changes).items()})
    return file


@pytest.fixture(params=["run.h5", "out/data_%06T.h5"])
def hdf5(request, path):
    return bp5.convert(write_series(path), path.parent / request.param).target


def test_indexing_is_numpys(hdf5):
    with bp5.Series(hdf5) as series:
        assert (series.backend, list(series.iterations), series.author) == ("HDF5", INDICES, "Zoë")
        component, wanted = series.iterations[50].meshes["E"]["x"], counting(4, 6) + 50
        for index in np.s_[..., 1, (2, 3), ::-2, 1:1, ([3, 0, 3], slice(1, None, 2)), None]:
            assert_same(component[index], wanted[index], str(index))
        assert_same(component.load_chunk(out := np.empty((1, 2)), [2, 1], [1, 2]), out)
        assert out.tolist() == wanted[2:3, 1:3].tolist()


def test_analysis_and_commands_give_what_they_do_for_bp(hdf5, path, cli, tmp_path):
    place = hdf5.parent if "%" in hdf5.name else hdf5
    xr.testing.assert_equal(
        xr.open_dataset(place, engine="bp5").fillna(0), xr.open_dataset(path).fillna(0)
    )
    assert bp5.query(place, "E/x > 110").count() == bp5.query(path, "E/x > 110").count() > 0
    ours, wanted = (bp5.to_dask_dataframe(p, "electrons").compute() for p in (place, path))
    assert ours.equals(wanted)
    assert cli("ls", place).rows[1:] == cli("ls", path).rows[1:]
    assert "block 0: [0:4, 0:6]" in cli("ls", "-lD", place).rows
    assert cli("dump", place, "E/x[1]").rows == cli("dump", path, "E/x[1]").rows
    assert cli("plot", place, "E/x", "-o", tmp_path / "E.png").status == 0


def test_over_http_and_by_an_open_extension(path):
    bp5.convert(write_series(path), path.with_name("copy.h5"))
    with serving(path.parent) as web, bp5.Series(f"{web.url}/copy.%E") as series:
        assert_same(series.iterations[50].meshes["E"]["x"][...], counting(4, 6) + 50)


@pytest.mark.parametrize("name", ["run.bp", "data_%T.bp", "run.h5", "data_%T.h5"])
def test_everything_that_is_read_can_be_pickled(path, name):
    with bp5.Series(bp5.convert(write_series(path), path.parent / "out" / name).target) as series:
        iteration = series.iterations[50]
        assert iteration.meshes["E"]["x"].shape == [4, 6]
        stored = pickle.dumps([series, iteration, iteration.meshes["E"]["x"]])
    series, iteration, component = pickle.loads(stored)
    assert (series.iterations[100].time, iteration.time) == (10, 5)
    assert_same(component[...], counting(4, 6) + 50)


def test_a_pickle_does_not_read_a_file_that_has_changed(path):
    target = bp5.convert(write_series(path), path.with_suffix(".h5")).target
    with bp5.Series(target) as series:
        stored = pickle.dumps(series.iterations[0].meshes["E"]["x"])
    bp5.convert(path, target, steps=[0], force=True)
    with pytest.raises(bp5.DamagedError, match="changed after it was opened"):
        pickle.loads(stored)


def test_a_damaged_member_costs_only_its_iteration(path):
    pattern = bp5.convert(write_series(path), path.with_name("data_%T.h5")).target
    path.with_name("data_50.h5").write_bytes(b"half a file")
    with pytest.warns(RuntimeWarning, match="iteration 50 is skipped"):
        assert list(bp5.Series(pattern).iterations) == [0, 100]


@pytest.mark.parametrize("converts", [False, True])
@pytest.mark.parametrize("folder", ["", "./"])
def test_padded_iterations_that_hold_their_meshes_directly(path, folder, converts):
    with new_file(
        place := path.with_suffix(".h5"), meshesPath=folder, openPMDextension="ED-PIC"
    ) as file:
        file["data/0000000100/Ex"] = [1.0, 2.0]
        file["data/0000000100/particles/e/position/x"] = [3.0]
    with bp5.Series(bp5.convert(place, path).target if converts else place) as series:
        iteration = series.iterations[100]
        assert (series.openPMD_extension, list(iteration.meshes)) == ("ED-PIC", ["Ex"])
        assert iteration.meshes["Ex"][:].tolist() == [1, 2]
        assert iteration.particles["e"].to_df()["position_x"].tolist() == [3]


def test_another_base_path_with_one_species_in_it(path):
    with new_file(
        place := path.with_suffix(".h5"), basePath="/screen/%T/", particlesPath="./"
    ) as file:
        file["screen/7/e/weight"] = np.array([1, 2], ">f4")
    assert bp5.Series(place).iterations[7].particles["e"]["weight"][:].tolist() == [1, 2]
    assert "plain variables" in str(bp5.convert(place, path).findings[0])


def test_one_odd_record_does_not_cost_the_others(path):
    with new_file(place := path.with_suffix(".h5")) as file:
        for name, spacing in {"good": [1, 10, 100], "odd": [1, 2]}.items():
            file[f"data/0/meshes/{name}"] = np.ones((2, 2, 2))
            file[f"data/0/meshes/{name}"].attrs["gridSpacing"] = spacing
        file["data/0/meshes/single"] = 44
        constant = file.create_group("data/0/meshes/flat")
        constant.attrs.update({"value": [2.5], "shape": [3]})
    with pytest.warns(UserWarning, match="'odd'.*describes 2"):
        meshes = xr.open_dataset(place, engine="bp5", steps=0)
    assert {name: v.sum().item() for name, v in meshes.items()} == {
        "good": 8,
        "single": 44,
        "flat": 7.5,
    }


def test_json_in_its_short_form_and_with_nulls(tmp_path):
    meshes = {
        "z": {"datatype": "CFLOAT", "data": [[[0, 1]], [[None, None]]]},
        "n": {"datatype": "ULONG", "data": [2**64 - 1, None]},
        "template": {"datatype": "DOUBLE", "extent": [2]},
    }
    root = {"openPMD": "2.0.0", "basePath": "/data", "iterationEncoding": "variableBased"}
    iteration = {"attributes": {"snapshot": 4, "time": 0.5, "odd": {}}, "meshes": meshes}
    (place := tmp_path / "run.json").write_text(json.dumps({"attributes": root, "data": iteration}))
    with pytest.warns(RuntimeWarning, match="'odd' of /data is left out"):
        found = bp5.Series(place).iterations[4].meshes
    assert found["n"][:].tolist() == [2**64 - 1, 0]
    np.testing.assert_array_equal(found["z"][...], np.array([[1j], [np.nan]], "c8"), strict=True)
    assert found["template"].shape == [2]
    with pytest.raises(bp5.DamagedError, match="template"):
        found["template"][:]


@pytest.mark.parametrize(
    ("name", "content"), [("a.json", "{"), ("a.json", "[]"), ("a.json", "{}"), ("a.h5", "x")]
)
def test_what_is_no_series(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(bp5.Error, match=name):
        io.Series(tmp_path / name)

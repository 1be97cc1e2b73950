"""The xarray backend."""

import pickle

import numpy as np
import pytest
import xarray as xr

import bp5.openpmd as io
from support.analysis import WAKEFIELD, metadata_copy, write_run, write_staggered
from support.arrays import assert_same, counting, write_steps

IRREGULAR = ["x", "local"]
T = 100.0 * np.arange(3)[:, None, None] + counting(4, 6)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("xarray") / "run.bp")


def test_a_plain_dataset(run):
    with pytest.warns(UserWarning, match="left out 'local', 'x'"):
        dataset = xr.open_dataset(run, engine="bp5")
    assert dataset.attrs == {"code": "wake"}
    assert dataset["T"].attrs == {"units": "K", "unit": "K"}
    assert dataset["T"].dims == ("step", "dim_0", "dim_1")
    assert dataset["sometimes"].dims == ("step_2", "dim_0", "dim_1")
    assert dataset["step_2"].values.tolist() == [0, 2]
    assert dataset["label"].values.tolist() == ["n=0", "n=1", "n=2"]
    assert_same(dataset["gappy"][0].values, np.array([np.nan, np.nan, 1, 2, np.nan]))
    assert_same(dataset["sometimes"].sel(step_2=2).values, np.full((4, 6), 2, "i2"))


@pytest.mark.parametrize(
    "index", [np.s_[...], np.s_[1], np.s_[-1, 2, 3], np.s_[::-1, 1::2], np.s_[[2, 0]], np.s_[:0]]
)
def test_indexing_agrees_with_numpy(run, index):
    assert_same(xr.open_dataset(run, drop_variables=IRREGULAR)["T"][index].values, T[index])


def test_opening_reads_no_values(run, tmp_path):
    dataset = xr.open_dataset(metadata_copy(run, tmp_path / "toc.bp"), drop_variables=IRREGULAR)
    assert dataset["time"].values.tolist() == [0, 0.5, 1]
    assert (
        xr.open_dataset(metadata_copy(WAKEFIELD, tmp_path / "toc"), engine="bp5").sizes["x"] == 32
    )


def test_steps_can_be_chosen(run):
    some = xr.open_dataset(run, steps="0:n:2", drop_variables=IRREGULAR)
    assert_same(some["T"].sel(step=2).values, T[2])
    one = xr.open_dataset(run, steps=1, drop_variables="local")
    assert (one["step"].item(), one["label"].item()) == (1, "n=1")
    assert one["x"].values.tolist() == [0, 1, 2]
    assert_same(one["T"].values, T[1])


def test_it_outlives_closing_and_pickling(run):
    with xr.open_dataset(run, drop_variables=IRREGULAR, chunks={}) as dataset:
        assert dataset["T"].chunks == ((1, 1, 1), (2, 2), (6,))
    assert_same(dataset["T"].values, T)
    assert_same(pickle.loads(pickle.dumps(dataset))["T"].values, T)


def test_names_do_not_collide(path):
    write_steps(path, {"step": 5, "dim_0": [1, 2], "/a": [3, 4], "a/b": [5, 6], "a/../c": 7})
    dataset = xr.open_dataset(path)
    assert dataset["step"].values.tolist() == [5]
    assert dataset["dim_0"].dims == dataset["a/b"].dims == ("step_2", "dim_0_2")
    tree = xr.open_datatree(path, engine="bp5", steps=0)
    found = [tree[name].values.tolist() for name in ("step", "a/a", "a/b", "a/__/c")]
    assert found == [5, [3, 4], [5, 6], 7]


def test_a_dataset_without_steps(path):
    write_steps(path)
    assert xr.open_dataset(path).sizes == {"step": 0}


@pytest.mark.parametrize("name", ["run.bp", "run_%T.bp"])
def test_meshes_have_axes_and_units(tmp_path, name):
    with pytest.warns(UserWarning, match="left out 'late'"):
        dataset = xr.open_dataset(write_staggered(tmp_path / name))
    assert dataset["E_x"].dims == ("iteration", "y", "x")
    assert dataset["E_y"].dims == ("iteration", "y", "x_2")
    assert (dataset["E_x"].units, dataset["x"].units) == ("V/m", "m")
    np.testing.assert_allclose(dataset["x"], [0.010, 0.012, 0.014])
    np.testing.assert_allclose(dataset["x_2"], [0.011, 0.013, 0.015])
    np.testing.assert_allclose(dataset["time"], [1e-14, 2e-14])
    assert_same(dataset["E_x"].sel(iteration=20).values, 1e3 * (20 + counting(2, 3)))
    assert_same(dataset["E_y"][:, 1, 2].values, np.float32([-15, -25]))
    assert xr.open_dataset(tmp_path / name, steps=20)["late"].values.tolist() == [1] * 4


def test_warpx_with_a_moving_window():
    dataset = xr.open_dataset(WAKEFIELD, engine="bp5", chunks={})
    assert dataset["z"].dims == ("iteration", "z")
    assert dataset["E_y"].chunks == ((1, 1, 1), (16,) * 4, (16,) * 2)
    with io.Series(WAKEFIELD / "openpmd_%T.bp5") as series:
        mesh, last = series.iterations[60].meshes["E"], dataset["E_y"].sel(iteration=60)
        assert_same(last.values, mesh["y"][...])
        assert_same(last["z"].values, mesh.coordinates("y")["z"])


def test_a_series_as_a_tree():
    tree = xr.open_datatree(WAKEFIELD, engine="bp5")
    assert list(tree.children) == ["0", "30", "60"]
    assert tree["0/particles/electrons"].sizes == {"particle": 0}
    assert tree["60/meshes/rho"].units == "C/m^3"
    beam = xr.open_dataset(WAKEFIELD, engine="bp5", group="30/particles/beam")
    assert beam["momentum_z"].units == "m kg s^-1"
    with io.Series(WAKEFIELD / "openpmd_%T.bp5") as series:
        for name, column in series.iterations[30].particles["beam"].to_df().items():
            assert_same(beam[name].values, column.to_numpy())
    with pytest.raises(KeyError, match="no group '31/meshes'"):
        xr.open_dataset(WAKEFIELD, engine="bp5", group="31/meshes")


def test_a_configuration_does_not_shift_the_steps(run, tmp_path, monkeypatch):
    (config := tmp_path / "bp5.toml").write_text('steps = "1:n:1"')
    monkeypatch.setenv("BP5_CONFIG", str(config))
    with xr.open_dataset(run, drop_variables=IRREGULAR) as dataset:
        assert_same(dataset["T"][0].values, T[0])

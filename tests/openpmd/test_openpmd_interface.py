"""The smaller parts of openPMD-api's interface, and its leniency with options."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import bp5
import bp5.openpmd as io
from support.small_series import write_series

L, M, T = io.Unit_Dimension.L, io.Unit_Dimension.M, io.Unit_Dimension.T


def write_mesh(path, shape=(4, 2), options=None, **properties):
    with io.Series(path, "w", options) as series, series.iterations[0] as iteration:
        iteration.meshes["f"] = np.ones(shape)
        for name, value in properties.items():
            setattr(iteration.meshes["f"], name, value)
    return io.Series(path).iterations[0].meshes["f"]


def test_axes_have_their_own_units(path):
    mesh = write_mesh(
        path, axis_labels=["px", "x"], grid_unit_dimension=[{L: 1, M: 1, T: -1}, {L: 1}]
    )
    assert io.Unit_Dimension.as_maps(mesh.grid_unit_dimension) == [{L: 1, M: 1, T: -1}, {L: 1}]
    found = xr.open_dataset(path)
    assert [found[axis].attrs["units"] for axis in ("px", "x")] == ["m kg s^-1", "m"]


@pytest.mark.parametrize(
    ("geometry", "shape", "labels"),
    [
        ("cartesian", (2, 3, 4), ["x", "y", "z"]),
        ("cartesian", (2,), ["x"]),
        ("thetaMode", (1, 3, 4), ["r", "z"]),
    ],
)
def test_defaults_have_an_entry_for_each_axis(path, geometry, shape, labels):
    mesh = write_mesh(path, shape, geometry=geometry)
    assert mesh.axis_labels == labels
    assert {len(mesh.grid_spacing), len(mesh.grid_global_offset), len(mesh.position)} == {
        len(labels)
    }


@pytest.mark.parametrize(
    ("geometry", "shape", "first"), [("cartesian", (4, 2), 2.5), ("thetaMode", (1, 4, 2), 5)]
)
def test_a_position_of_three_numbers_on_two_axes(path, geometry, shape, first):
    grid = {"axis_labels": ["r", "z"], "grid_spacing": [1, 10], "position": [0, 0.25, 0.5]}
    assert write_mesh(path, shape, geometry=geometry, **grid).coordinates()["z"][0] == first


@pytest.mark.parametrize("name", ["run.bp", "run_%T.bp"])
def test_deleting_an_iteration_before_it_is_stored(tmp_path, capsys, name):
    with io.Series(tmp_path / name, "w") as series:
        first = series.iterations[0]
        first.time, series.iterations[1].time, series.iterations[2].time = 1.0, 2.0, 3.0
        first.meshes["rho"] = np.ones(2)
        del series.iterations[2], series.iterations[0]
        with pytest.raises(io.ErrorWrongAPIUsage, match="has been deleted"):
            first.time = 4.0
        first.close()
        series.iterations[1].close()
        with pytest.raises(io.ErrorWrongAPIUsage, match="is stored"):
            del series.iterations[1]
    assert [(n, it.time) for n, it in io.Series(tmp_path / name).iterations.items()] == [(1, 2)]
    assert capsys.readouterr().err == ""


def test_what_is_being_written_cannot_be_pickled(path):
    with io.Series(path, "w") as series:
        for node in (series, series.iterations[0].meshes):
            with pytest.raises(TypeError, match="cannot be pickled"):
                pickle.dumps(node)


def test_tables_and_dask_arrays(path):
    with io.Series(path, "w") as series, series.iterations[0] as iteration:
        iteration.particles["e"]["w"] = np.array([1.0, 2])
        iteration.particles["e"].set_attribute("particleShape", 3.0)
        joined = iteration.meshes["rows"].reset_dataset(
            io.Dataset("i8", [io.Dataset.JOINED_DIMENSION, 2])
        )
        joined[:, :], joined[:] = [[1, 2]], [[3, 4]]
    series, asked = io.Series(path), {"attributes": ["particleShape"]}
    species = series.iterations[0].particles["e"]
    for table in (
        species.to_df(**asked),
        species.to_dask(**asked).compute(),
        series.to_df("e", **asked),
    ):
        assert table[["w", "particleShape"]].to_numpy().tolist() == [[1, 3], [2, 3]]
    assert series.iterations[0].meshes["rows"].to_dask_array().compute().tolist() == [
        [1, 2],
        [3, 4],
    ]


def test_attributes_are_copied_with_their_types(path, tmp_path):
    source = io.Series(write_series(path)).iterations[50].meshes["E"]
    with io.Series(tmp_path / "copy.bp", "w") as target:
        for name, dtype in source.attribute_dtypes.items():
            target.set_attribute(f"old_{name}", source.get_attribute(name), dtype)
            assert target.attribute_dtypes[f"old_{name}"] == dtype
        assert target.get_attribute("old_axisLabels") == ["x", "z"]


def test_enumerations_by_number():
    assert (io.Geometry(1), io.Iteration_Encoding(1)) == (
        io.Geometry.thetaMode,
        io.Iteration_Encoding.group_based,
    )
    assert io.determine_datatype(np.ones(1, "f4")) == io.Datatype.FLOAT


@pytest.mark.parametrize(
    "adios2",
    [
        {"engine": {"parameters": {"Novelty": "false"}}},
        {"dataset": {"operators": [{"type": "blosc", "parameters": {"novelty": "8"}}]}},
    ],
)
def test_an_unknown_parameter_is_a_warning(path, adios2):
    with pytest.warns(UserWarning, match="novelty.*ignored"):
        assert write_mesh(path, options={"adios2": adios2})[...].sum() == 8


def test_files_of_options(path):
    file = path.with_name("o.json")
    file.write_text('{"iteration_encoding": "group_based"}', encoding="utf-8-sig")
    for options in (file, f"@{file}"):
        assert write_mesh(path, options=options).path == "/data/0/meshes/f"
    file.write_text("// A comment.\n{}")
    with pytest.raises(ValueError, match=r"o\.json"):
        write_mesh(path, options=file)
    with pytest.raises(ValueError, match="operator"):
        write_mesh(path, options='{"adios2": {"dataset": {"operators": [{"type": null}]}}}')


def test_an_unknown_operator_costs_only_the_compression(path):
    options = {"adios2": {"dataset": {"operators": [{"type": "zlib"}]}}}
    with pytest.warns(UserWarning, match="no operator 'zlib'"):
        series = io.Series(path, "w", options)
    with series:
        series.iterations[0].meshes["rho"] = np.ones(2)
    assert io.Series(path).iterations[0].meshes["rho"][:].tolist() == [1, 1]
    with pytest.raises(TypeError, match="no iteration -1"):
        io.Series(path).iterations[-1]


@pytest.mark.parametrize("name", ["run.bp", "data_%T.bp", "run.h5"])
def test_a_cell_of_a_notebook_can_run_twice(tmp_path, name):
    cell = f"import bp5; s = bp5.Series({name!r}, 'a'); s.iterations[n].time = 1.0"
    script = f"""
from IPython import InteractiveShell
shell = InteractiveShell.instance()
for cell in ["n = 1", {cell!r}, "n = 2", {cell!r}, "s.close()"]:
    shell.run_cell(cell).raise_error()
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"IPYTHONDIR": str(tmp_path / "ipython")},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stderr.count("was still open for writing") == 1
    assert list(io.Series(tmp_path / name).iterations) == [1, 2]


def test_an_iteration_can_be_assigned_only_to_its_own_place(path):
    with io.Series(path, "w") as series:
        series.iterations[1] = series.iterations[1]
        with pytest.raises(bp5.UnsupportedError, match="another place"):
            series.iterations[2] = series.iterations[1]
    assert list(io.Series(path).iterations) == [1]


def test_datatypes_by_number():
    kinds = io.Datatype
    assert [kinds(1), kinds(12), kinds(37)] == [kinds.UCHAR, kinds.DOUBLE, kinds.BOOL]
    with pytest.raises(ValueError, match="20"):
        kinds(20)


def test_a_second_handle_shares_everything(path):
    with io.Series(path, "w") as series:
        iteration = io.Iteration(series.iterations[0])
        iteration.meshes["f"] = np.ones(2)
        io.Mesh(iteration.meshes["f"]).grid_unit_SI = 3
        iteration.close()
        assert series.iterations[0].closed
    assert io.Mesh(io.Series(path).iterations[0].meshes["f"]).grid_unit_SI == 3


@pytest.mark.parametrize("name", ["a.bp", "a.h5", "a.json"])
@pytest.mark.parametrize(
    ("declared", "value", "kept"),
    [("i1", "c", np.int8(99)), ("?", True, np.True_), ("u8", 0.25, np.float64(0.25))],
)
def test_constants_that_are_not_plain_numbers_of_their_dtype(tmp_path, name, declared, value, kept):
    with io.Series(tmp_path / name, "w") as series:
        mesh = series.iterations[0].meshes["f"].reset_dataset(io.Dataset(declared, [2]))
        mesh.make_constant(value)
    values = io.Series(tmp_path / name).iterations[0].meshes["f"][:]
    assert (values.dtype, values.tolist()) == (kept.dtype, [kept] * 2)


def test_only_a_constant_can_be_bool(path):
    with io.Series(path, "w") as series, pytest.raises(TypeError, match="bool only for constants"):
        series.iterations[0].meshes["f"] = np.ones(2, bool)
    assert not io.Series(path).iterations[0].meshes["f"].has_values

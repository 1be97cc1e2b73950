"""Writing series in HDF5 and JSON."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from bp5.analysis import differences, open_snapshots
from support.arrays import assert_same
from support.small_series import INDICES, write_series

NAMES = ["run.h5", "data_%03T.h5", "run.json", "data_%T.json"]


@pytest.fixture(params=NAMES)
def place(request, tmp_path):
    return tmp_path / "out" / request.param


def rho_of(place):
    with io.Series(place) as series:
        return {n: it.meshes["rho"][:].tolist() for n, it in series.iterations.items()}


def write_rho(place, mode, values, **options):
    with io.Series(place, mode, **options) as series:
        for index, rho in values.items():
            series.iterations[index].meshes["rho"] = np.array(rho, "f8")


def run_script(folder, body):
    code = f"import os, resource, numpy as np, bp5.openpmd as io\n{body}"
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_it_holds_what_bp5_does(place, path):
    with open_snapshots(write_series(path)) as a, open_snapshots(write_series(place)) as b:
        found = [(d.kind, d.name, d.step) for d in differences(a, b)]
    assert found == [("written", "meshes/E/z", n) for n in INDICES]  # Only BP knows of gaps.
    assert not [name for name in os.listdir(place.parent) if name.startswith(".")]
    with io.Series(place) as series, io.Series(path) as wanted:
        for (name, node), (_, other) in zip(series.walk(), wanted.walk(), strict=True):
            assert node.attribute_dtypes == other.attribute_dtypes, name


def test_every_dtype_and_joined_and_empty_components(place):
    dtypes = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16", "g"]
    wanted = {dtype: np.arange(6).reshape(2, 3).astype(dtype) for dtype in dtypes}
    wanted |= {"largest": np.array([2**64 - 1], "u8"), "odd": np.array([np.nan, -0.0, 5e-324])}
    with io.Series(place, "w") as series, series.iterations[0] as iteration:
        for name, values in wanted.items():
            iteration.meshes[name] = values
            iteration.set_attribute(name, values.ravel())
        iteration.meshes["none"].make_empty("f4", 2)
        species = iteration.particles["e"]
        species["id"].reset_dataset(io.Dataset("u8", [io.Dataset.JOINED_DIMENSION]))
        species["id"].store_chunk(np.array([1, 2]))
        species["id"].store_chunk(np.array([3]))
        species["mass"] = 2.0
    iteration = io.Series(place).iterations[0]
    for name, values in wanted.items():
        np.testing.assert_array_equal(iteration.meshes[name][...], values, strict=True)
        np.testing.assert_array_equal(iteration.attrs[name], values.ravel(), strict=True)
    assert iteration.meshes["none"].shape == [0, 0]
    assert iteration.particles["e"].to_df().to_dict("list") == {"id": [1, 2, 3], "mass": [2] * 3}


def test_appending_replacing_and_resuming(place):
    write_rho(place, "w", {0: [0], 10: [1], 20: [2]})
    write_rho(place, "a", {10: [5, 6], 30: [3]})
    assert rho_of(place) == {0: [0], 10: [5, 6], 20: [2], 30: [3]}
    write_rho(place, "a", {15: [7]}, resume_at=10)
    assert rho_of(place) == {0: [0], 10: [5, 6], 15: [7]}


def test_an_iteration_that_is_opened_again_keeps_its_chunks(place):
    with io.Series(place, "w") as series:
        rho = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset("f8", [2]))
        rho[0] = 1
        series.iterations[1].meshes["rho"] = np.ones(1)
        rho[1] = 2
        series.iterations[1].close()
        series.author = "late"
    assert rho_of(place) == {0: [1, 2], 1: [1]}
    assert io.Series(place).author == "late"


def test_an_exception_discards_only_the_open_iteration(place):
    write_rho(place, "w", {0: [1]})
    with pytest.raises(ZeroDivisionError), io.Series(place, "a") as series:  # noqa: PT012
        series.iterations[0].meshes["rho"] = np.zeros(1)
        raise ZeroDivisionError
    assert rho_of(place) == {0: [1]}


@pytest.mark.parametrize(
    "ending",
    [
        "os._exit(1)",
        "series.iterations[1].meshes['rho'] = np.ones(2**20); os._exit(1)",
        # Each copy in BP5 fits, and the file that gets the second one does not.
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1_200_000,) * 2)\n"
        "series.iterations[1].meshes['rho'] = np.ones(10**6, 'u1')\nseries.close()",
    ],
)
@pytest.mark.parametrize("name", ["run.h5", "run.json"])
def test_a_kill_or_a_full_disk_keeps_the_closed_iterations(tmp_path, name, ending):
    script = f"""
series = io.Series({name!r}, "w")
with series.iterations[0] as iteration:
    iteration.meshes["rho"] = np.ones(10**5)
"""
    done = run_script(tmp_path, script + ending)
    assert done.returncode == 1
    assert ("File too large" in done.stderr) == ("FSIZE" in ending)
    assert rho_of(tmp_path / name) == {0: [1] * 10**5}
    write_rho(tmp_path / name, "a", {2: [2]})
    assert (list(rho_of(tmp_path / name)), os.listdir(tmp_path)) == ([0, 2], [name])


def test_a_second_writer_is_refused(place):
    with io.Series(place, "w"), pytest.raises(bp5.LockedError):
        io.Series(place, "w")


def test_bad_options_and_places_cost_nothing(place):
    write_rho(place, "w", {0: [1]})
    for options, error in [({"compression": "zip"}, ValueError), ({"subfiles": 2}, TypeError)]:
        with pytest.raises(error, match=next(iter(options))):
            io.Series(place, "w", **options)
    assert rho_of(place) == {0: [1]}
    (folder := place.with_name("folder" + place.suffix)).mkdir()
    with pytest.raises(IsADirectoryError):
        io.Series(folder, "w")


def test_compression_is_hdf5s_and_never_adios2s(tmp_path):
    lossy = {"adios2": {"dataset": {"operators": [{"type": "zfp", "parameters": {"rate": "1"}}]}}}
    values = np.random.default_rng(0).random(1000)
    write_rho(place := tmp_path / "run.h5", "w", {0: values}, options=lossy, compression="gzip:1")
    with h5py.File(place) as file:
        assert file["data/0/meshes/rho"].compression == "gzip"
        assert_same(file["data/0/meshes/rho"][:], values)


def test_a_huge_array_with_few_cells_stays_small(tmp_path):
    with io.Series(place := tmp_path / "run.h5", "w") as series:
        series.iterations[0].meshes["rho"].reset_dataset(io.Dataset("f8", [10**6] * 2))[5, 7] = 1
    assert io.Series(place).iterations[0].meshes["rho"][5, 6:9].tolist() == [0, 1, 0]
    assert place.stat().st_size < 2**22


def test_what_json_cannot_hold(tmp_path):
    with pytest.warns(RuntimeWarning, match="rho: JSON has no infinity"):
        write_rho(tmp_path / "run.json", "w", {0: [np.inf]})
    with io.Series(tmp_path / "run.json", "w") as series:
        series.iterations[0].meshes["attributes"] = np.ones(1)
        with pytest.raises(bp5.UnsupportedError, match="named 'attributes'"):
            series.iterations[0].close()


def test_several_ranks_need_only_an_ordinary_h5py(mpirun, place, tmp_path):
    (script := tmp_path / "write.py").write_text(f"""
from mpi4py import MPI
import bp5.openpmd as io
comm = MPI.COMM_WORLD
with io.Series({str(place)!r}, "w", comm) as series:
    for n in range(2):
        rho = series.iterations[n].meshes["rho"].reset_dataset(io.Dataset("f8", [3]))
        rho[comm.rank] = n + comm.rank
with io.Series({str(place)!r}, "r", comm) as series:
    assert series.iterations[1].meshes["rho"][comm.rank] == 1 + comm.rank
""")
    mpirun(3, script)
    assert rho_of(place) == {0: [0, 1, 2], 1: [1, 2, 3]}


def test_the_commands_for_particles_and_comparing(place, path, cli, tmp_path):
    for target in (place, path):
        write_series(target)
    found, wanted = (io.Series(p).iterations[100].particles["electrons"] for p in (place, path))
    assert found.select("x > 7")["x"].tolist() == wanted.select("x > 7")["x"].tolist() != []
    assert cli("plot", place, "electrons", "x:z", "-o", tmp_path / "x.png").status == 0
    assert cli("diff", place, place).status == 0
    assert cli("verify", place).status == 1


def test_the_options_choose_the_extension_and_cannot_make_it_variable_based(tmp_path):
    options = {"backend": "hdf5", "iteration_encoding": "variable_based"}
    with pytest.warns(UserWarning, match="run.h5 is group-based"):
        write_rho(tmp_path / "run.%E", "w", {0: [1], 1: [2]}, options=options)
    assert rho_of(tmp_path / "run.h5") == {0: [1], 1: [2]}


@pytest.mark.parametrize("name", ["a.h5", "a.json"])
def test_clongdouble(tmp_path, name):
    values = np.array([1 + 2j, 3 - 4j], "G")
    with io.Series(tmp_path / name, "w") as series:
        series.set_attribute("root", values[0])
        for index in (0, 1):
            meshes = series.iterations[index].meshes
            meshes["f"], meshes["constant"] = values, values[1]
            meshes["f"].reset_dataset(io.Dataset([4]))[2:] = 2 * values
            meshes["f"].set_attribute("own", values)
    with io.Series(tmp_path / name) as series:
        meshes = series.iterations[1].meshes
        assert list(meshes) == ["constant", "f"]
        found = [
            series.attrs["root"],
            meshes["f"].attrs["own"],
            meshes["f"][:],
            meshes["constant"][0],
        ]
    for one, wanted in zip(
        found, [values[0], values, [*values, *2 * values], values[1]], strict=True
    ):
        np.testing.assert_array_equal(one, wanted, strict=True)


def test_bp5_refuses_clongdouble_at_once(path):
    with io.Series(path, "w") as series:
        with pytest.raises(TypeError, match="BP5 cannot store"):
            series.set_attribute("root", np.clongdouble(1))
        with pytest.raises(TypeError, match="BP5 cannot store"):
            series.iterations[0].meshes["f"].reset_dataset(io.Dataset("G", [1]))


@pytest.mark.parametrize("dtype", ["i4", "f8", "c16"])
def test_json_knows_which_cells_were_written(tmp_path, dtype):
    chunks = [([1, 0], [2, 4]), ([4, 2], [3, 2]), ([6, 0], [4, 1])]
    with io.Series(tmp_path / "a.json", "w") as series:
        mesh = series.iterations[0].meshes["f"].reset_dataset(io.Dataset(dtype, [10, 4]))
        for offset, extent in chunks:
            mesh.store_chunk(np.zeros(extent, dtype), offset)
    found = io.Series(tmp_path / "a.json").iterations[0].meshes["f"].available_chunks()
    assert [chunk[:2] for chunk in found] == chunks

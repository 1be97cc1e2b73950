"""openPMD series to HDF5 and Zarr, and back."""

import threading

import h5py
import pytest

import bp5
import bp5.openpmd as io
from support.conversion_checks import (
    assert_same_dataset,
    assert_same_series,
    assert_tree_holds_series,
)
from support.small_series import INDICES, fill, write_series


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("series") / "run.bp")


@pytest.mark.parametrize("name", ["all.h5", "out_%04T.h5", "all.zarr"])
def test_there_and_back(source, tmp_path, name):
    report = bp5.convert(source, tmp_path / name)
    assert (report.steps, report.findings) == (INDICES, [])
    if "%" not in name:
        assert_tree_holds_series(source, report.target)
    back = bp5.convert(report.target, tmp_path / ("back_%T.bp" if "%" in name else "back.bp"))
    assert back.findings == []
    assert_same_series(back.target, source)


PEERS = """
import sys
import openpmd_api as io
from openpmd_validator.check_h5 import check_file
from openpmd_viewer import OpenPMDTimeSeries

folder = sys.argv[1]
for name in ("all.h5", "files/out_0.h5", "files/out_100.h5"):
    assert check_file(f"{folder}/{name}")[0] == 0
for name in ("all.h5", "files/out_%T.h5"):
    series = io.Series(f"{folder}/{name}", io.Access.read_only)
    assert list(series.iterations) == [0, 50, 100]
    assert series.iterations[50].get_attribute("flag") is True
    values = series.iterations[50].meshes["E"]["x"].load_chunk()
    series.flush()
    assert values[1, 2] == 58
viewer = OpenPMDTimeSeries(f"{folder}/files", backend="h5py", check_all_files=False)
assert viewer.get_field("E", "x", iteration=100)[0][1, 2] == 108
"""


def test_the_validator_the_api_and_the_viewer_accept_the_hdf5(source, tmp_path, python):
    bp5.convert(source, tmp_path / "all.h5")
    bp5.convert(source, tmp_path / "files/out_%T.h5")
    python(PEERS, tmp_path)


def test_hdf5_from_openpmd_api_becomes_a_series(tmp_path, python):
    code = """
import sys, numpy as np, openpmd_api as io
series = io.Series(sys.argv[1], io.Access.create)
iteration = series.iterations[7]
iteration.set_attribute("flag", True)
rho = iteration.meshes["rho"]
rho.reset_dataset(io.Dataset(np.dtype("c16"), [3]))
rho.store_chunk(np.arange(3) * 1j)
mass = iteration.particles["e"]["mass"]
mass.reset_dataset(io.Dataset(np.dtype("f4"), [5]))
mass.make_constant(np.float32(2))
series.close()
"""
    python(code, tmp_path / "in.h5")
    with io.Series(bp5.convert(tmp_path / "in.h5", tmp_path / "out.bp").target) as series:
        iteration = series.iterations[7]
        assert iteration.get_attribute("flag") is True
        assert iteration.meshes["rho"][:].tolist() == [0, 1j, 2j]
        assert iteration.particles["e"]["mass"][:].tolist() == [2] * 5


def test_bp5_to_bp5_keeps_the_series_and_its_gaps(source, tmp_path):
    assert_same_dataset(bp5.convert(source, tmp_path / "copy.bp").target, source, blocks=True)
    files = bp5.convert(source, tmp_path / "out_%T.bp").target
    assert_same_series(files, source)
    with io.Series(files) as series:
        chunks = series.iterations[50].meshes["E"]["z"].available_chunks()
        assert [(chunk.offset, chunk.extent) for chunk in chunks] == [([1, 2], [2, 3])]


def test_choosing_iterations_and_records(source, tmp_path):
    report = bp5.convert(source, tmp_path / "out.h5", steps="0:n:100", variables="*/position")
    with h5py.File(report.target) as file:
        assert list(file["data"]) == ["0", "100"]
        assert list(file["data/100/fields"]) == list(file["data/0/particles"]) == []
        assert list(file["data/100/particles/electrons"]) == ["position"]
    with h5py.File(bp5.convert(source, tmp_path / "plain.h5", plain=True).target) as file:
        assert file["data/fields/E/x"].shape == (3, 4, 6)


def test_a_folder_names_its_series_and_a_damaged_member_is_an_error(tmp_path, cli):
    (tmp_path / "diags").mkdir()
    write_series(tmp_path / "diags/run_%T.bp")

    def run(*words):
        return cli("convert", tmp_path / "diags", tmp_path / "out_%T.h5", *words)

    def written():
        return sorted(path.name for path in tmp_path.glob("out*"))

    assert (run().status, written()) == (0, ["out_0.h5", "out_100.h5", "out_50.h5"])
    assert run("--steps", "50").status == 1
    assert (run("--steps", "50", "--force").status, written()) == (0, ["out_50.h5"])
    (tmp_path / "diags/run_100.bp/md.0").write_bytes(b"")
    status, _, errors = run("--force")
    assert (status, written()) == (1, ["out_50.h5"])
    assert "run_100.bp" in errors.splitlines()[-1]


@pytest.mark.parametrize("name", ["run.bp", "run_%T.bp"])
def test_following(tmp_path, name):
    converted, waited, seen = threading.Semaphore(0), [], {0}
    series = io.Series(tmp_path / name, "w")

    def simulate():
        with series:
            for index in INDICES:
                with series.write_iterations()[index] as iteration:
                    fill(iteration)
                waited.append(converted.acquire(timeout=30))

    def progress(done, _total):
        if (whole := int(done + 1e-6)) not in seen:
            seen.add(whole)
            converted.release()

    (writer := threading.Thread(target=simulate)).start()
    report = bp5.convert(tmp_path / name, tmp_path / "out.h5", follow=True, progress=progress)
    writer.join()
    assert waited == [True] * 3
    assert_tree_holds_series(tmp_path / name, report.target)


def test_on_two_ranks(source, tmp_path, mpirun):
    (script := tmp_path / "script.py").write_text(
        "import sys, bp5\nfrom mpi4py import MPI\n"
        "for old, new in zip(sys.argv[1:], sys.argv[2:]):\n"
        "    bp5.convert(old, new, comm=MPI.COMM_WORLD)\n"
    )
    mpirun(2, script, source, tmp_path / "a.zarr", tmp_path / "b_%T.bp")
    assert_same_series(tmp_path / "b_%T.bp", source)

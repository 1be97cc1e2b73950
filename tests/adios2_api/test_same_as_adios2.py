"""Scripts print and store the same under the real package and under bp5's."""

import os
import sys
from pathlib import Path

import pytest

import bp5
from bp5.analysis import differences, open_snapshots
from support.processes import run_process

SCRIPTS = Path(__file__).with_name("scripts")


def assert_same_datasets(real, own):
    names = sorted(path.name for path in real.iterdir())
    assert sorted(path.name for path in own.iterdir()) == names
    for name in names:
        with open_snapshots(real / name) as one, open_snapshots(own / name) as other:
            assert list(differences(one, other)) == []
        with bp5.open(own / name) as run:
            assert run.format == "BP5"


@pytest.fixture
def folders(tmp_path):
    for name in ("real", "own"):
        (tmp_path / name).mkdir()
    return tmp_path / "real", tmp_path / "own"


@pytest.mark.usefixtures("adios2")
@pytest.mark.parametrize("script", ["streams.py", "bindings.py", "habits.py"])
def test_one_process(folders, script):
    real, own = folders
    wanted = run_process([sys.executable, SCRIPTS / script], cwd=real)
    found = run_process([sys.executable, "-m", "bp5.compat", SCRIPTS / script], cwd=own)
    assert found.splitlines() == wanted.splitlines()
    assert_same_datasets(real, own)


def test_two_ranks(folders, mpirun):
    if not (python := os.getenv("BP5_ADIOS2_PYTHON")):
        pytest.skip("needs ADIOS2 with MPI in BP5_ADIOS2_PYTHON")
    real, own = folders
    launcher = [Path(python).with_name("mpiexec"), "-n", 2]
    wanted = run_process([*launcher, python, "-m", "mpi4py", SCRIPTS / "ranks.py"], cwd=real)
    found = mpirun(2, "-m", "bp5.compat", SCRIPTS / "ranks.py", cwd=own)
    assert found.splitlines() == wanted.splitlines()
    assert_same_datasets(real, own)


@pytest.mark.parametrize("is_own_writer", [True, False])
def test_hdf5_goes_both_ways(tmp_path, is_own_writer):
    if not (python := os.getenv("BP5_ADIOS2_PYTHON")):
        pytest.skip("needs ADIOS2 with HDF5 in BP5_ADIOS2_PYTHON")
    own, real = [sys.executable, "-m", "bp5.compat"], [python]
    run_process([*(own if is_own_writer else real), SCRIPTS / "hdf5.py", "w"], cwd=tmp_path)
    found, wanted = (
        run_process([*way, SCRIPTS / "hdf5.py", "r"], cwd=tmp_path) for way in (own, real)
    )
    assert found.splitlines() == wanted.splitlines()
    assert "[1.0, 2.0, 3.0]" in found
    assert [path.name for path in tmp_path.iterdir()] == ["a.h5"]

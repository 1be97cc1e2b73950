"""Staging ranks. The scenarios, with those of failures, are in `mpi_staging.py`."""

import numpy as np

import bp5
from programs.mpi_staging import LAYOUTS, plan
from support import PROGRAMS, ROOT
from support.layout_checks import assert_adios2_agrees, assert_relaid


def test_three_ranks_write_through_two(mpirun, tmp_path, adios2):
    assert "all scenarios passed" in mpirun(5, PROGRAMS / "mpi_staging.py", tmp_path)
    for name, steps in {"parts": plan(3), "chunks": plan(3)[:-1]}.items():
        with bp5.open(tmp_path / f"{name}.bp") as run:
            assert_relaid(run, steps, **LAYOUTS[name])
        assert_adios2_agrees(adios2, [run.path], steps)


def test_the_example(mpirun, path):
    mpirun(3, ROOT / "docs/examples/staged_heat.py", path)
    with bp5.open(path) as run:
        assert [block.shape for block in run.steps[-1]["T"].blocks] == [(64, 64)] * 4
        np.testing.assert_allclose(run["T"][:].sum(axis=(1, 2)), np.ones(5), rtol=1e-6)
        np.testing.assert_allclose(run["T"][:, 64, 64], 1 / (4 * np.pi * run["time"][:]))
        assert run.attrs["T/unit"] == "K"

"""Staging ranks. The scenarios, with those of failures, are in `mpi_staging.py`."""

import numpy as np
import pytest

import bp5
from programs.mpi_staging import LAYOUTS, SCENARIOS, plan
from support import PROGRAMS, ROOT
from support.layout_checks import assert_adios2_agrees, assert_relaid
from support.scenarios import Outcomes


@pytest.fixture(scope="module")
def outcomes(mpirun, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenarios")
    return Outcomes(mpirun, 5, PROGRAMS / "mpi_staging.py", folder, SCENARIOS)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_on_five_ranks(outcomes, scenario):
    outcomes.assert_passed(scenario)


@pytest.mark.parametrize(("name", "steps"), [("parts", None), ("chunks", -1)])
def test_three_ranks_write_through_two(outcomes, adios2, name, steps):
    with bp5.open(outcomes.folder / "random_boxes_and_every_kind" / f"{name}.bp") as run:
        assert_relaid(run, plan(3)[:steps], **LAYOUTS[name])
    assert_adios2_agrees(adios2, [run.path], plan(3)[:steps])


def test_the_example(mpirun, path):
    mpirun(3, ROOT / "docs/examples/staged_heat.py", path)
    with bp5.open(path) as run:
        assert [block.shape for block in run.steps[-1]["T"].blocks] == [(64, 64)] * 4
        np.testing.assert_allclose(run["T"][:].sum(axis=(1, 2)), np.ones(5), rtol=1e-6)
        np.testing.assert_allclose(run["T"][:, 64, 64], 1 / (4 * np.pi * run["time"][:]))
        assert run.attrs["T/unit"] == "K"


UNENDED = """
import sys, bp5
from mpi4py import MPI
if out := bp5.open_staged(sys.argv[1], comm=MPI.COMM_WORLD, staging_ranks=1):
    sys.stderr = sys.stdout
    with out:
        out.step().commit()
        out.step()["a"] = 1
"""


def test_closing_tells_once_of_a_step_that_has_not_ended(mpirun, tmp_path, path):
    (script := tmp_path / "unended.py").write_text(UNENDED)
    assert mpirun(3, script, path).count(f"bp5: step 1 of {path} is discarded") == 1

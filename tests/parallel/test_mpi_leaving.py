"""No rank waits for one that has left. The ranks' side is `mpi_leaving.py`."""

import pytest

import bp5
from programs.mpi_leaving import SCENARIOS
from support import PROGRAMS
from support.arrays import read_steps
from support.scenarios import Outcomes


@pytest.fixture(scope="module")
def outcomes(mpirun, tmp_path_factory):
    def launch(*arguments, **options):  # Rank 2 is then the only one of its node.
        return mpirun(*arguments, env={"BP5_RANKS_PER_NODE": "2"}, **options)

    folder = tmp_path_factory.mktemp("scenarios")
    return Outcomes(launch, 3, PROGRAMS / "mpi_leaving.py", folder, SCENARIOS)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_on_three_ranks(outcomes, scenario):
    outcomes.assert_passed(scenario)


WITHOUT_WITH = """
import bp5, numpy
from mpi4py.MPI import COMM_WORLD as comm
out = bp5.open("run.bp", "w", comm=comm)
series = bp5.Series("s_%T.bp", "w", comm)
series.iterations[0].meshes["rho"] = numpy.ones(2)
for n in range(2):
    with out.step() as step:
        step["n"] = n
    1 / (comm.rank != 1)
    {then}
"""


def test_an_uncaught_exception_ends_the_job_and_keeps_what_was_flushed(mpirun, tmp_path):
    (tmp_path / "job.py").write_text(WITHOUT_WITH.format(then=""))
    with pytest.raises(pytest.fail.Exception, match=r"(?s)ended with status.*AbortedError"):
        mpirun(2, "job.py", cwd=tmp_path, timeout=30, aborts=False)
    assert read_steps(tmp_path / "run.bp") == [{"n": 0}]
    assert bp5.Series(tmp_path / "s_%T.bp").iterations[0].meshes["rho"][:].tolist() == [1, 1]


def test_open_writers_do_not_keep_mpi4py_from_aborting(mpirun, tmp_path):
    (tmp_path / "job.py").write_text(WITHOUT_WITH.format(then="comm.Barrier()"))
    with pytest.raises(pytest.fail.Exception, match=r"(?s)ended with status.*ZeroDivisionError"):
        mpirun(2, "job.py", cwd=tmp_path, timeout=30)

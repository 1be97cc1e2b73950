"""Fixtures that start other processes, and the Hypothesis settings."""

import os
import shutil
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

from support import PROGRAMS, TESTS  # noqa: E402
from support.adios2_installation import Adios2Installation  # noqa: E402
from support.cli import run_command  # noqa: E402
from support.processes import run_process  # noqa: E402

pytest_plugins = ["support.skips"]

# The programs that tests start use `support` too.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(TESTS), os.getenv("PYTHONPATH")]))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("thorough", max_examples=5000, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def path(tmp_path):
    """Where a test may create a dataset."""
    return tmp_path / "run.bp"


@pytest.fixture
def cli(capsys):
    """`cli(*words)` runs the bp5 command, and returns a `support.cli.Result`."""
    return partial(run_command, capsys)


@pytest.fixture
def plot(cli, monkeypatch):
    """`plot(*words)` returns the main axes of a figure, which is not rendered."""
    from matplotlib.figure import Figure

    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))

    def draw(*arguments):
        assert cli("plot", *arguments).rows
        return figures[-1].axes[0]

    return draw


@pytest.fixture(scope="session")
def python():
    """`python(code, *arguments)` runs code in a fresh interpreter and returns what it prints."""
    return lambda code, *arguments: run_process([sys.executable, "-c", code, *arguments])


@pytest.fixture(scope="session")
def mpirun():
    """`mpirun(ranks, script, *arguments, env=, timeout=, cwd=, aborts=)` returns the output."""
    # The launcher beside the interpreter belongs to the MPI library that mpi4py will load.
    launcher = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if launcher is None or find_spec("mpi4py") is None:
        pytest.skip("needs mpiexec and mpi4py")
    more_ranks_than_cores = {
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }

    def launch(ranks, script, *arguments, env=None, aborts=True, **options):
        # With `-m mpi4py`, an exception on one rank ends the others and leaves none waiting.
        runner = ["-m", "mpi4py"] if aborts else []
        command = [launcher, "-n", ranks, sys.executable, *runner, script, *arguments]
        return run_process(command, env=more_ranks_than_cores | (env or {}), **options)

    return launch


@pytest.fixture(scope="session")
def adios2(tmp_path_factory):
    """`adios2(function, *arguments)` calls a function of `adios2_peer.py` with PyPI's ADIOS2."""
    if find_spec("adios2") is None:
        pytest.skip("needs adios2")
    return Adios2Installation(sys.executable, tmp_path_factory.mktemp("adios2"))


@pytest.fixture(scope="session")
def full_adios2(tmp_path_factory):
    """Like `adios2`, with an ADIOS2 that has MPI, bzip2 and ZFP, which PyPI's lacks."""
    if not (interpreter := os.getenv("BP5_ADIOS2_PYTHON")):
        pytest.skip("needs an ADIOS2 with MPI, bzip2 and ZFP in BP5_ADIOS2_PYTHON")
    return Adios2Installation(interpreter, tmp_path_factory.mktemp("adios2"))


@pytest.fixture(params=["adios2", "full_adios2"])
def each_adios2(request):
    """Runs a test with each of the two installations."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def parallel_output(mpirun, tmp_path_factory):
    """`parallel_output(ranks)` is the folder in which that many ranks ran `mpi_write_plans.py`."""
    folders = {}

    def folder_of(ranks):
        if ranks not in folders:
            folder = tmp_path_factory.mktemp(f"ranks{ranks}-")
            mpirun(ranks, PROGRAMS / "mpi_write_plans.py", folder)
            folders[ranks] = folder
        return folders[ranks]

    return folder_of

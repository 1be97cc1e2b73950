import tomllib

import pytest

import bp5
from support import ROOT

SWEEP = ROOT / "benchmarks/sweep.py"


def test_the_sweep_prints_a_table_that_configures_a_writer(mpirun, tmp_path):
    group, folder, config = 'my "fields"', tmp_path / "scratch", tmp_path / "bp5.toml"
    folder.mkdir()
    arguments = ["--folder", folder, "--group", group, "--mib=1", "--rounds=1"]
    config.write_text(mpirun(2, SWEEP, *arguments))
    assert not list(folder.iterdir())
    best = tomllib.loads(config.read_text())[group]
    assert {"aggregation", "subfiles"} <= best.keys()

    script = tmp_path / "write.py"
    script.write_text(
        "import sys, bp5\n"
        "from mpi4py import MPI\n"
        "path, config, group = sys.argv[1:]\n"
        "with bp5.open(path, 'w', comm=MPI.COMM_WORLD, config=config, group=group) as out:\n"
        "    with out.step() as step:\n"
        "        step.put('a', [MPI.COMM_WORLD.rank], shape=bp5.JOINED)\n"
    )
    mpirun(2, script, folder / "run.bp", config, group)
    assert len(list(folder.glob("run.bp/data.*"))) == best["subfiles"]
    with bp5.open(folder / "run.bp") as run:
        assert run.steps[0]["a"][:].tolist() == [0, 1]


def test_the_sweep_ends_on_all_ranks_if_the_folder_is_missing(mpirun, tmp_path):
    with pytest.raises(pytest.fail.Exception, match=r"(?s)ended with status.*cannot write in"):
        mpirun(2, SWEEP, "--folder", tmp_path / "missing")

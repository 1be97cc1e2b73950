"""profile=True and ``bp5 profile``."""

import json

import numpy as np
import pytest

from support.arrays import write_steps


def test_counters_agree_with_the_files(path):
    write_steps(path, {"a": np.ones((512, 1024))[:, ::2]}, profile=True)
    [rank] = json.loads((path / "profiling.json").read_text())["ranks"]
    stored = sum(file.stat().st_size for file in path.iterdir() if file.suffix != ".json")
    assert rank["bytes"] == stored
    assert rank["write_sizes"]["100K-1M"] == 8
    assert rank["writes"] == sum(rank["write_sizes"].values())
    assert rank["opens"] >= 4
    idle = {name for name, seconds in rank["seconds"].items() if seconds == 0}
    assert idle == {"compression", "waiting"}


def test_the_slowest_rank_is_named(mpirun, tmp_path, path, cli):
    (tmp_path / "job.py").write_text(
        """if True:
        import numpy as np, bp5
        from mpi4py.MPI import COMM_WORLD as comm
        with bp5.open("run.bp", "w", comm=comm, profile=True) as out, out.step() as step:
            step.put("x", np.arange(5000 * comm.rank), shape=bp5.JOINED, compression="bzip2")
        """
    )
    mpirun(2, "job.py", cwd=tmp_path)
    stored = json.loads((path / "profiling.json").read_text())
    busy = [sum(r["seconds"].values()) - r["seconds"]["waiting"] for r in stored["ranks"]]
    assert stored["slowest_rank"] == np.argmax(busy)
    assert stored["ranks"][1]["seconds"]["compression"] > 0
    status, text, _ = cli("profile", path, "--plot", tmp_path / "ranks.png")
    assert status == 0
    assert text.startswith("2 ranks")
    assert f"The slowest is rank {stored['slowest_rank']}" in text
    assert (tmp_path / "ranks.png").read_bytes().startswith(b"\x89PNG")


def test_adios2s_profile(adios2, path, cli):
    adios2("write_counting", path, 3)
    [rank] = cli("profile", path, "--json").json()["ranks"]
    assert rank["bytes"] == 3 * 16 + (path / "md.0").stat().st_size
    assert rank["seconds"]["writing"] > 0


def test_the_loose_json_of_bp4(tmp_path, cli):
    file = tmp_path / "profiling.json"
    file.write_text('[{ "rank": 0, "bytes": 3000, "buffering_mus": 250000,  }]')
    status, text, _ = cli("profile", file)
    assert status == 0
    assert "3.0 kB" in text
    assert "0.2500" in text


@pytest.mark.parametrize("text", ["", "[]", "[1]", '{"ranks": [{}]}'])
def test_other_files_are_refused(tmp_path, cli, text):
    (tmp_path / "a.json").write_text(text)
    cli("profile", tmp_path / "a.json").assert_error("is no profile")


def test_a_dataset_without_a_profile(path, cli):
    write_steps(path)
    cli("profile", path).assert_error("profile=True")

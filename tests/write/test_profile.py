"""profile=True and ``bp5 profile``."""

import json

import numpy as np
import pytest

from bp5.cli import main
from support.arrays import write_steps


def run(capsys, *arguments, status=0):
    with pytest.raises(SystemExit) as exit_:
        main(["profile", *map(str, arguments)])
    assert (exit_.value.code or 0) == status
    return "".join(capsys.readouterr())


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


def test_the_slowest_rank_is_named(mpirun, tmp_path, path, capsys):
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
    text = run(capsys, path, "--plot", tmp_path / "ranks.png")
    assert text.startswith("2 ranks")
    assert f"The slowest is rank {stored['slowest_rank']}" in text
    assert (tmp_path / "ranks.png").read_bytes().startswith(b"\x89PNG")


def test_adios2s_profile(adios2, path, capsys):
    adios2("write_counting", path, 3)
    [rank] = json.loads(run(capsys, path, "--json"))["ranks"]
    assert rank["bytes"] == 3 * 16 + (path / "md.0").stat().st_size
    assert rank["seconds"]["writing"] > 0


def test_the_loose_json_of_bp4(tmp_path, capsys):
    file = tmp_path / "profiling.json"
    file.write_text('[{ "rank": 0, "bytes": 3000, "buffering_mus": 250000,  }]')
    assert "3.0 kB" in (text := run(capsys, file))
    assert "0.2500" in text


@pytest.mark.parametrize("text", ["", "[]", "[1]", '{"ranks": [{}]}'])
def test_other_files_are_refused(tmp_path, capsys, text):
    (tmp_path / "a.json").write_text(text)
    assert "is no profile" in run(capsys, tmp_path / "a.json", status=1)


def test_a_dataset_without_a_profile(path, capsys):
    write_steps(path)
    assert "profile=True" in run(capsys, path, status=1)

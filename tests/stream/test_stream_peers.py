"""Streams between bp5, ADIOS2 2.10 and 2.12, and openPMD-api, all on loopback."""

import os
import sys
from pathlib import Path

import pytest

import bp5
from support import PROGRAMS, ROOT
from support.processes import preloading

_INTERPRETERS = {"2.12": "BP5_ADIOS2_PYTHON", "2.10": "BP5_ADIOS2_2_10_PYTHON"}
ALL_STEPS = "steps [0, 1, 2, 3]"


@pytest.fixture(scope="module")
def loopback(tmp_path_factory):
    """By itself, ADIOS2 listens on every interface, and looks up a host on the internet."""
    env = preloading(ROOT / "benchmarks/loopback.c", tmp_path_factory.mktemp("loopback"))
    return env | {"ADIOS2_IP": "127.0.0.1", "ATOM_SERVER_HOST": "0.0.0.0"}


@pytest.fixture
def peer(start, live, loopback, mpirun):
    def launch(library, role, ranks=1, **settings):
        python = sys.executable if library == "bp5" else os.getenv(_INTERPRETERS[library])
        if not python:
            pytest.skip(f"needs ADIOS2 {library} with MPI in {_INTERPRETERS[library]}")
        own = Path(python).with_name("mpiexec")
        launcher = [own if own.exists() else "mpiexec", "-n", ranks] if ranks > 1 else []
        words = ["bp5" if library == "bp5" else "adios2", role, live.with_suffix("")]
        words += [f"{name}={value!r}" for name, value in settings.items()]
        runner = ["-m", "mpi4py"] if launcher else []
        env = {} if library == "bp5" else loopback
        return start(*launcher, python, *runner, PROGRAMS / "stream_peer.py", *words, env=env)

    return launch


def output_of(process):
    output, errors = process.communicate(timeout=90)
    assert process.returncode == 0, output + errors
    return output


@pytest.mark.parametrize("ranks", [(1, 1), (3, 2)], ids=str)
@pytest.mark.parametrize(
    ("writer", "reader"),
    [("bp5", "bp5"), ("bp5", "2.12"), ("bp5", "2.10"), ("2.12", "bp5"), ("2.10", "bp5")],
)
def test_values_agree(peer, writer, reader, ranks):
    writing = peer(writer, "write", ranks[0])
    assert ALL_STEPS in output_of(peer(reader, "read", ranks[1]))
    output_of(writing)


def test_readers_that_cannot_talk_to_each_other_share_a_compressed_stream(peer):
    writing = peer("bp5", "write", readers=3, compression="bzip2")
    for reading in [peer(library, "read") for library in ("2.10", "2.12", "bp5")]:
        assert ALL_STEPS in output_of(reading)
    output_of(writing)


def test_on_demand_in_both_directions(peer):
    writing = peer("bp5", "write", distribution="on_demand")
    assert ALL_STEPS in output_of(peer("2.12", "read"))
    output_of(writing)
    writing = peer("2.12", "write", StepDistributionMode="OnDemand", operator="bzip2")
    assert ALL_STEPS in output_of(peer("bp5", "read"))
    output_of(writing)


def test_a_step_that_adios2_discards_is_passed_over(peer, live):
    writing = peer("2.12", "write", QueueLimit=1, QueueFullPolicy="Discard")
    with bp5.open(live, timeout=60) as run:
        steps = run.follow(60)
        assert next(steps).index == 0
        assert all(step["number"][()] == step.index for step in steps)
    output_of(writing)


@pytest.mark.parametrize(
    ("setting", "advice"),
    [({"DataTransport": "UCX"}, "DataTransport=WAN"), ({"MarshalMethod": "FFS"}, "Method=BP5")],
)
def test_a_writer_with_other_means_is_told_what_to_change(peer, live, setting, advice):
    peer("2.12", "write", **setting)
    with pytest.raises(bp5.UnsupportedError, match=advice):
        bp5.open(live, timeout=60)


SERIES = """if True:
    import importlib, sys, numpy as np
    io, role, path = importlib.import_module(sys.argv[1]), *sys.argv[2:]
    options = '{"adios2": {"engine": {"parameters": {"DataTransport": "WAN"}}}}'
    access = io.Access.create if role == "write" else io.Access.read_linear
    series = io.Series(path, access, options)
    for index in (10, 20, 30) if role == "write" else ():
        iteration = series.write_iterations()[index]
        iteration.time = index / 4
        parts = [iteration.meshes["E"]["x"]]
        parts += [iteration.particles["e"]["position"]["z"]] if index == 20 else []
        for part in parts:
            part.reset_dataset(io.Dataset(np.dtype("f8"), [3]))
            part.store_chunk(np.arange(3.0) + index)
        iteration.close()
    for iteration in series.read_iterations() if role == "read" else ():
        values = iteration.meshes["E"]["x"].load_chunk()
        series.flush()
        print(iteration.iteration_index, iteration.time, values, list(iteration.particles))
        iteration.close()
    series.close()
"""


@pytest.mark.parametrize(
    ("writer", "reader"),
    [
        ("bp5.openpmd", "bp5.openpmd"),
        ("bp5.openpmd", "openpmd_api"),
        ("openpmd_api", "bp5.openpmd"),
    ],
)
def test_a_series_streams(start, live, loopback, writer, reader):
    pytest.importorskip("openpmd_api")
    writing = start(sys.executable, "-c", SERIES, writer, "write", live, env=loopback)
    lines = output_of(start(sys.executable, "-c", SERIES, reader, "read", live, env=loopback))
    assert [line for line in lines.splitlines() if line[:1].isdigit()] == [
        "10 2.5 [10. 11. 12.] []",
        "20 5.0 [20. 21. 22.] ['e']",
        "30 7.5 [30. 31. 32.] []",
    ]
    output_of(writing)

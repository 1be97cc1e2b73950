"""A stream from one process to another on loopback, beside ADIOS2's SST and bare TCP."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from harness import OURS, Cost, Figure, compare, heat, main, peer, warm_pages

CASES = {"64 MiB": (2**23, 30, 1.2), "64 bytes": (8, 5000, 1.5)}
"""The cells of a step, the steps, and the goal."""
WARM_UP = 3
PARAMETERS = {"DataTransport": "WAN", "QueueLimit": "2", "SpeculativePreloadMode": "Off"}


def steps_of(cells: int, count: int) -> Iterator[Any]:
    values = np.arange(cells, dtype="f8")
    for number in range(WARM_UP + count):
        values[-1] = number
        yield values


def timed(steps: Iterator[Any], count: int) -> Cost:
    """The reader's time for each step. Every reader fills one buffer again and again."""
    times = []
    for number, values in enumerate(steps):
        assert (values[1], values[-1]) == (1, number)
        times.append(time.perf_counter())
    assert len(times) == WARM_UP + count
    return Cost((times[-1] - times[WARM_UP - 1]) / count)


def write_bp5(path: str, cells: int, count: int) -> None:
    import bp5

    with bp5.open(f"{path}.sst", "w", queue_limit=2) as out:
        for values in steps_of(cells, count):
            with out.step() as step:
                step["x"] = values


def read_bp5(path: str, cells: int, count: int) -> Cost:
    import bp5

    out = np.zeros(cells)
    with bp5.open(f"{path}.sst", timeout=60) as run:
        return timed((step["x"].read(out=out) for step in run.follow()), count)


def open_adios2(path: str, mode: str) -> tuple[Any, ...]:
    from adios2 import bindings

    adios = bindings.ADIOS()
    io = adios.DeclareIO("stream")
    io.SetEngine("SST")
    io.SetParameters(PARAMETERS)
    return bindings, adios, io, io.Open(path, getattr(bindings.Mode, mode))


def write_adios2(path: str, cells: int, count: int) -> None:
    _, _adios, io, engine = open_adios2(path, "Write")
    variable = io.DefineVariable("x", np.zeros(1), [cells], [0], [cells])
    for values in steps_of(cells, count):
        engine.BeginStep()
        engine.Put(variable, values)
        engine.EndStep()
    engine.Close()


def read_adios2(path: str, cells: int, count: int) -> Cost:
    bindings, _adios, io, engine = open_adios2(path, "Read")

    def steps(out: Any) -> Iterator[Any]:
        while engine.BeginStep() == bindings.StepStatus.OK:
            engine.Get(io.InquireVariable("x"), out)
            engine.EndStep()
            yield out

    cost = timed(steps(np.zeros(cells)), count)
    engine.Close()
    return cost


def write_tcp(path: str, cells: int, count: int) -> None:
    """It keeps no copy, and answers one request for each step."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        os.symlink(str(server.getsockname()[1]), path)
        with server.accept()[0] as link:
            os.unlink(path)
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for values in steps_of(cells, count):
                link.recv(1)
                link.sendall(values)


def read_tcp(path: str, cells: int, count: int) -> Cost:
    while not os.path.lexists(path):
        time.sleep(0.01)

    def steps(out: Any) -> Iterator[Any]:
        with socket.create_connection(("127.0.0.1", int(os.readlink(path)))) as link:
            for _ in range(WARM_UP + count):
                link.sendall(b"?")
                link.recv_into(out, 0, socket.MSG_WAITALL)
                yield out

    return timed(steps(np.zeros(cells)), count)


def stream(name: str, tools: Path, *arguments: Any) -> Any:
    warm_pages(2**30)
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(heat, globals()[f"write_{name}"], *arguments, tools=tools)
        cost = heat(globals()[f"read_{name}"], *arguments, tools=tools)
        writing.result()
    return cost


def benchmark(scratch: Path, rounds: int) -> Iterator[Figure]:
    library, source = scratch / "loopback.so", Path(__file__).with_name("loopback.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    env = {"LD_PRELOAD": str(library), "ADIOS2_IP": "127.0.0.1", "ATOM_SERVER_HOST": "0.0.0.0"}
    tools = {"bp5": OURS, "adios2": peer("adios2-2.12.1"), "tcp": OURS}
    for title, (cells, count, goal) in CASES.items():
        runs = {n: partial(stream, n, tools[n], scratch / "live", cells, count) for n in tools}
        with mock.patch.dict(os.environ, env):
            ours, theirs, bare = compare(runs, rounds).values()
        for name, cost, wanted in (("bp5", ours, goal), ("bare TCP", bare, None)):
            detail = (
                f"{cost.seconds * 1e6:,.0f} µs against {theirs.seconds * 1e6:,.0f} µs for ADIOS2"
            )
            ratio = theirs.seconds / cost.seconds
            yield Figure(f"Steps of {title}: {name}", ratio, "x", detail, at_least=wanted)


if __name__ == "__main__":
    main(benchmark)

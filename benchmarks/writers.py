"""Each library's fastest way to write a workload from Python, and the timing of it.

Every writer is collective. It writes the blocks once for each item of `steps`.
"""

import importlib
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness import OURS, Cost, heat, measure, peer, remove
from workloads import WORKLOADS, Block

RANKS = 2
COMPUTE_SECONDS = 0.5


def write_bp5(
    path: str,
    comm: Any,
    blocks: list[Block],
    steps: Iterable[int],
    copy: bool = True,
    **options: Any,
) -> None:
    import bp5

    with bp5.open(path, "w", comm=comm, **options) as out:
        for _ in steps:
            with out.step() as step:
                for name, values, shape, start in blocks:
                    if shape:
                        step.put(name, values, shape=shape, start=start, copy=copy)
                    else:
                        step[name] = values


def write_adios2(
    path: str,
    comm: Any,
    blocks: list[Block],
    steps: Iterable[int],
    engine_type: str = "BP5",
    **parameters: str,
) -> None:
    """Through the low-level bindings, with deferred puts."""
    from adios2 import bindings

    adios = bindings.ADIOS(comm)
    io = adios.DeclareIO("out")
    io.SetEngine(engine_type)
    io.SetParameters(parameters)
    variables = {
        name: io.DefineVariable(name, values, shape, start, values.shape)
        for name, values, shape, start in {block.name: block for block in blocks}.values()
    }
    has_many_blocks = len(blocks) > len(variables)
    engine = io.Open(path, bindings.Mode.Write)
    for _ in steps:
        engine.BeginStep()
        lent = []  # ADIOS2 takes only row-major arrays, and reads them when the step ends.
        for name, values, _shape, start in blocks:
            if has_many_blocks:
                variables[name].SetSelection((start, values.shape))
            if not values.flags.c_contiguous:
                values = values.copy("C")
                lent.append(values)
            engine.Put(variables[name], values)
        engine.EndStep()
    engine.Close()


def write_h5py(path: str, comm: Any, blocks: list[Block], steps: Iterable[int]) -> None:
    """With independent MPI-IO. Each variable must have one block per rank."""
    import h5py

    with h5py.File(path, "w", driver="mpio", comm=comm) as file:
        for step in steps:
            group = file.create_group(str(step))
            for block in blocks:
                dataset = group.create_dataset(block.name, block.shape, block.values.dtype)
                dataset[block.region] = block.values


def write_bare(path: str, comm: Any, blocks: list[Block], steps: Iterable[int]) -> None:
    """The floor: the same bytes through write(2), into a file per rank."""
    Path(path).mkdir(exist_ok=True)
    with Path(path, str(comm.rank)).open("wb", buffering=0) as file:
        for _ in steps:
            for block in blocks:
                file.write(block.values.data)


WRITERS: dict[str, Any] = {
    "bp5": write_bp5,
    "adios2": write_adios2,
    "adios2-bp4": partial(write_adios2, engine_type="BP4"),
    "h5py": write_h5py,
    "bare": write_bare,
}


class Job(NamedTuple):
    workload: str
    steps: int
    compute_seconds: float = 0
    """A sleep before each step, which is not counted."""


def check_last_step(path: str, blocks: list[Block], steps: int) -> None:
    import bp5

    with bp5.open(path) as run:
        np.testing.assert_equal(len(run.steps), steps)
        for block in blocks:
            np.testing.assert_array_equal(run.steps[-1][block.name][block.region], block.values)


def write_on_rank(path: str, fields: list[Any], library: str, options: dict[str, Any]) -> Cost:
    from mpi4py import MPI

    job, comm = Job(*fields), MPI.COMM_WORLD
    blocks = WORKLOADS[job.workload](comm.rank, comm.size)
    if library != "bare":
        importlib.import_module(library.partition("-")[0])

    def steps() -> Iterator[int]:
        for step in range(job.steps):
            if job.compute_seconds:
                time.sleep(job.compute_seconds)
            yield step

    cost = measure(lambda: WRITERS[library](path, comm, blocks, steps(), **options), comm)
    if library == "bp5":
        check_last_step(path, blocks, job.steps)
    return Cost(cost.seconds - job.steps * job.compute_seconds, cost.mib)


def tools_for(library: str) -> Path:
    return OURS if library.startswith("bp5") else peer("adios2-2.12.1")


def time_write(path: Path, job: Job, library: str, **options: Any) -> Cost:
    """From opening to closing, in place of whatever is at `path`."""
    remove(path)
    tools = tools_for(library)
    return Cost(*heat(write_on_rank, path, job, library, options, tools=tools, ranks=RANKS))

"""Find the fastest strategy and subfile count for a file system, and print them as TOML.

    mpiexec -n 64 python benchmarks/sweep.py --folder /scratch/me > bp5.toml

Use the ranks and the sizes of the real job. The time of each setting goes to standard error.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from mpi4py import MPI

from workloads import Block
from writers import write_bp5

STRATEGIES = ("EveryoneWrites", "EveryoneWritesSerial", "TwoLevelShm", "DataSizeBased")
WORLD = MPI.COMM_WORLD


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--folder", type=Path, required=True, help="where to write; it is left as it was")
    add("--mib", type=positive, default=64, help="per rank and step (%(default)s)")
    add("--variables", type=positive, default=8, help="which share those bytes (%(default)s)")
    add("--steps", type=positive, default=3, help="(%(default)s)")
    add("--rounds", type=positive, default=3, help="of which the median counts (%(default)s)")
    add("--durable", action="store_true", help="sync each step, to time the device, not its cache")
    add("--group", default="default", help="the name of the table (%(default)s)")
    return parser.parse_args()


def settings_to_try() -> list[dict[str, Any]]:
    """Powers of two, a subfile per node, and one per rank. Collective."""
    nodes = len(set(WORLD.allgather(MPI.Get_processor_name())))
    counts = sorted({nodes, WORLD.size, *(2**n for n in range(WORLD.size.bit_length()))})
    return [
        {"aggregation": strategy, "subfiles": count}
        | ({"aggregators": max(count, nodes)} if strategy == "TwoLevelShm" else {})
        for strategy in STRATEGIES
        for count in counts
    ]


def make_blocks(mib: int, variables: int) -> list[Block]:
    n = mib * 2**20 // 8 // variables
    table = np.random.default_rng(WORLD.rank).random((variables, n))
    shape, start = (WORLD.size * n,), (WORLD.rank * n,)
    return [Block(f"v{i}", row, shape, start) for i, row in enumerate(table)]


def time_setting(folder: Path, blocks: list[Block], steps: int, **options: Any) -> float:
    """The slowest rank's seconds. Collective."""
    WORLD.Barrier()
    began = MPI.Wtime()
    write_bp5(str(folder / "run.bp"), WORLD, blocks, range(steps), config=False, **options)
    seconds: float = WORLD.allreduce(MPI.Wtime() - began, MPI.MAX)
    if WORLD.rank == 0:
        shutil.rmtree(folder / "run.bp")
    return seconds


def sweep(folder: Path, arguments: argparse.Namespace) -> None:
    blocks, settings = make_blocks(arguments.mib, arguments.variables), settings_to_try()
    common = {"copy": False, "durable": arguments.durable}
    rounds = [
        [time_setting(folder, blocks, arguments.steps, **common, **one) for one in settings]
        for _ in range(arguments.rounds)
    ]
    if WORLD.rank > 0:
        return
    medians = [median(times) for times in zip(*rounds, strict=True)]
    ranking = sorted(zip(medians, settings, strict=True), key=lambda pair: pair[0])
    mib = arguments.mib * arguments.steps * WORLD.size
    for seconds, setting in ranking:
        print(f"{seconds:9.3f} s {mib / seconds:9.0f} MiB/s  {setting}", file=sys.stderr)
    # JSON's strings and integers are TOML's too.
    print(f"[{json.dumps(arguments.group, ensure_ascii=False)}]")
    for option, value in ranking[0][1].items():
        print(option, "=", json.dumps(value))


def main() -> None:
    import bp5  # noqa: F401 - or else the first setting would pay for it

    arguments = parse_arguments()
    folder: Path | OSError | None = None
    if WORLD.rank == 0:
        try:
            folder = Path(tempfile.mkdtemp(prefix="bp5-sweep-", dir=arguments.folder))
        except OSError as error:
            folder = error
    folder = WORLD.bcast(folder)
    if not isinstance(folder, Path):
        sys.exit(f"cannot write in {arguments.folder}: {folder}" if WORLD.rank == 0 else 1)
    try:
        sweep(folder, arguments)
    finally:
        if WORLD.rank == 0:
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()

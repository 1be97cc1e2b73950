"""What the benchmarks share: timing in fresh processes, the peers, and the table of results.

Heats run under the peers' interpreters too, so this module needs nothing but NumPy.
"""

import argparse
import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
OURS = Path(sys.executable).parent
PEER_PACKAGES = {
    "adios2-2.12.1": [
        "python=3.12",
        "adios2=2.12.1=mpi_mpich*",
        "h5py=*=mpi_mpich*",
        "mpi4py",
        "pip",
    ],
    "adios2-2.10.2": ["python=3.12", "adios2=2.10.2=mpi_mpich*", "mpi4py"],  # The last with Blosc.
    "warpx": ["warpx=26.10"],
}


class Cost(NamedTuple):
    seconds: float
    mib: float = 0
    """By how much the peak resident size rose."""


@dataclass(frozen=True)
class Figure:
    """One line of the results."""

    name: str
    value: float
    unit: str
    detail: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def goal(self) -> str:
        if self.at_least is not None:
            return f">= {self.at_least:g}"
        return "" if self.at_most is None else f"<= {self.at_most:g}"

    @property
    def verdict(self) -> str:
        """Within a tenth of the goal, which is less than the noise, a figure is "near"."""
        if (goal := self.at_most if self.at_least is None else self.at_least) is None:
            return ""
        lack = self.value - goal if self.at_least is None else goal - self.value
        return "met" if lack <= 0 else "near" if lack <= goal / 10 else "SHORT"

    def __str__(self) -> str:
        value = f"{self.value:9.2f} {self.unit:4}"
        return f"{self.verdict:6}{self.name:56}{value}{self.goal:8} {self.detail}"


def speedup(name: str, ours: Cost, theirs: Cost, peer: str, goal: float | None = None) -> Figure:
    detail = f"{ours.seconds * 1e3:.1f} ms against {theirs.seconds * 1e3:.1f} ms for {peer}"
    return Figure(name, theirs.seconds / ours.seconds, "x", detail, at_least=goal)


def memory(name: str, ours: Cost, theirs: Cost, peer: str, goal: float) -> Figure:
    detail = f"{theirs.mib:.0f} MiB for {peer}"
    return Figure(f"{name}, extra memory", ours.mib, "MiB", detail, at_most=goal)


def growth(name: str, small: Cost, large: Cost, factor: float) -> Iterator[Figure]:
    """Whether `factor` times the work costs at most that many times as much."""
    detail = f"{small.seconds * 1e3:.1f} to {large.seconds * 1e3:.1f} ms"
    yield Figure(f"{name}, time", large.seconds / small.seconds, "x", detail, at_most=factor)
    # Below 1 MiB, the rise in resident size tells more about the allocator than about the work.
    ratio, detail = max(large.mib, 1) / max(small.mib, 1), f"{small.mib:.1f} to {large.mib:.1f} MiB"
    yield Figure(f"{name}, memory", ratio, "x", detail, at_most=factor)


def status_mib(field: str) -> float:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def peak_mib() -> float:
    return status_mib("VmHWM")


def warm_pages(size: int) -> None:
    """A virtual machine is slow to hand out pages that lay unused for a few seconds."""
    np.ones(size, np.uint8)


def measure(action: Callable[[], object], comm: Any = None, result_bytes: int = 0) -> Cost:
    """Run `action` once. With `comm` this is collective, and gives the worst rank's cost."""
    warm_pages(2**31)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_mib()
    if comm is not None:
        comm.Barrier()
    began = time.perf_counter()
    action()
    own = Cost(time.perf_counter() - began, max(0, peak_mib() - before - result_bytes / 2**20))
    return own if comm is None else Cost(*map(max, zip(*comm.allgather(own), strict=True)))


def drop_from_cache(dataset: Path) -> None:
    for file in dataset.iterdir():
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def peer(name: str) -> Path:
    """The programs of a peer's environment, which micromamba makes if it is missing."""
    prefix = Path(os.environ.get("BP5_PEERS", ROOT / "build/peers")).absolute() / name
    if not prefix.exists():
        create = ["micromamba", "create", "-qy", "-p", str(prefix), "-c", "conda-forge"]
        subprocess.run([*create, *PEER_PACKAGES[name]], check=True)
        if "pip" in PEER_PACKAGES[name]:
            subprocess.run([prefix / "bin/pip", "install", "-q", "openpmd-api"], check=True)
    return prefix / "bin"


def heat(function: Callable[..., Any], *arguments: Any, tools: Path = OURS, ranks: int = 0) -> Any:
    """Call `function` in a fresh process, or under mpiexec. Arguments and result pass as JSON."""
    launcher = [shutil.which("mpiexec", path=tools) or "mpiexec", "-n", str(ranks)] if ranks else []
    with tempfile.NamedTemporaryFile("r") as result:
        module = Path(inspect.getfile(function)).stem
        call = json.dumps([module, function.__name__, arguments, result.name], default=str)
        subprocess.run([*launcher, tools / "python", "-B", __file__, call], check=True)
        return json.load(result)


def compare(contenders: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, Cost]:
    """Run the contenders in turn. Each gets its median time and its greatest memory."""
    costs: dict[str, list[Cost]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            costs[name].append(Cost(*run()))
    return {
        name: Cost(median(cost.seconds for cost in runs), max(cost.mib for cost in runs))
        for name, runs in costs.items()
    }


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="where to write; the temporary one by default")
    return parser


def main(benchmark: Callable[[Path, int], Iterable[Figure]]) -> None:
    options = command_line(sys.modules[benchmark.__module__].__doc__).parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        for figure in benchmark(Path(scratch), options.rounds):
            print(figure, flush=True)


def _run_heat(module: str, function: str, arguments: list[Any], result: str) -> None:
    value = getattr(__import__(module), function)(*arguments)
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or mpi.COMM_WORLD.rank == 0:
        Path(result).write_text(json.dumps(value))


if __name__ == "__main__":
    _run_heat(*json.loads(sys.argv[1]))

"""Builds and runs cpp/benchmarks/many_ranks.cpp."""

import resource
import subprocess
from functools import cache
from pathlib import Path

from harness import ROOT, Cost, remove

BUILD = ROOT / "build/benchmarks"


@cache
def program() -> Path:
    settings = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_UNITY_BUILD=ON", "-DBP5_BENCHMARKS=ON"]
    for words in (["-S", f"{ROOT}/cpp", "-GNinja", *settings, "-B"], ["--build"]):
        subprocess.run(["cmake", *words, BUILD], check=True, stdout=subprocess.DEVNULL)
    return BUILD / "many_ranks"


def write_with_many_ranks(
    path: Path, *, nodes: int, ranks_per_node: int, arrays: int, scalars: int, steps: int
) -> list[Cost]:
    """Write a subfile per node. Returns rank 0's processor time and peak heap for each step."""
    remove(path)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # Ranks share a process.
    numbers = map(str, (nodes, ranks_per_node, arrays, scalars, steps))
    lines = subprocess.check_output([program(), path, *numbers], text=True).splitlines()
    return [Cost(float(seconds), int(heap) / 2**20) for seconds, heap in map(str.split, lines)]

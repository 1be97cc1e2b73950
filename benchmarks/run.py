"""Run benchmarks, keep their figures in results.json, and publish those in the manual."""

import importlib
import json
import os
import platform
import subprocess
import tempfile
from dataclasses import asdict
from pathlib import Path

from harness import ROOT, command_line
from report import Result, draw_chart, fill_page

USUAL = (
    "race",
    "network",
    "remote",
    "streams",
    "conversion",
    "small_variables",
    "particles",
    "compression",
    "chunks",
    "codec_choice",
    "aggregation",
    "overlap",
    "layouts",
    "cold_reads",
    "metadata",
    "growth",
)
ON_REQUEST = ("gpu",)
RESULTS = ROOT / "benchmarks/results.json"
PAGES = ("docs/benchmarks.md", "docs/compression.md", "benchmarks/README.md")
CHART = ROOT / "docs/speed.png"


def describe_machine(folder: Path, with_gpu: bool) -> str:
    def ask(*command: str | Path) -> str:
        return subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})

    processor = ask("lscpu").split("Model name:")[1].splitlines()[0].strip()
    file_system = ask("df", "--output=fstype", folder).split()[-1]
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    gpus = ask("nvidia-smi", "--query-gpu=name", "--format=csv,noheader") if with_gpu else ""
    return "".join(f"{gpu}, " for gpu in gpus.splitlines()) + (
        f"{len(os.sched_getaffinity(0))} cores of {processor}, {gib:.0f} GiB, {file_system}, "
        f"Linux {platform.release().split('-')[0]}, Python {platform.python_version()}"
    )


def run(name: str, folder: Path | None, rounds: int) -> Result:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        machine = describe_machine(Path(scratch), with_gpu=name == "gpu")
        result = Result(machine=machine, rounds=rounds, figures=[])
        for figure in importlib.import_module(name).benchmark(Path(scratch), rounds):
            print(figure, flush=True)
            result["figures"].append(asdict(figure))
    return result


def main() -> None:
    parser = command_line(__doc__)
    known = USUAL + ON_REQUEST
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}; by default all but gpu")
    parser.add_argument("--report-only", action="store_true", help="publish the stored figures")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(known)}")
    results = json.loads(RESULTS.read_text())
    for name in () if options.report_only else options.names or USUAL:
        print(f"== {name}", flush=True)
        results[name] = run(name, options.folder, options.rounds)
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")  # A later one may fail.
    for page in (ROOT / name for name in PAGES):
        page.write_text(fill_page(page.read_text(), results))
    draw_chart(results, CHART)


if __name__ == "__main__":
    main()

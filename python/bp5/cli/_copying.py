"""What ``bp5 convert`` and ``bp5 reorganize`` share: the source, the ranks and the report."""

import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from bp5._base.arguments import byte_count
from bp5._base.location import Location
from bp5.cli._describe import count_text
from bp5.cli._errors import CommandError
from bp5.cli._paths import find_dataset, find_patterns
from bp5.cli._terminal import printable, progress_bar

if TYPE_CHECKING:
    from bp5.conversion import Report

# Those of Open MPI, MPICH and its relatives, and srun.
_RANK_COUNTS = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_MOST_LINES = 20
_SHAPES = {"chunks", "decomposition"}


def run_copy(
    title: str, run: Callable[..., "Report"], source: str, target: str, **options: Any
) -> None:
    """Call `bp5.convert` or `bp5.reorganize` on all ranks of a launcher, and report. Collective."""
    comm = _launcher_comm()
    is_root = comm is None or comm.rank == 0
    # A batch system ends a job by this signal, and the partial target should go with it.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with progress_bar(title) if is_root else nullcontext() as progress:
            options |= {name: _parse_shape(options[name]) for name in _SHAPES & options.keys()}
            options["memory"] = byte_count("--memory", options["memory"])
            options["variables"] = options["variables"] or None
            paths = _find_source(source), target
            report = run(*paths, comm=comm, progress=progress, **options)
    except Exception as error:
        if not is_root:
            raise SystemExit(1) from None  # Rank 0 has the cause too, and tells it once.
        if isinstance(error, FileExistsError) and error.strerror:  # It names Python's argument.
            error.strerror = error.strerror.replace("force replaces", "--force replaces")
        raise
    finally:
        signal.signal(signal.SIGTERM, previous)
    if is_root:
        _print_report(report)


def _launcher_comm() -> Any:
    """The world communicator if a launcher has started several ranks. Only then is MPI loaded."""
    counts = (os.environ.get(name, "") for name in _RANK_COUNTS)
    count = next((int(text) for text in counts if text.isdecimal()), 1)
    if count == 1:
        return None
    try:
        from mpi4py import MPI
    except ImportError:
        raise CommandError(f"{count} ranks need mpi4py: pip install mpi4py") from None
    if MPI.COMM_WORLD.size == 1:
        raise CommandError(f"{count} ranks were started, but not by the launcher of mpi4py's MPI")
    return MPI.COMM_WORLD


def _find_source(typed: str) -> Location:
    """As `find_dataset`, but also the pattern or the folder of one file-based series.

    It opens no single dataset, which may be in another format or still to come.
    """
    patterns = find_patterns(typed)
    return patterns[0] if len(patterns) == 1 else find_dataset(typed)


def _parse_shape(text: str | None) -> list[int] | None:
    if text is None:
        return None
    if not re.fullmatch(r"[0-9]+( *[,x] *[0-9]+)*", text.strip()):
        raise CommandError(f"{text!r} is no shape: write it as 64,64,64")
    return [int(length) for length in re.findall("[0-9]+", text)]


def _print_report(report: "Report") -> None:
    findings = sorted(report.findings, key=lambda finding: finding.severity)
    lines = [*map(str, findings), *(f"renamed: {a!r} to {b!r}" for a, b in report.renamed.items())]
    for line in lines[:_MOST_LINES]:
        print(printable(line), file=sys.stderr)
    if len(lines) > _MOST_LINES:
        print(f"and {len(lines) - _MOST_LINES} more", file=sys.stderr)
    steps = count_text(len(report.steps), "step")
    print(printable(f"{report.target}: {steps}, {report.bytes_copied / 2**20:.1f} MiB of values"))

"""``bp5 profile``, which reads profiling.json as bp5 or ADIOS2 writes it."""

import dataclasses
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from bp5._base.location import Location, has_index
from bp5.cli._describe import count_text
from bp5.cli._errors import CommandError
from bp5.cli._export import write_json
from bp5.cli._options import json_option
from bp5.cli._paths import find_dataset
from bp5.cli._terminal import table, write_lines

# Those of ADIOS2's timers that do not contain each other, for BP5 and for BP4.
_ADIOS2_TIMERS = {
    "copying": ("PP", "buffering"),
    "closing the step": ("ES_CloseTS", "ES_close"),
    "waiting": ("BS_WaitOnAsync", "DC_WaitOnAsync1", "DC_WaitOnAsync2", "aggregation"),
    "metadata": ("ES_MDAgg", "ES_meta1", "ES_meta2", "meta_sort_merge"),
    "writing": ("ES_WriteData", "ES_AWD", "PDW"),
}


@dataclass
class RankProfile:
    rank: int
    seconds: dict[str, float]
    bytes: int
    opens: int
    writes: int | None
    write_sizes: dict[str, int] = field(default_factory=dict)

    @property
    def busy_seconds(self) -> float:
        return sum(seconds for name, seconds in self.seconds.items() if name != "waiting")


def _load_profiles(file: Location) -> list[RankProfile]:
    try:
        with file.open("rb") as stored:
            # ADIOS2 leaves a comma before some closing braces.
            content = json.loads(re.sub(r",\s*}", "}", stored.read().decode()))
        if isinstance(content, list):
            ranks = [_from_adios2(entry) for entry in content]
        else:
            ranks = [RankProfile(**entry) for entry in content["ranks"]]
        # Fails here, with the file's name, if there are no ranks or a figure is no number.
        max(rank.busy_seconds + rank.bytes + rank.opens for rank in ranks)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise CommandError(f"{file} is no profile of bp5 or ADIOS2: {error}") from None
    return ranks


def _from_adios2(entry: dict[str, Any]) -> RankProfile:
    def microseconds(table: dict[str, Any], name: str) -> float:
        return float(table.get(f"{name}_mus", table.get(name, {}).get("mus", 0)))

    files = [table for name, table in entry.items() if name.startswith("transport_")]
    seconds = {
        activity: sum(microseconds(entry, timer) for timer in timers) / 1e6
        for activity, timers in _ADIOS2_TIMERS.items()
    }
    seconds["writing"] = seconds["writing"] or sum(microseconds(f, "write") for f in files) / 1e6
    calls = [file["write"]["nCalls"] for file in files if "write" in file]
    written = entry.get("bytes") or sum(file.get("wbytes", 0) for file in files)
    writes = None if "buffering_mus" in entry and not calls else sum(calls)
    return RankProfile(entry["rank"], seconds, written, len(files), writes)


@click.command
@click.argument("path")
@click.option("--plot", type=Path, metavar="FILE", help="Also save a chart of each rank's time.")
@json_option
def profile(*, path: str, plot: Path | None, as_json: bool) -> None:
    """Show where the time of writing went.

    PATH is a dataset that was written with profile=True or by ADIOS2, or its profiling.json.

    Example: bp5 profile run.bp --plot profile.png
    """
    file = find_dataset(path)
    if has_index(file) or file.is_dir():
        file /= "profiling.json"
        if not file.exists():
            raise CommandError(f"{file.parent} has no profile: write it with profile=True")
    ranks = _load_profiles(file)
    slowest = max(ranks, key=lambda rank: rank.busy_seconds)
    if as_json:
        write_json({"slowest_rank": slowest.rank, "ranks": list(map(dataclasses.asdict, ranks))})
    else:
        _print_summary(ranks, slowest)
    if plot is not None:
        _plot(ranks, plot)


def _times(ranks: list[RankProfile]) -> dict[str, list[float]]:
    return {name: [rank.seconds[name] for rank in ranks] for name in ranks[0].seconds}


def _print_summary(ranks: list[RankProfile], slowest: RankProfile) -> None:
    from rich.filesize import decimal

    counts = [count_text(len(ranks), "rank"), decimal(sum(r.bytes for r in ranks))]
    counts.append(f"{sum(rank.opens for rank in ranks)} opens")
    if all(rank.writes is not None for rank in ranks):
        counts.append(f"{sum(rank.writes or 0 for rank in ranks)} writes")
    print(", ".join(counts))
    print(f"The slowest is rank {slowest.rank}, busy for {slowest.busy_seconds:.4f} s.\n")
    rows = [
        [name, *(f"{summary(seconds):.4f}" for summary in (min, fmean, max))]
        for name, seconds in _times(ranks).items()
    ]
    write_lines(table(["seconds in", "least", "mean", "most"], rows, ["bold", "", "", ""]))
    sizes: Counter[str] = Counter()
    for rank in ranks:
        sizes.update(rank.write_sizes)
    if used := [[size, str(count)] for size, count in sizes.items() if count]:
        print()
        write_lines(table(["write size", "count"], used, ["bold", ""]))


def _plot(ranks: list[RankProfile], target: Path) -> None:
    import numpy as np
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(title="Where the time of writing went", xlabel="rank", ylabel="seconds")
    edges, bottom = np.arange(len(ranks) + 1) - 0.5, np.zeros(len(ranks))
    for name, seconds in _times(ranks).items():
        style: dict[str, Any] = {"color": "0.8"} if name == "waiting" else {}  # It is no work.
        axes.stairs(bottom + seconds, edges, baseline=bottom, fill=True, label=name, **style)
        bottom = bottom + seconds
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside right upper", reverse=True)
    figure.savefig(target, dpi=150)

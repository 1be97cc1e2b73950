"""The manual's tables and the README's chart, from stored figures."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from harness import Figure

STORAGES = {"race": "Page cache", "network": "Model of network storage"}
COLOURS = {"race": "#1f6fb2", "network": "#e08a1e"}
TIMES = "\N{MULTIPLICATION SIGN}"


class Result(TypedDict):
    machine: str
    rounds: int
    figures: list[dict[str, Any]]


def figures_of(result: Result) -> list[Figure]:
    return [Figure(**fields) for fields in result["figures"]]


def rounded(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def goal_of(figure: Figure) -> str:
    goal = figure.goal.replace(">=", "≥").replace("<=", "≤")
    return goal + {"SHORT": ", **not met**", "near": ", within the noise"}.get(figure.verdict, "")


def table(result: Result) -> str:
    rows = (
        row(figure.name, f"{rounded(figure.value)} {figure.unit}", goal_of(figure), figure.detail)
        for figure in figures_of(result)
    )
    return "\n".join(["| Case | Result | Goal | Detail |", "|---|--:|---|---|", *rows])


def speedups(result: Result) -> dict[str, Figure]:
    return {f.name: f for f in figures_of(result) if f.unit == "x" and f.at_most is None}


def as_speedup(figure: Figure) -> str:
    return f"{figure.value:,.{1 if figure.value < 10 else 0}f}{TIMES}"


def speedup_table(results: Mapping[str, Result]) -> str:
    """A column for each storage."""
    columns = [speedups(results[name]) for name in STORAGES]

    def cells(figure: Figure | None) -> tuple[str, str]:
        return (as_speedup(figure), goal_of(figure)) if figure else ("", "")

    head = row("Case", *(cell for title in STORAGES.values() for cell in (title, "Goal")))
    rows = (
        row(name, *(cell for column in columns for cell in cells(column.get(name))))
        for name in columns[0]
    )
    return "\n".join([head, "|---" + "|--:|---" * len(columns) + "|", *rows])


def cost_table(result: Result) -> str:
    """What lies behind each speed-up."""
    figures = {figure.name: figure for figure in figures_of(result)}
    lines = ["| Case | Time | Extra memory | Its goal |", "|---|---|---|---|"]
    for name, speedup in speedups(result).items():
        time, memory_cells = speedup.detail, ("", "")
        if bare := figures.get(f"{name}, time over a bare write"):
            time += f"; {rounded(bare.value)}{TIMES} the {bare.detail} (goal {goal_of(bare)})"
        if memory := figures.get(f"{name}, extra memory"):
            memory_cells = f"{memory.value:.0f} MiB against {memory.detail}", goal_of(memory)
        lines.append(row(name, time, *memory_cells))
    return "\n".join(lines)


def codec_table(result: Result) -> str:
    head = "| Codec | Ratio | Error | Write, MiB/s | Read, MiB/s | One plane, ms |"
    rows = (
        f"| {figure.name} | {rounded(figure.value)} | {figure.detail.replace('; ', ' | ')} |"
        for figure in figures_of(result)
    )
    return "\n".join([head, "|---" + "|--:" * 5 + "|", *rows])


def machines(results: Mapping[str, Result]) -> str:
    names: dict[tuple[str, int], list[str]] = {}
    for name, result in results.items():
        names.setdefault((result["machine"], result["rounds"]), []).append(f"`{name}`")
    rows = [f"| {', '.join(own)} | {where} | {rounds} |" for (where, rounds), own in names.items()]
    return "\n".join(["| Benchmarks | Machine | Rounds |", "|---|---|--:|", *rows])


def fill_page(page: str, results: Mapping[str, Result]) -> str:
    """Replace what stands between `<!-- begin NAME -->` and `<!-- end NAME -->`."""

    def filled(place: re.Match[str]) -> str:
        if (name := place[1]) == "machines":
            text = machines(results)
        elif name == "speedups":
            text = speedup_table(results)
        elif name in STORAGES:
            text = cost_table(results[name])
        elif name in results:
            text = (codec_table if name == "codec_choice" else table)(results[name])
        else:
            return place[0]
        return f"<!-- begin {name} -->\n\n{text}\n\n<!-- end {name} -->"

    return re.sub(r"<!-- begin (\w+) -->.*<!-- end \1 -->", filled, page, flags=re.DOTALL)


def draw_chart(results: Mapping[str, Result], path: Path) -> None:
    from matplotlib.figure import Figure as Chart

    columns = {name: speedups(results[name]) for name in STORAGES}
    cases = list(columns["race"])
    chart = Chart((9, 1.2 + 0.23 * len(cases)), dpi=130, layout="constrained")
    panels = chart.subplots(1, len(columns), sharex=True, sharey=True, gridspec_kw={"wspace": 0.06})
    for axes, (name, figures) in zip(panels, columns.items(), strict=True):
        for case, figure in figures.items():
            place = cases.index(case)
            axes.barh(place, figure.value - 1, left=1, color=COLOURS[name])
            end = max(figure.value, 1), place
            axes.annotate(as_speedup(figure), end, (3, 0), textcoords="offset points", va="center")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=STORAGES[name], xscale="log")
        axes.xaxis.set_major_formatter("{x:,g}" + TIMES)
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.grid(axis="x", color="0.88")
        axes.set_axisbelow(True)
    values = [figure.value for figures in columns.values() for figure in figures.values()]
    panels[0].set(xlim=(0.8 * min(1, *values), 4 * max(values)), ylim=(len(cases) - 0.4, -0.6))
    panels[0].set_yticks(range(len(cases)), cases)
    chart.supxlabel(
        "bp5's speed-up over the fastest of ADIOS2, parallel HDF5 and openPMD-api (log scale)",
        size="medium",
    )
    chart.savefig(path)

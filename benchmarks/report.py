"""The manual's tables and the README's chart, from stored figures."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from harness import Figure

CHARTED = ("race", "conversion")
COLOURS = {"Write": "#1f6fb2", "Read": "#2a9d6f", "Series": "#c97b1d", "Convert": "#7d5ba6"}


class Result(TypedDict):
    machine: str
    rounds: int
    figures: list[dict[str, Any]]


def figures_of(result: Result) -> list[Figure]:
    return [Figure(**fields) for fields in result["figures"]]


def rounded(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def table(result: Result) -> str:
    lines = ["| Case | Result | Goal | Detail |", "|---|--:|---|---|"]
    for figure in figures_of(result):
        goal = figure.goal.replace(">=", "≥").replace("<=", "≤")
        goal += {"SHORT": ", **not met**", "near": ", within the noise"}.get(figure.verdict, "")
        cells = (figure.name, f"{rounded(figure.value)} {figure.unit}", goal, figure.detail)
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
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
        elif name in results:
            text = (codec_table if name == "codec_choice" else table)(results[name])
        else:
            return place[0]
        return f"<!-- begin {name} -->\n\n{text}\n\n<!-- end {name} -->"

    return re.sub(r"<!-- begin (\w+) -->.*<!-- end \1 -->", filled, page, flags=re.DOTALL)


def draw_chart(results: Mapping[str, Result], path: Path) -> None:
    from matplotlib.figure import Figure as Chart

    speedups = [
        figure
        for name in CHARTED
        if name in results
        for figure in figures_of(results[name])
        if figure.unit == "x" and figure.at_least is not None
    ]
    names, values = [figure.name for figure in speedups], [figure.value for figure in speedups]
    chart = Chart((8, 1 + 0.24 * len(names)), dpi=130, layout="constrained")
    axes = chart.add_subplot(xscale="log")
    colours = [COLOURS[name.split()[0].rstrip(":")] for name in names]
    axes.barh(names, [value - 1 for value in values], left=1, color=colours)
    for row, value in enumerate(values):
        label = f"{value:,.{1 if value < 10 else 0}f}\N{MULTIPLICATION SIGN}"
        axes.annotate(label, (max(value, 1), row), (3, 0), textcoords="offset points", va="center")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlim=(0.9 * min(1, *values), 2 * max(values)), ylim=(len(names) - 0.4, -0.6))
    axes.xaxis.set_major_formatter("{x:,g}\N{MULTIPLICATION SIGN}")
    axes.set_xlabel("Speed-up over the fastest peer (log scale)")
    chart.suptitle("bp5 against ADIOS2, parallel HDF5 and openPMD-api")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.grid(axis="x", color="0.88")
    axes.set_axisbelow(True)
    chart.savefig(path)

"""Finds the openPMD series that a typed path means, and summarizes it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import bp5
from bp5._base.location import Location, is_stream
from bp5.cli._errors import CommandError
from bp5.cli._paths import find_dataset, find_patterns
from bp5.cli._summary import Summary

if TYPE_CHECKING:
    from bp5.openpmd import Series


def find_series(typed: str) -> Location | None:
    """A pattern, the folder of one file-based series, or a dataset that is a series."""
    from bp5.openpmd import is_series, is_series_file

    if len(patterns := find_patterns(typed)) > 1:
        names = ", ".join(pattern.name for pattern in patterns)
        folder = patterns[0].parent
        raise CommandError(f"{folder} holds {len(patterns)} series; name one of them: {names}")
    if patterns:
        return patterns[0]
    if is_series_file(path := find_dataset(typed)):
        return path
    if is_stream(path):  # A look would cost it a step.
        return None
    with bp5.open(path) as reader:
        return reader.path if reader.steps and is_series(reader) else None


def summarize_series(
    series: "Series", wanted: Callable[[str], bool], *, values: bool, blocks: bool
) -> dict[str, Summary]:
    """As `summarize`, of the components by their path within an iteration, and over iterations."""
    from bp5.openpmd import RecordComponent

    summaries: dict[str, Summary] = {}
    for index, iteration in series.iterations.items():
        for path, node in iteration.walk():
            if not (isinstance(node, RecordComponent) and node.has_values and wanted(path[1:])):
                continue
            shape, arrays = tuple(node.shape), node.arrays
            summary = summaries.setdefault(path[1:], Summary(node.dtype, "constant", shape))
            summary.add_step(index, shape)
            for array in arrays:
                summary.kind = "joined" if array.kind == "joined" else "global"
                summary.add_detail(index, array, values=values, blocks=blocks)
            if values and not arrays and all(shape):
                value = node.attrs["value"]
                summary.widen(None if node.dtype.kind == "c" else (value, value))
    return dict(sorted(summaries.items()))


def series_attributes(series: "Series") -> dict[str, object]:
    """Those of the root, with a leading slash, and those within the last iteration."""
    found: dict[str, object] = {f"/{name}": value for name, value in series.attrs.items()}
    for path, node in series.iterations[max(series.iterations)].walk() if series.iterations else ():
        found |= {f"{path}/{name}"[1:]: value for name, value in node.attrs.items()}
    return found

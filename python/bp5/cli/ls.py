"""``bp5 ls``: the table of contents of a dataset."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import click

import bp5
from bp5._base.arguments import suggestion
from bp5._base.location import Location, locate
from bp5.cli._describe import (
    attribute_type,
    count_text,
    place_text,
    range_text,
    shape_text,
    type_name,
    value_text,
)
from bp5.cli._errors import CommandError
from bp5.cli._export import write_json
from bp5.cli._options import json_option, steps_option
from bp5.cli._paths import find_dataset, find_patterns, transfer_bar
from bp5.cli._series import find_series, series_attributes, summarize_series
from bp5.cli._summary import Summary, summarize
from bp5.cli._terminal import Line, printable, table, write_lines


@dataclass(frozen=True)
class _Listing:
    path: str
    format: str
    step_count: int
    variables: dict[str, Summary]
    attributes: dict[str, object] | None
    long: bool
    series: dict[str, Any] | None = None
    """For an openPMD series, whose iterations then stand for the steps."""


@click.command
@click.argument("path")
@click.argument("patterns", nargs=-1)
@click.option("--long", "-l", is_flag=True, help="Add min/max and the values of scalars.")
@click.option("--attrs", "-a", is_flag=True, help="Add the attributes.")
@click.option("--decomp", "-D", "blocks", is_flag=True, help="Add the blocks of every step.")
@steps_option
@click.option(
    "--raw",
    is_flag=True,
    help="List one dataset of a series by its variables and steps. --steps implies it.",
)
@json_option
def ls(
    *,
    path: str,
    patterns: tuple[str, ...],
    long: bool,
    attrs: bool,
    blocks: bool,
    steps: str | None,
    raw: bool,
    as_json: bool,
) -> None:
    """List the variables, with their types and shapes.

    PATH is a dataset, an openPMD series or a stream, of which the next step is listed. PATTERNS
    keep the names that match one of them, as in a shell. Only metadata is read.

    \b
    Example: bp5 ls -la run.bp
             bp5 ls run.bp 'fields/*' --steps 0:n:10
             bp5 ls 'diags/openpmd_%T.bp'
    """
    wanted = _Matcher(patterns or ["*"])
    with transfer_bar(path):
        if not raw and steps is None and (series := find_series(path)):
            listing = _list_series(series, wanted, long=long, attrs=attrs, blocks=blocks)
        else:
            dataset = _single_dataset(path)
            listing = _list_dataset(dataset, steps, wanted, long=long, attrs=attrs, blocks=blocks)
    if patterns and not listing.variables and not listing.attributes:
        what = "variable or attribute" if attrs else "variable"
        typed = " or ".join(patterns)
        raise CommandError(f"{listing.path}: no {what} matches {typed}{wanted.advice()}")
    if as_json:
        write_json(_document(listing))
    else:
        write_lines(_lines(listing))


def _single_dataset(typed: str) -> Location:
    try:
        return find_dataset(typed)
    except (CommandError, bp5.NotADatasetError) as error:
        if find_patterns(typed):
            raise CommandError(f"--raw and --steps take one member of a series: {error}") from None
        raise


def _list_dataset(
    path: Location,
    steps: str | None,
    wanted: Callable[[str], bool],
    *,
    long: bool,
    attrs: bool,
    blocks: bool,
) -> _Listing:
    with bp5.open(path, steps=steps) as reader:
        if reader.format == "SST":
            next(reader.follow(), None)
        return _Listing(
            path=str(reader.path),
            format=reader.format,
            step_count=len(reader.steps),
            variables=summarize(reader, wanted, values=long, blocks=blocks),
            attributes=_attributes(reader.attrs, wanted) if attrs else None,
            long=long,
        )


def _list_series(
    path: Location, wanted: Callable[[str], bool], *, long: bool, attrs: bool, blocks: bool
) -> _Listing:
    with (
        warnings.catch_warnings(record=True, action="always") as skipped,
        bp5.Series(path) as found,
    ):
        listing = _Listing(
            path=str(locate(path)),
            format="openPMD",
            step_count=len(found.iterations),
            variables=summarize_series(found, wanted, values=long, blocks=blocks),
            attributes=_attributes(series_attributes(found), wanted) if attrs else None,
            long=long,
            series={
                "version": found.attrs.get("openPMD"),
                "encoding": found.attrs.get("iterationEncoding"),
                "iterations": list(found.iterations),
            },
        )
    for warning in skipped:
        print(f"bp5: warning: {printable(str(warning.message))}", file=sys.stderr)
    return listing


class _Matcher:
    """Tells whether a name is wanted, and remembers the names that it was asked about."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._verdicts: dict[str, bool] = {}  # Every step asks about the same names.

    def __call__(self, name: str) -> bool:
        if name not in self._verdicts:
            # A name such as "B[0]" does not match itself as a pattern.
            self._verdicts[name] = any(name == p or fnmatchcase(name, p) for p in self._patterns)
        return self._verdicts[name]

    def advice(self) -> str:
        """The end of the message that nothing has matched."""
        typed = self._patterns[0]
        for wider in (f"*/{typed}", f"{typed}/*", f"*/{typed}/*"):
            if any(fnmatchcase(name, wider) for name in self._verdicts):
                return f"; did you mean {wider!r}?"
        return suggestion(typed, self._verdicts) or "; without a pattern, all are listed"


def _attributes(attributes: Mapping[str, Any], wanted: Callable[[str], bool]) -> dict[str, object]:
    return {name: attributes[name] for name in sorted(filter(wanted, attributes))}


def _headline(listing: _Listing) -> str:
    if (series := listing.series) is None:
        return f"{listing.format}, {count_text(listing.step_count, 'step')}"
    indices = list(map(str, series["iterations"]))
    shown = ", ".join(indices if len(indices) <= 6 else [*indices[:3], "...", indices[-1]])
    count = count_text(len(indices), "iteration")
    return f"openPMD {series['version']}, {series['encoding']}, {count} ({shown})"


def _lines(listing: _Listing) -> Iterator[Line]:
    yield [(printable(listing.path), "bold"), (f": {printable(_headline(listing))}", "")]
    if listing.variables:
        yield []
        nouns = ("component", "iteration") if listing.series else ("variable", "step")
        yield from _variable_lines(listing.variables, *nouns, long=listing.long)
    if listing.attributes:
        yield []
        rows = [
            (name, attribute_type(value), value_text(value, brief=not listing.long))
            for name, value in listing.attributes.items()
        ]
        yield from table(("attribute", "type", "value"), rows, ("green", "", ""))


def _variable_lines(
    variables: dict[str, Summary], noun: str, unit: str, *, long: bool
) -> Iterator[Line]:
    header = (noun, "type", f"{unit}s", "shape", "min / max" if long else "")
    rows = [
        (name, type_name(v.dtype), str(len(v.steps)), _layout(v), _values(v) if long else "")
        for name, v in variables.items()
    ]
    lines = table(header, rows, ("cyan", "", "", "", ""))
    yield next(lines)
    for line, variable in zip(lines, variables.values(), strict=True):
        yield line
        for step, blocks in variable.blocks.items():
            yield [(f"  {unit} {step}: {count_text(len(blocks), 'block')}", "dim")]
            for number, block in enumerate(blocks):
                values = f"  {range_text(block.minmax)}" if long and block.minmax else ""
                yield [(f"    block {number}: {place_text(block.start, block.shape)}{values}", "")]


def _layout(variable: Summary) -> str:
    if variable.kind == "scalar":
        return "scalar"
    shape = shape_text(variable.shape, variable.dims)
    return shape if variable.kind == "global" else f"{shape} {variable.kind}"


def _values(variable: Summary) -> str:
    if variable.kind == "scalar" and len(variable.steps) == 1:
        return f"= {value_text(variable.value)}"
    if variable.kind == "scalar" and variable.minmax is None:
        return f"last = {value_text(variable.value)}"
    return range_text(variable.minmax)


def _document(listing: _Listing) -> dict[str, object]:
    document: dict[str, object] = {
        "path": listing.path,
        "format": listing.format,
        "step_count": listing.step_count,
        "variables": {n: _record(v, long=listing.long) for n, v in listing.variables.items()},
    }
    if listing.series is not None:
        document["series"] = listing.series
    if listing.attributes is not None:
        document["attributes"] = {
            name: {"type": attribute_type(value), "value": value}
            for name, value in listing.attributes.items()
        }
    return document


def _record(variable: Summary, *, long: bool) -> dict[str, object]:
    record: dict[str, object] = {
        "type": type_name(variable.dtype),
        "kind": variable.kind,
        "shape": variable.shape,
        "steps": variable.steps,
    }
    if variable.dims:
        record["dims"] = variable.dims
    if long:
        record["minmax"] = variable.minmax
        if variable.kind == "scalar":
            record["value"] = variable.value
    if variable.blocks:
        record["blocks"] = [
            {"step": step, "start": block.start, "shape": block.shape}
            | ({"minmax": block.minmax} if long else {})
            for step, blocks in variable.blocks.items()
            for block in blocks
        ]
    return record

"""``bp5 query``: where a condition can hold, and where it does."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any

import click

import bp5
from bp5.cli._describe import count_text, place_text, range_text
from bp5.cli._errors import CommandError
from bp5.cli._export import CsvWriter, axis_names, write_json
from bp5.cli._options import json_option, steps_option
from bp5.cli._paths import transfer_bar
from bp5.cli._selection import find_source
from bp5.cli._terminal import table, write_lines

if TYPE_CHECKING:
    from bp5.analysis import Candidates, Query


@click.command
@click.argument("path")
@click.argument("expression")
@steps_option
@click.option(
    "--cells", is_flag=True, help="Read those blocks, and print the matching cells as CSV."
)
@click.option("--count", is_flag=True, help="Read those blocks, and count the matching cells.")
@json_option
@click.option(
    "--limit", "-n", type=click.IntRange(0), metavar="N", help="Print at most N blocks or cells."
)
@click.option(
    "--no-index", is_flag=True, help="Do not trust min/max, as for ADIOS2's output with NaN in it."
)
def query(
    *,
    path: str,
    expression: str,
    steps: str | None,
    cells: bool,
    count: bool,
    as_json: bool,
    limit: int | None,
    no_index: bool,
) -> None:
    """Find the blocks or cells where a condition holds.

    PATH is a dataset or a series. EXPRESSION, in quotes, compares variables with numbers, and may
    use 'and', 'or' and 'not'. By default only metadata is read, to list the blocks whose min/max
    can match.

    \b
    Example: bp5 query run.bp 'T > 1e6'
             bp5 query run.bp 'T > 1e6 and abs(B) < 2' --cells
    """
    if cells + count + as_json > 1:
        raise CommandError("give only one of --cells, --count and --json")
    with transfer_bar(path):
        result = bp5.query(find_source(path), expression, steps=steps, use_index=not no_index)
        if count:
            print(result.count())
        elif cells:
            _write_cells(result, limit)
        elif as_json:
            write_json(_document(result, limit))
        else:
            _write_blocks(result, limit)


def _blocks(result: "Query", limit: int | None) -> Iterable[tuple["Candidates", int]]:
    rows = ((found, row) for found in result.candidates for row in range(len(found.blocks)))
    return islice(rows, limit)


def _place(found: "Candidates", row: int) -> str:
    start = None if found.starts is None else found.starts[row].tolist()
    return place_text(start, found.shapes[row].tolist())


def _bounds(found: "Candidates", row: int) -> tuple[Any, Any] | None:
    return (found.low[row], found.high[row]) if found.are_known[row] else None


def _write_blocks(result: "Query", limit: int | None) -> None:
    rows = [
        (
            str(found.step),
            str(found.blocks[row]),
            _place(found, row),
            range_text(_bounds(found, row)),
        )
        for found, row in _blocks(result, limit)
    ]
    if rows:
        header = (result.noun, "block", "cells", f"min / max of {result.candidates[0].variable!r}")
        write_lines([*table(header, rows, ("cyan", "", "", "")), []])
    print(
        f"{result.block_count} of {count_text(result.blocks_searched, 'block')} can match,"
        f" in {len(result.steps)} of {count_text(result.steps_searched, result.noun)}"
    )


def _document(result: "Query", limit: int | None) -> dict[str, object]:
    return {
        "expression": result.expression,
        "steps_searched": result.steps_searched,
        "blocks_searched": result.blocks_searched,
        "steps": result.steps,
        "blocks": [
            {
                "step": found.step,
                "variable": found.variable,
                "block": found.blocks[row],
                "start": None if found.starts is None else found.starts[row],
                "shape": found.shapes[row],
                "minmax": _bounds(found, row),
            }
            for found, row in _blocks(result, limit)
        ],
    }


def _write_cells(result: "Query", limit: int | None) -> None:
    writer = CsvWriter()

    def header(ndim: int) -> list[str]:
        return [result.noun, "block", *axis_names(ndim), *result.variables]

    writer.write(header(result.candidates[0].shapes.shape[1] if result.candidates else 0), [])
    for cells in result.cells():
        columns: list[Iterator[object]] = [repeat(cells.step), repeat(cells.block)]
        columns += [map(str, column) for column in (*cells.index, *cells.values.values())]
        writer.write(header(len(cells.index)), islice(zip(*columns, strict=False), limit))
        if limit is not None and (limit := limit - len(cells)) <= 0:
            return

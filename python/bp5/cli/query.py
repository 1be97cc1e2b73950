"""``bp5 query``: where a condition can hold, and where it does."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bp5
from bp5.cli._csv import CsvWriter, axis_names
from bp5.cli._describe import count_text, range_text, shape_text
from bp5.cli._errors import CommandError
from bp5.cli._json import write_json
from bp5.cli._selection import PathArgument, StepsOption, find_source, index_text
from bp5.cli._terminal import table, write_lines

if TYPE_CHECKING:
    from bp5.analysis import Candidates, Query


def query(
    path: PathArgument,
    expression: Annotated[
        str,
        typer.Argument(
            metavar="EXPRESSION", help="Comparisons with numbers, joined by and, or and not."
        ),
    ],
    *,
    steps: StepsOption = None,
    cells: Annotated[
        bool, typer.Option("--cells", help="Read those blocks, and write the matches as CSV.")
    ] = False,
    count: Annotated[
        bool, typer.Option("--count", help="Read those blocks, and count the matches.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Write the blocks as JSON.")] = False,
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", metavar="N", min=0, help="Show at most N rows.")
    ] = None,
    no_index: Annotated[
        bool, typer.Option("--no-index", help="Take every block as a candidate.")
    ] = False,
) -> None:
    """List the blocks whose min/max can match a condition. Reads only metadata.

    Example: bp5 query run.bp 'T > 1e6 and abs(B) < 2' --cells
    """
    if cells + count + as_json > 1:
        raise CommandError("give only one of --cells, --count and --json")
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
    shape = found.shapes[row].tolist()
    if found.starts is None:
        return shape_text(shape)
    box = tuple(range(at, at + n) for at, n in zip(found.starts[row].tolist(), shape, strict=True))
    return index_text(box, tuple(range(len(box)))) or "scalar"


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

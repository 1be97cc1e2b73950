"""``bp5 dump``: the values of a selection."""

import itertools
from collections.abc import Iterator

import click
import numpy as np

from bp5.cli._describe import type_name, value_text
from bp5.cli._export import CsvWriter, axis_names, csv_text
from bp5.cli._options import block_option, step_option, steps_option
from bp5.cli._selection import Part, index_text, open_chosen, select
from bp5.cli._terminal import Line, printable, write_lines

_PIECE_CELLS = 2**20
_UNWRITTEN = "--"


@click.command
@click.argument("path")
@click.argument("selection")
@step_option
@steps_option
@block_option
@click.option(
    "--columns",
    "-n",
    type=click.IntRange(1),
    default=4,
    show_default=True,
    metavar="N",
    help="Values per line.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with a row for each cell.")
def dump(
    *,
    path: str,
    selection: str,
    step: int | None,
    steps: str | None,
    block: int | None,
    columns: int,
    as_csv: bool,
) -> None:
    """Print the values of a variable, or of a part of it.

    PATH is a dataset or a series. SELECTION is a name, with a NumPy index in quotes if you like.
    The step is not part of the index: every step is printed, unless you choose some.

    \b
    Example: bp5 dump run.bp time
             bp5 dump run.bp 'E[0:4, 100]' --step -1
    """
    with open_chosen(path, step, steps) as snapshots:
        parts, noun = select(snapshots, selection, block), snapshots.noun
        if as_csv:
            writer = CsvWriter()
            for part in parts:
                _write_csv(writer, part, noun)
        else:
            write_lines(line for part in parts for line in _lines(part, noun, columns))


def _cells(part: Part, *, quoted: bool) -> Iterator[tuple[tuple[int, ...], str | None]]:
    """The index of each cell, and the shortest text that gives its value back."""
    from bp5.analysis import pieces

    text = value_text if quoted else str
    for ranges in pieces(part.ranges, _PIECE_CELLS):
        values = part.read(ranges)
        unwritten = np.broadcast_to(values.recordmask, values.shape)
        indices = itertools.product(*ranges)
        for index, value, is_gap in zip(indices, values.data.flat, unwritten.flat, strict=True):
            yield index, None if is_gap else printable(text(value))


def _write_csv(writer: CsvWriter, part: Part, noun: str) -> None:
    place = {noun: part.snapshot.number} | ({} if part.block is None else {"block": part.block})
    cells = _cells(part, quoted=False)
    if type_name(part.field.dtype) == "string":
        cells = ((index, text and csv_text(text)) for index, text in cells)
    writer.write(
        [*place, *axis_names(len(part.ranges)), part.name],
        ((*place.values(), *index, text) for index, text in cells),
    )


def _lines(part: Part, noun: str, columns: int) -> Iterator[Line]:
    block = "" if part.block is None else f", block {part.block}"
    title = [
        (f"{noun} {part.snapshot.number}{block}: ", "dim"),
        (printable(part.name) + index_text(part.ranges, part.kept), "cyan"),
    ]
    unit = "" if part.field.unit_SI == 1 else f"  (unitSI {part.field.unit_SI})"
    cells = _cells(part, quoted=True)
    if not part.kept:
        yield [*title, (f" = {next(cells)[1] or _UNWRITTEN}{unit}", "")]
        return
    yield [*title, (f"  {type_name(part.field.dtype)}{unit}", "")]
    if not all(part.ranges):
        return
    digits = [len(str(max(chosen[0], chosen[-1]))) for chosen in part.ranges]
    row_length = len(part.ranges[part.kept[-1]])
    lengths = (min(columns, row_length - at) for at in range(0, row_length, columns))
    lines = (list(itertools.islice(cells, length)) for length in itertools.cycle(lengths))
    rows, width = itertools.takewhile(bool, lines), 0
    while page := list(itertools.islice(rows, 1000)):
        width = max(width, *(len(text or _UNWRITTEN) for row in page for _, text in row))
        for row in page:
            first = ", ".join(f"{at:{n}}" for at, n in zip(row[0][0], digits, strict=True))
            texts = "  ".join((text or _UNWRITTEN).rjust(width) for _, text in row)
            yield [(f"  [{first}]  ", "dim"), (texts, "")]

"""``bp5 plot``: a line, a slice or a time history, as an image file."""

import re
from functools import partial
from pathlib import Path

import click

from bp5.cli._errors import CommandError
from bp5.cli._selection import (
    block_option,
    open_chosen,
    select,
    step_option,
    steps_option,
)
from bp5.cli._terminal import printable


@click.command
@click.argument("path")
@click.argument("selection")
@click.option("--output", "-o", metavar="FILE", help="PNG, PDF or SVG; by default NAME.png.")
@step_option
@steps_option
@block_option
@click.option("--history", "-t", is_flag=True, help="Plot over the steps, as --steps does.")
@click.option("--log", is_flag=True, help="Use a logarithmic scale.")
def plot(
    *,
    path: str,
    selection: str,
    output: str | None,
    step: int | None,
    steps: str | None,
    block: int | None,
    history: bool,
    log: bool,
) -> None:
    """Save a plot of a line, a slice or a history. By default it shows the last step.

    SELECTION is a name, with a NumPy index if you like.

    Example: bp5 plot run.bp 'E[:, 100]' --step 40 -o line.png
    """
    if history and step is not None:
        raise CommandError("a history needs several steps: use --steps in place of --step")
    with open_chosen(path, step, steps) as snapshots:
        last = next(select(snapshots, selection, block, backwards=True))
        if last.field.dtype.kind not in "biufc":
            raise CommandError(f"variable {last.name!r} holds no numbers: use bp5 dump")
        if last.block is not None and block is None and len(last.field.boxes[1]) > 1:
            raise CommandError(f"variable {last.name!r} is a local array: choose one --block")

        from bp5.cli._figures import draw_history, draw_part

        if history or steps is not None or not last.kept:
            parts = partial(select, snapshots, selection, last.block)
            figure = draw_history(parts, last, snapshots.noun, log=log)
        else:
            figure = draw_part(last, snapshots.noun, log=log)
    stem = re.sub(r"\W+", "_", last.name).strip("_")[-100:] or "plot"
    target = Path(output or stem).expanduser()
    target = target / stem if output and target.is_dir() else target
    target = target if target.suffix else target.with_suffix(".png")
    figure.savefig(target, dpi=150)
    print(printable(f"Saved {target}"))

"""``bp5 plot``: a line, a slice or a time history, as an image file."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from bp5.cli._errors import CommandError
from bp5.cli._selection import (
    BlockOption,
    PathArgument,
    SelectionArgument,
    StepOption,
    StepsOption,
    open_chosen,
    select,
)
from bp5.cli._terminal import printable


def plot(
    path: PathArgument,
    selection: SelectionArgument,
    *,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="PNG, PDF or SVG; by default NAME.png."
        ),
    ] = None,
    step: StepOption = None,
    steps: StepsOption = None,
    block: BlockOption = None,
    history: Annotated[
        bool, typer.Option("--history", "-t", help="Plot over the steps, as --steps does.")
    ] = False,
    log: Annotated[bool, typer.Option("--log", help="Use a logarithmic scale.")] = False,
) -> None:
    """Save a plot of a line or a slice in the last step, or of a history over the steps.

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

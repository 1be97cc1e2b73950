"""``bp5 plot``: a line, a slice, a time history or a phase space, as an image file."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

import bp5
from bp5._base.location import hidden, locate
from bp5.cli._errors import CommandError
from bp5.cli._modes import sum_modes
from bp5.cli._options import block_option, step_option, steps_option, timeout_option
from bp5.cli._selection import Part, open_chosen, select
from bp5.cli._terminal import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bp5.analysis import Snapshots


@click.command
@click.argument("path")
@click.argument("selection")
@click.argument("quantities", required=False)
@click.option(
    "--output",
    "-o",
    metavar="FILE",
    help="Where to save it, as PNG, PDF or SVG. By default NAME.png.",
)
@step_option
@steps_option
@block_option
@click.option("--history", "-t", is_flag=True, help="Plot over the steps. --steps implies it.")
@click.option("--log", is_flag=True, help="Use a logarithmic scale for the values.")
@click.option(
    "--theta",
    type=float,
    metavar="RADIANS",
    help="The angle at which the modes of an RZ mesh are summed, by default 0.",
)
@click.option(
    "--follow", is_flag=True, help="Redraw for each new step of a stream or a running job."
)
@timeout_option
def plot(
    *,
    path: str,
    selection: str,
    quantities: str | None,
    output: str | None,
    step: int | None,
    steps: str | None,
    block: int | None,
    history: bool,
    log: bool,
    theta: float | None,
    follow: bool,
    timeout: float | None,
) -> None:
    """Save a picture of a variable or of particles.

    PATH is a dataset or a series. SELECTION is a name, with a NumPy index in quotes if you like.
    One axis gives a line, two an image, and more the middle slice, by default in the last step. A
    single value is drawn over the steps.

    For the particles of a series, SELECTION is a species, and QUANTITIES is a pair such as z:uz for
    its phase space, or one such as gamma for a spectrum.

    \b
    Example: bp5 plot run.bp E
             bp5 plot run.bp 'E[:, 100]' --step 40 -o line.png
             bp5 plot run.bp 'E[32, 100]' --history
             bp5 plot diags electrons z:uz
    """
    if history and step is not None:
        raise CommandError("a history needs several steps: use --steps in place of --step")
    if theta is not None and not math.isfinite(theta):
        raise CommandError(f"--theta must be an angle in radians, not {theta}")
    is_history = history or steps is not None
    if quantities is not None and (is_history or block is not None or theta is not None):
        raise CommandError("particles take --step, but not --steps, --history, --block or --theta")
    if quantities is not None and quantities.lower().endswith((".png", ".pdf", ".svg")):
        raise CommandError(f"put -o before the picture's name: -o {quantities}")
    if follow and (is_history or step is not None):
        raise CommandError(
            "--follow draws the latest step, so it takes no --step, --steps or --history"
        )
    if timeout is not None and not follow:
        raise CommandError("--timeout applies only to --follow")

    def draw(snapshots: "Snapshots") -> "tuple[str, Figure]":
        if quantities is None:
            return _draw_cells(snapshots, selection, block, theta, is_history, log=log)
        figure = _draw_particles(snapshots, selection, quantities, log=log)
        return f"{selection} {quantities}", figure

    if follow:
        return _draw_each(path, timeout, draw, output)
    with open_chosen(path, step, steps) as snapshots:
        name, figure = draw(snapshots)
    figure.savefig(target := _target_for(name, output), dpi=150)
    print(printable(f"Saved {target}"))


def _target_for(name: str, output: str | None) -> Path:
    stem = re.sub(r"\W+", "_", name).strip("_")[-100:] or "plot"
    target = Path(output or stem).expanduser()
    target = target / stem if output and target.is_dir() else target
    return target if target.suffix else target.with_suffix(".png")


def _draw_each(
    path: str,
    timeout: float | None,
    draw: "Callable[[Snapshots], tuple[str, Figure]]",
    output: str | None,
) -> None:
    """It passes over steps that lack the variable, unless all do."""
    from bp5.analysis import follow_snapshots

    failure: Exception | None = CommandError(f"{path} has ended without a step")
    for snapshots in follow_snapshots(locate(path), timeout):
        try:
            name, figure = draw(snapshots)
        except KeyError as lack:
            failure = failure and lack
            continue
        failure, target = None, _target_for(name, output)
        # A viewer that reloads the picture must never find half of it.
        figure.savefig(draft := hidden(target, "part"), dpi=150, format=target.suffix[1:])
        draft.replace(target)
        print(printable(f"Saved {target}: {snapshots.noun} {snapshots.numbers[0]}"), flush=True)
    if failure:
        raise failure


def _draw_cells(
    snapshots: "Snapshots",
    selection: str,
    block: int | None,
    theta: float | None,
    is_history: bool,
    *,
    log: bool,
) -> "tuple[str, Figure]":
    """The variable's name, and the figure."""
    summed = partial(sum_modes, snapshots, theta or 0.0)
    try:
        last = summed(next(select(snapshots, selection, block, backwards=True)))
    except KeyError:
        if _is_species(snapshots, selection):
            raise KeyError(f"{selection!r} is a species: add what to draw, such as z:uz") from None
        raise
    if last.field.dtype.kind not in "biufc":
        raise CommandError(f"variable {last.name!r} holds no numbers: use bp5 dump")
    if last.block is not None and block is None and len(last.field.boxes[1]) > 1:
        raise CommandError(f"variable {last.name!r} is a local array: choose one --block")
    if theta is not None and last.modes is None:
        raise CommandError(
            f"--theta needs all modes of a thetaMode mesh, and {selection!r} is not that"
        )

    from bp5.cli._figures import draw_history, draw_part

    if not is_history and last.kept:
        return last.name, draw_part(last, snapshots.noun, log=log)

    def parts() -> Iterator[Part]:
        return map(summed, select(snapshots, selection, last.block))

    return last.name, draw_history(parts, last, snapshots.noun, log=log)


def _is_species(snapshots: "Snapshots", name: str) -> bool:
    if isinstance(series := snapshots.source, bp5.Reader):
        return False
    return name in series.iterations[snapshots.numbers[-1]].particles


def _draw_particles(snapshots: "Snapshots", name: str, quantities: str, *, log: bool) -> "Figure":
    from bp5.cli._histograms import find_species, histogram_of

    number, species = find_species(snapshots, name)
    histogram = histogram_of(species, quantities)

    from bp5.cli._figures import draw_histogram

    return draw_histogram(histogram, name, snapshots.at(number), log=log)

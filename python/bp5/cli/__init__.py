"""The ``bp5`` command.

Each command is a module with a function of the same name, listed in `COMMANDS`. All of them load
at every start, so they import heavy packages inside the function.
"""

import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

import bp5
from bp5.cli._errors import one_line_errors
from bp5.cli.convert import convert
from bp5.cli.cost import cost
from bp5.cli.dump import dump
from bp5.cli.ls import ls
from bp5.cli.plot import plot
from bp5.cli.profile import profile
from bp5.cli.query import query
from bp5.cli.reorganize import reorganize
from bp5.cli.repair import repair
from bp5.cli.verify import verify

__all__ = ["main"]

COMMANDS: tuple[Callable[..., None], ...] = (
    ls,
    dump,
    plot,
    query,
    verify,
    repair,
    convert,
    reorganize,
    cost,
    profile,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bp5 {bp5.__version__}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Inspect datasets in ADIOS2's BP5 format.

    Example: bp5 ls -l run.bp
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command line, by default that of the process. Ends by raising `SystemExit`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may not fit the locale.
    for variable in ("BP5_CONFIG", "BP5_ASYNC"):  # These are meant for a simulation.
        os.environ.pop(variable, None)
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for command in COMMANDS:
        app.command()(one_line_errors(command))
    app(arguments, prog_name="bp5")

"""The ``bp5`` command.

Each command is a module with a function of the same name. The help loads all of them, so they
import heavy packages inside the function.
"""

import io
import os
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

import bp5
from bp5._base.arguments import suggestion
from bp5.cli._errors import one_line_errors
from bp5.cli._terminal import printable

__all__ = ["main"]

COMMANDS = (
    "ls", "dump", "plot", "query", "diff", "verify", "repair", "convert", "reorganize", "cost",
    "profile",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"bp5.cli.{cmd_name}"), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        typed = args[0]
        if typed not in COMMANDS and not typed.startswith("-") and not ctx.resilient_parsing:
            advice = suggestion(typed, COMMANDS)
            if not advice and os.path.exists(typed):
                advice = f"; to list it, run: bp5 ls {printable(shlex.quote(typed))}"
            ctx.fail(f"No such command {typed!r}{advice}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with one_line_errors():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(bp5.__version__, message="bp5 %(version)s")
def _root() -> None:
    """Inspect, plot and convert datasets in ADIOS2's BP5 format.

    A dataset is a folder such as run.bp. Most commands also take a URL, or an openPMD series by its
    folder or by a pattern such as diags/openpmd_%T.bp. In a series, iterations stand for the steps.

    \b
    Example: bp5 ls -l run.bp
             bp5 plot --help
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command line, by default that of the process. Ends by raising `SystemExit`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may not fit the locale.
    for variable in ("BP5_CONFIG", "BP5_ASYNC"):  # These are meant for a simulation.
        os.environ.pop(variable, None)
    _root(arguments, prog_name="bp5", max_content_width=120)

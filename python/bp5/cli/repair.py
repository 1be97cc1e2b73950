"""``bp5 repair``."""

from typing import Annotated

import typer

import bp5
from bp5.cli._paths import find_dataset
from bp5.cli._terminal import printable


def repair(
    path: Annotated[str, typer.Argument(help="The dataset.", show_default=False)],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", "-n", help="Say what would go, and change nothing.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also remove steps of which a whole file is missing.")
    ] = False,
) -> None:
    """Cut a dataset back to its last whole step, and close it.

    Example: bp5 repair --dry-run run.bp
    """
    result = bp5.repair(find_dataset(path), dry_run=dry_run, force=force)
    remove, close = ("Would remove", "Would close") if dry_run else ("Removed", "Closed")
    for damage in result.steps_removed:
        print(printable(f"{remove} step {damage.step}: {damage.message}"))
    for name, size in result.bytes_removed.items():
        print(f"{remove} the last {size} bytes of {name}")
    if result.was_open:
        print(f"{close} the dataset")
    elif not result.steps_removed and not result.bytes_removed:
        print("Nothing to cut off; `bp5 verify` checks the earlier steps too")
    print(f"{result.steps_kept} steps are kept")

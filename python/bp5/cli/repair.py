"""``bp5 repair``."""

import click

import bp5
from bp5.cli._paths import find_dataset
from bp5.cli._terminal import printable


@click.command
@click.argument("path")
@click.option("--dry-run", "-n", is_flag=True, help="Say what would go, and change nothing.")
@click.option(
    "--force",
    is_flag=True,
    help="Cut even if a file is missing, a step may be from a later bp5, or no step would be left.",
)
def repair(*, path: str, dry_run: bool, force: bool) -> None:
    """Cut a dataset back to its last whole step, and close it.

    Use it after a crash. What it cuts off cannot be brought back, so look first with --dry-run.

    Example: bp5 repair --dry-run run.bp
    """
    result = bp5.repair(find_dataset(path), dry_run=dry_run, force=force)
    remove, close = ("Would remove", "Would close") if dry_run else ("Removed", "Closed")
    for damage in result.steps_removed:
        print(printable(f"{remove} step {damage.step}: {damage.message}"))
    if result.closing_attrs_removed:
        print(f"{remove} the attributes that were set after the last step")
    for name, size in result.bytes_removed.items():
        print(f"{remove} the last {size} bytes of {name}")
    if result.was_open:
        print(f"{close} the dataset")
    elif not result.steps_removed and not result.bytes_removed:
        print("Nothing to cut off; `bp5 verify` checks the earlier steps too")
    print(f"Steps kept: {result.steps_kept}")
    if dry_run and result.needs_force and not force:
        print(printable(f"This needs --force: {result.needs_force}"))

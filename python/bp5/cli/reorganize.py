"""``bp5 reorganize``."""

from typing import Any

import click

import bp5
from bp5.cli._copying import run_copy
from bp5.cli._errors import CommandError
from bp5.cli._options import (
    force_option,
    memory_option,
    plain_option,
    steps_option,
    variables_option,
)


@click.command
@click.argument("source")
@click.argument("target")
@click.option("--decomposition", metavar="N,N,...", help="The number of blocks along each axis.")
@click.option("--chunks", metavar="N,N,...", help="The shape of each block.")
@click.option("--contiguous", is_flag=True, help="One block for each array. This is the default.")
@steps_option
@variables_option
@click.option(
    "--compression", metavar="NAME[:LEVEL]", help="Such as blosc or zfp:1e-6. By default none."
)
@memory_option
@force_option
@plain_option
def reorganize(**options: Any) -> None:
    """Copy a dataset or series into regular blocks.

    These read faster than many scattered ones. TARGET is BP5, and %T in the path of a series stands
    for the iteration. Under mpiexec, the ranks share the work.

    Example: bp5 reorganize run.bp regular.bp --decomposition 4,4,4
    """
    run_copy("Reorganising", _reorganize, **options)


def _reorganize(*paths: Any, contiguous: bool, **options: Any) -> Any:
    if (options["decomposition"] is not None) + (options["chunks"] is not None) + contiguous > 1:
        raise CommandError("give only one of --decomposition, --chunks and --contiguous")
    return bp5.reorganize(*paths, **options)

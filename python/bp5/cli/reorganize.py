"""``bp5 reorganize``."""

from typing import Any

import click

import bp5
from bp5.cli._copying import force_option, memory_option, plain_option, run_copy, variables_option
from bp5.cli._errors import CommandError


@click.command
@click.argument("source")
@click.argument("target")
@click.option("--decomposition", metavar="N,N,...", help="The number of blocks along each axis.")
@click.option("--chunks", metavar="N,N,...", help="The shape of a block.")
@click.option("--contiguous", is_flag=True, help="One block for each array, as by default.")
@click.option("--steps", metavar="FIRST:LAST:STRIDE", help="Keep only these steps.")
@variables_option
@click.option("--compression", metavar="NAME[:LEVEL]", help="Such as blosc or zfp:1e-6.")
@memory_option
@force_option
@plain_option
def reorganize(**options: Any) -> None:
    """Rewrite a dataset or series with regular blocks. They read faster than scattered ones.

    TARGET is BP5. The path of a series may have %T.

    Example: bp5 reorganize run.bp regular.bp --decomposition 4,4,4
    """
    run_copy("Reorganising", _reorganize, **options)


def _reorganize(*paths: Any, contiguous: bool, **options: Any) -> Any:
    if (options["decomposition"] is not None) + (options["chunks"] is not None) + contiguous > 1:
        raise CommandError("give only one of --decomposition, --chunks and --contiguous")
    return bp5.reorganize(*paths, **options)

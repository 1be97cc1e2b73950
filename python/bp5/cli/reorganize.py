"""``bp5 reorganize``."""

import os
from typing import TYPE_CHECKING, Any

import click

import bp5
from bp5.cli._copying import (
    find_copy_source,
    force_option,
    memory_option,
    parse_shape,
    parse_size,
    plain_option,
    run_and_report,
    variables_option,
)
from bp5.cli._errors import CommandError

if TYPE_CHECKING:
    from bp5.conversion import Report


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
def reorganize(
    *,
    source: str,
    target: str,
    decomposition: str | None,
    chunks: str | None,
    contiguous: bool,
    steps: str | None,
    variables: tuple[str, ...],
    compression: str | None,
    memory: str,
    force: bool,
    plain: bool,
) -> None:
    """Rewrite a dataset or series with regular blocks. They read faster than scattered ones.

    TARGET is BP5. The path of a series may have %T.

    Example: bp5 reorganize run.bp regular.bp --decomposition 4,4,4
    """

    def run(**shared: Any) -> "Report":
        if (decomposition is not None) + (chunks is not None) + contiguous > 1:
            raise CommandError("give only one of --decomposition, --chunks and --contiguous")
        return bp5.reorganize(
            find_copy_source(source),
            os.path.expanduser(target),
            decomposition=parse_shape(decomposition),
            chunks=parse_shape(chunks),
            steps=steps,
            variables=variables or None,
            compression=compression,
            memory=parse_size(memory),
            force=force,
            plain=plain,
            **shared,
        )

    run_and_report("Reorganising", run)

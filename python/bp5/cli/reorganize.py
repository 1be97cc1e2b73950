"""``bp5 reorganize``."""

import os
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bp5
from bp5.cli._errors import CommandError
from bp5.cli.convert import find_source, parse_shape, parse_size, run_and_report

if TYPE_CHECKING:
    from bp5.conversion import Report


def reorganize(
    source: Annotated[str, typer.Argument(help="A dataset or a series, which may have %T.")],
    target: Annotated[str, typer.Argument(help="The BP5 dataset or series to write.")],
    *,
    decomposition: Annotated[
        str | None, typer.Option(metavar="N,N,...", help="The number of blocks along each axis.")
    ] = None,
    chunks: Annotated[
        str | None, typer.Option(metavar="N,N,...", help="The shape of a block.")
    ] = None,
    contiguous: Annotated[
        bool, typer.Option("--contiguous", help="One block for each array, as by default.")
    ] = False,
    steps: Annotated[
        str | None, typer.Option(metavar="FIRST:LAST:STRIDE", help="Keep only these steps.")
    ] = None,
    variables: Annotated[
        list[str] | None,
        typer.Option("--variables", "-v", metavar="PATTERN", help="Only these; repeatable."),
    ] = None,
    compression: Annotated[
        str | None, typer.Option(metavar="NAME[:LEVEL]", help="Such as blosc or zfp:1e-6.")
    ] = None,
    memory: Annotated[str, typer.Option(metavar="SIZE", help="Each rank's budget.")] = "256MiB",
    force: Annotated[bool, typer.Option("--force", "-f", help="Replace the target.")] = False,
    plain: Annotated[
        bool, typer.Option("--plain", help="Treat an openPMD series as any other dataset.")
    ] = False,
) -> None:
    """Rewrite a dataset or series with regular blocks, which read faster than scattered ones.

    Example: bp5 reorganize run.bp regular.bp --decomposition 4,4,4
    """

    def run(**shared: Any) -> "Report":
        if (decomposition is not None) + (chunks is not None) + contiguous > 1:
            raise CommandError("give only one of --decomposition, --chunks and --contiguous")
        return bp5.reorganize(
            find_source(source),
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

"""``bp5 convert``."""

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

if TYPE_CHECKING:
    from bp5.conversion import Report


@click.command
@click.argument("source")
@click.argument("target")
@click.option("--format", help="hdf5, zarr, netcdf or bp5, whatever the suffix.")
@click.option("--steps", metavar="FIRST:LAST:STRIDE", help="Convert only these steps.")
@variables_option
@click.option("--chunks", metavar="N,N,...", help="The chunk shape, without the step.")
@click.option("--compression", metavar="NAME[:LEVEL]", help="Such as gzip:4, zstd or blosc.")
@memory_option
@force_option
@plain_option
@click.option("--follow", is_flag=True, help="Keep converting while the source is written.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="How long --follow waits for a step."
)
def convert(
    *,
    source: str,
    target: str,
    format: str | None,
    steps: str | None,
    variables: tuple[str, ...],
    chunks: str | None,
    compression: str | None,
    memory: str,
    force: bool,
    plain: bool,
    follow: bool,
    timeout: float | None,
) -> None:
    """Convert to HDF5, Zarr, NetCDF-4 or BP5. HDF5 and Zarr sources go only to BP5.

    TARGET ends in .h5, .zarr, .nc or .bp. The path of a series may have %T.

    Example: bp5 convert run.bp run.h5 --steps 0:n:10 -v 'fields/*'
    """

    def run(**shared: Any) -> "Report":
        return bp5.convert(
            find_copy_source(source),
            os.path.expanduser(target),
            format=format,
            steps=steps,
            variables=variables or None,
            chunks=parse_shape(chunks),
            compression=compression,
            memory=parse_size(memory),
            force=force,
            plain=plain,
            follow=follow,
            timeout=timeout,
            **shared,
        )

    run_and_report("Converting", run)

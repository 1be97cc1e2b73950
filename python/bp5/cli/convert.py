"""``bp5 convert``."""

from typing import Any

import click

import bp5
from bp5.cli._copying import force_option, memory_option, plain_option, run_copy, variables_option


@click.command
@click.argument("source")
@click.argument("target")
@click.option("--format", help="hdf5, zarr, netcdf, json or bp5, whatever the suffix.")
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
def convert(**options: Any) -> None:
    """Convert to HDF5, Zarr, NetCDF-4 or BP5. Other plain data goes only to BP5.

    TARGET ends in .h5, .zarr, .nc or .bp. An openPMD series goes from any of these and .json to any
    other, and its path may have %T.

    Example: bp5 convert run.bp run.h5 --steps 0:n:10 -v 'fields/*'
    """
    run_copy("Converting", bp5.convert, **options)

"""``bp5 convert``."""

from typing import Any

import click

import bp5
from bp5.cli._copying import run_copy
from bp5.cli._options import (
    force_option,
    memory_option,
    plain_option,
    steps_option,
    timeout_option,
    variables_option,
)


@click.command
@click.argument("source")
@click.argument("target")
@click.option(
    "--format",
    metavar="NAME",
    help="hdf5, zarr, netcdf, json or bp5. By default TARGET's suffix decides.",
)
@steps_option
@variables_option
@click.option(
    "--chunks",
    metavar="N,N,...",
    help="The shape of a chunk in HDF5, Zarr or NetCDF, without the step.",
)
@click.option(
    "--compression",
    metavar="NAME[:LEVEL]",
    help="Such as gzip:4 for HDF5 and NetCDF, zstd for Zarr, or blosc for BP5. By default none.",
)
@memory_option
@force_option
@plain_option
@click.option(
    "--follow", is_flag=True, help="Convert each new step until the writer closes SOURCE."
)
@timeout_option
def convert(**options: Any) -> None:
    """Convert between BP5 and HDF5, Zarr or NetCDF-4.

    The suffix of TARGET chooses its format: .h5, .zarr, .nc or .bp. Either SOURCE or TARGET is BP,
    unless it is an openPMD series. That goes between any of these and .json, and %T in its path
    stands for the iteration. Under mpiexec, the ranks share the work.

    \b
    Example: bp5 convert run.bp run.h5 --steps 0:n:10 -v 'fields/*'
             bp5 convert diags 'hdf5/data_%T.h5'
    """
    run_copy("Converting", bp5.convert, **options)

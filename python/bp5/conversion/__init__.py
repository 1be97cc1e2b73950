"""Conversion between BP5 and HDF5, Zarr and NetCDF-4. Start with `convert` or `reorganize`.

HDF5, Zarr and NetCDF-4 are all *trees* of groups and arrays, which a `Store` writes. Each format's
library loads only when that format is used.
"""

from bp5.conversion._convert import convert
from bp5.conversion._job import Report
from bp5.conversion._reorganize import reorganize

__all__ = ["Report", "convert", "reorganize"]

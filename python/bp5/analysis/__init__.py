"""Queries and Dask collections, for plain datasets and openPMD series alike.

The xarray backend is in `bp5.analysis.xarray_backend`, which only xarray imports.
"""

from bp5.analysis._coordinates import Grid
from bp5.analysis._dask import to_dask, to_dask_dataframe
from bp5.analysis._diff import Difference, differences
from bp5.analysis._diff_values import Deviation
from bp5.analysis._field import Field, pieces
from bp5.analysis._from_xarray import from_xarray
from bp5.analysis._particles import ParticleTable, select_particles
from bp5.analysis._query import Query, query
from bp5.analysis._search import Candidates, Cells
from bp5.analysis._snapshots import Snapshot, Snapshots, follow_snapshots, open_snapshots

__all__ = [
    "Candidates",
    "Cells",
    "Deviation",
    "Difference",
    "Field",
    "Grid",
    "ParticleTable",
    "Query",
    "Snapshot",
    "Snapshots",
    "differences",
    "follow_snapshots",
    "from_xarray",
    "open_snapshots",
    "pieces",
    "query",
    "select_particles",
    "to_dask",
    "to_dask_dataframe",
]

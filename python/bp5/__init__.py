"""Parallel scientific I/O in ADIOS2's BP5 format. Start with `open`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bp5 import _old_names
from bp5._base.errors import (
    AbortedError,
    DamagedError,
    Error,
    LockedError,
    MismatchError,
    NotADatasetError,
    UnsupportedError,
)
from bp5._base.step_filter import filter_numbers as step_filter
from bp5._base.values import JOINED, LOCAL
from bp5._codecs import Blosc, Bzip2, Png, Sz3, Zfp
from bp5._core import __version__
from bp5._open import open
from bp5._read.array import Array, Block
from bp5._read.reader import Reader
from bp5._read.step import Step
from bp5._read.variable import Variable
from bp5._write.step import StepWriter
from bp5._write.writer import Writer

if TYPE_CHECKING:
    from bp5._events import EventSet
    from bp5._options.adios2_parameters import adios2_codec, adios2_options
    from bp5._read.findings import Finding
    from bp5._tasks.operation import Operation
    from bp5._verify import Repair, Verification, repair, verify
    from bp5.analysis import from_xarray, query, select_particles, to_dask, to_dask_dataframe
    from bp5.conversion import convert, reorganize
    from bp5.layouts import node_seconds
    from bp5.openpmd import Series
    from bp5.staging import open_staged as open_staged

__all__ = [
    "JOINED",
    "LOCAL",
    "AbortedError",
    "Array",
    "Block",
    "Blosc",
    "Bzip2",
    "DamagedError",
    "Error",
    "EventSet",
    "Finding",
    "LockedError",
    "MismatchError",
    "NotADatasetError",
    "Operation",
    "Png",
    "Reader",
    "Repair",
    "Series",
    "Step",
    "StepWriter",
    "Sz3",
    "UnsupportedError",
    "Variable",
    "Verification",
    "Writer",
    "Zfp",
    "__version__",
    "adios2_codec",
    "adios2_options",
    "convert",
    "from_xarray",
    "node_seconds",
    "open",
    "query",
    "reorganize",
    "repair",
    "select_particles",
    "step_filter",
    "to_dask",
    "to_dask_dataframe",
    "verify",
]


_old_names.register()

# These load on first use, which keeps `import bp5` light.
_LAZY = {
    "bp5._events": ["EventSet"],
    "bp5._options.adios2_parameters": ["adios2_codec", "adios2_options"],
    "bp5._read.findings": ["Finding"],
    "bp5._tasks.operation": ["Operation"],
    "bp5._verify": ["Repair", "Verification", "repair", "verify"],
    "bp5.analysis": ["from_xarray", "query", "select_particles", "to_dask", "to_dask_dataframe"],
    "bp5.conversion": ["convert", "reorganize"],
    "bp5.layouts": ["node_seconds"],
    "bp5.openpmd": ["Series"],
    "bp5.staging": ["open_staged"],  # Not in __all__, since it loads MPI.
}


def __getattr__(name: str) -> Any:
    if name in ("adios2", "compat", "openpmd"):
        return import_module(f"bp5.{name}")
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'bp5' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

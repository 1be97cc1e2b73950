"""Parallel scientific I/O in ADIOS2's BP5 format. Start with `open`."""

from bp5._array import Array, Block
from bp5._compression import Blosc, Bzip2, Zfp
from bp5._core import __version__
from bp5._errors import (
    AbortedError,
    DamagedError,
    Error,
    LockedError,
    MismatchError,
    NotADatasetError,
    UnsupportedError,
)
from bp5._findings import Finding
from bp5._open import open
from bp5._put import JOINED, LOCAL
from bp5._reader import Reader, Step
from bp5._variable import Variable
from bp5._verify import Repair, Verification, repair, verify
from bp5._writer import StepWriter, Writer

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
    "Finding",
    "LockedError",
    "MismatchError",
    "NotADatasetError",
    "Reader",
    "Repair",
    "Step",
    "StepWriter",
    "UnsupportedError",
    "Variable",
    "Verification",
    "Writer",
    "Zfp",
    "__version__",
    "open",
    "repair",
    "verify",
]

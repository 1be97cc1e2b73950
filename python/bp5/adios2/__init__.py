"""The interface of the ``adios2`` 2.12 package, on bp5: ``import bp5.adios2 as adios2``."""

import sys

from bp5.adios2 import bindings
from bp5.adios2.adios import Adios
from bp5.adios2.attribute import Attribute
from bp5.adios2.bindings import (
    Accuracy,
    DerivedVarType,
    JoinedDim,
    LocalValueDim,
    Mode,
    ShapeID,
    StepMode,
    StepStatus,
    __version__,
    is_built_with_mpi,
)
from bp5.adios2.derived_variable import DerivedVariable
from bp5.adios2.engine import Engine
from bp5.adios2.file_reader import FileReader
from bp5.adios2.io import IO
from bp5.adios2.operator import Operator
from bp5.adios2.stream import Stream, string_to_mode, type_adios_to_numpy
from bp5.adios2.variable import Variable

adios2 = sys.modules[__name__]
"""Programs count on ``from adios2 import *`` to give them the package too."""

__all__ = [
    "IO",
    "Accuracy",
    "Adios",
    "Attribute",
    "DerivedVarType",
    "DerivedVariable",
    "Engine",
    "FileReader",
    "JoinedDim",
    "LocalValueDim",
    "Mode",
    "Operator",
    "ShapeID",
    "StepMode",
    "StepStatus",
    "Stream",
    "Variable",
    "__version__",
    "adios2",
    "bindings",
    "is_built_with_mpi",
    "string_to_mode",
    "type_adios_to_numpy",
]

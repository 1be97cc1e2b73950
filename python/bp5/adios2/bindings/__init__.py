"""The interface of ``adios2.bindings``, which follows ADIOS2's C++."""

import math
from importlib.util import find_spec

from bp5.adios2.bindings._adios import ADIOS
from bp5.adios2.bindings._attribute import Attribute
from bp5.adios2.bindings._engine import Engine
from bp5.adios2.bindings._enums import (
    Accuracy,
    DerivedVarType,
    JoinedDim,
    LocalValueDim,
    Mode,
    ShapeID,
    StepMode,
    StepStatus,
)
from bp5.adios2.bindings._io import IO
from bp5.adios2.bindings._operator import Operator
from bp5.adios2.bindings._query import Query
from bp5.adios2.bindings._variable import Variable

__version__ = "2.12.1"
"""That of the interface. bp5's own is `bp5.__version__`."""
is_built_with_mpi = find_spec("mpi4py") is not None

ConstantDims, VariableDims = True, False
L2_norm, Linf_norm = 0.0, math.inf


class VariableDerived:
    """Only a name for annotations: `IO.DefineDerivedVariable` refuses."""


# The members of the enums are names here too. Where two share a name, the later enum has it.
_MEMBERS = {
    member.name: member
    for kind in (Mode, ShapeID, StepMode, StepStatus, DerivedVarType)
    for member in kind
}
globals().update(_MEMBERS)

__all__ = [
    "ADIOS",
    "IO",
    "Accuracy",
    "Attribute",
    "ConstantDims",
    "DerivedVarType",
    "Engine",
    "JoinedDim",
    "L2_norm",
    "Linf_norm",
    "LocalValueDim",
    "Mode",
    "Operator",
    "Query",
    "ShapeID",
    "StepMode",
    "StepStatus",
    "Variable",
    "VariableDerived",
    "VariableDims",
    "is_built_with_mpi",
]
__all__ += _MEMBERS

"""ADIOS2's enums and constants, with its values."""

import enum
from dataclasses import dataclass

LocalValueDim = 2**64 - 3
JoinedDim = 2**64 - 2


class _Enum(enum.Enum):
    def __repr__(self) -> str:
        return str(self)


class Mode(_Enum):
    Write = 1
    Read = 2
    Append = 3
    ReadRandomAccess = 4
    Sync = 5
    Deferred = 6


class ShapeID(_Enum):
    Unknown = 0
    GlobalValue = 1
    GlobalArray = 2
    JoinedArray = 3
    LocalValue = 4
    LocalArray = 5


class StepMode(_Enum):
    Append = 0
    Update = 1
    Read = 2


class StepStatus(_Enum):
    OK = 0
    NotReady = 1
    EndOfStream = 2
    OtherError = 3


class DerivedVarType(_Enum):
    StatsOnly = 0
    ExpressionString = 1
    StoreData = 2


@dataclass
class Accuracy:
    error: float
    norm: float
    relative: bool

"""openPMD-api's enumerations and exceptions, and the names that it keeps in a dataset."""

import enum

import numpy as np

import bp5

SCALAR = "\x0bScalar"
SNAPSHOT = "/data/snapshot"
GROUP_TABLE = "__openPMD_groups"
BOOLEAN = "__is_boolean__"
SCHEMA = "__openPMD_internal/openPMD2_adios2_schema"
# bp5's additions; docs/openpmd.md explains them.
LEDGER = "__bp5_openPMD/ledger"
RESUMED_AT = "__bp5_openPMD/resumed_at"


class Access(enum.Enum):
    read_only = 0
    read_random_access = 0
    read_linear = 1
    read_write = 2
    create = 3
    create_random_access = 3
    create_linear = 4
    append = 5
    append_random_access = 5
    append_linear = 6


class Iteration_Encoding(enum.Enum):
    file_based = "fileBased"
    group_based = "groupBased"
    variable_based = "variableBased"


class Geometry(enum.Enum):
    cartesian = "cartesian"
    thetaMode = "thetaMode"
    cylindrical = "cylindrical"
    spherical = "spherical"
    other = "other"


class Unit_Dimension(enum.IntEnum):
    L = 0
    M = 1
    T = 2
    I = 3  # noqa: E741
    theta = 4
    N = 5
    J = 6


class Datatype:
    """NumPy's dtypes, under the names of their C types."""

    CHAR = SCHAR = np.dtype("i1")
    UCHAR = np.dtype("u1")
    SHORT, INT = np.dtype("i2"), np.dtype("i4")
    USHORT, UINT = np.dtype("u2"), np.dtype("u4")
    LONG = LONGLONG = np.dtype("i8")
    ULONG = ULONGLONG = np.dtype("u8")
    FLOAT, DOUBLE, LONG_DOUBLE = np.dtype("f4"), np.dtype("f8"), np.dtype("g")
    CFLOAT, CDOUBLE = np.dtype("c8"), np.dtype("c16")
    BOOL, STRING = np.dtype(bool), np.dtype(str)


Error = bp5.Error


class ErrorWrongAPIUsage(Error, ValueError):
    """The call makes no sense for this object, or not now."""


class ErrorNoSuchAttribute(Error, KeyError, AttributeError):
    """The object has no attribute of that name."""


class NoSuchKey(KeyError, IndexError):
    """A dict raises the one, and openPMD-api the other."""

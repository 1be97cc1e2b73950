"""openPMD-api's enumerations, and its key for a scalar record's component."""

import enum

import numpy as np

SCALAR = "\x0bScalar"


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

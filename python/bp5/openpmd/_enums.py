"""openPMD-api's enumerations, and its key for a scalar record's component."""

import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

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


class _Numbered(enum.Enum):
    """openPMD-api also makes its members from their numbers."""

    @classmethod
    def _missing_(cls, value: object) -> Any:
        return dict(enumerate(cls)).get(value) if type(value) is int else None


class Iteration_Encoding(_Numbered):
    file_based = "fileBased"
    group_based = "groupBased"
    variable_based = "variableBased"


class Geometry(_Numbered):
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

    def as_index(self) -> int:
        return int(self)

    @classmethod
    def from_index(cls, index: int) -> "Unit_Dimension":
        return cls(index)

    @classmethod
    def as_array(cls, powers: "Mapping[Unit_Dimension, float]") -> list[float]:
        return [float(powers.get(base, 0)) for base in cls]

    @classmethod
    def as_map(cls, powers: Sequence[float]) -> "dict[Unit_Dimension, float]":
        return {base: power for base, power in zip(cls, powers, strict=True) if power}

    @classmethod
    def as_arrays(cls, axes: "Iterable[Mapping[Unit_Dimension, float]]") -> list[list[float]]:
        return list(map(cls.as_array, axes))

    @classmethod
    def as_maps(cls, axes: Iterable[Sequence[float]]) -> "list[dict[Unit_Dimension, float]]":
        return list(map(cls.as_map, axes))


class Datatype:
    """NumPy's dtypes, under the names of their C types."""

    CHAR = SCHAR = np.dtype("i1")
    UCHAR = np.dtype("u1")
    SHORT, INT = np.dtype("i2"), np.dtype("i4")
    USHORT, UINT = np.dtype("u2"), np.dtype("u4")
    LONG = LONGLONG = np.dtype("i8")
    ULONG = ULONGLONG = np.dtype("u8")
    FLOAT, DOUBLE, LONG_DOUBLE = np.dtype("f4"), np.dtype("f8"), np.dtype("g")
    CFLOAT, CDOUBLE, CLONG_DOUBLE = np.dtype("c8"), np.dtype("c16"), np.dtype("G")
    BOOL, STRING = np.dtype(bool), np.dtype(str)

    def __new__(cls, number: int) -> Any:
        """The dtype that has this number in openPMD-api's enumeration."""
        codes = dict(enumerate("bBbhiqqHIQQfdgFDGU")) | {37: "?"}
        if number not in codes:
            raise ValueError(f"no dtype of NumPy's stands for the datatype {number!r}")
        return np.dtype(codes[number])


def determine_datatype(example: Any) -> np.dtype[Any]:
    """Of an array, or of anything that names a dtype."""
    return example.dtype if isinstance(example, np.ndarray | np.generic) else np.dtype(example)

"""Turns the names and values that a caller passes into what the core takes."""

import enum
import operator
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bp5._core import Kind


def encode(text: str) -> bytes:
    """UTF-8. Bytes that were no UTF-8 in a file come back as they were."""
    return text.encode("utf-8", "surrogateescape")


def lookup_key(name: object) -> bytes | None:
    """The stored form of a name, or None if nothing can have that name."""
    try:
        return encode(name) if isinstance(name, str) else None
    except UnicodeEncodeError:
        return None


def encode_name(name: object, what: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"the name of {what} must be a str, not {type(name).__name__}")
    return encode(name)


class Placement(enum.Enum):
    """In place of a shape: how blocks without a start relate to each other."""

    JOINED = "concatenated along axis 0, in rank order"
    LOCAL = "with no place in a global array"

    def __repr__(self) -> str:
        return f"bp5.{self.name}"


JOINED = Placement.JOINED
LOCAL = Placement.LOCAL

Extents: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | NDArray[np.integer[Any]]


class Position(NamedTuple):
    kind: Kind
    shape: Sequence[int] = ()
    start: Sequence[int] = ()


def _has_masked_cells(value: object) -> bool:
    if isinstance(value, list | tuple):
        nested = (item for item in value if isinstance(item, list | tuple | np.ndarray))
        return any(map(_has_masked_cells, nested))
    return bool(np.any(getattr(value, "_mask", False)))


def as_array(value: object, title: str) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{title}: {error}") from None
    if array is not value and _has_masked_cells(value):
        raise TypeError(f"{title}: BP5 cannot store a mask; pass the array's filled() values")
    return array


def as_data(value: object, title: str) -> NDArray[Any] | bytes:
    """An array, or the bytes of a string."""
    if not isinstance(value, str):
        array = as_array(value, title)
        if array.ndim > 0 or not isinstance(value := array[()], str):
            return array
    return encode(value)


def as_attribute(value: object, name: str) -> NDArray[Any] | bytes | list[bytes]:
    if type(value) is np.ndarray and value.ndim < 2 and value.dtype.kind in "iuf":
        return value
    title = f"attribute {name!r}"
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "UTO":
        value = value.tolist()
    if isinstance(value, list | tuple) and any(isinstance(item, str) for item in value):
        if not all(isinstance(item, str) for item in value):
            raise TypeError(f"{title}: a list cannot mix strings and other values")
        return [encode(item) for item in value]
    data = as_data(value, title)
    if isinstance(data, np.ndarray) and data.ndim > 1:
        raise ValueError(f"{title}: BP5 cannot store {data.ndim} dimensions in an attribute")
    return data


def as_extents(value: Any, what: str, title: str) -> list[int]:
    if isinstance(value, Set | Mapping | bytes):
        raise TypeError(f"{title}: the {what} must be a sequence of integers, not {value!r}")
    try:
        extents = [operator.index(n) for n in (value if np.iterable(value) else [value])]
    except TypeError:
        raise TypeError(f"{title}: the {what} must be integers, not {value!r}") from None
    if not all(0 <= n < 2**63 for n in extents):
        raise ValueError(f"{title}: the {what} {tuple(extents)} is negative or too large")
    return extents


def position_of(
    count: tuple[int, ...], shape: Extents | Placement | None, start: Extents | None, title: str
) -> Position:
    if shape is None or isinstance(shape, Placement):
        if start is not None:
            raise ValueError(f"{title}: a start needs the global shape, not shape={shape!r}")
        if shape is JOINED:
            return Position(Kind.JOINED)
        if shape is LOCAL:
            return Position(Kind.LOCAL if count else Kind.LOCAL_VALUE)
        shape = count
    shape = as_extents(shape, "shape", title)
    start = [0] * len(shape) if start is None else as_extents(start, "start", title)
    return Position(Kind.GLOBAL if count or shape or start else Kind.SCALAR, shape, start)

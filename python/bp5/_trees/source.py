"""What the readers of all trees give."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from bp5._base.boxes import Box, Shape

Remark: TypeAlias = Callable[[str], None]
"""Takes a finding."""


class Dimension(NamedTuple):
    name: str
    path: str = ""
    """Of its scale. Groups may each have a dimension of one name."""
    is_unlimited: bool = False


def unnamed(axis: int, length: int) -> Dimension:
    """For an axis beside named ones."""
    return Dimension(f"axis{axis}_{length}")


@dataclass(frozen=True)
class StoredArray:
    """An array in the terms of its library."""

    title: str
    read: Callable[[Box], Any]
    dtype: np.dtype[Any]
    shape: Shape
    chunks: Shape | None = None
    dimensions: tuple[Dimension, ...] | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    """Those that say what its type or its metadata did."""
    fill: Callable[[], Any] = lambda: None
    """Gives what unwritten cells read as, or None if nobody chose a value."""
    written: Callable[[], list[Box] | None] = lambda: None
    """Gives the boxes that hold values, if it can tell and they leave most cells out."""
    refusal: str | None = None
    """Why it cannot be read, and the way out."""

    @classmethod
    def refused(cls, title: str, refusal: str, shape: Shape = ()) -> "StoredArray":
        return cls(title, lambda box: None, np.dtype("V1"), shape, refusal=refusal)


def is_sparse(count: int, chunks: Shape, shape: Shape) -> bool:
    """Whether `count` chunks are at most half of all."""
    return 2 * count <= math.prod(-(-n // chunk) for n, chunk in zip(shape, chunks, strict=True))


def chunk_box(start: Iterable[int], chunks: Shape, shape: Shape) -> Box:
    sides = zip(start, chunks, shape, strict=True)
    return tuple(slice(min(first, n), min(first + chunk, n)) for first, chunk, n in sides)


class TreeReader(Protocol):
    """An open tree. Its nodes have a ``name``, and its arrays a ``shape``."""

    root: Any
    is_netcdf: bool

    def children(self, group: Any) -> Iterable[tuple[str, Any]]:
        """None stands for a link to nothing, or to a group that holds it."""

    def attrs_of(self, owner: Any) -> dict[str, Any]: ...

    def describe(self, array: Any) -> StoredArray: ...


def is_array(node: Any) -> bool:
    return hasattr(node, "shape")


def children_of(reader: TreeReader, node: Any, remark: Remark) -> Iterator[tuple[str, Any]]:
    """Without links that lead nowhere, and arrays that have no cells at all."""
    for name, child in () if is_array(node) else reader.children(node):
        if child is None or (is_array(child) and child.shape is None):
            remark(f"{name!r} in {node.name} is left out: it leads to no values")
        else:
            yield name, child

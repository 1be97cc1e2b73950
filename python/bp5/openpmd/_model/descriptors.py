"""The small values that describe a component and its chunks."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bp5.openpmd._options import Options

JOINED = 2**64 - 1


class Dataset:
    """The dtype and shape of a component. ``Dataset(extent)`` changes only the shape."""

    JOINED_DIMENSION = JOINED

    def __init__(
        self, dtype: Any = None, extent: Sequence[int] | None = None, options: Options = None
    ) -> None:
        if extent is None:
            dtype, extent = None, dtype
        self.dtype: np.dtype[Any] | None = None if dtype is None else np.dtype(dtype)
        self.extent = list(map(operator.index, extent))
        self.options = options

    @property
    def rank(self) -> int:
        return len(self.extent)

    def extend(self, extent: Sequence[int]) -> Self:
        self.extent = list(map(operator.index, extent))
        return self

    def __repr__(self) -> str:
        return f"Dataset({self.dtype}, {self.extent})"


class ChunkInfo(NamedTuple):
    offset: list[int]
    extent: list[int]
    source_id: int = 0


class Span(NamedTuple):
    """A buffer to fill. It is stored at the next flush, or when the iteration closes."""

    buffer: NDArray[Any]

    def current_buffer(self) -> NDArray[Any]:
        return self.buffer

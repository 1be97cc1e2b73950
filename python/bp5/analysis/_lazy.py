"""Fields as arrays that Dask and xarray can slice, in any thread or process."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bp5.analysis._field import Chosen, Field

Loader: TypeAlias = Callable[[], Field]


class Parked:
    """A field that holds no file open, as a series can have more files than a process."""

    def __init__(self, field: Field) -> None:
        self._pickled = pickle.dumps(field)

    def __call__(self) -> Field:
        field: Field = pickle.loads(self._pickled)
        return field


def si_dtype(field: Field) -> np.dtype[Any]:
    """As in `RecordComponent.read`."""
    return field.dtype if field.unit_SI == 1 else np.result_type(field.dtype, np.float64)


@dataclass(frozen=True, eq=False)
class LazyFields:
    """One field, or several stacked along a first axis.

    Along each axis it takes an integer, a slice or an ascending array, as in `numpy.ix_`.
    """

    loaders: Sequence[Loader]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_stacked: bool = False
    si: bool = False
    fill_value: Any = None
    """None is NaN for fields of floats, and 0 for others."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: tuple[int | slice | NDArray[np.intp], ...]) -> NDArray[Any]:
        chosen = [
            item if isinstance(item, np.ndarray) else range(length)[item]
            for length, item in zip(self.shape, index, strict=True)
        ]
        ranges = [range(r, r + 1) if isinstance(r, int) else r for r in chosen]
        positions = ranges.pop(0) if self.is_stacked else range(1)
        if len(positions) == 1:
            values = self._read(positions[0], ranges)
        else:
            values = np.empty([len(positions), *map(len, ranges)], self.dtype)
            for row, position in enumerate(positions):
                values[row] = self._read(position, ranges)
        return values.reshape([len(r) for r in chosen if not isinstance(r, int)])

    def _read(self, position: int, ranges: list[Chosen]) -> NDArray[Any]:
        field, fill_value = self.loaders[position](), self.fill_value
        if field.shape != self.shape[self.is_stacked :]:
            raise ValueError(f"{field.name!r} has changed its shape since it was opened")
        if fill_value is None:
            fill_value = np.nan if field.dtype.kind in "fc" else 0
        values = field.read(ranges, fill_value).astype(self.dtype, copy=False)
        if self.si and field.unit_SI != 1:
            values *= field.unit_SI
        return values

"""Fields as arrays that Dask and xarray can slice, in any thread or process."""

import io
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from bp5.analysis._field import Chosen, Field

Loader: TypeAlias = Callable[[], Field]


_handles: "WeakValueDictionary[tuple[Any, ...], Any]" = WeakValueDictionary()


class _SharingUnpickler(pickle.Unpickler):
    """Fields of one dataset share its opening while any of them is in use."""

    def find_class(self, module: str, name: str) -> Any:
        kind = super().find_class(module, name)

        def shared(*arguments: Any) -> Any:
            return _handles.get(arguments) or _handles.setdefault(arguments, kind(*arguments))

        return shared if name == "ReadHandle" else kind


class Parked:
    """A field that holds no file open, as a series can have more files than a process."""

    def __init__(self, field: Field) -> None:
        self._pickled = pickle.dumps(field)

    def __call__(self) -> Field:
        """Raises `DamagedError` if another run has taken its place."""
        field: Field = _SharingUnpickler(io.BytesIO(self._pickled)).load()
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
            values = self._read(self.loaders[positions[0]](), ranges)
        else:
            values = np.empty([len(positions), *map(len, ranges)], self.dtype)
            for row, position in enumerate(positions):
                field = self.loaders[position]()  # The one before has kept the dataset open.
                values[row] = self._read(field, ranges)
        return values.reshape([len(r) for r in chosen if not isinstance(r, int)])

    def _read(self, field: Field, ranges: list[Chosen]) -> NDArray[Any]:
        fill_value = self.fill_value
        if field.shape != self.shape[self.is_stacked :]:
            raise ValueError(f"{field.name!r} has changed its shape since it was opened")
        if fill_value is None:
            fill_value = np.nan if field.dtype.kind in "fc" else 0
        values = field.read(ranges, fill_value).astype(self.dtype, copy=False)
        if self.si and field.unit_SI != 1:
            values *= field.unit_SI
        return values

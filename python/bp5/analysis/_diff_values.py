"""Which values count as different, and the tally of those in one variable."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bp5._base.boxes import Shape

# Both factors of unitSI are rounded, and so are both products.
_CONVERSION_ERROR = 4 * float(np.finfo(float).eps)


@dataclass(frozen=True)
class Tolerance:
    """Numbers agree if ``|a - b| <= atol + rtol * max(|a|, |b|)``, in SI units."""

    rtol: float = 0.0
    atol: float = 0.0
    units: tuple[float, float] = (1.0, 1.0)

    def __post_init__(self) -> None:
        for name, value in ("rtol", self.rtol), ("atol", self.atol):
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value}")


@dataclass(frozen=True)
class Cell:
    """A place, with the two values as they are stored."""

    index: Shape
    a: Any
    b: Any
    difference: Any = None


class Mismatches(NamedTuple):
    """The positions at which two flat arrays differ. A difference is NaN where it has no size."""

    places: NDArray[np.intp]
    absolute: NDArray[Any]
    relative: NDArray[Any]


def is_number(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biufc"


def mismatches(a: NDArray[Any], b: NDArray[Any], tolerance: Tolerance) -> Mismatches:
    """Of two flat arrays, which both hold numbers or both hold text."""
    if not is_number(a.dtype):
        places = np.flatnonzero(a.astype(object) != b.astype(object))
        return Mismatches(places, *np.full((2, len(places)), np.nan))
    with np.errstate(all="ignore"):
        # Between two dtypes, NumPy would round large integers before it compares them.
        is_alike = a.dtype == b.dtype and tolerance.units[0] == tolerance.units[1]
        places = np.flatnonzero(a != b) if is_alike else np.arange(len(a))
        differs, absolute, relative = _measure(a[places], b[places], tolerance)
    return Mismatches(places[differs], absolute[differs], relative[differs])


def _measure(
    a: NDArray[Any], b: NDArray[Any], tolerance: Tolerance
) -> tuple[NDArray[np.bool_], NDArray[Any], NDArray[Any]]:
    wide = np.result_type(a.dtype, b.dtype, float)
    (x, x_rest), (y, y_rest) = _split(a, wide), _split(b, wide)
    (unit, other_unit), rtol = tolerance.units, tolerance.rtol
    if unit != other_unit:
        x, y = _scaled(x + x_rest, unit), _scaled(y + y_rest, other_unit)
        x_rest, y_rest, unit, rtol = 0, 0, 1.0, rtol + _CONVERSION_ERROR
    distance = abs((x - y) + (x_rest - y_rest))
    size = np.maximum(abs(x + x_rest), abs(y + y_rest)).clip(max=np.finfo(wide).max)
    relative = np.where(np.isinf(distance), abs(x / size - y / size), distance / size)
    is_close = distance <= rtol * size + tolerance.atol / abs(unit)
    is_finite = np.isfinite(x) & np.isfinite(y)
    is_same = _identical(x.real, y.real) & _identical(x.imag, y.imag)
    absolute = np.where(is_finite, distance * abs(unit), np.nan)
    return ~np.where(is_finite, is_close, is_same), absolute, relative


def _split(values: NDArray[Any], wide: np.dtype[Any]) -> tuple[NDArray[Any], Any]:
    """Two terms that `wide` holds exactly. A double lacks 11 of a large integer's bits."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return values.astype(wide), 0
    rest = np.fmod(values, values.dtype.type(2**11))
    return (values - rest).astype(wide), rest.astype(wide)


def _scaled(values: NDArray[Any], unit: float) -> NDArray[Any]:
    """Part by part, since a complex product would turn an infinity into NaN."""
    return np.asarray(values.view(values.real.dtype) * unit).view(values.dtype)


def _identical(x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((x == y) | (np.isnan(x) & np.isnan(y)))


@dataclass
class Deviation:
    """How the values of one variable differ. Of equal candidates, the lowest index is named."""

    units: tuple[float, float] = (1.0, 1.0)
    compared: int = 0
    count: int = 0
    absolute: Cell | None = None
    relative: Cell | None = None
    unmeasured: int = 0
    """How many of `count` involve NaN, an infinity or text."""
    first_unmeasured: Cell | None = None

    def add(
        self,
        a: NDArray[Any],
        b: NDArray[Any],
        start: Shape,
        tolerance: Tolerance,
        chosen: NDArray[np.bool_] | None = None,
        weight: int = 1,
    ) -> None:
        """Count the `chosen` cells of a box at `start`. Each stands for `weight` cells."""
        shape = a.shape
        kept = None if chosen is None else np.flatnonzero(chosen)
        a, b = (side.reshape(-1) if kept is None else side.reshape(-1)[kept] for side in (a, b))
        places, absolute, relative = mismatches(a, b, tolerance)
        self.compared += len(a) * weight
        self.count += len(places) * weight

        def cell(at: Any, difference: Any = None) -> Cell:
            place = places[at]
            index = index_in(start, shape, place if kept is None else kept[place])
            return Cell(index, a[place], b[place], difference)

        if (is_unmeasured := np.isnan(absolute)).any():
            self.unmeasured += int(is_unmeasured.sum()) * weight
            found = cell(is_unmeasured.argmax())
            if self.first_unmeasured is None or found.index < self.first_unmeasured.index:
                self.first_unmeasured = found
        if not is_unmeasured.all():
            at = np.nanargmax(absolute)
            is_whole = a.dtype.kind in "biu" and b.dtype.kind in "biu" and self.units == (1, 1)
            size = abs(int(a[places[at]]) - int(b[places[at]])) if is_whole else absolute[at]
            self.absolute = _larger(self.absolute, cell(at, size))
            at = np.where(is_unmeasured, -1, relative).argmax()
            self.relative = _larger(self.relative, cell(at, relative[at]))


def index_in(start: Shape, shape: Shape, position: Any) -> Shape:
    """The index in the whole, of a flat position in a box."""
    offsets = np.unravel_index(position, shape)
    return tuple(first + int(offset) for first, offset in zip(start, offsets, strict=True))


def _larger(known: Cell | None, found: Cell) -> Cell:
    return min(known or found, found, key=lambda cell: (-cell.difference, cell.index))

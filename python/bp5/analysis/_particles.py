"""Whole particles of a species, chosen by a query and read in pieces."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bp5._base.block_array import extremes
from bp5._base.extras import load
from bp5.analysis._coordinates import units_of
from bp5.analysis._expression import Condition, evaluate, names_in, parse
from bp5.analysis._field import Field, pieces
from bp5.analysis._quantities import (
    Bounds,
    Quantity,
    Stored,
    Values,
    lorentz_factor,
    power,
    quotient,
    total,
)
from bp5.analysis._search import compare_bounds, compare_values

if TYPE_CHECKING:
    import pandas

    from bp5.openpmd import ParticleSpecies

_LIGHT_SPEED = 299_792_458.0
_AXES = ("x", "y", "z")
_PIECE_ROWS = 2**19


def select_particles(
    species: "ParticleSpecies",
    expression: str,
    columns: Sequence[str] | None = None,
    *,
    use_index: bool = True,
) -> "pandas.DataFrame":
    """The particles that match, in SI units and labelled by their rows. Needs pandas.

    Besides the names of `species.columns()`, the expression and `columns` take x, y, z, ux, uy,
    uz and gamma. Without `use_index`, no block is skipped by its min/max.
    """
    load("pandas", "a DataFrame", extra="pandas")
    import pandas

    if not isinstance(expression, str):
        raise TypeError(f"the query must be a text, not {type(expression).__name__}")
    table = ParticleTable(species)
    if isinstance(columns, str):
        columns = [columns]
    names = table.names() if columns is None else list(columns)
    rows, found = zip(*table.read(names, expression, use_index=use_index), strict=True)
    # Each column's pieces are freed as it is joined, so the result is never held twice.
    joined = {name: np.concatenate([part.pop(name) for part in found]) for name in list(found[0])}
    return pandas.DataFrame(joined, pandas.Index(np.concatenate(rows), name="row"), copy=False)


class ParticleTable:
    """The stored and the computed columns of a species."""

    def __init__(self, species: "ParticleSpecies") -> None:
        from bp5.openpmd import ParticleSpecies

        if not isinstance(species, ParticleSpecies):
            raise TypeError(f"a particle species is needed, not {type(species).__name__}")
        self._species, self._components = species, species.columns()
        self._stored = cache(lambda name: Stored(Field.of(self._components[name])))

    def names(self) -> list[str]:
        """The stored columns, and those that can be computed from them."""
        computed = self._axes("position")
        if (axes := self._axes("momentum")) and self._has_mass():
            computed += [*(f"u{axis}" for axis in axes), "gamma"]
        return list(dict.fromkeys([*self._components, *computed]))

    def units(self, name: str) -> str:
        if name not in self._components:
            return "m" if name in _AXES else ""
        path = self._components[name].path
        records = self._species.values()
        return units_of(next(r for r in records if f"{path}/".startswith(f"{r.path}/")).attrs)

    def read(
        self, names: Sequence[str], expression: str | None = None, *, use_index: bool = True
    ) -> Iterator[tuple[NDArray[np.intp], dict[str, Values]]]:
        """The rows that match and their columns, in pieces. The first is empty, with the dtypes."""
        condition = None if expression is None else parse(expression)
        wanted = {name: self._quantity(name) for name in names}
        tested = {name: self._quantity(name) for name in names_in(condition)} if condition else {}
        for name, quantity in tested.items():
            if any(field.dtype.kind not in "biuf" for field in quantity.fields):
                raise ValueError(f"column {name!r} cannot be compared: it holds no real numbers")
        length = self._length(_fields_of([*tested.values(), *wanted.values()]))
        runs = [range(length)]
        if condition and use_index and length:
            runs = _candidates(condition, tested, length)
        yield _matches(range(0), wanted, None, {})
        for run in runs:
            for (rows,) in pieces([run], _PIECE_ROWS):
                if len((found := _matches(rows, wanted, condition, tested))[0]):
                    yield found

    def _axes(self, record: str) -> list[str]:
        return [axis for axis in _AXES if f"{record}_{axis}" in self._components]

    def _has_mass(self) -> bool:
        if "mass" not in self._components:
            return False
        mass = self._stored("mass").field
        # An empty component is stored as a constant 0, which says nothing about the species.
        return bool(mass.arrays or mass.constant != 0 or mass.shape == (0,))

    def _quantity(self, name: str) -> Quantity:
        if name in self._components:
            return self._stored(name)
        if name in self._axes("position"):
            position, offset = self._stored(f"position_{name}"), f"positionOffset_{name}"
            return total(position, self._stored(offset)) if offset in self._components else position
        momenta = {f"u{axis}": f"momentum_{axis}" for axis in self._axes("momentum")}
        if name in momenta:
            return self._normalised(momenta[name], name)
        if name == "gamma" and momenta:
            return lorentz_factor([self._normalised(column, name) for column in momenta.values()])
        known = ", ".join(self.names()) or "none"
        raise KeyError(f"{self._species.path} has no column {name!r}; it has: {known}")

    def _normalised(self, column: str, name: str) -> Quantity:
        """Momentum over mass times c, both of one real particle."""
        path = self._species.path
        if not self._has_mass():
            raise ValueError(f"{path} has no mass, and so no {name}: use {column}, in SI units")
        momentum: Quantity = self._stored(column)
        if exponent := self._weighting_power("momentum") - self._weighting_power("mass"):
            if "weighting" not in self._components:
                raise ValueError(f"{path} is macroWeighted but has no weighting, and so no {name}")
            momentum = quotient(momentum, power(self._stored("weighting"), exponent))
        return quotient(momentum, self._stored("mass"), _LIGHT_SPEED)

    def _weighting_power(self, record: str) -> float:
        """The power of the weighting that the stored values contain."""
        attrs = self._species[record].attrs
        is_weighted = np.any(attrs.get("macroWeighted", 0))
        return float(np.ravel(attrs.get("weightingPower", 1))[0]) if is_weighted else 0.0

    def _length(self, fields: list[Field]) -> int:
        # Some codes give a constant the shape (1,), however many particles there are.
        sized = [field for field in fields if field.arrays or field.shape != (1,)]
        if not sized:
            return max(math.prod(component.shape) for component in self._components.values())
        shape = sized[0].shape or ()
        for field in sized:
            if len(field.shape or ()) != 1:
                raise ValueError(f"{field.name} is no column, since its shape is {field.shape}")
            if field.shape != shape:
                raise ValueError(
                    f"the columns must be of one length, but {sized[0].name} has the shape"
                    f" {shape} and {field.name} {field.shape}"
                )
        return shape[0]


def _fields_of(quantities: Iterable[Quantity]) -> list[Field]:
    return list(dict.fromkeys(field for quantity in quantities for field in quantity.fields))


@np.errstate(all="ignore")
def _matches(
    rows: range,
    wanted: dict[str, Quantity],
    condition: Condition | None,
    tested: dict[str, Quantity],
) -> tuple[NDArray[np.intp], dict[str, Values]]:
    read = cache(lambda field: field.read([rows]))
    if condition is None:
        return np.arange(rows.start, rows.stop), {n: q.values(read) for n, q in wanted.items()}
    values = {name: quantity.values(read) for name, quantity in tested.items()}
    found = np.flatnonzero(evaluate(condition, lambda c: compare_values(c, values[c.name]))[0])
    if not len(found):
        return found, {}
    known, span = _fields_of(tested.values()), rows[found[0] : found[-1] + 1]
    in_span = found - found[0]

    def pick(field: Field) -> Values:
        chosen: Values = read(field)[found] if field in known else field.read([span])[in_span]
        return chosen

    picked = cache(pick)
    return found + rows.start, {name: quantity.values(picked) for name, quantity in wanted.items()}


@np.errstate(all="ignore")
def _candidates(condition: Condition, tested: dict[str, Quantity], length: int) -> list[range]:
    """The runs of rows that min/max do not rule out."""
    # Components can be cut differently, so the rows are cut wherever a block of any of them ends.
    cuts = [np.array([0, length])]
    for field in _fields_of(tested.values()):
        if field.arrays and field.has_bounds:
            starts, shapes = field.boxes
            cuts += [starts[:, 0], starts[:, 0] + shapes[:, 0]]
    edges = np.unique(np.concatenate(cuts, dtype=np.int64, casting="unsafe").clip(0, length))
    bound = cache(partial(_bounds_from, edges[:-1]))
    bounds = {name: quantity.bounds(bound) for name, quantity in tested.items()}
    can_match = evaluate(condition, lambda c: compare_bounds(c, *bounds[c.name]))[0]
    changes = edges[np.flatnonzero(np.diff(can_match, prepend=False, append=False))].tolist()
    return list(map(range, changes[::2], changes[1::2]))


def _bounds_from(firsts: NDArray[np.int64], field: Field) -> Bounds:
    """For each stretch of rows, given by its first. None crosses the end of a block."""

    def everywhere(low: object, high: object) -> Bounds:
        return np.full(len(firsts), low, field.dtype), np.full(len(firsts), high, field.dtype)

    if not field.arrays:
        return everywhere(field.constant, field.constant)
    if not field.has_bounds:
        return everywhere(*extremes(field.dtype))
    starts, counts = (column[:, 0].astype(np.int64) for column in field.boxes)
    order = np.flatnonzero(counts)[np.argsort(starts[counts > 0])]
    starts, stops = starts[order], (starts + counts)[order]
    # Rows that no block covers read as 0.
    if not len(order) or (starts[1:] < stops[:-1]).any():
        low, high = field.bounds()
        return everywhere(np.minimum(low, 0), np.maximum(high, 0))
    at = np.searchsorted(starts, firsts, "right") - 1
    is_covered, zero = (at >= 0) & (firsts < stops[at]), field.dtype.type(0)
    low, high = (np.where(is_covered, ends[order[at]], zero) for ends in field.block_bounds())
    return low, high

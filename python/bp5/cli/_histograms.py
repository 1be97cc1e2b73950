"""Counts the particles of a species in bins, for ``bp5 plot``, in bounded memory."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5.analysis import ParticleTable, Snapshots
from bp5.cli._errors import CommandError

if TYPE_CHECKING:
    from bp5.openpmd import ParticleSpecies

_FEWEST_BINS, _MOST_BINS = 32, 256
_FINEST = 1e-9
"""A spread below this share of the values is drawn as one value."""


class Histogram(NamedTuple):
    names: list[str]
    units: list[str]
    edges: list[NDArray[np.float64]]
    counts: NDArray[np.float64]
    """With an axis for each name."""
    quantity: str
    """What is counted."""


def find_species(snapshots: Snapshots, name: str) -> "tuple[int, ParticleSpecies]":
    """In the last iteration that has it, with that iteration's index."""
    if isinstance(series := snapshots.source, bp5.Reader):
        raise CommandError(
            f"{series.path} is no openPMD series, so it has no species {name!r};"
            " give one variable, in quotes if its index has spaces"
        )
    others: set[str] = set()
    for number in reversed(snapshots.numbers):
        if name in (particles := series.iterations[number].particles):
            return number, particles[name]
        others.update(particles)
    known = ", ".join(sorted(others)) or "none"
    raise KeyError(f"no iteration that was searched has the species {name!r}; found: {known}")


def histogram_of(species: "ParticleSpecies", quantities: str) -> Histogram:
    """Reads twice, since min/max can be missing, and are too wide for computed quantities."""
    names = [name.strip() for name in quantities.split(":")]
    if len(names) > 2 or not all(names):
        raise CommandError(f"write one quantity or two, such as uz or z:uz, not {quantities!r}")
    table = ParticleTable(species)
    is_weighted = "weighting" in table.names()
    columns = [*names, "weighting"] if is_weighted else names

    count, lows, highs = 0, np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
    for values in _finite(table, columns):
        count += values.shape[1]
        lows, highs = np.minimum(lows, values.min(axis=1)), np.maximum(highs, values.max(axis=1))
    if not count:
        raise CommandError(f"{species.path} has no particles with finite {' and '.join(names)}")

    bins = int(np.clip(np.sqrt(count), _FEWEST_BINS, _MOST_BINS))
    edges = [_edges(lows[axis], highs[axis], bins) for axis in range(len(names))]
    counts = np.zeros([len(own) - 1 for own in edges])
    for values in _finite(table, columns):
        cells = np.ravel_multi_index(tuple(map(_bins_of, values, edges)), counts.shape)
        weights = values[-1] if is_weighted else None
        counts += np.bincount(cells, weights, counts.size).reshape(counts.shape)

    quantity = "particles per bin" if is_weighted else "macroparticles per bin"
    if is_weighted and (unit := table.units("weighting")):
        quantity += f" ({unit})"
    return Histogram(names, list(map(table.units, names)), edges, counts, quantity)


def _finite(table: ParticleTable, columns: list[str]) -> Iterator[NDArray[np.float64]]:
    """Pieces with a row for each column, of the particles that are finite in all."""
    for _, found in table.read(columns):
        for name in columns:
            if found[name].dtype.kind not in "biuf":
                raise CommandError(f"column {name!r} cannot be plotted: it holds no real numbers")
        values = np.array([found[name] for name in columns], np.float64)
        if (is_finite := np.isfinite(values).all(axis=0)).any():
            yield values.compress(is_finite, axis=1)


def _edges(low: float, high: float, bins: int) -> NDArray[np.float64]:
    if high - low > _FINEST * abs(low):
        return np.linspace(low, high, bins + 1)
    half = abs(low) / 2 or 0.5
    # With an odd number of bins, the value is in the middle of one.
    return np.linspace(low - half, low + half, (bins | 1) + 1)


def _bins_of(values: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.intp]:
    bins = len(edges) - 1
    shares: NDArray[np.float64] = (values - edges[0]) / (edges[-1] - edges[0])
    return (shares * bins).astype(np.intp).clip(0, bins - 1)

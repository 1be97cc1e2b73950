"""Draws the figures of ``bp5 plot``. It needs no display."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

from bp5.analysis import Grid, pieces
from bp5.cli._errors import CommandError
from bp5.cli._selection import Part, index_text
from bp5.cli._terminal import printable

_MOST_PIXELS = 1500
_MOST_POINTS = 20_000
_MOST_MARKERS = 50
_SHORTEST_SIDE = 0.25
"""Of the longest. Beyond that an image is stretched, and its cells lose their proportions."""


class _Scale(NamedTuple):
    label: str
    places: NDArray[Any]
    unit: str = ""

    def mark(self, axis: Any) -> None:
        axis.set_label_text(printable(self.label), parse_math=False)
        if self.unit:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(EngFormatter(self.unit))
        elif self.places.dtype.kind != "f":
            axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def draw_part(part: Part, noun: str, *, log: bool) -> Figure:
    """A line, or an image of the middle slice, or of the first azimuthal mode."""
    if not all(part.ranges):
        raise CommandError(f"{part.name!r} has no cells there, in {noun} {part.snapshot.number}")
    when = f"{noun} {part.snapshot.number}"
    if (seconds := part.snapshot.seconds) is not None:
        when += f", t = {EngFormatter('s', places=1)(seconds)}"
    if len(part.kept) == 3 and _grid(part).labels[:1] == ("mode",):
        part = part._replace(ranges=(part.ranges[0][:1], *part.ranges[1:]))
    part = middle_slice(part)
    if len(part.kept) == 2:
        part = thinned(part, _MOST_PIXELS)
        down, across = (_scale(part, axis) for axis in part.kept)
        values = real_values(part, part.ranges).reshape(len(down.places), len(across.places))
        return _image(_axes(part, when), across, down, values, _quantity(part), log)
    axis = part.kept[0]
    if len(part.ranges[axis]) <= _MOST_POINTS:
        curves = {"": real_values(part, part.ranges).ravel()}
        return _lines(_axes(part, when), _scale(part, axis), curves, _quantity(part), log)
    bins = thinned(part, _MOST_PIXELS)
    width = bins.ranges[axis].step // part.ranges[axis].step
    scale = _scale(bins, axis)
    curves = {"": np.column_stack(envelope(part, width)).ravel()}
    scale = scale._replace(places=scale.places.repeat(2))
    return _lines(_axes(part, when), scale, curves, _quantity(part), log)


def draw_history(
    parts: Callable[[], Iterator[Part]], last: Part, noun: str, *, log: bool
) -> Figure:
    """A cell as a line, and a line as an image. Of more, or if the cells change, min and max."""
    is_image = len(last.kept) == 1 and all(last.ranges)
    is_image = is_image and all(part.ranges == last.ranges for part in parts())
    numbers, times = [], []
    rows: list[Any] = []
    for part in parts():
        numbers.append(part.snapshot.number)
        times.append(part.snapshot.seconds)
        line = thinned(part, _MOST_PIXELS)
        rows.append(real_values(line, line.ranges).ravel() if is_image else value_range(part))
    if None not in times and (np.diff(np.array(times)) > 0).all():
        time = _Scale("time", np.array(times), "s")
    else:
        time = _Scale(noun, np.array(numbers))
    span = f"{noun}s {numbers[0]} to {numbers[-1]}" if numbers[1:] else f"{noun} {numbers[0]}"
    values = np.array(rows)
    if not is_image:
        curves = {"max": values[:, 1], "min": values[:, 0]} if last.kept else {"": values[:, 0]}
        return _lines(_axes(last, span), time, curves, _quantity(last), log)
    first, last = thinned(next(parts()), _MOST_PIXELS), thinned(last, _MOST_PIXELS)
    across = _scale(last, axis := last.kept[0])
    if not np.array_equal(across.places, _scale(first, axis).places):  # A moving window.
        across = _Scale(f"cell along {across.label}", np.array(last.ranges[axis]))
    return _image(_axes(last, span), across, time, values, _quantity(last), log)


def _grid(part: Part, axis: int | None = None) -> Grid:
    """With the part's coordinates along one axis, and no others."""
    cells = [chosen if at == axis else range(0) for at, chosen in enumerate(part.ranges)]
    return part.snapshot.grid(part.name, cells)


def _scale(part: Part, axis: int) -> _Scale:
    grid, indices = _grid(part, axis), np.array(part.ranges[axis])
    label = grid.labels[axis] if axis < len(grid.labels) else f"axis {axis}"
    if label in grid.coordinates:
        places, unit = grid.coordinates[label], grid.coordinate_units.get(label, "m")
        if unit == "m":
            return _Scale(label, places, unit)
        return _Scale(f"{label} ({unit})" if unit else label, places)
    return _Scale(label, indices)


def _quantity(part: Part) -> str:
    name = f"|{part.name}|" if part.field.dtype.kind == "c" else part.name
    units = _grid(part).units
    return printable(f"{name} ({units})" if units else name)


def _axes(part: Part, when: str) -> Axes:
    axes = Figure(figsize=(7, 4.8), layout="compressed").add_subplot()
    is_whole = len(part.kept) == len(part.ranges)
    is_whole &= tuple(map(len, part.ranges)) == part.field.shape
    index = "" if is_whole else index_text(part.ranges, part.kept)
    block = "" if part.block is None else f", block {part.block}"
    axes.set_title(printable(f"{part.name}{index}{block}, {when}"), parse_math=False, pad=14)
    return axes


def _require_positive(values: NDArray[Any]) -> None:
    if not ((values > 0) & np.isfinite(values)).any():
        raise CommandError("--log needs positive values, and the selection has none")


def _lines(
    axes: Axes, scale: _Scale, curves: dict[str, NDArray[Any]], quantity: str, log: bool
) -> Figure:
    marker = "o" if len(scale.places) <= _MOST_MARKERS else None
    for label, values in curves.items():
        axes.plot(scale.places, values, marker=marker, markersize=3, label=label)
    if len(curves) > 1:
        axes.legend()
    if log:
        _require_positive(np.array(list(curves.values())))
        axes.set_yscale("log", nonpositive="mask")
    scale.mark(axes.xaxis)
    axes.set_ylabel(quantity, parse_math=False)
    axes.grid(alpha=0.3)
    return _figure_of(axes)


def _image(
    axes: Axes, across: _Scale, down: _Scale, values: NDArray[Any], quantity: str, log: bool
) -> Figure:
    finite = values[np.isfinite(values)]
    norm, palette = colors.Normalize(), "viridis"
    if log:
        _require_positive(finite)
        norm = colors.LogNorm()
    elif finite.size and finite.min() < 0 < finite.max():
        norm, palette = colors.CenteredNorm(), "RdBu_r"
    edges = _edges(across.places), _edges(down.places)
    palette_with_gaps = colormaps[palette].with_extremes(bad="0.75")
    mesh = axes.pcolormesh(*edges, values, norm=norm, cmap=palette_with_gaps, rasterized=True)
    short, long = sorted(map(np.ptp, edges))
    if across.unit == down.unit == "m" and short >= _SHORTEST_SIDE * long:
        axes.set_aspect("equal")
    across.mark(axes.xaxis)
    down.mark(axes.yaxis)
    figure = _figure_of(axes)
    figure.colorbar(mesh).set_label(quantity, parse_math=False)
    return figure


def _edges(places: NDArray[Any]) -> NDArray[Any]:
    if len(places) == 1:
        half = 0.5 if places.dtype.kind != "f" else abs(places[0]) / 2 or 0.5
        return np.array([places[0] - half, places[0] + half])
    halves = np.diff(places) / 2
    return np.concatenate(
        [[places[0] - halves[0]], places[:-1] + halves, [places[-1] + halves[-1]]]
    )


def _figure_of(axes: Axes) -> Figure:
    figure = axes.figure
    assert isinstance(figure, Figure)
    return figure


_PIECE_CELLS = 2**22


def real_values(part: Part, ranges: tuple[range, ...]) -> NDArray[np.float64]:
    """Magnitudes of complex numbers, and NaN where nothing was written."""
    read = part.read(ranges)
    values = np.abs(read.data) if read.dtype.kind == "c" else read.data
    result: NDArray[np.float64] = np.where(read.mask, np.nan, values.astype("f8"))
    return result * part.field.unit_SI


def thinned(part: Part, most: int) -> Part:
    """With a stride that leaves at most `most` cells along each axis."""
    return part._replace(ranges=tuple(r[:: max(-(-len(r) // most), 1)] for r in part.ranges))


def middle_slice(part: Part) -> Part:
    """The part cut to two axes: those of one cell go first, and then the first ones."""
    spare = max(len(part.kept) - 2, 0)
    cut = sorted(part.kept, key=lambda axis: len(part.ranges[axis]) > 1)[:spare]
    ranges = (r[len(r) // 2 :][:1] if axis in cut else r for axis, r in enumerate(part.ranges))
    return part._replace(ranges=tuple(ranges), kept=tuple(a for a in part.kept if a not in cut))


def _written_pieces(part: Part) -> Iterator[tuple[range, ...]]:
    """Pieces that hold every value of the part. Of a constant, that is one cell."""
    if part.block is not None:
        return pieces(part.ranges, _PIECE_CELLS)
    if not part.field.arrays:
        return pieces([chosen[:1] for chosen in part.ranges], 1)
    return part.field.written_pieces(part.ranges, _PIECE_CELLS)


def envelope(part: Part, cells_per_bin: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The min and max of each bin along a line, so that no peak is lost."""
    line = part.ranges[axis := part.kept[0]]
    lows, highs = np.full((2, -(-len(line) // cells_per_bin)), np.nan)
    if not part.field.arrays:
        lows[:], highs[:] = value_range(part)
        return lows, highs
    for ranges in _written_pieces(part):
        values = real_values(part, ranges).ravel()
        first_bin, into_it = divmod(line.index(ranges[axis][0]), cells_per_bin)
        firsts = np.arange(-into_it, values.size, cells_per_bin).clip(min=0)
        bins = slice(first_bin, first_bin + len(firsts))
        lows[bins] = np.fmin(lows[bins], np.fmin.reduceat(values, firsts))
        highs[bins] = np.fmax(highs[bins], np.fmax.reduceat(values, firsts))
    return lows, highs


def value_range(part: Part) -> tuple[float, float]:
    """From the metadata, if the part is a whole array whose min/max are known."""
    field = part.field
    is_whole = tuple(map(len, part.ranges)) == field.shape and all(part.ranges)
    if is_whole and field.has_bounds and not field.may_overlap:
        low, high = sorted(float(bound) * field.unit_SI for bound in field.bounds())
        return low, high
    low = high = np.nan
    for ranges in _written_pieces(part):
        values = real_values(part, ranges)
        low = np.fmin.reduce(values, axis=None, initial=low)
        high = np.fmax.reduce(values, axis=None, initial=high)
    return low, high

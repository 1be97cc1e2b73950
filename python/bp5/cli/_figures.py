"""Draws the figures of ``bp5 plot``. It needs no display."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FixedLocator, MaxNLocator
from numpy.typing import NDArray

from bp5.analysis import Grid, Snapshot
from bp5.cli._errors import CommandError
from bp5.cli._histograms import Histogram
from bp5.cli._selection import Part, index_text
from bp5.cli._terminal import printable
from bp5.cli._values import envelope, middle_slice, real_values, thinned, value_range

_MOST_PIXELS = 1500
_MOST_POINTS = 20_000
_MOST_MARKERS = 50
_NARROW = 1e-4
_TITLE_PAD = 18
"""In points. It clears the power of ten above a colour bar."""
_LABEL_GAP = 0.08
"""In inches."""
_SHORTEST_SIDE = 0.25
"""Of the longest. Beyond that an image is stretched, and its cells lose their proportions."""


class _Scale(NamedTuple):
    label: str
    places: NDArray[Any]
    unit: str = ""
    counts_cells: bool = False

    def mark(self, axis: Any) -> None:
        axis.set_label_text(printable(self.label), parse_math=False)
        if self.unit:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(EngFormatter(self.unit))
        elif self.places.dtype.kind != "f":
            axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def draw_part(part: Part, noun: str, *, log: bool) -> Figure:
    """A line, or an image of the middle slice, or of the first of the chosen modes."""
    if not all(part.ranges):
        raise CommandError(f"{part.name!r} has no cells there, in {noun} {part.snapshot.number}")
    when = _when(part.snapshot, noun)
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


def draw_histogram(histogram: Histogram, species: str, snapshot: Snapshot, *, log: bool) -> Figure:
    """A spectrum of one quantity, or the phase space of two."""
    axes = _titled_axes(f"{species}, {_when(snapshot, 'iteration')}")
    scales = list(map(_binned, histogram.names, histogram.edges, histogram.units))
    counts, quantity = histogram.counts, printable(histogram.quantity)
    if len(scales) == 2:
        filled = np.where(counts == 0, np.nan, counts).T
        return _image(axes, scales[0], scales[1], filled, quantity, log, gaps="white")
    axes.stairs(counts, histogram.edges[0], fill=True)
    return _finish_lines(axes, scales[0], counts, quantity, log, zeros="clip")


def _when(snapshot: Snapshot, noun: str) -> str:
    when = f"{noun} {snapshot.number}"
    if (seconds := snapshot.seconds) is not None:
        when += f", t = {EngFormatter('s', places=1)(seconds)}"
    return when


def _grid(part: Part, axis: int | None = None) -> Grid:
    """With the part's coordinates along one axis, and no others."""
    cells = [chosen if at == axis else range(0) for at, chosen in enumerate(part.ranges)]
    return part.snapshot.grid(part.name, cells)


def _scale(part: Part, axis: int) -> _Scale:
    grid, indices = _grid(part, axis), np.array(part.ranges[axis])
    label = grid.labels[axis] if axis < len(grid.labels) else f"axis {axis}"
    if label in grid.coordinates:
        return _measured(label, grid.coordinates[label], grid.coordinate_units.get(label, "m"))
    return _Scale(label, indices, counts_cells=True)


def _measured(label: str, places: NDArray[Any], unit: str) -> _Scale:
    if unit == "m":
        return _Scale(label, places, unit)
    return _Scale(f"{label} ({unit})" if unit else label, places)


def _binned(label: str, edges: NDArray[Any], unit: str) -> _Scale:
    middles = (edges[:-1] + edges[1:]) / 2
    # A short bunch far down the line needs an offset, which labels with prefixes cannot have.
    if unit == "m" and np.ptp(edges) < _NARROW * abs(edges[0]):
        return _Scale(f"{label} (m)", middles)
    return _measured(label, middles, unit)


def _quantity(part: Part) -> str:
    name = f"|{part.name}|" if part.field.dtype.kind == "c" else part.name
    units = _grid(part).units
    return printable(f"{name} ({units})" if units else name)


def _axes(part: Part, when: str) -> Axes:
    ranges, kept, angle = part.ranges, part.kept, ""
    if part.modes:
        ranges, kept = (range(len(part.modes.factors)), *ranges[1:]), (0, *kept)
        angle = f", \N{GREEK SMALL LETTER THETA} = {part.modes.theta:g}"
    is_whole = len(kept) == len(ranges) and tuple(map(len, ranges)) == part.field.shape
    index = "" if is_whole else index_text(ranges, kept)
    block = "" if part.block is None else f", block {part.block}"
    return _titled_axes(f"{part.name}{index}{block}{angle}, {when}")


def _titled_axes(title: str) -> Axes:
    axes = Figure(figsize=(7, 4.8), layout="compressed").add_subplot()
    axes.set_title(printable(title), parse_math=False, pad=_TITLE_PAD)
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
    return _finish_lines(axes, scale, np.array(list(curves.values())), quantity, log)


def _finish_lines(
    axes: Axes,
    scale: _Scale,
    values: NDArray[Any],
    quantity: str,
    log: bool,
    *,
    zeros: str = "mask",
) -> Figure:
    if log:
        _require_positive(values)
        axes.set_yscale("log", nonpositive=zeros)
    scale.mark(axes.xaxis)
    axes.set_ylabel(quantity, parse_math=False)
    axes.grid(alpha=0.3)
    _thin_labels(axes)
    return _figure_of(axes)


def _image(
    axes: Axes,
    across: _Scale,
    down: _Scale,
    values: NDArray[Any],
    quantity: str,
    log: bool,
    *,
    gaps: str = "0.75",
) -> Figure:
    finite = values[np.isfinite(values)]
    norm, palette = colors.Normalize(), "viridis"
    if log:
        _require_positive(finite)
        norm = colors.LogNorm()
    elif finite.size and finite.min() < 0 < finite.max():
        norm, palette = colors.CenteredNorm(), "RdBu_r"
    edges = _edges(across.places), _edges(down.places)
    palette_with_gaps = colormaps[palette].with_extremes(bad=gaps)
    mesh = axes.pcolormesh(*edges, values, norm=norm, cmap=palette_with_gaps, rasterized=True)
    short, long = sorted(map(np.ptp, edges))
    are_alike = across.unit == down.unit == "m" or (across.counts_cells and down.counts_cells)
    if are_alike and short >= _SHORTEST_SIDE * long:
        axes.set_aspect("equal")
    across.mark(axes.xaxis)
    down.mark(axes.yaxis)
    figure = _figure_of(axes)
    figure.colorbar(mesh).set_label(quantity, parse_math=False)
    _thin_labels(axes)
    return figure


def _thin_labels(axes: Axes) -> None:
    """Leave out ticks until their labels are apart. A tall image has little room for them."""
    figure = _figure_of(axes)
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    axes.apply_aspect()
    low, high = sorted(axes.get_xlim())
    shown = [text for text in axes.get_xticklabels() if low <= text.get_position()[0] <= high]
    ticks = [text.get_position()[0] for text in shown]
    if len(ticks) < 2:
        return
    needed = max(text.get_window_extent().width for text in shown) + _LABEL_GAP * figure.dpi
    room = axes.get_window_extent().width * (ticks[1] - ticks[0]) / (high - low)
    if (stride := math.ceil(needed / room)) == 1:
        return
    kept = ticks[int(np.argmin(np.abs(ticks))) % stride :: stride]
    if len(kept) > 1:
        axes.xaxis.set_major_locator(FixedLocator(kept))
    else:  # One label would give no scale.
        axes.tick_params("x", labelrotation=90)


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

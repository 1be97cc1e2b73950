"""Finds the cells that a typed selection, such as ``E[::2, 100]``, means in each step."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bp5._base.location import Location
from bp5.cli._errors import CommandError
from bp5.cli._paths import find_dataset, transfer_bar, typed_place
from bp5.cli._series import find_series

if TYPE_CHECKING:
    from bp5.analysis import Field, Snapshot, Snapshots

_INTEGER = r"\s*([+-]?[0-9]+)?\s*"
_SLICE = re.compile(f"{_INTEGER}:{_INTEGER}(?::{_INTEGER})?")


class Modes(NamedTuple):
    """How the first axis of a thetaMode mesh is summed."""

    theta: float
    factors: tuple[float, ...]


class Part(NamedTuple):
    """The selected cells in one step."""

    snapshot: "Snapshot"
    name: str
    field: "Field"
    block: int | None
    """Of a local array."""
    ranges: tuple[range, ...]
    kept: tuple[int, ...]
    """The axes that no integer has picked from."""
    modes: Modes | None = None
    """If given, the one cell along the first axis stands for the sum of all."""

    def read(self, ranges: tuple[range, ...]) -> "np.ma.MaskedArray[Any, Any]":
        """With every axis. Cells that no block covers are masked."""
        if self.block is not None:
            return np.ma.MaskedArray(self.field.read_block(self.block, ranges))
        if self.modes is None:
            return np.ma.MaskedArray(self.field.read(ranges), ~self.field.written(ranges))
        values: Any = 0
        written: Any = False
        for mode, factor in enumerate(self.modes.factors):
            if factor:
                cells = (range(mode, mode + 1), *ranges[1:])
                values = values + np.float64(factor) * self.field.read(cells)
                written = written | self.field.written(cells)
        return np.ma.MaskedArray(values, ~written)


def find_source(typed: str) -> Location:
    """The series that a typed path means, or else the plain dataset."""
    return find_series(typed) or find_dataset(typed)


@contextmanager
def open_chosen(path: str, step: int | None, steps: str | None) -> "Iterator[Snapshots]":
    from bp5.analysis import open_snapshots

    if step is not None and steps is not None:
        raise CommandError("give either --step or --steps")
    with (
        transfer_bar(path),
        open_snapshots(find_source(path), steps if step is None else step) as snapshots,
    ):
        if not snapshots.numbers:
            raise CommandError(
                f"{typed_place(path)} has no {snapshots.noun}{f' in {steps}' if steps else 's'}"
            )
        yield snapshots


def select(
    snapshots: "Snapshots", text: str, block: int | None, *, backwards: bool = False
) -> Iterator[Part]:
    """A part for each step that holds the variable, or for each of its local blocks."""
    match = re.fullmatch(r"(.+)\[([^\[\]]*)\]\s*", text, re.DOTALL)
    found = False
    for number in reversed(snapshots.numbers) if backwards else snapshots.numbers:
        snapshot, name, index = snapshots.at(number), text, ""
        if (field := snapshot.field(name)) is None and match:  # "B[0]" can be a name.
            name, index = match.groups()
            field = snapshot.field(name)
        if field is None:
            continue
        found, place = True, f"{name!r} of {snapshots.noun} {number}"
        for which, shape in _shapes(field, block, place):
            chosen = _parse_index(index, shape, place)
            ranges = tuple(c if isinstance(c, range) else range(c, c + 1) for c in chosen)
            kept = tuple(axis for axis, c in enumerate(chosen) if isinstance(c, range))
            yield Part(snapshot, name, field, which, ranges, kept)
    if not found:
        raise snapshots.missing(match[1] if match else text)


def _shapes(
    field: "Field", block: int | None, place: str
) -> Iterator[tuple[int | None, tuple[int, ...]]]:
    if field.shape is not None:
        if block is not None:
            raise CommandError(f"{place} is no local array: use an index in place of --block")
        yield None, field.shape
        return
    shapes = field.boxes[1]
    if block is not None and block >= len(shapes):
        raise CommandError(f"{place} has no block {block}, but {len(shapes)} in all")
    for which in range(len(shapes)) if block is None else [block]:
        yield which, tuple(shapes[which].tolist())


def _parse_index(index: str, shape: tuple[int, ...], place: str) -> list[int | range]:
    """What the text between the brackets chooses along each axis."""
    items = [item.strip() for item in index.strip().removesuffix(",").split(",") if index.strip()]
    at = items.index("...") if "..." in items else len(items)
    before, after = items[:at], items[at + 1 :]
    if (spare := len(shape) - len(before) - len(after)) < 0:
        raise CommandError(f"too many indices for {place}, whose shape is {shape}")
    chosen: list[int | range] = []
    for item, length in zip([*before, *[":"] * spare, *after], shape, strict=True):
        if match := _SLICE.fullmatch(item):
            start, stop, stride = (int(n) if n else None for n in match.groups())
            if stride == 0:
                raise CommandError(f"{item!r} is no index: its stride cannot be zero")
            chosen.append(range(length)[start:stop:stride])
        elif not item or not re.fullmatch(_INTEGER, item):
            raise CommandError(f"{item!r} is no index: write an integer, START:STOP:STRIDE or ...")
        elif -length <= int(item) < length:
            chosen.append(int(item) % length)
        else:
            raise CommandError(f"index {item} is out of bounds for {place}, whose shape is {shape}")
    return chosen


def index_text(ranges: tuple[range, ...], kept: tuple[int, ...]) -> str:
    """Such as ``[0:8:2, 100]``, and nothing for a scalar."""

    def item(axis: int, chosen: range) -> str:
        if axis not in kept:
            return str(chosen.start)
        stride = "" if chosen.step == 1 else f":{chosen.step}"
        return f"{chosen.start}:{chosen.stop if chosen.stop >= 0 else ''}{stride}"

    return f"[{', '.join(item(*pair) for pair in enumerate(ranges))}]" if ranges else ""

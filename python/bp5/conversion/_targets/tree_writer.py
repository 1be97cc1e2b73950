"""Writes arrays and attributes into a store, fitting them to what it can hold."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bp5._base.block_array import BlockArray, Readable
from bp5._base.boxes import Box, Shape, shape_of, whole
from bp5._base.dimensions import FILL_VALUE, fill_value_in
from bp5._trees.store import ArraySpec, Store, distinct, numbered, parents, unused
from bp5.conversion._chunking import (
    Blocking,
    blocking_of,
    choose_piece,
    default_chunks,
    pieces,
    written_boxes,
)
from bp5.conversion._copy_loop import Copy, DirectCopy, run_copies
from bp5.conversion._job import Job

_ROWS_BYTES = 2**16
"""A chunk spans as many steps as fit into this."""
_MOST_GROWING_ROWS = 1024


class TargetArray(NamedTuple):
    """The values for one array of a tree."""

    path: str
    values: Readable
    blocks: Blocking
    written: Callable[[], Iterable[Box]] | None = None
    """Gives the boxes that hold values, if there are gaps."""
    step_dimension: str | None = None
    """The name of axis 0, if that is the step."""
    first_row: int = 0
    """How many steps the array has already."""
    row: Callable[[int], BlockArray] | None = None
    """If axis 0 is the step, gives the source's array for an index along it."""
    dimensions: tuple[str | None, ...] = ()
    """The names that the source gives to the axes after that of `step_dimension`."""
    fill_value: Any = None

    @property
    def step_shape(self) -> Shape:
        """The shape without the step."""
        return tuple(self.values.shape)[self.step_dimension is not None :]

    @classmethod
    def of(cls, job: Job, path: str, array: BlockArray) -> Self:
        """For an array of one step, which is checked on the way."""
        written = partial(written_boxes, array) if job.check(array) else None
        return cls(path, array, blocking_of(array), written)


class TreeWriter:
    """Rank 0 builds the tree, and all ranks fill it. Every public method is collective."""

    def __init__(self, job: Job, store: Store) -> None:
        self._job, self.store = job, store
        self._groups: set[str] = set()
        self._specs = store.specs
        self._lengths: dict[tuple[str, str], int | None] = {}
        """Of the dimensions that a group has. None is that of the steps."""
        self.group_paths: set[str] = set()
        """The groups that there will be, whose names no dimension beside them can have."""
        self.unlimited: str | None = None
        """The dimension that is to stay open for more steps, where the store has such."""
        self.taken_names: set[str] = set()
        """What a dimension cannot be called."""

    def begin(self) -> None:
        self._groups, self._lengths = {""}, {}
        self._specs.clear()
        self._job.team.from_root("creating the target", self.store.create, aborts=True)

    def write(self, targets: Sequence[TargetArray], steps: int) -> None:
        team = self._job.team
        team.each("looking for room", lambda: self._job.require_room(sum(map(_size, targets))))
        team.each("creating arrays", lambda: list(map(self._prepare, targets)))
        total = sum(math.prod(t.values.shape) * t.values.dtype.itemsize for t in targets)
        copies = itertools.chain.from_iterable(map(self._copies, targets))
        own = itertools.islice(copies, team.rank, None, team.size)
        team.each("copying values", lambda: run_copies(self._job, own, total / team.size, steps))

    def annotate(self, attrs: Mapping[str, Any], own: Mapping[str, Any]) -> None:
        """Set the source's attributes and the conversion's, each by path. Makes missing groups."""

        def annotate_all() -> None:
            for path in {**attrs, **own}:
                if path not in self._specs:
                    self._add_groups([*parents(path), path])
                if fitted := self._fit_attrs(path, attrs.get(path, {}), own.get(path, {})):
                    self.store.set_attrs(path, fitted)

        self._job.team.from_root("copying attributes", annotate_all, aborts=True)

    def finish(self) -> None:
        self._job.team.from_root("finishing the target", self.store.finish, aborts=True)

    def _add_groups(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._groups:
                self._groups.add(path)
                self.store.add_group(path)

    def _prepare(self, target: TargetArray) -> None:
        is_root = self._job.team.rank == 0
        if target.first_row == 0:
            spec = self._spec(target)
            if is_root:
                self._add_groups(parents(target.path))
                self.store.add_array(target.path, spec)
        else:
            spec, length = self._specs[target.path], target.first_row + target.values.shape[0]
            spec = spec._replace(shape=(length, *spec.shape[1:]))
            if is_root:
                self.store.grow(target.path, length)
        self._specs[target.path] = spec

    def _spec(self, target: TargetArray) -> ArraySpec:
        shape, dtype = target.values.shape, target.values.dtype
        dtype = np.dtype(self.store.substitutes.get(dtype.char, dtype))
        step = () if target.step_dimension is None else (target.step_dimension,)
        names = target.dimensions or (None,) * len(target.step_shape)
        axes = enumerate(zip(names, target.step_shape, strict=True))
        dimensions = (*step, *(self._dimension(target.path, at, *axis) for at, axis in axes))
        growing_axis = 0 if self._job.follow and step and all(shape) else None
        if self.unlimited in dimensions and self.store.has_unlimited_dimensions:
            growing_axis = dimensions.index(self.unlimited)
        chunks = self._chunks(target, dtype.itemsize, growing_axis is not None)
        fill = None if target.fill_value is None else target.fill_value.astype(dtype)
        return ArraySpec(shape, dtype, chunks, dimensions, growing_axis, fill)

    def reserve_dimension(self, path: str, name: str) -> None:
        """For the steps, beside the array at `path`."""
        self._lengths[path.rpartition("/")[0], name] = None

    def _dimension(self, path: str, axis: int, given: str | None, length: int) -> str:
        if given is None:
            # Arrays of one shape share their dimensions, so that xarray combines them cell by cell.
            return unused(f"axis{axis}_{length}", self.taken_names)
        group, wanted = path.rpartition("/")[0], self.store.clean_part(given)
        for name in numbered(wanted):
            is_group = f"{group}/{name}".lstrip("/") in self.group_paths
            known = self._lengths.setdefault((group, name), length)
            if not is_group and (known == length or (known is None and name == self.unlimited)):
                break
        if name != given:
            self._job.remark(f"the dimension {given!r} of {path!r} is stored as {name!r}")
        return name

    def _chunks(self, target: TargetArray, itemsize: int, grows: bool) -> Shape | None:
        job, shape = self._job, target.values.shape
        inner = target.step_shape
        job.has_used_chunks |= job.chunks is not None and len(job.chunks) == len(inner)
        if not shape or not all(shape):
            return None
        if job.chunks is not None and len(job.chunks) == len(inner):
            chunks = tuple(map(min, job.chunks, inner))
            if (size := math.prod(chunks) * itemsize) > job.largest_piece:
                raise ValueError(
                    f"the chunks {chunks} of {target.path!r} need {4 * size} B of memory"
                )
            return chunks if target.step_dimension is None else (1, *chunks)
        if not (self.store.needs_chunks or self.store.codec or target.written or grows):
            return None
        chunks = default_chunks(inner, target.blocks.shape, itemsize, job.largest_piece)
        if target.step_dimension is None:
            return chunks
        rows = max(1, _ROWS_BYTES // (math.prod(inner) * itemsize))
        return (min(rows, _MOST_GROWING_ROWS if job.follow else shape[0]), *chunks)

    def _copies(self, target: TargetArray) -> Iterator[Copy | DirectCopy]:
        direct, most = self.store.direct.get(target.path), self._job.largest_piece
        if direct is None or not direct.has_large_steps(target.step_shape):
            yield from self._pieces(target)
            return
        for step, array, blocks in _steps_of(target):  # Each may have other blocks.
            if copies := direct.copies(step, array, *blocks, most):
                yield from itertools.starmap(DirectCopy, copies)
                continue
            row = tuple(slice(index, index + 1) for index in step)
            piece = choose_piece(array.shape, None, blocks, array.dtype.itemsize, most)
            for box in pieces(whole(array.shape), piece):
                yield Copy(array, box, partial(direct.__setitem__, row + box), in_any_order=True)

    def _pieces(self, target: TargetArray) -> Iterator[Copy]:
        shape, itemsize = target.values.shape, target.values.dtype.itemsize
        spec, offset = self._specs[target.path], target.first_row
        in_any_order = target.path in self.store.direct
        is_small = 0 < math.prod(shape) * itemsize <= _ROWS_BYTES
        if is_small and target.written is None and not offset:
            write = partial(self._write, target.path, partial(self.store.array, target.path))
            yield Copy(target.values, box := whole(shape), partial(write, box))
            return
        piece = spec.chunks or (1,) * len(shape)
        if target.written is None:
            piece = choose_piece(
                shape, spec.chunks, target.blocks, itemsize, self._job.largest_piece
            )
        write = partial(self._write, target.path, cache(partial(self.store.array, target.path)))
        region = _moved(whole(shape), offset)
        written = None if target.written is None else (_moved(b, offset) for b in target.written())
        for box in pieces(region, piece, written):
            yield Copy(target.values, _moved(box, -offset), partial(write, box), in_any_order)

    def _write(self, path: str, stored: Callable[[], Any], box: Box, values: NDArray[Any]) -> None:
        stored()[box] = values = self._fit(values, f"variable {path!r}")
        masked = self.store.default_fills.get(values.dtype)
        if masked is not None and self._specs[path].fill_value is None and masked in values:
            advice = f"give it a {FILL_VALUE}, or read with set_auto_mask(False)"
            self._job.remark(f"netCDF4 takes the {masked} in {path!r} for missing: {advice}")

    def _fit_attrs(self, path: str, attrs: Mapping[str, Any], own: Mapping[str, Any]) -> Any:
        wanted = {name: self.store.clean_attribute_name(name) for name in attrs}
        title = f"of {path or '/'!r}"
        if FILL_VALUE in attrs and path in self._specs:
            spec = self._specs[path]
            if (fill := fill_value_in(attrs, spec.dtype)) is None:
                wanted[FILL_VALUE] = f"x{FILL_VALUE}"  # Readers would fail on it.
            else:
                attrs = {**attrs, FILL_VALUE: fill}
                # A live source may name it only after the array has been made.
                self._specs[path] = spec._replace(fill_value=fill)
        names = distinct(wanted)
        fitted = {names[n]: self._fit(v, f"attribute {n!r} {title}") for n, v in attrs.items()}
        fitted |= {name: self._fit(value, None) for name, value in own.items()}
        if changed := {new: name for name, new in names.items() if new != name}:
            fitted["bp5_attribute_names"] = json.dumps(changed)
            for new, name in changed.items():
                self._job.remark(f"attribute {name!r} {title} is stored as {new!r}")
        return fitted

    def _fit(self, value: Any, title: str | None) -> Any:
        """A value that the store can hold. Whatever is lost is reported under `title`."""
        if isinstance(value, str):
            fitted = value.encode(errors="surrogateescape").decode(errors="backslashreplace")
            if (fitted := fitted.replace("\0", r"\x00")) != value:
                self._job.remark(f"{title}: NUL and bytes that are no UTF-8 are stored as escapes")
            return fitted
        if isinstance(value, list):
            return [self._fit(text, title) for text in value]
        if value.dtype.kind == "O":
            return np.array(self._fit(value.tolist(), title), object)
        if (substitute := self.store.substitutes.get(value.dtype.char)) is None:
            return value
        with np.errstate(over="ignore", under="ignore"):
            narrow = value.astype(substitute)
        if title and not np.array_equal(narrow, value, equal_nan=True):
            lack = f"{self.store.title} has no {value.dtype}"
            self._job.remark(f"{title} is rounded to {narrow.dtype}, since {lack}")
        return narrow


def _size(target: TargetArray) -> int:
    """The bytes of its values, of which gaps take none."""
    cells = math.prod(target.values.shape)
    if target.written is not None:
        cells = min(cells, sum(math.prod(shape_of(box)) for box in target.written()))
    return int(cells * target.values.dtype.itemsize)


def _steps_of(target: TargetArray) -> Iterator[tuple[Shape, Readable, Blocking]]:
    """The array of each step, after its index in the target."""
    if target.row is None:
        yield (), target.values, target.blocks
        return
    for index, array in enumerate(map(target.row, range(target.values.shape[0]))):
        yield (index,), array, blocking_of(array)


def _moved(box: Box, rows: int) -> Box:
    return (slice(box[0].start + rows, box[0].stop + rows), *box[1:]) if rows else box


def range_attrs(minmax: Any) -> dict[str, Any]:
    if minmax is None or isinstance(minmax[0], str):
        return {}
    return {"bp5_min": np.asarray(minmax[0]), "bp5_max": np.asarray(minmax[1])}

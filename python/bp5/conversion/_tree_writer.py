"""Writes arrays and attributes into a store, fitting them to what it can hold."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bp5.conversion import _grid
from bp5.conversion._grid import Box, Shape
from bp5.conversion._job import Job
from bp5.conversion._leaf import Leaf
from bp5.conversion._names import distinct, parents, unused
from bp5.conversion._pump import Copy, Stream, pump
from bp5.conversion._store import Layout, Store

_ROWS_BYTES = 2**16
"""A chunk spans as many steps as fit into this."""
_MOST_GROWING_ROWS = 1024


class TreeWriter:
    """Rank 0 builds the tree, and all ranks fill it. Every public method is collective."""

    def __init__(self, job: Job, store: Store) -> None:
        self._job, self.store = job, store
        self._groups: set[str] = set()
        self._layouts: dict[str, Layout] = {}
        self.taken_names: set[str] = set()
        """What a dimension cannot be called."""

    def begin(self) -> None:
        self._groups, self._layouts = {""}, {}
        self._job.ranks.from_root(self.store.create)

    def write(self, leaves: Sequence[Leaf], steps: int) -> None:
        ranks = self._job.ranks
        ranks.each(lambda: list(map(self._prepare, leaves)))
        total = sum(math.prod(leaf.values.shape) * leaf.values.dtype.itemsize for leaf in leaves)
        copies = itertools.chain.from_iterable(map(self._copies, leaves))
        own = itertools.islice(copies, ranks.rank, None, ranks.size)
        ranks.each(lambda: pump(self._job, own, total / ranks.size, steps))

    def annotate(self, attrs: Mapping[str, Any], own: Mapping[str, Any]) -> None:
        """Set the source's attributes and the conversion's, each by path. Makes missing groups."""

        def annotate_all() -> None:
            for path in {**attrs, **own}:
                if path not in self._layouts:
                    self._add_groups([*parents(path), path])
                if fitted := self._fit_attrs(path, attrs.get(path, {}), own.get(path, {})):
                    self.store.set_attrs(path, fitted)

        self._job.ranks.from_root(annotate_all)

    def _add_groups(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._groups:
                self._groups.add(path)
                self.store.add_group(path)

    def _prepare(self, leaf: Leaf) -> None:
        is_root = self._job.ranks.rank == 0
        if leaf.first_row == 0:
            self._layouts[leaf.path] = layout = self._layout(leaf)
            if is_root:
                self._add_groups(parents(leaf.path))
                self.store.add_array(leaf.path, layout)
        elif is_root:
            self.store.grow(leaf.path, leaf.first_row + leaf.values.shape[0])

    def _layout(self, leaf: Leaf) -> Layout:
        shape, dtype = tuple(leaf.values.shape), leaf.values.dtype
        dtype = np.dtype(self.store.substitutes.get(dtype.char, dtype))
        step = () if leaf.step_dimension is None else (leaf.step_dimension,)
        # Arrays of one shape share their dimensions, so that xarray combines them cell by cell.
        axes = (f"axis{axis}_{n}" for axis, n in enumerate(shape[len(step) :]))
        dimensions = (*step, *(unused(name, self.taken_names) for name in axes))
        grows = self._job.follow and bool(step) and all(shape)
        return Layout(shape, dtype, self._chunks(leaf, dtype.itemsize, grows), dimensions, grows)

    def _chunks(self, leaf: Leaf, itemsize: int, grows: bool) -> Shape | None:
        job, shape = self._job, tuple(leaf.values.shape)
        inner = leaf.step_shape
        if not shape or not all(shape):
            return None
        if job.chunks is not None and len(job.chunks) == len(inner):
            chunks = tuple(map(min, job.chunks, inner))
            if (size := math.prod(chunks) * itemsize) > job.largest_piece:
                raise ValueError(f"the chunks {chunks} of {leaf.path} need {4 * size} B of memory")
            return chunks if leaf.step_dimension is None else (1, *chunks)
        if not (self.store.needs_chunks or self.store.codec or leaf.written or grows):
            return None
        chunks = _grid.default_chunks(inner, leaf.blocks.shape, itemsize, job.largest_piece)
        if leaf.step_dimension is None:
            return chunks
        rows = max(1, _ROWS_BYTES // (math.prod(inner) * itemsize))
        return (min(rows, _MOST_GROWING_ROWS if grows else shape[0]), *chunks)

    def _copies(self, leaf: Leaf) -> Iterator[Copy | Stream]:
        if leaf.has_large_steps and self.store.takes_any_order(self._layouts[leaf.path]):
            return leaf.copies_to(self.store.array(leaf.path), self._job.largest_piece)
        return self._pieces(leaf)

    def _pieces(self, leaf: Leaf) -> Iterator[Copy]:
        shape, itemsize = tuple(leaf.values.shape), leaf.values.dtype.itemsize
        layout, offset = self._layouts[leaf.path], leaf.first_row
        piece = layout.chunks or (1,) * len(shape)
        if leaf.written is None:
            piece = _grid.choose_piece(
                shape, layout.chunks, leaf.blocks, itemsize, self._job.largest_piece
            )
        target = cache(partial(self.store.array, leaf.path))
        in_any_order = self.store.takes_any_order(layout)

        def write(box: Box, values: NDArray[Any]) -> None:
            target()[box] = self._fit(values, f"variable {leaf.path!r}")

        region = _moved(_grid.box_at((0,) * len(shape), shape), offset)
        written = None if leaf.written is None else (_moved(b, offset) for b in leaf.written())
        for box in _grid.pieces(region, piece, written):
            yield Copy(leaf.values, _moved(box, -offset), partial(write, box), in_any_order)

    def _fit_attrs(self, path: str, attrs: Mapping[str, Any], own: Mapping[str, Any]) -> Any:
        names = distinct({name: self.store.clean_attribute_name(name) for name in attrs})
        title = f"of {path or '/'!r}"
        fitted = {names[n]: self._fit(v, f"attribute {n!r} {title}") for n, v in attrs.items()}
        fitted |= {name: self._fit(value, None) for name, value in own.items()}
        if changed := {new: name for name, new in names.items() if new != name}:
            fitted["bp5_attribute_names"] = json.dumps(changed)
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


def _moved(box: Box, rows: int) -> Box:
    return (slice(box[0].start + rows, box[0].stop + rows), *box[1:]) if rows else box


def range_attrs(minmax: Any) -> dict[str, Any]:
    if minmax is None or isinstance(minmax[0], str):
        return {}
    return {"bp5_min": np.asarray(minmax[0]), "bp5_max": np.asarray(minmax[1])}

"""Writes any source of steps as BP5."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

from numpy.typing import NDArray

import bp5
from bp5._base.block_array import BlockArray, Readable, places_of
from bp5._base.boxes import Box, Shape, start_of, tiles, whole
from bp5._base.dimensions import text_attrs
from bp5._base.location import Location
from bp5._codecs import parse_codec
from bp5.conversion._copy_loop import Copy, run_copies
from bp5.conversion._job import Job
from bp5.conversion._sources.bp import SourceStep, StepSource
from bp5.conversion._sources.struct_fields import chosen_arrays

Part: TypeAlias = tuple[Readable, Box, Shape]
"""A block to be: what to read, the box within that, and its start in the array."""

Decomposition: TypeAlias = Callable[[BlockArray, int], Iterator[Part]]
"""Gives the parts of an array that has a shape, from the array and the most bytes in a part."""

_MOST_KEPT = 4096
_UNSTORABLE = {
    "O": "strings in several dimensions without names",
    "V": "its type (references, sequences of varying length or opaque bytes)",
}


def stored_blocks(array: BlockArray, most_bytes: int) -> Iterator[Part]:
    """The `Decomposition` that keeps the blocks, and so the gaps and which block wins."""
    for index, (start, stored) in enumerate(places_of(array)):
        room = (max(0, n - first) for n, first in zip(array.shape, start, strict=True))
        block, shape = array.block(index), tuple(map(min, stored, room))
        if not all(shape):
            yield block, whole(shape), tuple(map(min, start, array.shape))
        for box in tiles(shape, most_bytes // array.dtype.itemsize):
            yield block, box, tuple(map(operator.add, start, start_of(box)))


@contextmanager
def refusing(title: str) -> Iterator[None]:
    """A type that the writer refuses is a property of the source, and no misuse by the caller."""
    try:
        yield
    except TypeError as error:
        raise bp5.UnsupportedError(f"{title}: {error}") from error


def steps_to_bp(
    job: Job, source: StepSource, path: Location, cut: Decomposition = stored_blocks
) -> None:
    """Collective."""
    codec = parse_codec(job.compression)
    with bp5.open(path, "x", comm=job.team, compression=codec, config=False) as out:
        for numbers in source.batches():
            steps = job.team.each("surveying steps", partial(_steps_of, source, numbers))
            require_room(job, _arrays_of(job, steps))
            for chosen in steps:
                with refusing(f"step {chosen.number} does not fit BP5"), out.step() as step:
                    _write_step(job, chosen, step, cut)
        job.team.from_root(
            "copying attributes", lambda: out.attrs.update(source.closing_attrs()), aborts=True
        )


def _steps_of(source: StepSource, numbers: Iterable[int]) -> list[SourceStep]:
    return [source.step(number) for number in numbers]


def _arrays_of(job: Job, steps: Iterable[SourceStep]) -> Iterator[tuple[str, BlockArray]]:
    for step in steps:
        yield from (chosen[1:] for chosen in chosen_arrays(job, step.arrays, split=True))


def require_room(job: Job, arrays: Iterable[tuple[str, BlockArray]]) -> None:
    """Raises unless the arrays can be stored, and their blocks fit. Collective."""

    def size_of(name: str, array: BlockArray) -> float:
        require_storable(name, array)
        if array.kind == "scalar":
            return array.dtype.itemsize
        shapes = array.block_boxes[1]
        cells = math.prod(shapes[0].tolist()) if len(shapes) == 1 else shapes.prod(-1, float).sum()
        return float(cells) * array.dtype.itemsize

    def survey() -> None:
        job.require_room(sum(itertools.starmap(size_of, arrays)))

    job.team.from_root("surveying the source", survey, aborts=True)


def _write_step(job: Job, source: SourceStep, step: bp5.StepWriter, cut: Decomposition) -> None:
    if job.team.rank == 0:
        step.attrs.update(source.attrs)
    arrays = [(name, array) for _, name, array in chosen_arrays(job, source.arrays, split=True)]
    for name, array in arrays:
        job.check(array)
        require_storable(name, array)
    copy_share(job, lambda: (c for name, a in arrays for c in _copies(job, step, name, a, cut)))


def require_storable(name: str, array: BlockArray) -> None:
    if refusal := getattr(array, "refusal", None):
        raise bp5.UnsupportedError(f"variable {name!r}: {refusal}, or leave it out")
    is_text = array.dtype.kind == "O" and array.kind in ("scalar", "local values", "text")
    if not is_text and (array.dtype.kind not in "biufc" or array.dtype.char == "G"):
        what = _UNSTORABLE.get(array.dtype.kind, f"its type {array.dtype}")
        raise bp5.UnsupportedError(f"variable {name!r}: BP5 cannot hold {what}; leave it out")


def _copies(
    job: Job, step: bp5.StepWriter, name: str, array: BlockArray, cut: Decomposition
) -> Iterator[Copy]:
    def put_texts(texts: NDArray[Any]) -> None:
        if len(texts) == 1:
            step.put(name, texts[0], shape=bp5.LOCAL)
        else:
            step.attrs[name] = texts.tolist()
            job.remark(f"{name!r} becomes an attribute: BP5 holds one string for each writer", name)

    if array.kind == "scalar":
        yield Copy(array, (), lambda value: step.put(name, value[()]))
    elif array.kind == "text":
        yield Copy(array, whole(array.shape), lambda t: step.attrs.update(text_attrs(name, t)))
    elif array.dtype.kind == "O":
        yield Copy(array, whole(array.shape), put_texts)
    elif array.kind == "local":
        for block in map(array.block, range(len(array.block_boxes[1]))):
            yield Copy(block, whole(block.shape), partial(step.put, name, shape=bp5.LOCAL))
    else:  # Local values and joined blocks have their places by now, and so are global too.
        for source, box, start in cut(array, job.largest_piece):
            yield Copy(source, box, partial(step.put, name, shape=array.shape, start=start))


def copy_share(job: Job, copies: Callable[[], Iterable[Copy]]) -> None:
    """Each rank takes one run of about equal bytes, which keeps the order of the blocks.

    Very many copies are made twice, so that they need not be kept.
    """
    if len(kept := list(itertools.islice(copies(), _MOST_KEPT))) < _MOST_KEPT:
        copies = kept.__iter__
    total, team = sum(copy.nbytes for copy in copies()), job.team

    def own() -> Iterator[Copy]:
        start = 0
        for copy in copies():
            if (2 * start + copy.nbytes) * team.size // (2 * total + 1) == team.rank:
                yield copy
            start += copy.nbytes

    run_copies(job, own(), total / team.size, 1)

"""Boxes within a component."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import bp5
from bp5.openpmd._errors import OutsideError


def check_box(path: str, start: Sequence[int], count: Sequence[int], shape: Sequence[int]) -> None:
    if not len(start) == len(count) == len(shape) or not all(
        0 <= first <= first + n <= length
        for first, n, length in zip(start, count, shape, strict=True)
    ):
        raise OutsideError(
            f"{path}: the chunk {list(count)} at {list(start)} does not fit the shape {list(shape)}"
        )


def box_of(index: Any, shape: Sequence[int]) -> tuple[list[int], list[int], tuple[int, ...]] | None:
    """The start and count that `index` selects, and the result's shape. None if it is no box."""
    items = list(index) if isinstance(index, tuple) else [index]
    at = next((i for i, item in enumerate(items) if item is ...), len(items))
    given = items[:at] + items[at + 1 :]
    if len(given) > len(shape):
        raise IndexError(f"too many indices for the shape {list(shape)}")
    items = given[:at] + [slice(None)] * (len(shape) - len(given)) + given[at:]
    start, count, kept = [], [], []
    for item, length in zip(items, shape, strict=True):
        if isinstance(item, slice) and item.step in (None, 1):
            chosen = range(length)[item]
            kept.append(len(chosen))
        elif isinstance(item, int | np.integer):
            first = range(length)[operator.index(item)]
            chosen = range(first, first + 1)
        else:
            return None
        start.append(chosen.start)
        count.append(len(chosen))
    return start, count, tuple(kept)


def shape_of(arrays: list[bp5.Array]) -> tuple[int, ...]:
    """Of a component whose chunks lie in these steps."""
    shape = arrays[-1].shape or (1,)
    if arrays[-1].kind == "joined":
        return (sum(map(len, arrays)), *shape[1:])
    return shape


def placed_blocks(arrays: list[bp5.Array]) -> Iterator[tuple[tuple[int, ...], bp5.Block]]:
    """The blocks that hold values, each with its start in the component."""
    rows = 0
    for array in arrays:
        for block in array.blocks:
            if all(block.shape):
                first, *rest = block.start or (0,)
                yield (rows + first, *rest), block
        rows += len(array) if array.kind == "joined" else 0


def read_chunks(
    arrays: list[bp5.Array], shape: tuple[int, ...], index: Any, fill_value: Any
) -> Any:
    """Read a component whose chunks lie in several steps. Later ones win."""
    box = box_of(index, shape)
    start, count, kept = box or ([0] * len(shape), list(shape), shape)
    values = np.full(count, fill_value, arrays[-1].dtype)
    for place, block in placed_blocks(arrays):
        if not block.shape:
            values[...] = block.read()
            continue
        origin = np.array(place)
        low, high = (
            np.maximum(origin, start),
            np.minimum(origin + block.shape, np.add(start, count)),
        )
        if (low < high).all():
            part = block.read(tuple(map(slice, low - origin, high - origin)))
            values[tuple(map(slice, low - start, high - start))] = part
    return values.reshape(kept)[()] if box else values[index]

"""What writing a series asks of an HDF5 or JSON file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.boxes import Box, box_at, shape_of, start_of, tiles
from bp5.openpmd._model.component import RecordComponent
from bp5.openpmd._model.context import StoredIteration

_PIECE_BYTES = 2**25


class Entry(NamedTuple):
    """A group, or a component with its values."""

    path: str
    """Within the iteration, such as ``/meshes/E/x``. The iteration's own is empty."""
    attrs: dict[str, Any]
    array: bp5.Array | None


class Editor(Protocol):
    """A file that is open for writing, and is made if it is missing. Paths begin with a slash."""

    def put_iteration(self, base: str, entries: Sequence[Entry]) -> None:
        """What is at `base` is replaced, and stays if this fails. Parents come first."""

    def require_group(self, path: str) -> None: ...
    def remove(self, path: str) -> None: ...
    def update_root(self, attrs: Mapping[str, Any]) -> None: ...

    def save(self) -> None:
        """Afterwards the file can be read, even if this process is killed."""

    def close(self) -> None: ...


def entries_of(stored: StoredIteration, base: str) -> list[Entry]:
    """Of an iteration that is one step of a BP5 dataset."""
    entries = []
    for path in sorted(stored.paths_below(base)):
        attrs, array = stored.attrs_of(path), None
        if path in stored.variables:
            (array,) = stored.variables[path]()
        elif {"value", "unitSI"} <= attrs.keys() and "shape" not in attrs:  # It is joined.
            attrs = attrs | {"shape": np.array(RecordComponent(stored, path).shape, "u8")}
        entries.append(Entry(path.removeprefix(base), attrs, array))
    return entries


def pieces_of(array: bp5.Array) -> Iterator[tuple[Box, NDArray[Any]]]:
    """The written cells, a bounded amount at a time. Where chunks overlap, the last one counts."""
    for block in array.blocks:
        for box in tiles(block.shape, _PIECE_BYTES // array.dtype.itemsize):
            start = np.add(block.start or 0, start_of(box)).tolist()
            yield box_at(start, shape_of(box)), block.read(box)

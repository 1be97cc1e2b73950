"""What writing a series asks of an HDF5 or JSON file."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

import bp5
from bp5._base.boxes import Box, box_at, shape_of, start_of, tiles

_PIECE_BYTES = 2**25


class Entry(NamedTuple):
    """A group, or a component with its values."""

    path: str
    """Within the iteration, such as ``/meshes/E/x``. The iteration's own is empty."""
    attrs: dict[str, Any]
    array: bp5.Array | None = None
    imaginary: bp5.Array | None = None
    """Of a clongdouble component, whose real part is then `array`."""

    @property
    def dtype(self) -> np.dtype[Any]:
        assert self.array is not None
        return self.array.dtype if self.imaginary is None else np.dtype("G")

    def pieces(self) -> Iterator[tuple[Box, NDArray[Any]]]:
        """The written cells, a bounded amount at a time. Where chunks overlap, the last counts."""
        for number, block in enumerate(() if self.array is None else self.array.blocks):
            for box in tiles(block.shape, _PIECE_BYTES // self.dtype.itemsize):
                start, values = np.add(block.start or 0, start_of(box)).tolist(), block.read(box)
                if self.imaginary is not None:
                    values = clongdouble_of(values, self.imaginary.block(number).read(box))
                yield box_at(start, shape_of(box)), values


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


def clongdouble_of(real: Any, imaginary: Any) -> NDArray[Any]:
    values = np.array(real, "G")
    values.imag = imaginary
    return values

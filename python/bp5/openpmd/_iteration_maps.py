"""The iterations of a series, by index."""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

import bp5
from bp5._base.errors import warn_skipped
from bp5.openpmd._bp_backend.writer import SeriesWriter
from bp5.openpmd._errors import ErrorWrongAPIUsage, NegativeIndex, NoSuchKey
from bp5.openpmd._model.context import Source
from bp5.openpmd._model.iteration import Iteration


class ReadIterations(Mapping[int, Iteration]):
    """A slice selects by index, not by position: ``iterations[100:500:50]``."""

    def __init__(
        self,
        source: Source,
        slices: tuple[slice, ...] = (),
        order: Callable[[], Iterator[int]] | None = None,
    ) -> None:
        """`order` gives the indices for linear access."""
        self._source, self._slices, self._order = source, slices, order
        self._last: Iteration | None = None

    def _is_chosen(self, index: int) -> bool:
        return all(
            index in range(s.start or 0, 2**64 if s.stop is None else s.stop, s.step or 1)
            for s in self._slices
        )

    @overload
    def __getitem__(self, index: int) -> Iteration: ...
    @overload
    def __getitem__(self, index: slice) -> "ReadIterations": ...
    def __getitem__(self, index: int | slice) -> "Iteration | ReadIterations":
        if isinstance(index, slice):
            if any(
                n is not None and operator.index(n) < 0
                for n in (index.start, index.stop, index.step)
            ):
                raise ValueError(
                    "a slice of iterations goes by their indices, which are not negative"
                )
            return ReadIterations(self._source, (*self._slices, index), self._order)
        if index not in self:
            kind = NegativeIndex if isinstance(index, int) and index < 0 else NoSuchKey
            raise kind(f"the series has no iteration {index!r}")
        if self._last is None or self._last.iteration_index != index:
            source, index = self._source, operator.index(index)
            root = {name[1:]: value for name, value in source.root.items()}
            self._last = Iteration.for_reading(
                partial(source.stored, index), source.base_of(index), index, root
            )
        return self._last

    def __contains__(self, index: Any) -> bool:
        return (
            isinstance(index, int | np.integer)
            and index in self._source
            and self._is_chosen(int(index))
        )

    def __iter__(self) -> Iterator[int]:
        return filter(self._is_chosen, self._order() if self._order else self._source.indices)

    def __len__(self) -> int:
        return sum(map(self._is_chosen, self._source.indices))

    def items(self) -> Iterator[tuple[int, Iteration]]:  # type: ignore[override]
        """A damaged iteration is left out, with a warning."""
        for index in self:
            self._last = None  # A live writer may have written it again.
            try:
                iteration = self[index]
                iteration.attributes  # noqa: B018 - lists the iteration
            except (bp5.DamagedError, bp5.NotADatasetError) as error:
                warn_skipped(f"iteration {index}", error)
            else:
                yield index, iteration

    def values(self) -> Iterator[Iteration]:  # type: ignore[override]
        return (iteration for _, iteration in self.items())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(list(filter(self._is_chosen, self._source.indices)), dtype or np.int64)

    def __repr__(self) -> str:
        return f"<{len(self)} iterations: {np.array2string(np.array(self), threshold=12)}>"


class WriteIterations(Mapping[int, Iteration]):
    """Asking for a new index begins that iteration, and is collective."""

    def __init__(self, writer: SeriesWriter, *, linear: bool) -> None:
        self._writer, self._linear = writer, linear

    def __getitem__(self, index: int) -> Iteration:
        return self._writer.iteration(_checked(index), linear=self._linear)

    def __setitem__(self, index: int, iteration: Iteration) -> None:
        """openPMD-api's scripts assign an iteration back to its own place."""
        if index not in self or self[index] is not iteration:
            raise bp5.UnsupportedError("an iteration cannot be assigned to another place")

    def __delitem__(self, index: int) -> None:
        """Only one that is not stored yet. Collective."""
        self._writer.delete(index)

    def __contains__(self, index: object) -> bool:
        return index in self._writer.iterations

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._writer.iterations))

    def __len__(self) -> int:
        return len(self._writer.iterations)

    def items(self) -> Iterator[tuple[int, Iteration]]:  # type: ignore[override]
        return iter([(index, self._writer.iterations[index].iteration) for index in self])

    def values(self) -> Iterator[Iteration]:  # type: ignore[override]
        return (iteration for _, iteration in self.items())

    def current_iteration(self) -> Iteration | None:
        latest_first = (pending.iteration for pending in reversed(self._writer.iterations.values()))
        return next((iteration for iteration in latest_first if not iteration.closed), None)


class UpdateIterations(WriteIterations):
    """Of `Access.read_write`: also those that are stored, with what they hold."""

    def __getitem__(self, index: int) -> Iteration:
        return self._writer.iteration_to_update(_checked(index))

    def __contains__(self, index: object) -> bool:
        return index in self._writer.indices

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._writer.indices))

    def __len__(self) -> int:
        return len(self._writer.indices)

    def items(self) -> Iterator[tuple[int, Iteration]]:  # type: ignore[override]
        return ((index, self[index]) for index in self)


def _checked(index: int) -> int:
    if not 0 <= (index := operator.index(index)) < 2**64:
        raise ErrorWrongAPIUsage(f"{index} cannot be the index of an iteration")
    return index

"""The steps of a dataset, or the iterations of a series, behind one interface."""

import difflib
import math
import os
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import bp5
from bp5._base.forks import cached_property
from bp5._base.indexing import slice_of
from bp5._base.location import Location, StorageOptions, Url, is_plain_folder, locate
from bp5._base.patterns import is_pattern
from bp5.analysis._coordinates import Grid, mesh_grid, seconds_of, units_of
from bp5.analysis._field import Field, Ranges

if TYPE_CHECKING:
    from bp5.openpmd import Iteration, Mesh, Record, Series

Source: TypeAlias = "str | os.PathLike[str] | Url | bp5.Reader | Series"
Choice: TypeAlias = str | slice | int | Iterable[int] | None


class Snapshot(ABC):
    """One step or iteration."""

    number: int

    @abstractmethod
    def names(self) -> Iterable[str]: ...

    @abstractmethod
    def field(self, name: str) -> Field | None:
        """None if this snapshot lacks it."""

    @abstractmethod
    def grid(self, name: str, cells: Ranges | None = None) -> Grid:
        """With `cells`, it has only their coordinates."""

    @property
    def seconds(self) -> float | None:
        """The time of an iteration."""
        return None


class _Step(Snapshot):
    def __init__(self, step: bp5.Step, reader: bp5.Reader) -> None:
        self._step, self._reader, self.number = step, reader, step.index

    def names(self) -> Iterable[str]:
        return self._step

    def field(self, name: str) -> Field | None:
        array = self._step.get(name)
        return None if array is None else Field.of(array)

    def grid(self, name: str, cells: Ranges | None = None) -> Grid:
        array = self._step[name]
        grid = Grid(units_of(array.attrs), array.dims or ())
        for axis, label in enumerate(grid.labels if array.shape else ()):
            found = self._coordinate(label)
            if found and found.shape == (array.shape or ())[axis : axis + 1]:
                index = ... if cells is None else slice_of(cells[axis])
                grid.coordinates[label] = found[index].astype(float)
                grid.coordinate_units[label] = units_of(found.attrs)
        return grid

    def _coordinate(self, label: str) -> bp5.Array | None:
        """This step's, or one that was written only once."""
        found = self._step.get(label)
        if found is None and label in self._reader and len(self._reader[label]) == 1:
            found = self._reader[label].first
        is_fit = found is not None and found.dims == (label,) and found.dtype.kind in "iuf"
        return found if is_fit else None


class _Iteration(Snapshot):
    """A component goes by ``E/x``, by ``meshes/E/x`` and by its whole path."""

    def __init__(self, iteration: "Iteration") -> None:
        self._iteration, self.number = iteration, iteration.iteration_index

    @cached_property
    def _records(self) -> "dict[str, tuple[Mesh | Record, str]]":
        """By the shortest name: the record, and the component's key in it."""
        iteration = self._iteration
        records: list[tuple[str, Mesh | Record]] = [
            (f"{owner}/{name}", record)
            for owner, species in iteration.particles.items()
            for name, record in species.items()
        ]
        records += iteration.meshes.items()
        return {
            name if record.scalar else f"{name}/{key}": (record, key)
            for name, record in records
            for key in record
        }

    def _find(self, name: str) -> "tuple[Mesh | Record, str] | None":
        if name in self._records:
            return self._records[name]
        path = name if name.startswith("/") else f"{self._iteration.path}/{name}"
        return next((r for r in self._records.values() if r[0][r[1]].path == path), None)

    def names(self) -> Iterable[str]:
        return self._records

    def field(self, name: str) -> Field | None:
        found = self._find(name)
        return None if found is None else Field.of(found[0][found[1]])

    def grid(self, name: str, cells: Ranges | None = None) -> Grid:
        from bp5.openpmd import Mesh

        if (found := self._find(name)) is None:
            raise KeyError(f"iteration {self.number} has no component {name!r}")
        if isinstance(record := found[0], Mesh):
            return mesh_grid(record, found[1], cells)
        return Grid(units_of(record.attrs), ("particle",))

    @property
    def seconds(self) -> float:
        return seconds_of(self._iteration)


@dataclass
class Snapshots:
    source: "bp5.Reader | Series"
    noun: str
    """``step`` or ``iteration``."""
    numbers: Sequence[int]
    at: Callable[[int], Snapshot]
    """Takes one of the `numbers`."""

    def __iter__(self) -> Iterator[Snapshot]:
        return map(self.at, self.numbers)

    def pickled_readers(self) -> list[bytes]:
        """One of each dataset. Loading it raises if another run has taken that one's place."""
        if isinstance(self.source, bp5.Reader):
            return [pickle.dumps(self.source)]
        return self.source._pickled_readers()

    def missing(self, name: str) -> KeyError:
        """The error for a name that none of them has."""
        names = list(self.at(self.numbers[-1]).names()) if self.numbers else []
        close = [other for other in names if other.startswith(f"{name}/")][:3]
        close = close or difflib.get_close_matches(name, names)
        advice = f"; did you mean {' or '.join(map(repr, close))}?" if close else ""
        return KeyError(f"no {self.noun} that was searched has a variable {name!r}{advice}")


@contextmanager
def open_snapshots(
    source: Source, steps: Choice = None, storage_options: StorageOptions = None
) -> Iterator[Snapshots]:
    """Takes an open reader or series, which stays open, or the path of a dataset or series.

    `steps` chooses by number, as in `bp5.open`. In a series those are the iterations' indices. Of a
    stream, there is only its next step.
    """
    if not isinstance(source, str | os.PathLike | Url):
        yield _snapshots(source, steps)
        return
    with _open(locate(source, storage_options)) as opened:
        yield _snapshots(opened, steps)


def follow_snapshots(path: Location, timeout: float | None) -> Iterator[Snapshots]:
    """Each new step or iteration alone, while it is written. Of a dataset that has got ahead, only
    the latest. `timeout` is the longest wait for the source, and for each of them.
    """
    with _open(path, math.inf if timeout is None else timeout, "read_linear") as source:
        if isinstance(source, bp5.Reader):
            for step in source.follow(timeout):
                if step.index == source.steps[-1].index:
                    yield Snapshots(source, "step", [step.index], partial(_step_of, step, source))
            return
        source._timeout = timeout
        for index in source.snapshots():
            if index == max(source.iterations):
                yield _snapshots(source, [index])


def _step_of(step: bp5.Step, reader: bp5.Reader, _number: int) -> Snapshot:
    return _Step(step, reader)


def _open(path: Location, timeout: float | None = None, access: str = "r") -> "bp5.Reader | Series":
    from bp5.openpmd import is_series, is_series_file, series_in

    if is_pattern(path) or is_series_file(path):
        return bp5.Series(path, access, timeout=timeout)
    if is_plain_folder(path) and len(patterns := series_in(path)) == 1:
        return bp5.Series(patterns[0], access, timeout=timeout)
    reader = bp5.open(path, timeout=timeout, config=False)
    if reader.format == "SST" or timeout is not None:
        next(reader.follow(timeout), None)
    if not is_series(reader):
        return reader
    if reader.format == "SST":
        return bp5.Series._of_stream(reader)
    reader.close()
    return bp5.Series(path, access, timeout=timeout)


def _snapshots(source: "bp5.Reader | Series", steps: Choice) -> Snapshots:
    if isinstance(source, bp5.Reader):
        known = {step.index: step for step in source.steps}
        numbers = _chosen(list(known), steps, "step")
        return Snapshots(source, "step", numbers, lambda number: _Step(known[number], source))
    if not isinstance(source, bp5.Series):
        raise TypeError(f"a path, a Reader or a Series is needed, not {type(source).__name__}")
    iterations = source.iterations
    numbers = _chosen(sorted(iterations), steps, "iteration")
    return Snapshots(source, "iteration", numbers, lambda number: _Iteration(iterations[number]))


def _chosen(numbers: list[int], choice: Choice, noun: str) -> list[int]:
    wanted = bp5.step_filter(choice, numbers, noun=noun)
    return [number for number in numbers if number in wanted]

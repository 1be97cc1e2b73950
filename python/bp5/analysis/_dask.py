"""Dask arrays and dataframes. They open the dataset for themselves, and outlive the reader."""

import copy
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

import bp5
from bp5._base.extras import load
from bp5._base.location import StorageOptions
from bp5.analysis._dask_chunks import plan_chunks
from bp5.analysis._field import Field
from bp5.analysis._lazy import LazyFields, Parked, si_dtype
from bp5.analysis._snapshots import Choice, Source, open_snapshots

if TYPE_CHECKING:
    import dask.array
    import dask.dataframe
    import pandas

    from bp5.openpmd import ParticleSpecies, RecordComponent


@dataclass(frozen=True, eq=False)
class _Filled:
    """A variable whose unwritten cells read as `fill_value`."""

    variable: bp5.Variable
    fill_value: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    ndim: int

    def __getitem__(self, index: Any) -> Any:
        return self.variable.read(index, fill_value=self.fill_value)


def to_dask(
    source: "bp5.Variable | bp5.Array | RecordComponent",
    chunks: Any = None,
    *,
    fill_value: Any = 0,
    si: bool = False,
) -> "dask.array.Array":
    """A Dask array with the values of ``source.read(fill_value=fill_value)``.

    Parameters
    ----------
    chunks
        As in Dask. By default their edges are those of the stored blocks.
    si
        For an openPMD component: give the values in SI units.
    """
    load("dask.array", "a Dask array", extra="dask")
    import dask.array

    lazy: _Filled | LazyFields
    field = Field.of(source.first if isinstance(source, bp5.Variable) else source)
    if field.shape is None:
        raise ValueError(f"variable {field.name!r} is a local array: read it through its blocks")
    if isinstance(source, bp5.Variable):
        if source.shape is None:
            raise ValueError(f"variable {field.name!r} changes its shape: take one step at a time")
        steps = len(source)
        lazy = _Filled(copy.deepcopy(source), fill_value, source.shape, source.dtype, source.ndim)
    else:
        steps, dtype = None, si_dtype(field) if si else field.dtype
        lazy = LazyFields([Parked(field)], field.shape, dtype, si=si, fill_value=fill_value)
    array: dask.array.Array = dask.array.from_array(  # type: ignore[no-untyped-call]
        lazy,
        plan_chunks(field, steps) if chunks is None else chunks,
        name=f"bp5-{uuid.uuid4().hex}",  # A path is no name: what it holds can be replaced.
        fancy=False,
        meta=np.empty((0,) * lazy.ndim, lazy.dtype),
    )
    return array


@dataclass(frozen=True, eq=False)
class _Partition:
    columns: dict[str, LazyFields]
    rows: slice
    first_label: int
    iteration: int | None


def to_dask_dataframe(
    source: "ParticleSpecies | Mapping[str, bp5.Array] | Source",
    species: str | None = None,
    *,
    columns: Sequence[str] | None = None,
    steps: Choice = None,
    storage_options: StorageOptions = None,
) -> "dask.dataframe.DataFrame":
    """A Dask dataframe of particles, in SI units, whose partitions follow the stored blocks.

    Parameters
    ----------
    source
        A species in one iteration, a mapping of names to 1-D arrays, or a series or its path.
    species, steps
        For a series: the species, and the iterations. The table gets a column ``iteration``.
    columns
        By default all, named as by `ParticleSpecies.columns`.
    storage_options
        As in `bp5.open`.
    """
    load("dask.dataframe", "a Dask DataFrame", extra="dask")
    import dask.dataframe

    partitions: list[_Partition] = []
    length = 0
    for iteration, components in _tables(source, species, steps, storage_options):
        for name in columns or ():
            if name not in components:
                raise KeyError(f"there is no column {name!r}, only {', '.join(components)}")
        fields = {name: Field.of(components[name]) for name in columns or components}
        chunks = _row_chunks(fields)
        lazy = {
            name: LazyFields([Parked(field)], (sum(chunks),), si_dtype(field), si=True)
            for name, field in fields.items()
        }
        for start, stop in pairwise(accumulate(chunks, initial=0)):
            partitions.append(_Partition(lazy, slice(start, stop), length + start, iteration))
        length += sum(chunks)
    if not partitions:
        raise KeyError(f"no iteration that was searched has the species {species!r}")
    partitions = [p for p in partitions if p.rows.stop > p.rows.start] or partitions[-1:]
    first = partitions[0]
    for partition in partitions:
        if partition.columns.keys() != first.columns.keys():
            raise ValueError(
                f"iterations {first.iteration} and {partition.iteration} have different columns:"
                " choose some that all have"
            )
    table: dask.dataframe.DataFrame = dask.dataframe.from_map(  # type: ignore[no-untyped-call]
        _read_partition,
        partitions,
        meta=_read_partition(_Partition(first.columns, slice(0, 0), 0, first.iteration)),
        divisions=(*(p.first_label for p in partitions), max(length - 1, 0)),
        label="bp5",
    )
    return table


def _tables(
    source: Any, species: str | None, steps: Choice, storage_options: StorageOptions
) -> Iterator[tuple[int | None, Mapping[str, Any]]]:
    from bp5.openpmd import ParticleSpecies

    if species is None:
        if steps is not None or not isinstance(source, ParticleSpecies | Mapping):
            raise TypeError("name the species of a series, or pass a species or a dict of arrays")
        yield None, source.columns() if isinstance(source, ParticleSpecies) else source
        return
    with open_snapshots(source, steps, storage_options) as snapshots:
        if isinstance(series := snapshots.source, bp5.Reader):
            raise ValueError(f"{series.path} is no openPMD series, so it has no species")
        for number in snapshots.numbers:
            if species in (particles := series.iterations[number].particles):
                yield number, particles[species].columns()


def _row_chunks(fields: dict[str, Field]) -> tuple[int, ...]:
    shapes = {field.shape for field in fields.values()}
    if len(shapes) != 1 or len(next(iter(shapes)) or ()) != 1:
        found = ", ".join(f"{name} {field.shape}" for name, field in fields.items())
        raise ValueError(f"the columns must be 1-D and of one length, but are: {found or 'none'}")
    lead = min(fields.values(), key=lambda field: not field.arrays)
    return plan_chunks(lead, cell_bytes=sum(si_dtype(f).itemsize for f in fields.values()))[0]


def _read_partition(
    partition: _Partition, columns: Sequence[str] | None = None
) -> "pandas.DataFrame":
    """Dask passes as `columns` those that a computation needs."""
    load("pandas", "a DataFrame", extra="pandas")
    import pandas

    count, start = partition.rows.stop - partition.rows.start, partition.first_label
    if columns is None:
        columns = [*partition.columns, *["iteration"] * (partition.iteration is not None)]
    table = {
        name: partition.columns[name][partition.rows,]
        if name in partition.columns
        else np.full(count, partition.iteration)
        for name in columns
    }
    return pandas.DataFrame(table, pandas.RangeIndex(start, start + count, name="row"), copy=False)

"""`bp5.query`."""

import contextlib
import os
import pickle
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bp5._base.extras import load
from bp5._base.location import Location, StorageOptions, locate
from bp5.analysis._expression import names_in, parse
from bp5.analysis._search import Candidates, Cells, Search
from bp5.analysis._snapshots import Choice, Snapshot, Source, open_snapshots

if TYPE_CHECKING:
    import pandas


def query(
    source: Source,
    expression: str,
    *,
    steps: Choice = None,
    use_index: bool = True,
    storage_options: StorageOptions = None,
) -> "Query":
    """Find the steps and blocks in which `expression` can hold. Opens no data file.

    Parameters
    ----------
    source
        The path of a dataset or an openPMD series, or an open `Reader` or `Series`.
    expression
        Comparisons of variables with numbers, such as ``"T > 1e6 and not 0 <= rho < 2"``.
    steps
        The steps to search, as in `bp5.open`. In a series, the indices of iterations.
    use_index
        If false, every block is a candidate.
    storage_options
        As in `bp5.open`.
    """
    if isinstance(source, str | os.PathLike):
        source = locate(source, storage_options)
    return Query(source, expression, steps, use_index)


class Query:
    """The result of `bp5.query`. Only `cells`, `count` and `to_df` read values."""

    _searched: Sequence[bytes] = ()
    """`Snapshots.pickled_readers`, if the source is a path."""

    def __init__(self, source: Source, expression: str, steps: Choice, use_index: bool) -> None:
        self.expression, self._condition = expression, parse(expression)
        self.variables = names_in(self._condition)
        if isinstance(source, str | os.PathLike):
            source = locate(source)
        self._source, self._use_index = source, use_index
        self.candidates: list[Candidates] = []
        """One entry for each step that can match."""
        self.steps_searched = 0
        """How many of the chosen steps hold all the variables."""
        self.blocks_searched = 0
        unseen = dict.fromkeys(self.variables)
        with open_snapshots(source, steps) as snapshots:
            self.noun = snapshots.noun
            """What the numbers count: ``step``, or in a series ``iteration``."""
            for snapshot in snapshots:
                if (search := self._search(snapshot)) is None:
                    unseen = dict.fromkeys(n for n in unseen if snapshot.field(n) is None)
                    continue
                unseen = {}
                self.steps_searched += 1
                self.blocks_searched += search.block_count
                if found := search.candidates(use_index):
                    self.candidates.append(found)
            if unseen:
                raise snapshots.missing(next(iter(unseen)))
            if isinstance(source, Location):
                self._searched = snapshots.pickled_readers()

    def _search(self, snapshot: Snapshot) -> Search | None:
        fields = {}
        for name in self.variables:
            if (field := snapshot.field(name)) is None:
                return None
            fields[name] = field
        return Search(self._condition, snapshot.number, fields)

    @property
    def steps(self) -> list[int]:
        """The numbers of the steps that can match."""
        return [found.step for found in self.candidates]

    @property
    def block_count(self) -> int:
        """How many blocks can match."""
        return sum(len(found.blocks) for found in self.candidates)

    def cells(self) -> Iterator[Cells]:
        """Read the candidates a piece at a time, and yield the cells that do match."""
        with open_snapshots(self._source) as snapshots:
            # Only now, so that no restart can come between the check and the opening.
            for reader in self._searched:
                with contextlib.suppress(FileNotFoundError):  # A member that may not be needed.
                    pickle.loads(reader)
            for snapshot in map(snapshots.at, self.steps):
                search = self._search(snapshot)
                if search and (found := search.candidates(self._use_index)):
                    yield from search.cells(found.blocks)

    def count(self) -> int:
        """How many cells match."""
        return sum(map(len, self.cells()))

    def to_df(self) -> "pandas.DataFrame":
        """The matching cells: a column per variable, indexed by step, block and position."""
        load("pandas", "a DataFrame", extra="pandas")
        import pandas

        def table(cells: Cells) -> pandas.DataFrame:
            places = [np.full(len(cells), cells.step), np.full(len(cells), cells.block)]
            names = [self.noun, "block", *(f"i{axis}" for axis in range(len(cells.index)))]
            index = pandas.MultiIndex.from_arrays([*places, *cells.index], names=names)
            return pandas.DataFrame(cells.values, index)

        nothing = Cells(0, 0, (), {name: np.empty(0) for name in self.variables})
        return pandas.concat([table(cells) for cells in self.cells()] or [table(nothing)])

    def __repr__(self) -> str:
        return (
            f"<bp5 query {self.expression!r}: {self.block_count} of {self.blocks_searched} blocks"
            f" can match, in {len(self.candidates)} of {self.steps_searched} {self.noun}s>"
        )

"""An open dataset."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, Self

from bp5._base.arguments import byte_count, flag, integer
from bp5._base.collective import Team
from bp5._base.location import Location, Url
from bp5._base.polling import pauses
from bp5._base.step_filter import StepChoice, parse_filter
from bp5._options.storage import Storage
from bp5._read.array import Array
from bp5._read.by_name import ByName
from bp5._read.handle import (
    AT_END,
    Attributes,
    Fingerprint,
    ReadHandle,
    ReadSettings,
    await_dataset,
)
from bp5._read.step import Step, Steps, variables_html
from bp5._read.variable import Variable
from bp5._read.variables import Variables
from bp5._tasks import await_queued


def most_threads(threads: int | None, team: Team) -> int:
    """For one read, from the option. 0 leaves it to the core."""
    by_default = 0 if team.size == 1 else 1  # Ranks have the processors already.
    return by_default if threads is None else integer("threads", threads, least=0)


class Reader(ByName[Variable]):
    """A dataset's variables, by name. `bp5.open` makes it. Threads can share it."""

    _known: Variables | None = None

    def __init__(
        self,
        path: Location,
        team: Team,
        steps: StepChoice | None = None,
        threads: int | None = None,
        verify: bool = False,
        timeout: float | None = None,
        **storage: Any,
    ) -> None:
        def check() -> tuple[ReadSettings, float]:
            most = most_threads(threads, team)
            sharing = Storage.of(**storage), team.core.ranks_on_node
            return ReadSettings(most, flag("verify", verify), True, *sharing), float(timeout or 0)

        await_queued(path)
        settings, timeout = team.each("checking the options", check)
        if team.size == 1:
            self._dataset = await_dataset(path, settings, timeout)
        else:
            self._dataset = _open_together(team, path, settings, timeout)
        self._choose(steps, team)

    def _choose(self, steps: StepChoice | None, team: Team) -> None:
        # A look costs a round trip, and matters only if steps are chosen by their numbers.
        is_numbered = not isinstance(steps, str | slice | None) and team.size == 1
        may_grow = is_numbered and self._dataset.refresh() in ("alive", "unknown")
        count = self._dataset.core.step_count()
        self._filter = team.each(
            "choosing steps", lambda: parse_filter(steps, count, may_grow=may_grow)
        )
        self._indices = self._filter.among(count)

    @property
    def path(self) -> Location:
        """A `pathlib.Path`, or for a URL or an archive an object that `bp5.open` takes again."""
        return self._dataset.path

    @property
    def format(self) -> str:
        """``"BP5"``, ``"BP4"``, ``"BP3"``, or ``"SST"`` for a stream."""
        return self._dataset.core.format()

    @property
    def storage(self) -> str:
        """What the reads are planned for: ``"local"``, ``"network"``, ``"nfs"`` or ``"remote"``."""
        return self._dataset.core.storage.name

    @property
    def steps(self) -> Sequence[Step]:
        """The steps that there were at opening, or at the last `refresh`."""
        return Steps(self._dataset, self._indices)

    @property
    def attrs(self) -> Mapping[str, Any]:
        """The final values of all attributes."""
        return Attributes(self._dataset, AT_END)

    @property
    def closing_attrs(self) -> dict[str, Any]:
        """The attributes that were set after the last step."""
        return self._dataset.core.attributes_set_in(AT_END, [])

    def refresh(self) -> str:
        """Take in the steps committed since, and return the state of the writer.

        That is ``"closed"``, ``"alive"``, ``"dead"``, or ``"unknown"`` if no lock can tell.
        """
        core = self._dataset.core
        await_queued(self.path)
        state = self._dataset.refresh()
        self._indices = self._filter.among(core.step_count())
        return state

    def reopen(self, steps: StepChoice | None = None) -> "Reader":
        """Another reader of the same run, with its own choice of steps. This one may be closed.

        It raises `DamagedError` if a step that this one knows was cut or replaced. Not collective.
        """
        await_queued(self.path)
        other = object.__new__(Reader)
        other._dataset = self._dataset.reopen()
        other._choose(steps, Team())
        return other

    def follow(self, timeout: float | None = None) -> Iterator[Step]:
        """Yield every step, waiting for those that a live writer has yet to commit.

        It ends when the writer closes or is known to be dead, or when the filter allows no more.
        If `timeout` seconds pass without a new step in the dataset, it raises `TimeoutError`.
        """
        yielded, known = 0, -1
        while True:
            state = self.refresh()
            count, steps = self._dataset.core.step_count(), self.steps
            yield from steps[yielded:]
            yielded = len(steps)
            if state in ("closed", "dead") or not self._filter.has_more_than(count):
                return
            if count != known:
                known, waiting = count, pauses(timeout, is_remote=isinstance(self.path, Url))
            elif not next(waiting, False):
                raise TimeoutError(f"{self.path} has had no new step for {timeout} s")

    def prefetch(
        self, selection: Mapping[str, Any] | Iterable[str], memory: int | str = "256MB"
    ) -> Iterator[tuple[Step, dict[str, Any]]]:
        """Yield each step with its values, while those of later steps are read in the background.

        Parameters
        ----------
        selection
            The names of variables, or an index for each name. A step may lack some of them.
        memory
            The most that is read ahead.
        """
        from bp5._read.prefetch import prefetch

        most = byte_count("memory", memory)
        names = [selection] if isinstance(selection, str) else list(selection)
        indices = dict(selection) if isinstance(selection, Mapping) else dict.fromkeys(names, ...)
        for name in names:
            if name not in self:
                raise KeyError(f"{self.path} has no variable {name!r}")
        return prefetch(self.path, self.steps, indices, most)

    @property
    def _variables(self) -> Variables:
        """Begun anew after each `refresh`, which replaces the indices."""
        if (known := self._known) is None or known.steps is not self._indices:
            known = self._known = Variables(self._dataset, self._indices)
        return known

    def _find(self, name: Any) -> Variable:
        return self._variables.find(name)

    def _advice(self, name: object) -> str:
        if isinstance(name, Integral):
            return f"; for a step, use .steps[{name}]"
        # Listing the names of all steps could take long.
        return self._dataset.suggest(name, {*self._indices[:1], *self._indices[-1:]})

    def __contains__(self, name: object) -> bool:
        return self._variables.has(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables.listing())

    def __len__(self) -> int:
        return len(self._variables.listing())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_known"}

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def closed(self) -> bool:
        return self._dataset.closed

    def close(self) -> None:
        """Release the files, after any reads in the background. Not collective."""
        await_queued(self.path)
        self._dataset.close()
        self._known = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        count = len(self._indices)
        state = "closed" if self.closed else f"{count} step{'' if count == 1 else 's'}"
        return f"<bp5.Reader {str(self.path)!r}: {state}>"

    def _repr_html_(self) -> str | None:
        def latest(name: str) -> Array:
            return next(step[name] for step in reversed(self.steps) if name in step)

        title = f"{self.path.name}: {len(self.steps)} steps, each variable as last written"
        return None if self.closed else variables_html(title, list(self), latest, self.attrs)


def _open_together(
    team: Team, path: Location, settings: ReadSettings, timeout: float
) -> ReadHandle:
    """Only rank 0 reads the index and the formats. Collective."""

    def look() -> tuple[Location, bytes, Fingerprint]:
        dataset = await_dataset(path, settings, timeout)
        return path, dataset.core.snapshot(), dataset.fingerprint  # BP4 and BP3 have no snapshot.

    root_path, snapshot, fingerprint = team.from_root("opening a dataset for reading", look)
    own = (snapshot, fingerprint) if path == root_path else (b"", ())
    return team.each("opening the index", lambda: ReadHandle(path, settings, *own))

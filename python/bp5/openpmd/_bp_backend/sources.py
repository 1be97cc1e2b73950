"""Finding the iterations of a stored series. Their contents are looked at only on demand."""

import contextlib
import errno
import functools
import pickle
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

import bp5
from bp5._base.collective import Team
from bp5._base.errors import warn, warn_skipped
from bp5._base.location import STEPS_FILE, Location, Url, stored_size
from bp5._base.patterns import has_dataset, is_file_based, members_of
from bp5._base.polling import pauses
from bp5.openpmd._bp_backend.flat_attrs import BOOLEAN, GROUP_TABLE, RESUMED_AT, SCHEMA, SNAPSHOT
from bp5.openpmd._bp_backend.iteration_index import entry_in, runs_in
from bp5.openpmd._bp_backend.series_lock import has_writer, is_released
from bp5.openpmd._bp_backend.step_listing import list_retired, list_steps, retired_attrs
from bp5.openpmd._model.context import Source, StoredIteration

Seen: TypeAlias = dict[Location, bytes]
"""A pickled reader of each member that has been opened."""

_ROOT = ("/*", BOOLEAN + "/*", SCHEMA, GROUP_TABLE + "/")
_RETIRED_SCHEMA = 20210209
_MOST_PROBED_BYTES = 2**17
"""A member with more metadata is decoded only when it is asked for."""
_MEMBERS_SIDE_BY_SIDE = 16
_ENDED = ("closed", "dead")


class SingleSource:
    """One dataset, in any encoding."""

    def __init__(self, reader: bp5.Reader) -> None:
        self.reader = reader
        self.root: dict[str, Any] = {}
        self.steps_of: dict[int, list[int]] = {}
        """Of each iteration's last copy, in the order in which they were written."""
        self.first_steps: dict[int, int] = {}
        """Where the first copy of each iteration begins."""
        self._scanned = 0
        self._current: list[int] = []
        self._timed: set[int] = set()
        """The iterations whose time was set by the last step that set any."""
        self._scan()
        if "/openPMD" not in self.root and (self._scanned or reader.refresh() == "closed"):
            raise bp5.NotADatasetError(
                f"{reader.path} is no openPMD series, or its start is damaged"
            )

    @property
    def indices(self) -> list[int]:
        return sorted(self.steps_of)

    def __contains__(self, index: object) -> bool:
        return index in self.steps_of

    @property
    def seen(self) -> Seen:
        return {self.reader.path: pickle.dumps(self.reader)}

    @property
    def _encoding(self) -> Any:
        return self.root.get("/iterationEncoding")

    def _scan(self) -> list[int]:
        """Take in new steps, and return the iterations that they add to."""
        steps, first = self.reader.steps, self._scanned
        runs, number, self._scanned = runs_in(steps, first), first, len(steps)
        while number < self._scanned:
            try:
                self._take_in(steps[number])
            except bp5.DamagedError as error:
                if not self.root:
                    raise
                warn_skipped(f"step {number}", error)
                self._current = []
            run = runs.get(number)
            number += 1
            while run and number < run.step and len(self._current) == 1:
                self._current = [self._current[0] + run.stride]
                self._note(number, self._current)
                number += 1
        self._take_root(self.reader.closing_attrs)
        return [index for index, own in self.steps_of.items() if own[-1] >= first]

    def _take_root(self, attrs: dict[str, Any]) -> None:
        if (resumed := attrs.pop(RESUMED_AT, None)) is not None:
            self.steps_of = {i: steps for i, steps in self.steps_of.items() if i <= resumed}
        self.root |= attrs

    def _take_in(self, step: bp5.Step) -> None:
        if self._encoding == "variableBased":  # Most steps only name their iteration.
            attrs = step.attrs_set(SNAPSHOT, "/*")
            if len(attrs) == 1 and SNAPSHOT in attrs:
                self._current = attrs[SNAPSHOT].ravel().tolist()
                self._note(step.index, self._current)
                return
        attrs = step.attrs_set(*_ROOT, SNAPSHOT, RESUMED_AT, "/data/*/time")
        if attrs.get(SCHEMA, self.root.get(SCHEMA)) == _RETIRED_SCHEMA:
            if not self.root:
                attrs |= retired_attrs(step)
            elif SNAPSHOT in step:
                attrs[SNAPSHOT] = step[SNAPSHOT][()]
        named = np.ravel(attrs.pop(SNAPSHOT, np.empty(0))).tolist()
        below = [name.split("/") for name in attrs if name.startswith("/data/")]
        begun = [int(p[2]) for p in below if p[2].isdecimal() and p[3:] == ["time"]]
        self._take_root({n: value for n, value in attrs.items() if not n.startswith("/data/")})
        if self._encoding == "variableBased":
            # Without a new snapshot, a step with variables is another copy of the same iteration.
            self._current = begun = named or (self._current if len(step) else [])
        elif self._encoding == "groupBased" and not named:
            begun = self._take_unnamed(step, set(begun))
        elif named or begun:
            self._current = list(dict.fromkeys([*sorted(begun), *named]))
        # A member of a file-based series can grow by steps.
        self._note(step.index, [] if self._encoding == "fileBased" else begun)

    def _take_unnamed(self, step: bp5.Step, timed: set[int]) -> list[int]:
        """Find the iterations of a step without a snapshot, and return those that it begins."""
        keys = {name.split("/")[2] for name in step if name.startswith("/data/")}
        filled = {int(key) for key in keys if key.isdecimal()}
        earlier, self._timed = self._timed, timed or self._timed
        # ADIOS2 2.8 repeats all attributes in each step. Unlike a restart, which writes the
        # values again too, it also does so for the iteration that the step before has closed.
        is_repeating = earlier <= timed and not earlier <= filled
        begun = sorted(timed - earlier if is_repeating else timed)
        continued = sorted(filled & self.steps_of.keys())
        self._current = list(dict.fromkeys([*(begun or self._current), *continued]))
        return begun

    def _note(self, step: int, begun: list[int]) -> None:
        """The step holds some of the current iterations, and begins a new copy of `begun`."""
        for index in self._current:
            if index in begun:
                self.steps_of.pop(index, None)
            self.steps_of.setdefault(index, []).append(step)
            self.first_steps.setdefault(index, step)

    def base_of(self, index: int) -> str:
        return "/data" if self._encoding == "variableBased" else f"/data/{index}"

    def _step_at(self, number: int) -> bp5.Step:
        return self.reader.steps[number]

    def _attrs_of(self, step: bp5.Step) -> dict[str, Any]:
        return step.attrs_set()

    def stored(self, index: int) -> StoredIteration:
        steps, step_at = self.steps_of[index], self._step_at
        last = step_at(steps[-1])
        if self.root.get(SCHEMA) == _RETIRED_SCHEMA:
            return list_retired(last)
        attrs = self._attrs_of(last)
        if self._encoding == "variableBased":
            if (entry := entry_in(attrs, last.index)) is None:
                attrs = dict(last.attrs)
            elif entry.base_step != last.index:
                attrs = step_at(entry.base_step).attrs_set() | attrs
            attrs.pop(SNAPSHOT, None)
            return list_steps(steps, step_at, "/data", attrs, by_table=entry is None)
        for number in reversed(steps[:-1]):
            attrs = step_at(number).attrs_set() | attrs
        return list_steps(steps, step_at, self.base_of(index), attrs)

    def follow(self, wait: bool, timeout: float | None) -> Iterator[int]:
        """Iterations in the order of writing. If `wait`, also those that a live writer adds."""
        yield from list(self.steps_of)
        patience = functools.partial(pauses, timeout, is_remote=isinstance(self.reader.path, Url))
        waiting = patience()
        while wait:
            state = self.reader.refresh()
            new = self._scan()
            yield from new
            if state in _ENDED:
                return
            if state == "unknown" and timeout is None:
                _warn_unclosed(self.reader.path)
                return
            if new:
                waiting = patience()
            elif not next(waiting, False):
                raise TimeoutError(f"{self.reader.path} has had no new iteration for {timeout} s")

    def close(self) -> None:
        self.reader.close()


class FileSource:
    """One dataset for each iteration."""

    def __init__(
        self,
        pattern: Location,
        members: Mapping[int, Location],
        verify: bool = False,
        seen: Seen | None = None,
    ) -> None:
        self._pattern, self._members = pattern, dict(members)
        self._root: dict[str, Any] = {}
        self.seen = seen or {}
        opening = functools.partial(_open_member, seen=self.seen, verify=verify)
        # Few stay open, however many iterations a script holds on to.
        self._open = functools.lru_cache(maxsize=8)(opening)
        self._verify = verify

    @property
    def indices(self) -> list[int]:
        return sorted(self._members)

    def __contains__(self, index: object) -> bool:
        return index in self._members

    @property
    def root(self) -> dict[str, Any]:
        indices, were_seen = [] if self._root else self.indices, bool(self.seen)
        for index in reversed(indices):
            try:
                self._root = self._open(self._members[index], index).root
                break
            except (bp5.Error, OSError):
                if index == indices[0] and were_seen:  # They opened before, so all are gone.
                    raise
        return self._root

    def base_of(self, index: int) -> str:
        return f"/data/{index}"

    def stored(self, index: int) -> StoredIteration:
        path = self._members[index]
        source = self._open(path, index)
        if source.root.get(SCHEMA) == _RETIRED_SCHEMA:
            return source.stored(index)
        steps = range(len(source.reader.steps))
        attrs: dict[str, Any] = {}
        for step in source.reader.steps:
            attrs |= step.attrs_set()
        return list_steps(
            steps, lambda n: self._open(path, index).reader.steps[n], self.base_of(index), attrs
        )

    def follow(self, wait: bool, timeout: float | None) -> Iterator[int]:
        seen = set(self._members)
        yield from self.indices
        patience = functools.partial(pauses, timeout, is_remote=isinstance(self._pattern, Url))
        waiting, had_writer = patience(), False
        while wait:
            is_live = has_writer(self._pattern)
            had_writer |= is_live
            was_released = is_released(self._pattern)
            members = members_of(self._pattern)
            states = {i: _state_of(path) for i, path in members.items() if i not in seen}
            new = {i: members[i] for i, state in states.items() if state in _ENDED}
            if new:
                self._require_same_run()
            seen |= new.keys()
            self._members |= (new := _sound_members(new, self.seen, self._verify))
            yield from new
            if not is_live and (had_writer or timeout is None):
                if not self._is_by_bp5():  # Its members appear whole, so an open one is damaged.
                    _warn_of_open_member(members, states)
                return
            is_idle = not is_live and states.keys() <= seen
            if is_idle and was_released and self._is_by_bp5():
                return
            if new:
                waiting = patience()
            elif not next(waiting, False):
                if is_idle:  # Other writers leave no sign that a member is their last.
                    return
                raise TimeoutError(f"{self._pattern} has had no new iteration for {timeout} s")

    def _is_by_bp5(self) -> bool:
        try:
            return str(self.root.get("/software")) == "bp5"
        except (bp5.Error, OSError):  # A consumer may delete what it has read.
            return False

    def _require_same_run(self) -> None:
        """A new run replaces the first member, and a resumed one that catches up the last."""
        opened = [index for index, path in self._members.items() if path in self.seen]
        for index in {min(opened), max(opened)} if opened else ():
            # A consumer may delete or move what it has read.
            with contextlib.suppress(FileNotFoundError, bp5.NotADatasetError):
                pickle.loads(self.seen[self._members[index]])

    def close(self) -> None:
        self._open.cache_clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSource, (self._pattern, self._members, self._verify, self.seen)


def _reader_of(path: Location, seen: Seen, verify: bool) -> bp5.Reader:
    """A member that has been seen before must still be of the same run."""
    reader: bp5.Reader
    if path in seen:
        reader = pickle.loads(seen[path])
        reader.refresh()
    else:
        reader = bp5.open(path, verify=verify, config=False)
        seen[path] = pickle.dumps(reader)
    return reader


def _open_member(path: Location, index: int, seen: Seen, verify: bool) -> SingleSource:
    reader = _reader_of(path, seen, verify)
    if not reader.steps:
        raise bp5.DamagedError(f"{path} has no step")
    source = SingleSource(reader)
    if index not in source:
        raise bp5.DamagedError(f"{path} does not hold iteration {index}")
    return source


def _state_of(path: Location) -> str:
    """That of the member's writer, or "unreadable"."""
    try:
        return bp5.open(path, config=False).refresh()
    except bp5.NotADatasetError:  # ADIOS2 may leave the index empty until the first step ends.
        return "unknown"
    except (bp5.Error, OSError):
        return "unreadable"


def _warn_unclosed(path: Location) -> None:
    warn(
        f"{path} has not been closed, so more iterations may come: "
        "pass timeout= (or --timeout) to wait for them"
    )


def _warn_of_open_member(members: dict[int, Location], states: dict[int, str]) -> None:
    """`states` lacks those that opening took as they were. Of these, only the last is looked at."""
    if members and (last := max(members)) not in states:
        states = states | {last: _state_of(members[last])}
    if unclosed := [index for index, state in states.items() if state in ("alive", "unknown")]:
        _warn_unclosed(members[unclosed[0]])


def _sound_members(members: dict[int, Location], seen: Seen, verify: bool) -> dict[int, Location]:
    """Those that open. Each other one gives a warning."""
    errors: dict[int, Exception] = {}

    def probe(index: int) -> str | None:
        """Returns the kind of storage, if the member opens."""
        path = members[index]
        try:
            if stored_size(path, STEPS_FILE) <= _MOST_PROBED_BYTES:
                return _open_member(path, index, seen, verify).reader.storage
            if not (reader := _reader_of(path, seen, verify)).steps:
                raise bp5.DamagedError(f"{path} has no step")
        except (bp5.Error, OSError) as error:
            if isinstance(path, Url) and not isinstance(error, bp5.Error | FileNotFoundError):
                raise  # The server's fault says nothing about the member.
            seen.pop(path, None)
            errors[index] = error.with_traceback(None)  # Its frames would keep the files open.
            return None
        return reader.storage

    waiting = iter(members)
    if any(probe(index) not in ("local", None) for index in waiting):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_MEMBERS_SIDE_BY_SIDE) as threads:
            list(threads.map(probe, waiting))
    for index in sorted(errors):
        warn_skipped(f"iteration {index}", errors[index])
    return {index: path for index, path in members.items() if index not in errors}


def open_source(
    pattern: Location, team: Team, *, probe: bool, timeout: float | None, verify: bool
) -> Source:
    """Collective. With `probe`, the members of a file-based series are checked now."""
    if not is_file_based(pattern):
        reader = bp5.open(pattern, comm=team, timeout=timeout, verify=verify, config=False)
        return SingleSource(reader)

    def find() -> tuple[dict[int, Location], Seen]:
        waiting = pauses(timeout or 0, is_remote=isinstance(pattern, Url))
        while not has_dataset(pattern) and not has_writer(pattern):
            if not next(waiting, False):
                raise FileNotFoundError(errno.ENOENT, "no dataset matches", str(pattern))
        members = members_of(pattern)
        if timeout is not None:  # Those still being written come later, by following.
            members = {i: path for i, path in members.items() if _state_of(path) in _ENDED}
        seen: Seen = {}
        return _sound_members(members, seen, verify) if probe else members, seen

    members, seen = team.from_root("finding the iterations", find)
    return FileSource(pattern, members, verify, seen)

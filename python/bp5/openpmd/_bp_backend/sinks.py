"""Where the steps of a series go: into one dataset, or each into its own.

Making a sink, `begin`, `end` and `close` are collective. `stored` and `replaced` are not.
"""

import contextlib
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

import bp5
from bp5._base.collective import Team
from bp5._base.draft import remove
from bp5._base.errors import describe, warn
from bp5._base.file_locks import LockFile
from bp5._base.location import current_place, has_index
from bp5._base.patterns import member_path, members_of, padded_like
from bp5._options.options import CONVERTING_ENGINES, converted_path
from bp5.openpmd._bp_backend.flat_attrs import RESUMED_AT, SCHEMA
from bp5.openpmd._bp_backend.iteration_index import changes
from bp5.openpmd._bp_backend.series_lock import clear_drafts, lock_series
from bp5.openpmd._bp_backend.sources import FileSource, SingleSource
from bp5.openpmd._model.context import StoredIteration

_NO_SOUND_COPY = KeyError, FileNotFoundError, bp5.DamagedError, bp5.NotADatasetError


class Sink(Protocol):
    """Root attributes go by their full names."""

    earlier_attrs: dict[str, Any]
    earlier_indices: list[int]

    def begin(self, index: int) -> bp5.StepWriter: ...
    def prepare_update(self, index: int) -> None:
        """The step that has begun is to replace this iteration, and nothing beside it."""

    def set_root(self, attrs: dict[str, Any]) -> None: ...
    def end(self, index: int, error: BaseException | None) -> None: ...
    def stored(self, index: int) -> StoredIteration: ...
    def replaced(self, index: int) -> StoredIteration | None: ...
    def close(self, root: dict[str, Any] | None, error: BaseException | None) -> None: ...


def _has_more_than_bookkeeping(attrs: dict[str, Any]) -> bool:
    """An earlier writer may have done without that."""
    return any(name.startswith("/") for name in attrs)


def _require_current_layout(root: dict[str, Any], path: Path) -> None:
    if root.get(SCHEMA, 0) != 0:
        raise bp5.UnsupportedError(f"{path} has a retired layout, which bp5 only reads")


class _Earlier(NamedTuple):
    """What a dataset holds before it is appended to."""

    attrs: dict[str, Any]
    indices: list[int]
    kept_attrs: dict[str, Any]
    """Those known to outlast the cutting of steps."""
    keep_steps: int | None = None
    hides_steps: bool = False
    """Whether a dropped iteration has a copy before the cut, which `RESUMED_AT` must hide."""


def _find_earlier(path: Path, append: bool, resume_at: int | None) -> _Earlier:
    if not append or not has_index(current_place(path)):
        return _Earlier({}, [], {})
    with bp5.open(path, config=False) as reader:
        if not reader.steps and not reader.closing_attrs:
            return _Earlier({}, [], {})
        source = SingleSource(reader)
        kept = [i for i in source.indices if resume_at is None or i <= resume_at]
        count = len(reader.steps)
        if resume_at is not None:
            count = max((source.steps_of[i][-1] + 1 for i in kept), default=0)
        _require_current_layout(source.root, path)
        is_cut, lasting = count < len(reader.steps), {}
        if count and source.root.get("/iterationEncoding") == "variableBased":
            lasting = dict(reader.steps[count - 1].attrs)
    hides = resume_at is not None and any(
        index > resume_at and step < count for index, step in source.first_steps.items()
    )
    attrs = lasting | source.root
    return _Earlier(attrs, kept, lasting if is_cut else attrs, count if is_cut else None, hides)


class SingleSink:
    """Each iteration is a step of one dataset."""

    def __init__(
        self,
        path: Path,
        team: Team,
        options: dict[str, Any],
        *,
        append: bool,
        resume_at: int | None,
    ) -> None:
        earlier = team.from_root(
            "reading the series so far", lambda: _find_earlier(path, append, resume_at)
        )
        self.earlier_attrs, self.earlier_indices = earlier.attrs, earlier.indices
        # The series checks types itself, without every rank reading every iteration.
        options = {"load_attrs": False} | options
        if earlier.keep_steps is not None:
            options = options | {"keep_steps": earlier.keep_steps}
        mode: Literal["a", "w"] = "a" if append else "w"
        self.writer: bp5.Writer = bp5.open(path, mode, comm=team, **options)
        self._team = team
        self._root: dict[str, Any] = {}
        self._changed: dict[str, Any] = {}
        self._earlier = earlier
        if earlier.hides_steps and resume_at is not None:
            self.writer.attrs[RESUMED_AT] = np.uint64(resume_at)

    def begin(self, index: int) -> bp5.StepWriter:
        return self.writer.step()

    def prepare_update(self, index: int) -> None:
        warn(
            f"{self.writer.path} keeps the earlier copy of a changed iteration, and openPMD-api"
            " may read that one; converting to a name with %T leaves it out",
            UserWarning,
        )

    def set_root(self, attrs: dict[str, Any]) -> None:
        changed = changes(attrs, self._root)
        # Readers skip the steps within a run, so a change is repeated in all that follow.
        if self._root:
            self._changed |= changed
        if changed or self._changed:
            self.writer.attrs.update(changed | self._changed)
            self._root |= changed

    def end(self, index: int, error: BaseException | None) -> None:
        """The step is all there is."""

    def stored(self, index: int) -> StoredIteration:
        return SingleSource(bp5.open(self.writer.draft or self.writer.path, config=False)).stored(
            index
        )

    def replaced(self, index: int) -> StoredIteration | None:
        """The copy that a commit of this iteration would replace."""
        with contextlib.suppress(*_NO_SOUND_COPY):
            return self.stored(index)
        return None

    def lacks(self, root: dict[str, Any]) -> bool:
        """Whether closing now would leave attributes after the last step."""
        if not self._root and self._earlier.hides_steps:
            return True
        return _has_more_than_bookkeeping(changes(root, self._root or self._earlier.kept_attrs))

    def close(self, root: dict[str, Any] | None, error: BaseException | None) -> None:
        """`error` is why the series may be incomplete."""
        try:
            if root and self.lacks(root):
                self.writer.attrs.update(changes(root, self._root or self._earlier.kept_attrs))
        except BaseException as later:
            error = later
            raise
        finally:
            if error is None or self.writer.draft is None:
                self.writer.close(wait=True)
            else:
                self._team.tell(f"the new {self.writer.path} is discarded: {describe(error)}")
                self.writer.__exit__(None, error, None)


class FileSink:
    """Each iteration is an atomic dataset, which takes its place when it is whole."""

    writer: bp5.Writer

    def __init__(
        self,
        pattern: Path,
        team: Team,
        options: dict[str, Any],
        *,
        append: bool,
        resume_at: int | None,
    ) -> None:
        self._pattern, self._team = pattern, team
        self._options: dict[str, Any] = options | {"atomic": True}
        self._lock: LockFile | None = None
        """Only rank 0 has one."""
        self._closing: tuple[int, bp5.Operation[None]] | None = None
        """The member that the background is finishing."""

        def look() -> tuple[dict[str, Any], dict[int, Path]]:
            self._lock = lock_series(pattern)
            clear_drafts(pattern)
            members = members_of(pattern) if append else {}
            for index in reversed(list(members)):
                if resume_at is not None and index > resume_at:
                    remove(members.pop(index))
            return FileSource(pattern, members).root, members

        try:
            self.earlier_attrs, members = team.from_root("reading the series so far", look)
        except BaseException:
            if self._lock is not None:
                self._lock.close()
            raise
        self.earlier_indices = list(members)
        self._padded = padded_like(pattern, members)
        self._names = {i: path for i, path in members.items() if not path.name.endswith(".old")}
        # The member with the highest index gives the series its root attributes.
        self._last = max(self.earlier_indices, default=-1)
        self._root = self._root_of_last = self.earlier_attrs

    def _member(self, index: int) -> Path:
        return self._names.get(index) or member_path(self._padded, index)

    def begin(self, index: int) -> bp5.StepWriter:
        if self._closing and self._closing[0] == index:
            self._settle()
        self.writer = bp5.open(self._member(index), "w", comm=self._team, **self._options)
        try:
            return self.writer.step()
        except BaseException as error:
            self.end(index, error)
            raise

    def prepare_update(self, index: int) -> None:
        with bp5.open(self._member(index), config=False) as reader:
            names = {name for step in reader.steps for name in step}
        if others := [name for name in names if not name.startswith(f"/data/{index}/")]:
            raise bp5.UnsupportedError(f"a change to iteration {index} would lose {min(others)}")

    def set_root(self, attrs: dict[str, Any]) -> None:
        self.writer.attrs.update(attrs)
        self._root = attrs

    def _settle(self) -> None:
        """Wait for the member that the background is finishing, and raise its failure."""
        if self._closing is not None:
            operation = self._closing[1]
            own = operation.exception()
            self._closing = None
            try:
                self._team.from_root("waiting for an iteration", operation.result)
            except Exception as error:
                raise own or error from None

    def end(self, index: int, error: BaseException | None) -> None:
        """Publish the member, or after an `error` discard it."""
        writer, root = self.writer, self._root
        if error is not None:
            writer.__exit__(None, error, None)
            return

        def note_last() -> None:
            if writer.engine == "bp5" and index >= self._last:
                self._last, self._root_of_last = index, root

        try:
            self._settle()  # Members appear in order.
        finally:
            closing = writer.close(wait=False, then=note_last)
            self._closing = None if closing is None else (index, closing)

    def stored(self, index: int) -> StoredIteration:
        if self._closing is not None:
            self._closing[1].wait()
        return FileSource(self._pattern, members_of(self._pattern)).stored(index)

    def replaced(self, index: int) -> StoredIteration | None:
        """The copy that a commit of this iteration would replace. A converted one looks empty."""
        with contextlib.suppress(*_NO_SOUND_COPY):
            return self.stored(index)
        converted = {converted_path(self._member(index), engine) for engine in CONVERTING_ENGINES}
        is_there = any(path.exists() and not has_index(path) for path in converted)
        return StoredIteration({}, {}) if is_there else None

    def close(self, root: dict[str, Any] | None, error: BaseException | None) -> None:
        with self._lock or contextlib.nullcontext() as lock:
            self._settle()
            late = changes(root or {}, self._root_of_last)
            if lock and self._last >= 0 and _has_more_than_bookkeeping(late):
                with bp5.open(members_of(self._pattern)[self._last], "a", config=False) as writer:
                    writer.attrs.update(late)

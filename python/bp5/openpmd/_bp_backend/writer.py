"""Gives each iteration a step of its own, whatever the order in which a script fills them.

One iteration is active: its chunks go straight to disk. Others that are open hold copies until
their turn. One that is changed after its commit is written again, as a whole new copy.
"""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

import bp5
from bp5._base.collective import Team
from bp5._base.errors import describe
from bp5._base.forks import fork_safe_lock
from bp5._base.writing import close_after
from bp5.openpmd._bp_backend.flat_attrs import (
    GROUP_TABLE,
    SCHEMA,
    FlatAttrs,
    FlatDefaults,
    flatten,
    gather,
)
from bp5.openpmd._bp_backend.iteration_index import IterationIndex, changes
from bp5.openpmd._bp_backend.pending_iteration import PendingIteration, SeriesState
from bp5.openpmd._bp_backend.sinks import SingleSink, Sink
from bp5.openpmd._bp_backend.wholeness import components_of, share_of, what_is_missing
from bp5.openpmd._errors import ErrorWrongAPIUsage, NoSuchKey
from bp5.openpmd._model.context import FOLDERS
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._options import Settings

_ZERO, _ONE, _SCHEMA = np.zeros((), "u1"), np.ones((), "u1"), np.zeros((), "u8")


class _UnfinishedError(Exception):
    """The cause for discarding what a script has left unfinished. It is never raised."""


_Method = TypeVar("_Method", bound=Callable[..., Any])


def _in_turn(method: _Method) -> _Method:
    """The exit handler may close a series that a daemon thread is writing."""

    @functools.wraps(method)
    def locked(self: "SeriesWriter", *arguments: Any, **options: Any) -> Any:
        with self._turn:
            return method(self, *arguments, **options)

    return cast(_Method, locked)


class SeriesWriter:
    """Also the context of the root attributes. Beginning and ending iterations is collective."""

    stored = None
    owner: object = None
    """What closes it once the series is dropped."""

    def __init__(
        self,
        path: Path,
        sink: Sink,
        team: Team,
        settings: Settings,
        root: dict[str, Any],
        backend: str,
    ) -> None:
        self.path, self.sink, self._team = path, sink, team
        self._state = SeriesState(root, settings, backend, is_root=team.rank == 0)
        self._state.note_types(sink.earlier_attrs)
        self.root, self.check_attribute = root, self._state.check_attribute
        self.root_at_opening = dict(root)
        self.iterations: dict[int, PendingIteration] = {}
        self._committed = set(sink.earlier_indices)
        self._earlier_indices = frozenset(self._committed if isinstance(sink, SingleSink) else ())
        self._has_table = settings.use_group_table or GROUP_TABLE + "/" in sink.earlier_attrs
        self._active: PendingIteration | None = None
        self._waiting: list[PendingIteration] = []
        self._index = IterationIndex()
        self._queued: deque[tuple[int, bool, bp5.Operation[None]]] = deque()
        """Commits in the background: the index, whether it had an earlier copy, and the result."""
        self._flat_defaults = FlatDefaults()
        self._is_closing = False
        self._turn = fork_safe_lock()
        self._process = os.getpid()
        """A forked child that leaves a ``with`` block must leave the files alone."""

    @property
    def is_fixed(self) -> bool:
        """Whether iterations exist, whose names depend on the encoding and the paths."""
        return bool(self.iterations or self._committed)

    @property
    def has_only_closed(self) -> bool:
        """Whether iterations were begun, and all of them have been closed."""
        return {pending.iteration.closed for pending in self.iterations.values()} == {True}

    def _unfinished(self) -> Iterator[PendingIteration]:
        """The active iteration and the waiting ones, as they are now: a loop may close them."""
        return filter(None, [self._active, *self._waiting])

    @_in_turn
    def flush(self) -> None:
        for pending in self._unfinished():
            pending.flush()

    @_in_turn
    def iteration(self, index: int, *, linear: bool) -> Iteration:
        """With `linear`, the other iterations are closed, and a closed one begins afresh."""
        self._state.require_open()
        known = self.iterations.get(index)
        if known is not None and not (linear and known.iteration.closed):
            return known.iteration
        if linear:
            for earlier in self._unfinished():
                earlier.iteration.close()
        elif self._active and self._team.any("closing an iteration", self._active.has_components):
            self._commit()
        self.iterations[index] = new = self._new_pending(index)
        self._waiting.append(new)
        self._advance()
        return new.iteration

    @property
    def indices(self) -> set[int]:
        """Of the stored iterations and the others."""
        return self._committed | self.iterations.keys()

    @_in_turn
    def iteration_to_update(self, index: int) -> Iteration:
        """One that is stored shows what it holds. Only for a single rank."""
        if index not in self._committed:
            return self.iteration(index, linear=False)
        self._state.require_open()
        pending = self.iterations.get(index)
        if pending is None or pending.is_deleted:
            pending = self._new_pending(index)
        elif pending.is_adopted or pending.is_changed or not pending.iteration.closed:
            return pending.iteration
        pending.adopt_stored(functools.partial(self.sink.stored, index))
        self.iterations[index] = pending
        return pending.iteration

    @_in_turn
    def delete(self, index: int) -> None:
        self._state.require_open()
        if index not in self.iterations:
            raise NoSuchKey(f"the series has no open iteration {index!r}")
        if index in self._committed:
            raise ErrorWrongAPIUsage(f"iteration {index} is stored, and cannot be deleted")
        pending = self.iterations.pop(index)
        pending.is_deleted = True
        if pending is self._active:
            self._active = None
            self._drop_step(pending, _UnfinishedError("it is deleted"))
        elif pending in self._waiting:
            self._waiting.remove(pending)
        self._advance()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a series that is open for writing cannot be pickled")

    def _new_pending(self, index: int) -> PendingIteration:
        return PendingIteration(self._state, index, self._finish, self._discard)

    @_in_turn
    def _finish(self, pending: PendingIteration) -> None:
        """The iteration has been closed."""
        if self._state.closed or pending.is_deleted:
            return
        # Several ranks could not agree on this without an exchange in every closing.
        is_in_doubt = self._team.size == 1 and not self._is_closing and pending.is_interrupted()
        if is_in_doubt and self._discard_if_partial(pending):
            return
        if pending is self._active:
            self._commit()
        elif pending not in self._waiting and self._team.any(
            "closing an iteration again", pending.is_changed
        ):
            self._waiting.append(pending)
        elif pending not in self._waiting:
            pending.forget_contents()
        self._advance()

    def _advance(self) -> None:
        """Give steps to the waiting iterations, up to the first that is still open."""
        while self._active is None and self._waiting:
            pending = self._waiting.pop(0)
            try:
                step = self.sink.begin(pending.index)
            except BaseException as error:
                if pending.has_components:
                    self._tell_of_discarding(pending, error)
                self.iterations.pop(pending.index, None)
                self._forget_lost()
                raise
            self._active, pending.step = pending, step
            self._guarded(self._fill)
            if pending.iteration.closed:
                self._commit()

    def _fill(self, pending: PendingIteration) -> None:
        """Put into its new step what an earlier copy holds, and then the chunks that waited."""
        assert pending.step is not None
        pending.carried = {}
        if pending.is_adopted:
            self.sink.prepare_update(pending.index)
        was_stored = pending.was_committed or pending.adds_to_stored
        if was_stored and pending.index in self._committed and self._state.is_root:
            pending.carry_over(self.sink.stored(pending.index))
        pending.take_step(pending.step)

    def _guarded(self, action: Callable[[PendingIteration], None]) -> None:
        """A failure of `action` discards the active iteration."""
        assert self._active is not None
        try:
            action(self._active)
        except BaseException as error:
            self.abort(error)
            raise

    def abort(self, error: BaseException) -> None:
        """Discard the active iteration. The other ranks raise when they commit it."""
        pending, self._active = self._active, None
        if pending is None or os.getpid() != self._process:
            return
        self._tell_of_discarding(pending, error)
        self._drop_step(pending, error)

    def _drop_step(self, pending: PendingIteration, error: BaseException) -> None:
        step = pending.step
        self._forget_lost()
        pending.end_step(committed=False)
        self.iterations.pop(pending.index, None)
        if step is not None and not step.ended:
            step.abort(describe(error))
        self.sink.end(pending.index, error)

    def _tell_of_discarding(self, pending: PendingIteration, error: BaseException) -> None:
        what = "the change to iteration" if pending.was_committed else "iteration"
        cause = error if isinstance(error, _UnfinishedError) else describe(error)
        self._team.tell(f"{self.path}: {what} {pending.index} is discarded: {cause}")

    def _forget_lost(self) -> None:
        """After a failure, which in the background may have taken earlier steps with it."""
        self._index = IterationIndex()
        while self._queued:
            index, was_stored, operation = self._queued.pop()
            operation.wait()
            if not was_stored and not operation.succeeded():
                self._committed.discard(index)

    @_in_turn
    def _discard(self, pending: PendingIteration, error: BaseException) -> None:
        if pending is self._active:
            self.abort(error)
            return
        if (pending.is_changed or pending in self._waiting) and os.getpid() == self._process:
            self._tell_of_discarding(pending, error)
        pending.end_step(committed=False)
        if pending in self._waiting:
            self._waiting.remove(pending)

    def _commit(self) -> None:
        pending = self._active
        assert pending is not None
        self._guarded(self._store)
        self._active = None
        pending.end_step(committed=True)
        self._committed.add(pending.index)
        if pending.iteration.closed:
            pending.forget_contents()
        self.sink.end(pending.index, None)

    def _store(self, pending: PendingIteration) -> None:
        """Add the spans and the attributes to the iteration's step, and commit that."""
        step = pending.step
        assert step is not None
        pending.flush()
        flat = self._attrs_of(pending, step.index)
        if self.root["iterationEncoding"] == "fileBased":
            attrs = flat.all()
        else:
            # Ranks can differ in their attributes, and so would in the base step.
            whole = not self._state.is_variable_based or self._team.size > 1
            attrs = self._index.enter(step.index, pending.index, flat, whole=whole)
        root = self._root_attrs(self._root_of(pending))
        self.sink.set_root(root)
        step.attrs.update(attrs)
        step.commit()
        while self._queued and self._queued[0][2].succeeded():
            self._queued.popleft()
        if step.operation is not None:
            self._queued.append((pending.index, pending.index in self._committed, step.operation))
        self._state.note_types(root)
        if self._state.is_variable_based:  # Only there do later iterations use the same names.
            self._state.note_types(attrs)

    def _attrs_of(self, pending: PendingIteration, step: int) -> FlatAttrs:
        """All of them by their full names, with the bookkeeping."""
        flat, groups = gather(pending.iteration, pending.carried, self._flat_defaults)
        if self._has_table or self._state.is_variable_based:
            number = np.array(step, "u8")
            for path in groups:
                flat.own[GROUP_TABLE + path] = number
        if earlier := self._earlier_attrs(pending):  # An earlier run may have chosen other types.
            attrs = flat.all()
            for full_name in attrs.keys() & earlier.keys():
                path, _, name = full_name.rpartition("/")
                flat.own[full_name] = self.check_attribute(path, name, attrs[full_name])
        return flat

    def _earlier_attrs(self, pending: PendingIteration) -> dict[str, Any]:
        """Those of earlier runs whose names the iteration may use."""
        state = self._state
        if state.is_variable_based or pending.index not in self._earlier_indices:
            return self.sink.earlier_attrs
        stored = self.sink.stored(pending.index)
        attrs: dict[str, Any] = {}
        for path in stored.paths_below(pending.base):
            attrs |= {f"{path}/{name}": value for name, value in stored.attrs_of(path).items()}
        state.note_types(attrs)
        return attrs

    def _root_of(self, pending: PendingIteration) -> dict[str, Any]:
        """A member that is changed keeps its own attributes, but for those that the script sets."""
        if not pending.is_adopted or self.root["iterationEncoding"] != "fileBased":
            return self.root
        own = self.sink.stored(pending.index).attrs_of("")
        folders = {name: self.root[name] for name in FOLDERS}
        return folders | own | changes(self.root, self.root_at_opening)

    def _root_attrs(self, root: dict[str, Any] | None = None) -> dict[str, Any]:
        modifiable = _ONE if self._state.is_variable_based else _ZERO
        attrs = {
            SCHEMA: _SCHEMA,
            "__openPMD_internal/useSteps": _ONE,
            "__openPMD_internal/useModifiableAttributes": modifiable,
        }
        flatten("", root or self.root, attrs)
        return attrs

    def _carry_late_root(self) -> None:
        """Write the last iteration again, if root attributes have changed since.

        They need a step. openPMD-api would take one without variables for an empty new copy.
        """
        if not (
            self._state.is_variable_based and self._committed and type(self.sink) is SingleSink
        ):
            return
        if self._team.any("looking for late attributes", self.sink.lacks(self._root_attrs())):
            again = self._new_pending(max(self._committed))
            again.adds_to_stored = True
            again.iteration.close()

    def _changed_anywhere(self) -> list[PendingIteration]:
        own = {index for index, known in self.iterations.items() if known.is_changed}
        changed = set().union(*self._team.gather("closing the series", own))
        return [self.iterations[index] for index in sorted(changed)]

    def _replaced_components(self, pending: PendingIteration) -> set[str] | None:
        """None if no copy is stored."""

        def look() -> set[str] | None:
            stored = self.sink.replaced(pending.index)
            return None if stored is None else components_of(stored, pending.base)

        return self._team.from_root("looking for an earlier copy", look)

    @_in_turn
    def publish_whole(self) -> None:
        """Commit the open iterations, up to the first that is empty or partial. For one rank."""
        while (pending := self._active) and pending.has_components and os.getpid() == self._process:
            replaced = self._replaced_components(pending) or set()
            if what_is_missing(pending, replaced, [share_of(pending)]):
                return
            self._commit()
            self._advance()

    def _discard_if_partial(self, pending: PendingIteration) -> bool:
        """Only if it would replace a stored copy. Returns whether it is discarded."""
        replaced = self._replaced_components(pending)
        if replaced is None:
            pending.flush()  # Otherwise a span counts as unwritten, since it may be half filled.
        judge = functools.partial(what_is_missing, pending, replaced or set())
        if not (missing := self._team.reduce("checking an iteration", share_of(pending), judge)):
            return False
        fault = (
            f"it was never {'finished' if pending.iteration.closed else 'closed'}, and {missing}"
        )
        if replaced is None:
            self._team.tell(f"{self.path}: iteration {pending.index} is kept, although {fault}")
        else:
            self._discard(pending, _UnfinishedError(f"{fault}; the earlier copy stays"))
        return replaced is not None

    def _finish_all(self, *, is_abrupt: bool) -> None:
        if is_abrupt:
            for pending in dict.fromkeys([*self._unfinished(), *self._changed_anywhere()]):
                if not (pending.iteration.closed and pending in self._waiting):
                    self._discard_if_partial(pending)
        for pending in self._unfinished():
            pending.iteration.close()
        for pending in self._changed_anywhere():
            pending.iteration.close()
        self._carry_late_root()

    def _keep_closed(self, error: BaseException) -> None:
        """Discard the open iterations, and commit the closed ones that have waited for them."""
        for pending in self._unfinished():
            if pending is self._active or not pending.iteration.closed:
                self._discard(pending, error)
        own = tuple(pending.index for pending in self._waiting)
        if own and len(set(self._team.gather("keeping closed iterations", own))) == 1:
            self._advance()

    @_in_turn
    def close(self, error: BaseException | None = None, *, is_abrupt: bool = False) -> None:
        """After an `error`, iterations that are not closed are discarded.

        With `is_abrupt` on any rank, the script may have been cut short. They are then discarded
        if they are partial and would replace a stored copy.
        """
        if self._state.closed or os.getpid() != self._process:
            return
        self._is_closing = True
        try:
            if error is None:
                is_abrupt = self._team.any("closing the series", is_abrupt)
                self._finish_all(is_abrupt=is_abrupt)
            else:
                self._keep_closed(error)
        except BaseException as later:
            close_after(later, self.path, functools.partial(self._close_after, later))
            raise
        if error is None:
            self._state.closed = True
            doubt = bp5.AbortedError("the script has not finished it") if is_abrupt else None
            self.sink.close(self._root_attrs(), doubt)
        else:
            self._close_after(error)

    def _close_after(self, error: BaseException) -> None:
        self._state.closed = True
        try:
            for pending in [*self._unfinished(), *self.iterations.values()]:
                self._discard(pending, error)
        finally:
            self.sink.close(None, error)

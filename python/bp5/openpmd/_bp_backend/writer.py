"""Gives each iteration a step of its own, whatever the order in which a script fills them.

One iteration is active: its chunks go straight to disk. Others that are open hold copies until
their turn. One that is changed after its commit is written again, as a whole new copy.
"""

import concurrent.futures
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from itertools import filterfalse
from typing import Any

import numpy as np

import bp5
from bp5.openpmd._bp_backend.flat_attrs import FlatDefaults, flatten, gather
from bp5.openpmd._bp_backend.iteration_index import IterationIndex
from bp5.openpmd._bp_backend.pending_iteration import PendingIteration
from bp5.openpmd._bp_backend.sinks import SingleSink, Sink
from bp5.openpmd._bp_backend.stored_names import GROUP_TABLE, SCHEMA
from bp5.openpmd._errors import ErrorWrongAPIUsage
from bp5.openpmd._model.iteration import Iteration
from bp5.openpmd._model.node import dtype_of, made_nodes
from bp5.openpmd._options import Settings

_ZERO, _ONE, _SCHEMA = np.zeros((), "u1"), np.ones((), "u1"), np.zeros((), "u8")
# The standard leaves the precision of these open, so another writer may have chosen a lower one.
_ANY_PRECISION = {"time", "dt", "timeOffset", "position", "gridSpacing", "gridGlobalOffset"}


class SeriesWriter:
    """Also the context of the root attributes. Beginning and ending iterations is collective."""

    stored = None

    def __init__(self, sink: Sink, comm: Any, settings: Settings, root: dict[str, Any]) -> None:
        self._sink, self._comm, self.settings, self.root = sink, comm, settings, root
        self.is_root = comm is None or comm.rank == 0
        self.iterations: dict[int, Iteration] = {}
        self._stored_indices = set(sink.earlier_indices)
        self._types = {name: dtype_of(value) for name, value in sink.earlier_attrs.items()}
        self._has_table = settings.use_group_table or GROUP_TABLE + "/" in sink.earlier_attrs
        self._active: Iteration | None = None
        self._waiting: list[Iteration] = []
        self._index = IterationIndex()
        self._queued: deque[tuple[int, bool, bp5.Operation[None]]] = deque()
        """Commits in the background: the index, whether it had an earlier copy, and the result."""
        self._flat_defaults: FlatDefaults = {}
        self.closed = False

    @property
    def is_fixed(self) -> bool:
        """Whether iterations exist, whose names depend on the encoding and the paths."""
        return bool(self.iterations or self._stored_indices)

    @property
    def _is_variable_based(self) -> bool:
        return bool(self.root["iterationEncoding"] == "variableBased")

    def base_of(self, index: int) -> str:
        return "/data" if self._is_variable_based else f"/data/{index}"

    def require_open(self) -> None:
        if self.closed:
            raise ErrorWrongAPIUsage("the series is closed")

    def check_attribute(self, path: str, name: str, value: Any) -> Any:
        """Within one dataset, ADIOS2 needs an attribute to keep its type."""
        self.require_open()
        known, given = self._types.get(f"{path}/{name}"), dtype_of(value)
        if known is None or known == given or (given.kind == "b" and known == "u1"):
            return value
        if known.kind in "iufc" and given.kind in "iuf":
            with np.errstate(all="ignore"):
                converted = value.astype(known)
            may_round = known.kind == "f" and name in _ANY_PRECISION
            if may_round or np.array_equal(converted, value, equal_nan=True):
                return converted
        raise TypeError(
            f"{path}/{name} is stored as {known.name}, and cannot take {value} ({given.name})"
        )

    def _unfinished(self) -> Iterator[Iteration]:
        """The active iteration and the waiting ones, as they are now: a loop may close them."""
        return filter(None, [self._active, *self._waiting])

    def flush(self) -> None:
        for iteration in self._unfinished():
            iteration._pending.flush()

    def iteration(self, index: int, *, linear: bool) -> Iteration:
        """With `linear`, the other iterations are closed, and a closed one begins afresh."""
        self.require_open()
        known = self.iterations.get(index)
        if known is not None and not (linear and known.closed):
            return known
        if linear:
            for earlier in self._unfinished():
                earlier.close()
        elif self._active and self._sink.writer.on_any_rank(self._active._pending.has_components):
            self._commit()
        self.iterations[index] = new = Iteration.for_writing(PendingIteration(self, index))
        self._waiting.append(new)
        self._advance()
        return new

    def finish(self, iteration: Iteration) -> None:
        """The iteration has been closed."""
        if self.closed:
            return
        if iteration is self._active:
            self._commit()
        elif iteration not in self._waiting and self._on_any_rank(iteration._pending.is_changed):
            self._waiting.append(iteration)
        elif iteration not in self._waiting:
            iteration._forget_contents()
        self._advance()

    def _on_any_rank(self, condition: bool) -> bool:
        if self._active is not None:
            return self._sink.writer.on_any_rank(condition)
        return condition if self._comm is None else bool(self._comm.allreduce(int(condition)))

    def _advance(self) -> None:
        """Give steps to the waiting iterations, up to the first that is still open."""
        while self._active is None and self._waiting:
            iteration = self._waiting.pop(0)
            pending = iteration._pending
            try:
                step = self._sink.begin(pending.index)
            except BaseException:
                self.iterations.pop(pending.index, None)
                self._forget_lost()
                raise
            self._active, pending.step = iteration, step
            self._guarded(self._fill, iteration)
            if iteration.closed:
                self._commit()

    def _fill(self, iteration: Iteration) -> None:
        """Put into its new step what an earlier copy holds, and then the chunks that waited."""
        pending = iteration._pending
        assert pending.step is not None
        iteration._carried = {}
        was_stored = iteration._was_written or pending.adds_to_stored
        if was_stored and pending.index in self._stored_indices and self.is_root:
            nodes = {node._path: node for node in made_nodes(iteration)}
            iteration._carried = pending.carry_over(self._sink.stored(pending.index), nodes)
        pending.take_step(pending.step)

    def _guarded(self, action: Callable[[Iteration], None], iteration: Iteration) -> None:
        """A failure of `action` discards the active iteration."""
        try:
            action(iteration)
        except BaseException as error:
            self.abort(error)
            raise

    def abort(self, error: BaseException) -> None:
        """Discard the active iteration. The other ranks raise when they commit it."""
        iteration, self._active = self._active, None
        if iteration is None:
            return
        pending = iteration._pending
        step = pending.step
        self._forget_lost()
        pending.end_step(committed=False)
        self.iterations.pop(pending.index, None)
        if step is not None and not step.ended:
            step.abort("".join(traceback.format_exception_only(error)).strip())
        self._sink.end(pending.index, committed=False)

    def _forget_lost(self) -> None:
        """After a failure, which in the background may have taken earlier steps with it."""
        self._index = IterationIndex()
        while self._queued:
            index, was_stored, operation = self._queued.pop()
            concurrent.futures.wait([operation])
            if not was_stored and not operation.succeeded():
                self._stored_indices.discard(index)

    def discard(self, iteration: Iteration, error: BaseException) -> None:
        if iteration is self._active:
            self.abort(error)
            return
        iteration._pending.end_step(committed=False)
        if iteration in self._waiting:
            self._waiting.remove(iteration)

    def _commit(self) -> None:
        iteration = self._active
        assert iteration is not None
        pending = iteration._pending
        self._guarded(self._store, iteration)
        self._active = None
        pending.end_step(committed=True)
        self._stored_indices.add(pending.index)
        iteration._was_written = True
        if iteration.closed:
            iteration._forget_contents()
        self._sink.end(pending.index, committed=True)

    def _store(self, iteration: Iteration) -> None:
        """Add the spans and the attributes to the iteration's step, and commit that."""
        pending = iteration._pending
        step = pending.step
        assert step is not None
        pending.flush()
        attrs = self._attrs_of(iteration, step.index)
        if self.root["iterationEncoding"] != "fileBased":
            # Ranks can differ in their attributes, and so would in the base step.
            whole = not self._is_variable_based or (self._comm and self._comm.size > 1)
            attrs = self._index.enter(step.index, pending.index, attrs, whole=bool(whole))
        root = self._root_attrs()
        self._sink.set_root(root)
        step.attrs.update(attrs)
        step.commit()
        while self._queued and self._queued[0][2].succeeded():
            self._queued.popleft()
        if step.operation is not None:
            self._queued.append(
                (pending.index, pending.index in self._stored_indices, step.operation)
            )
        for lasting in (root, attrs) if self._is_variable_based else (root,):
            for name in filterfalse(self._types.__contains__, lasting):
                self._types[name] = dtype_of(lasting[name])

    def _attrs_of(self, iteration: Iteration, step: int) -> dict[str, Any]:
        """All of them by their full names, with the bookkeeping."""
        attrs, groups = gather(iteration, self._flat_defaults if self._is_variable_based else {})
        if self._has_table or self._is_variable_based:
            attrs |= dict.fromkeys([GROUP_TABLE + path for path in groups], np.array(step, "u8"))
        if self._sink.earlier_attrs:  # Another writer may have chosen other types.
            for full_name in attrs.keys() & self._sink.earlier_attrs.keys():
                path, _, name = full_name.rpartition("/")
                attrs[full_name] = self.check_attribute(path, name, attrs[full_name])
        return attrs

    def _root_attrs(self) -> dict[str, Any]:
        attrs = {
            SCHEMA: _SCHEMA,
            "__openPMD_internal/useSteps": _ONE,
            "__openPMD_internal/useModifiableAttributes": (_ZERO, _ONE)[self._is_variable_based],
        }
        flatten("", self.root, attrs)
        return attrs

    def _carry_late_root(self) -> None:
        """Write the last iteration again, if root attributes have changed since.

        They need a step. openPMD-api would take one without variables for an empty new copy.
        """
        if not (
            self._is_variable_based and self._stored_indices and isinstance(self._sink, SingleSink)
        ):
            return
        if self._on_any_rank(self._sink.lacks(self._root_attrs())):
            again = Iteration.for_writing(PendingIteration(self, max(self._stored_indices)))
            again._pending.adds_to_stored = True
            again.close()

    def close(self, error: BaseException | None = None) -> None:
        """After an `error`, iterations that are not closed are discarded."""
        if self.closed:
            return
        root = None
        try:
            if error is not None:
                self.abort(error)
                return
            for iteration in self._unfinished():
                iteration.close()
            changed = {
                index for index, known in self.iterations.items() if known._pending.is_changed
            }
            for index in sorted(
                changed if self._comm is None else set().union(*self._comm.allgather(changed))
            ):
                self.iterations[index].close()
            self._carry_late_root()
            root = self._root_attrs()
        finally:
            self.closed = True
            self._sink.close(root)

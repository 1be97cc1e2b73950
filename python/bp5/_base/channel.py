"""The MPI side of a team, and leaving it so that no other rank waits for ever."""

import atexit
import contextlib
import functools
import itertools
import os
import sys
import weakref
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bp5 import _core
from bp5._base.errors import printable
from bp5._base.polling import pauses

if TYPE_CHECKING:
    from mpi4py import MPI

Communicator: TypeAlias = "MPI.Intracomm"
Closer: TypeAlias = Callable[[BaseException | None], None]

_LONGEST_MESSAGE = 2**28  # The core sends a longer one in pieces.
_LONGEST_ACTIVITY = 1000
_SECONDS_BEFORE_ABORT = 2

_open: "dict[Channel, None]" = {}
_unfinished: "list[MPI.Request]" = []
"""The last messages of the channels that this rank has withdrawn from."""
_abandoned: "list[MPI.Request]" = []
"""Those that are no longer waited for. MPI may still use their buffers."""
_closers: "dict[int, weakref.WeakMethod[Closer]]" = {}
_numbers = itertools.count()


class Channel:
    """A duplicate of a communicator, for the core's messages. Making one is collective."""

    def __init__(self, comm: Communicator) -> None:
        from mpi4py import MPI

        self._mpi = MPI
        _watch_finalizing()
        self.comm = comm.Dup()
        self.rank, self.status = comm.rank, MPI.Status()
        nodes = np.empty(comm.size, np.uint64)
        self.comm.Allgather(np.array(self._node(), np.uint64), nodes)
        self.nodes: list[int] = nodes.tolist()
        self.core = _core.Team(self)
        _open[self] = None
        _have_all_heard()

    def _node(self) -> int:
        """Must not raise, since the ranks cannot yet tell each other."""
        if (ranks_per_node := os.environ.get("BP5_RANKS_PER_NODE", "")).isdecimal():
            return self.rank // max(1, int(ranks_per_node))
        # The core finds out for itself whether ranks of one "node" really share memory.
        return zlib.crc32(self._mpi.Get_processor_name().encode())

    def others(self) -> "list[Channel]":
        """Those that are open besides this one."""
        return [channel for channel in _open if channel is not self]

    def close(self) -> None:
        """Collective. Raises `AbortedError` if a rank has withdrawn, or is at another call."""
        try:
            if self in _open and not self.core.is_broken:
                self.core.run("finishing", bytes, lambda _: b"")
                self.core.withdraw("")  # Nobody is left to be told.
        finally:
            self.withdraw("interrupted while finishing")

    def withdraw(self, activity: str) -> None:
        """Close without waiting. The others' next call raises, and names `activity`."""
        if self not in _open:
            return
        mpi = self._mpi
        if not mpi.Is_thread_main() and mpi.Query_thread() < mpi.THREAD_SERIALIZED:
            return  # The garbage collector may run on any thread. This is then left to the exit.
        del _open[self]
        if not self.core.is_broken:
            notice = self.core.withdraw(printable(activity)[:_LONGEST_ACTIVITY])
            for rank in self.core.partners(False):
                _unfinished.append(self.comm.Isend(notice, rank))
                _unfinished.append(self.comm.Irecv(_unread_buffer(), rank))
        self.comm.Free()  # MPI still completes what is pending.


@functools.cache
def _unread_buffer() -> NDArray[Any]:
    """Takes no pages until a message comes."""
    return np.empty(_LONGEST_MESSAGE, np.uint8)


def _have_all_heard() -> bool:
    _unfinished[:] = [request for request in _unfinished if not request.Test()]
    return not _unfinished


def is_aborted_on_failure() -> bool:
    """Under ``python -m mpi4py``, the exit of a rank that has failed ends the job."""
    return "mpi4py.run" in sys.modules


def call_before_finalizing(closer: Closer) -> None:
    """`MPI.Finalize` calls this method with the exception being handled, if its object lives."""
    _watch_finalizing()
    number, closers = next(_numbers), _closers
    closers[number] = weakref.WeakMethod(closer, lambda _: closers.pop(number, None))


@functools.cache
def _watch_finalizing() -> None:
    """MPI deletes the attributes of COMM_SELF first, while it can still be used."""
    from mpi4py import MPI

    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=_close_all), True)


def _close_all(*_: object) -> None:
    for reference in reversed(list(_closers.values())):
        try:
            if closer := reference():
                closer(sys.exception())
        except BaseException:  # It cannot pass through MPI.
            import traceback

            _core.fail_at_exit()
            with contextlib.suppress(OSError, ValueError):
                print("bp5: closing a writer for MPI.Finalize failed:", file=sys.stderr)
                traceback.print_exc()
    _leave_all()


@atexit.register  # mpi4py's own finalization comes too late to call Python.
def _leave_all() -> None:
    for channel in list(_open):
        channel.withdraw("exiting")
    waiting = pauses(_SECONDS_BEFORE_ABORT if is_aborted_on_failure() else None)
    while not _have_all_heard() and next(waiting, False):
        pass
    _abandoned.extend(_unfinished)
    _unfinished.clear()


def _forget_parent() -> None:
    _abandoned.extend(_unfinished)
    for parents in (_open, _unfinished, _closers):
        parents.clear()


os.register_at_fork(after_in_child=_forget_parent)

"""The one way to fail on all ranks. mpi4py is loaded only if the caller has a communicator."""

import os
import zlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Self, TypeAlias, TypeVar

import numpy as np

from bp5 import _core

if TYPE_CHECKING:
    from mpi4py import MPI

Communicator: TypeAlias = "MPI.Intracomm"
T = TypeVar("T")


class Channel:
    """A duplicate of a communicator, for the core's messages. Making one is collective."""

    def __init__(self, comm: Communicator) -> None:
        from mpi4py import MPI

        self._mpi = MPI
        self.comm = comm.Dup()
        self.rank, self.status = comm.rank, MPI.Status()
        nodes = np.empty(comm.size, np.uint64)
        self.comm.Allgather(np.array(self._node(), np.uint64), nodes)
        self.nodes: list[int] = nodes.tolist()

    def _node(self) -> int:
        if ranks_per_node := os.environ.get("BP5_RANKS_PER_NODE"):
            return self.rank // max(1, int(ranks_per_node))
        # The core finds out for itself whether ranks of one "node" really share memory.
        return zlib.crc32(self._mpi.Get_processor_name().encode())

    def close(self) -> None:
        if self.comm and not self._mpi.Is_finalized():
            self.comm.Free()


class Team:
    """The ranks that work together. Making one and all its methods are collective.

    What fails on one rank raises on all, and ranks that are at different activities raise
    `MismatchError`. For that to hold between a series, a conversion and their writers, they pass
    their team on in place of the communicator.
    """

    def __init__(self, comm: "Communicator | Team | None" = None) -> None:
        self._channel: Channel | None = None
        self._is_borrowed = isinstance(comm, Team)
        if isinstance(comm, Team):
            self._channel = comm._channel
        elif comm is not None:
            if not hasattr(comm, "Dup"):
                raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
            if not comm or comm.Is_inter():
                raise ValueError("comm must be an intracommunicator that holds this rank")
            self._channel = Channel(comm) if comm.size > 1 else None
        self.core: _core.Team = comm.core if isinstance(comm, Team) else _core.Team(self._channel)
        self.rank, self.size = self.core.rank, self.core.size

    @property
    def comm(self) -> "Communicator | None":
        """A duplicate of the caller's, or None if this rank is alone."""
        return None if self._channel is None else self._channel.comm

    def each(self, activity: str, action: Callable[[], T]) -> T:
        """Run `action` on every rank. Where it has not failed itself, `AbortedError` is raised."""
        if self.size == 1:
            return action()
        try:
            result = action()
        except BaseException as error:
            self.core.run(activity, partial(_raise, error), _nothing)
            raise
        self.core.run(activity, bytes, _nothing)
        return result

    def gather(self, activity: str, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        if self.size == 1:
            return [value]
        import pickle

        packed = self.core.run(activity, lambda: pickle.dumps(value), pickle.dumps)
        return list(map(pickle.loads, pickle.loads(packed)))

    def any(self, activity: str, condition: bool) -> bool:
        return bool(self.core.run(activity, lambda: b"1" if condition else b"", max))

    def from_root(self, activity: str, action: Callable[[], T], *, aborts: bool = False) -> T:
        """Run `action` on rank 0, and return or raise the same on every rank.

        With `aborts`, the other ranks raise `AbortedError` instead.
        """
        if self.size == 1:
            return action()
        import pickle

        def decide(_: list[bytes]) -> bytes:
            try:
                return pickle.dumps((action(), None))
            except Exception as error:
                if aborts:
                    raise
                return pickle.dumps((None, error))

        result: T
        result, error = pickle.loads(self.core.run(activity, bytes, decide))
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        if self._channel is not None and not self._is_borrowed:
            self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _raise(error: BaseException) -> bytes:
    raise error


def _nothing(_: list[bytes]) -> bytes:
    return b""

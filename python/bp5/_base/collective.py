"""Connects the core to an mpi4py communicator. mpi4py is loaded only if the caller has one."""

import os
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, TypeVar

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
    """The ranks that share a dataset. Making and closing one are collective."""

    def __init__(self, comm: "Communicator | None") -> None:
        self._channel = None
        if comm is not None:
            if not hasattr(comm, "Dup"):
                raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
            if not comm or comm.Is_inter():
                raise ValueError("comm must be an intracommunicator that holds this rank")
            self._channel = Channel(comm) if comm.size > 1 else None
        self.core = _core.Team(self._channel)
        self.rank, self.size = self.core.rank, self.core.size

    @property
    def comm(self) -> "Communicator | None":
        """A duplicate of the caller's, or None if this rank is alone."""
        return None if self._channel is None else self._channel.comm

    def each(self, activity: str, action: Callable[[], T]) -> T:
        """Run `action` on every rank. If it fails on one, the call raises on all. Collective."""
        if self.size == 1:
            return action()
        results = []

        def contribute() -> bytes:
            results.append(action())
            return b""

        self.core.run(activity, contribute, lambda _: b"")
        return results[0]

    def from_root(self, activity: str, action: Callable[[], T]) -> T:
        """Run `action` on rank 0, and return or raise the same on every rank. Collective."""
        if self.size == 1:
            return action()
        import pickle

        def decide(_: list[bytes]) -> bytes:
            try:
                return pickle.dumps((action(), None))
            except Exception as error:
                return pickle.dumps((None, error))

        result: T
        result, error = pickle.loads(self.core.run(activity, bytes, decide))
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        if self._channel is not None:
            self._channel.close()

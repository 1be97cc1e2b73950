"""The one way to fail on all ranks. mpi4py is loaded only if the caller has a communicator."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeVar

from bp5 import _core
from bp5._base.channel import Channel, Closer, call_before_finalizing, is_aborted_on_failure
from bp5._base.channel import Communicator as Communicator
from bp5._base.errors import describe, tell

T = TypeVar("T")


def require_running_mpi() -> None:
    """MPI would end the process instead."""
    from mpi4py import MPI

    if MPI.Is_finalized():
        raise RuntimeError("MPI has been finalized")


class Team:
    """The ranks that work together. Making one is collective, and so by default are its methods.

    What fails on one rank raises on all. Ranks that are at different activities raise
    `AbortedError`, and so do those that wait for one that has left. For that to hold between a
    series, a conversion and their writers, they lend their team in place of the communicator.
    Only the lender ends it, and tells the user what is lost.
    """

    def __init__(self, comm: "Communicator | Team | None" = None) -> None:
        self._channel: Channel | None = None
        self._is_borrowed = isinstance(comm, Team)
        if isinstance(comm, Team):
            self._channel = comm._channel
        elif comm is not None:
            if not hasattr(comm, "Dup"):
                raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
            require_running_mpi()
            if not comm or comm.Is_inter():
                raise ValueError("comm must be an intracommunicator that holds this rank")
            self._channel = Channel(comm) if comm.size > 1 else None
        self.core: _core.Team = _core.Team(None) if self._channel is None else self._channel.core
        self._own_channel = None if self._is_borrowed else self._channel
        self.rank, self.size = self.core.rank, self.core.size

    @property
    def comm(self) -> "Communicator | None":
        """A duplicate of the caller's, or None if this rank is alone."""
        return None if self._channel is None else self._channel.comm

    @property
    def is_open(self) -> bool:
        """Whether this rank has neither closed the team nor withdrawn. Not collective."""
        return self._channel is None or bool(self._channel.comm)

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

    def reduce(self, activity: str, value: Any, combine: Callable[[list[Any]], T]) -> T:
        """What rank 0 makes of every rank's value, on every rank."""
        if self.size == 1:
            return combine([value])
        import pickle

        def decide(packed: list[bytes]) -> bytes:
            return pickle.dumps(combine(list(map(pickle.loads, packed))))

        result: T = pickle.loads(self.core.run(activity, lambda: pickle.dumps(value), decide))
        return result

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

    def tell(self, message: str) -> None:
        """Say once for all ranks what is lost. Not collective."""
        if self.rank == 0 and not self._is_borrowed:
            tell(message)

    def call_before_finalizing(self, closer: Closer) -> None:
        """`MPI.Finalize` is the last chance for collective calls. Not collective."""
        if self._own_channel is not None:
            call_before_finalizing(closer)

    def withdraw(self, activity: str) -> None:
        """End the team without waiting for the others, whose next call raises. Not collective."""
        if self._own_channel is not None:
            self._own_channel.withdraw(activity)

    def prepare_to_give_up(self, error: BaseException) -> None:
        """Comes before the collective calls that clear up after `error`. Not collective.

        With several teams, the others may be waiting in another one, so those calls fail at once.
        """
        if self._own_channel is not None and self._own_channel.others():
            self.close(error)

    def prepare_to_die(self, error: BaseException) -> None:
        """The same at exit, where the other teams can be ended instead of this one."""
        if self._own_channel is not None:
            for channel in self._own_channel.others():
                channel.withdraw(f"giving up after {describe(error)}")
            if is_aborted_on_failure():  # The others may be in an MPI call of their own.
                self.close(error)

    def close(self, error: BaseException | None = None) -> None:
        """Raises if another rank has given up. With an `error`, this one does, and never waits."""
        if self._own_channel is None:
            return
        if error is None:
            self._own_channel.close()
        else:
            self._own_channel.withdraw(f"giving up after {describe(error)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.close(error)


def _raise(error: BaseException) -> bytes:
    raise error


def _nothing(_: list[bytes]) -> bytes:
    return b""

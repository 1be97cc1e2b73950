"""The processes that share a conversion."""

from collections.abc import Callable
from typing import Any, TypeVar

import bp5

T = TypeVar("T")


class Ranks:
    """Every method is collective, and a failure on one rank raises on all."""

    def __init__(self, comm: Any = None) -> None:
        if comm is not None and not hasattr(comm, "allgather"):
            raise TypeError(f"comm must be an mpi4py communicator, not {type(comm).__name__}")
        self.comm = comm if comm is not None and comm.size > 1 else None
        self.rank: int = 0 if self.comm is None else comm.rank
        self.size: int = 1 if self.comm is None else comm.size

    def gather(self, value: T) -> list[T]:
        return [value] if self.comm is None else list(self.comm.allgather(value))

    def each(self, action: Callable[[], T]) -> T:
        try:
            result = action()
        except BaseException as error:
            self.gather(f"{type(error).__name__}: {error}")
            raise
        for rank, cause in enumerate(self.gather("")):
            if cause:
                raise bp5.AbortedError(f"the conversion failed on rank {rank}: {cause}")
        return result

    def from_root(self, action: Callable[[], T]) -> T:
        """Run `action` on rank 0, and give every rank its result."""
        result: Any = self.each(action if self.rank == 0 else lambda: None)
        shared: T = result if self.comm is None else self.comm.bcast(result)
        return shared

"""The dataset as a simulation rank sees it."""

from collections.abc import MutableMapping
from typing import Any, Self

from mpi4py import MPI

from bp5._base.misuse import PutsWithinSteps
from bp5._base.writing import AttributeWriter
from bp5.staging._sender import Sender
from bp5.staging._step import StagedStep


class StagedWriter(PutsWithinSteps):
    """Like `bp5.Writer`. `open_staged` makes it. Collective here means: among the ranks of `comm`.

    A writer with the null engine sees every call first. So bad input, ranks that disagree and
    aborted steps raise just as without staging, and never reach the staging ranks.
    """

    def __init__(self, comm: MPI.Intracomm, sender: Sender) -> None:
        self._sender, self.path = sender, sender.path
        self.comm = comm
        """The simulation's ranks, in their old order. It stays valid after closing."""
        self.attrs: MutableMapping[str, Any] = AttributeWriter(
            sender.store_attribute, sender.earlier_attrs
        )
        """Attributes that hold from the current or next step on, or else at the end."""

    @property
    def step_count(self) -> int:
        """The steps in the dataset, those of earlier runs and those in flight included."""
        return self._sender.step_count

    @property
    def closed(self) -> bool:
        return self._sender.closed

    def step(self) -> StagedStep:
        """Begin the next step, as in ``with out.step() as step:``."""
        return StagedStep(self._sender)

    def on_any_rank(self, condition: bool) -> bool:
        """As `bp5.Writer.on_any_rank`."""
        return self._sender.checker.on_any_rank(condition)

    def poll(self) -> None:
        """Let MPI move the steps in flight, for a simulation that rarely calls it. Never waits."""
        self._sender.link.poll()

    def wait(self) -> None:
        """Until every committed step is published. Collective."""
        self._sender.await_steps(0)

    def close(self) -> None:
        """Wait for the steps in flight, and finish the dataset. Collective."""
        self._sender.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._sender.leave(error)

    def __repr__(self) -> str:
        return f"<bp5.StagedWriter {str(self.path)!r}: {'closed' if self.closed else 'open'}>"

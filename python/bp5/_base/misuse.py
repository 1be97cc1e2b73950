"""What to say about the usual mistakes with a writer."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from bp5._base.collective import Team
from bp5._base.errors import LockedError

_A_STEP = "with out.step() as step:"


def tell_of_unended_step(team: Team, path: Path, index: int) -> None:
    """On closing. After an exception, as in a ``finally`` block, the loss is no surprise."""
    if sys.exception() is None:
        team.tell(f"step {index} of {path} is discarded: use `{_A_STEP}`, or call step.commit()")


def advise_comm(error: BaseException, comm: object) -> None:
    """Ranks that open without a communicator each take the dataset for their own."""
    if comm is None and isinstance(error, LockedError):
        error.args = (f"{error}; if that is another rank of this MPI job, pass comm=",)


class PutsWithinSteps:
    """Points to a step where a writer is used like one."""

    if not TYPE_CHECKING:  # Which is to go on refusing such code.

        def __getattr__(self, name: str) -> Any:
            if name == "put":
                raise AttributeError(f"variables are put within a step: `{_A_STEP} step.put(...)`")
            return object.__getattribute__(self, name)

        def __setitem__(self, name: str, data: object) -> NoReturn:
            raise TypeError(f"variables are put within a step: `{_A_STEP} step[{name!r}] = ...`")

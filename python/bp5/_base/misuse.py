"""What to say about the usual mistakes with a writer."""

import sys
from pathlib import Path

from bp5._base.collective import Team

_A_STEP = "`with out.step() as step:`"


def tell_of_unended_step(team: Team, path: Path, index: int) -> None:
    """On closing. After an exception, as in a ``finally`` block, the loss is no surprise."""
    if sys.exception() is None:
        team.tell(f"step {index} of {path} is discarded: use {_A_STEP}, or call step.commit()")

"""`bp5.open_staged`."""

import operator
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from mpi4py import MPI

import bp5
from bp5._base.collective import Team
from bp5._base.location import writable
from bp5._base.signals import postponed_signals
from bp5.layouts import Layout
from bp5.staging._earlier_run import EarlierRun
from bp5.staging._messages import MOST_IN_FLIGHT, ReceivingEnd, SendingEnd
from bp5.staging._sender import Sender
from bp5.staging._server import Server
from bp5.staging._writer import StagedWriter


def open_staged(
    path: str | os.PathLike[str],
    mode: Literal["w", "x", "a"] = "w",
    *,
    comm: MPI.Intracomm,
    staging_ranks: int = 1,
    decomposition: Sequence[int] | None = None,
    chunks: Sequence[int] | None = None,
    steps_in_flight: int = 2,
    **options: Any,
) -> StagedWriter | None:
    """Set the last ranks of `comm` aside to write for the others. Collective.

    The others get a writer, whose `comm` holds just them. On a staging rank the call lasts until
    they close it, and returns None. It raises there if either side has failed.

    Parameters
    ----------
    staging_ranks
        How many ranks to set aside.
    decomposition, chunks
        As in `bp5.reorganize`. A contiguous array has up to one slab for each staging rank.
    steps_in_flight
        How many committed steps may be unpublished before the next commit waits.
    **options
        Those of `bp5.open`, for the staging ranks' writer.
    """
    if not isinstance(comm, MPI.Intracomm) or not comm:
        raise TypeError(f"comm must be an mpi4py intracommunicator, not {comm!r}")

    def check() -> tuple[Path, Layout]:
        if mode not in ("w", "x", "a"):
            raise ValueError(f"mode must be 'w', 'x' or 'a', not {mode!r}")
        if not 1 <= operator.index(staging_ranks) < comm.size:
            limits = f"at least 1, and leave one of the {comm.size} ranks to the simulation"
            raise ValueError(f"staging_ranks must be {limits}, not {staging_ranks}")
        if not 1 <= operator.index(steps_in_flight) <= MOST_IN_FLIGHT:
            limits = f"from 1 to {MOST_IN_FLIGHT}"
            raise ValueError(f"steps_in_flight must be {limits}, not {steps_in_flight}")
        return writable(path), Layout(decomposition, chunks)

    with ExitStack() as undo, Team(comm) as team:
        where, layout = team.each("starting to stage", check)
        plan = f"({staging_ranks=:d}, {steps_in_flight=:d}, {layout})"
        senders = team.size - int(staging_ranks)
        is_staging = team.rank >= senders
        with postponed_signals():  # After the comparison, every rank must get through MPI's calls.
            if len(plans := set(team.gather("comparing how to stage", plan))) > 1:
                differences = " and ".join(sorted(plans))
                raise bp5.MismatchError(f"the ranks ask to stage differently: {differences}")
            assert team.comm is not None
            side: Any = team.comm.Split(is_staging, team.rank)
            undo.callback(side.Free)
            undo.callback((link := team.comm.Dup()).Free)
            side_team = undo.enter_context(Team(side))

        def open_dataset() -> bp5.Writer:
            """On a simulation rank, it only checks the calls."""
            own = options if is_staging else {"engine": "null", "config": False}
            out: bp5.Writer = bp5.open(path, mode if is_staging else "w", comm=side_team, **own)
            return undo.enter_context(out)

        out = team.each("starting to stage", open_dataset)
        state = team.gather("counting steps", (out.step_count, out.draft is not None))
        step_count, is_atomic = state[-1]
        earlier = None
        if mode == "a" and options.get("load_attrs") is not False:
            earlier = team.from_root("reading attributes", lambda: EarlierRun(where, step_count))
        receiving = ReceivingEnd(link, senders) if is_staging else None
        team.close()
        undo.pop_all()
    if receiving is None:
        shared = SendingEnd(link, senders), layout, steps_in_flight, step_count, earlier
        return StagedWriter(side, Sender(out, side_team, *shared, is_atomic=is_atomic))
    side.Free()
    with side_team:
        Server(receiving, side_team, out, layout).serve()
    return None

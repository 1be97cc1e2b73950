"""``bp5 cost``."""

from typing import Annotated, Any

import typer

import bp5
from bp5.cli._json import write_json


def _seconds(meaning: str) -> Any:
    return typer.Option(metavar="SECONDS", help=meaning)


def cost(
    *,
    outputs: Annotated[int, typer.Option("--outputs", "-N", help="The steps that are written.")],
    nodes: Annotated[int, typer.Option("--nodes", "-n", help="The simulation's nodes.")],
    extra: Annotated[int, typer.Option("--extra", "-m", help="Nodes that reorganise or stage.")],
    tc: Annotated[float, _seconds("To compute from one output to the next.")],
    ts: Annotated[float, _seconds("To move one output to the staging nodes.")],
    tw_n: Annotated[float, _seconds("To write one output from the simulation's nodes.")],
    tw_m: Annotated[float, _seconds("To write one output from the extra nodes.")],
    tr_m: Annotated[float, _seconds("To read one output on the extra nodes.")],
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON.")] = False,
) -> None:
    """Compare the node-seconds of reorganising after the run with those of staging.

    Example: bp5 cost -N 100 -n 256 -m 2 --tc 40 --ts 19.4 --tw-n 1.4 --tw-m 13.6 --tr-m 11.1
    """
    times = {"tc": tc, "ts": ts, "tw_n": tw_n, "tw_m": tw_m, "tr_m": tr_m}
    result = bp5.node_seconds(outputs, n=nodes, m=extra, **times)
    if as_json:
        write_json(result._asdict())
        return
    least = result.staging_wins_from
    print(f"afterwards: {result.afterwards:.1f} node-seconds")
    print(f"staged:     {result.staged:.1f} node-seconds")
    print("staging never wins" if least is None else f"staging wins from N = {least}")

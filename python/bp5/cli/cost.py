"""``bp5 cost``."""

from collections.abc import Callable

import click

import bp5
from bp5.cli._export import write_json
from bp5.cli._options import json_option


def _seconds(name: str, meaning: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(name, type=float, required=True, metavar="SECONDS", help=meaning)


@click.command
@click.option(
    "--outputs", "-N", type=int, required=True, help="The number of steps that are written."
)
@click.option("--nodes", "-n", type=int, required=True, help="The simulation's nodes.")
@click.option("--extra", "-m", type=int, required=True, help="Nodes that reorganise or stage.")
@_seconds("--tc", "To compute from one output to the next.")
@_seconds("--ts", "To move one output to the staging nodes.")
@_seconds("--tw-n", "To write one output from the simulation's nodes.")
@_seconds("--tw-m", "To write one output from the extra nodes.")
@_seconds("--tr-m", "To read one output on the extra nodes.")
@json_option
def cost(*, outputs: int, nodes: int, extra: int, as_json: bool, **times: float) -> None:
    """Estimate what costs less: reorganising or staging.

    Both give regular blocks: bp5 reorganize after the run, and staging ranks during it. The cost is
    in node-seconds. Take the times from short trial runs. An output is one step.

    \b
    Example: bp5 cost -N 100 -n 256 -m 2 --tc 40 --ts 19.4 \\
               --tw-n 1.4 --tw-m 13.6 --tr-m 11.1
    """
    result = bp5.node_seconds(outputs, n=nodes, m=extra, **times)
    if as_json:
        write_json(result._asdict())
        return
    least = result.staging_wins_from
    print(f"afterwards: {result.afterwards:.1f} node-seconds")
    print(f"staged:     {result.staged:.1f} node-seconds")
    print("staging never wins" if least is None else f"staging wins from N = {least}")

"""Whether to reorganise after the run, or on staging nodes during it."""

import math
import operator
from typing import NamedTuple


class NodeSeconds(NamedTuple):
    """The result of `node_seconds`."""

    afterwards: float
    staged: float
    staging_wins_from: int | None
    """The least number of outputs for which staging costs less. None if it never does."""


def node_seconds(
    outputs: int, *, n: int, m: int, tc: float, ts: float, tw_n: float, tw_m: float, tr_m: float
) -> NodeSeconds:
    """The node-seconds of a run whose output is reorganised afterwards, and of a staged run.

    Parameters
    ----------
    outputs
        The number of steps that the run writes.
    n, m
        The nodes of the simulation, and the extra ones that reorganise or stage.
    tc, ts
        The seconds to compute from one output to the next, and to move one to the staging nodes.
    tw_n, tw_m, tr_m
        The seconds to write one output from `n` nodes and from `m`, and to read it on `m`.
    """
    from fractions import Fraction  # Every conversion loads this module.

    for name, count in {"outputs": outputs, "n": n, "m": m}.items():
        if not 1 <= operator.index(count) < 2**63:
            raise ValueError(f"{name} must be at least 1 and below 2**63, not {count}")
    times = {"tc": tc, "ts": ts, "tw_n": tw_n, "tw_m": tw_m, "tr_m": tr_m}
    for name, seconds in times.items():
        if not 0 <= seconds < 2**63:
            raise ValueError(f"{name} must be from 0 to 2**63 seconds, not {seconds}")
    # In decimal fractions, so that rounding cannot turn a tie into a win.
    compute, move, write_n, write_m, read_m = (Fraction(str(float(t))) for t in times.values())
    outputs, n, m = map(int, (outputs, n, m))
    afterwards = n * (compute + write_n) + m * (read_m + write_m)
    # The two sides overlap: the slower one counts for each output, and the faster one once.
    once, each = sorted([(n + m) * compute, (n + m) * (move + write_m)])
    wins_from = math.floor(once / (afterwards - each)) + 1 if afterwards > each else None
    return NodeSeconds(float(outputs * afterwards), float(once + outputs * each), wins_from)

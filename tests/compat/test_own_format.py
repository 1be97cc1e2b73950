"""Every release reads what the first one wrote from 2 ranks: `PLAN`, then `LATE_ATTRS`."""

import numpy as np

import bp5
from support import DATA
from support.arrays import assert_same
from support.model import PlannedStep, Put, assert_matches_plan

DATASET = DATA / "bp5-format-1.bp"


def planned_step(n, attrs):
    step = PlannedStep([Put("whole", np.array([1 + 2j, n], "c8"), rank=1)], attrs)
    for rank in range(2):
        row = np.array([[n, rank, -2.5]])
        step.puts += [
            Put("time", 0.25 * n, rank=rank),
            Put("label", f"µ{n}", rank=rank),
            Put("done", n == 1, rank=rank),
            Put("field", row, (3, 3), (2 * rank, 0), rank),
            Put("mask", np.array([n == rank, True]), (4,), (2 * rank,), rank),
            Put("half", np.array([0.5 + n, -rank - 1], "f2"), bp5.JOINED, rank=rank),
            Put("ids", np.arange(n + rank, dtype="u8"), bp5.JOINED, rank=rank),
            Put("patch", np.full((1 + rank, 2), n - 7, "i2"), bp5.LOCAL, rank=rank),
            Put("load", np.int32(10 * n + rank), bp5.LOCAL, rank=rank),
            Put("host", f"node{rank}", bp5.LOCAL, rank=rank),
        ]
    return step


FIRST_ATTRS = {
    "field/unit": "V/m",
    "axes": ["x", "y"],
    "cycle": np.int64(0),
    "spacing": np.array([0.5, 2.0]),
    "periodic": np.array([True, False]),
    "scale": np.float16(1.5),
}
PLAN = [planned_step(0, FIRST_ATTRS), planned_step(1, {"cycle": np.int64(1)})]
LATE_ATTRS = {"status": "finished"}


def test_the_steps():
    with bp5.open(DATASET, verify=True) as run:
        assert_matches_plan(run, PLAN)


def test_the_final_attributes():
    wanted = FIRST_ATTRS | PLAN[1].attrs | LATE_ATTRS
    with bp5.open(DATASET) as run:
        assert sorted(run.attrs) == sorted(wanted)
        for name, value in wanted.items():
            assert_same(run.attrs[name], value, name)

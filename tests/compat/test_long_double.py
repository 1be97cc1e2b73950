"""A long double has 16 bytes on x86-64 and on Linux for Arm, but not the same format."""

from functools import partial

import numpy as np
import pytest

import bp5
from support import DATA

OWN = {63: "x87", 112: "binary128"}.get(np.finfo(np.longdouble).nmant)
OTHER = "binary128" if OWN == "x87" else "x87"
pytestmark = pytest.mark.skipif(OWN is None, reason="only on machines with a long double")


def test_this_machines_format_is_read():
    with bp5.open(DATA / f"long-double/{OWN}.bp") as run:
        assert (run["array"][0].tolist(), run["array"].minmax) == ([0.5, -2, 3], (-2, 3))
        assert (run["scalar"][0], dict(run.attrs)) == (0.5, {"attribute": 0.5})


def test_the_other_format_is_refused_and_all_else_is_read():
    with bp5.open(DATA / f"long-double/{OTHER}.bp") as run:
        step = run.steps[0]
        assert (step["double"][()], step["array"].shape, step["array"].minmax) == (1.5, (3,), None)
        for read in (
            step["array"].read,
            step["array"].blocks[0].read,
            step["scalar"].read,
            lambda: run["array"][:],
            lambda: run["scalar"][:],
            lambda: run.attrs["attribute"],
        ):
            with pytest.raises(bp5.UnsupportedError, match=f"long double in the format {OTHER}"):
                read()


def test_the_other_format_is_not_taken_for_damage():
    path = DATA / f"long-double/{OTHER}.bp"
    for judge in (bp5.verify, partial(bp5.repair, dry_run=True)):
        with pytest.raises(bp5.UnsupportedError, match="long double"):
            judge(path)


def test_what_is_written_records_the_format(path):
    with bp5.open(path, "w") as out, out.step() as step:
        step["variable"] = step.attrs["attribute"] = np.longdouble(1)
    assert (path / "md.0").read_bytes().count(OWN.encode() + b"\0") == 2

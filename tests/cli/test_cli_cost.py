"""`bp5.node_seconds` and `bp5 cost`, on the case that was published for WarpX."""

import pytest

import bp5

CASE = {"n": 256, "m": 2, "ts": 19.4, "tw_m": 13.6, "tw_n": 1.4, "tr_m": 11.1}
WORDS = "cost -N 100 -n 256 -m 2 --ts 19.4 --tw-m 13.6 --tw-n 1.4 --tr-m 11.1"


@pytest.mark.parametrize("outputs", [1, 25, 26, 1000])
def test_the_published_case(outputs):
    slow = bp5.node_seconds(outputs, tc=40, **CASE)
    assert slow == pytest.approx((10647.8 * outputs, 258 * (40 * outputs + 33), 26))
    assert (slow.staged < slow.afterwards) == (outputs >= 26)
    fast = bp5.node_seconds(outputs, tc=20, **CASE)
    assert fast == pytest.approx((5527.8 * outputs, 258 * (20 + 33 * outputs), None))


def test_a_tie_is_no_win():
    times = {"tc": 0.7, "ts": 0.1, "tw_m": 0.2, "tw_n": 0.4, "tr_m": 0.4}
    assert bp5.node_seconds(2, n=1, m=1, **times) == (3.4, 3.4, 3)


@pytest.mark.parametrize("bad", [{"m": 0}, {"tc": -1}, {"ts": float("nan")}, {"tc": float("inf")}])
def test_impossible_input(bad):
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} must"):
        bp5.node_seconds(1, **CASE | {"tc": 1} | bad)


def test_the_command(cli):
    assert cli(*WORDS.split(), "--tc", 40).out.splitlines() == [
        "afterwards: 1064780.0 node-seconds",
        "staged:     1040514.0 node-seconds",
        "staging wins from N = 26",
    ]
    wanted = {"afterwards": 552780, "staged": 856560, "staging_wins_from": None}
    assert cli(*WORDS.split(), "--tc", 20, "--json").json() == wanted

"""What 1 to 4 ranks write, in every subfile layout, is what the model predicts."""

import pytest

import bp5
from support.model import assert_matches_plan
from support.plans import PLANS, dataset_name, layouts

CASES = [(ranks, layout) for ranks in (1, 2, 3, 4) for layout in layouts(ranks)]


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize(("ranks", "layout"), CASES, ids=str)
def test_contents(parallel_output, ranks, layout, name):
    with bp5.open(parallel_output(ranks) / dataset_name(name, layout)) as run:
        assert_matches_plan(run, PLANS[name](ranks))


@pytest.mark.parametrize(("ranks", "layout"), [c for c in CASES if c[1][0]], ids=str)
def test_every_subfile_asked_for_is_used(parallel_output, ranks, layout):
    dataset = parallel_output(ranks) / dataset_name("irregular", layout)
    used = {file.name for file in dataset.glob("data.*") if file.stat().st_size}
    assert used == {f"data.{number}" for number in range(layout[0])}

"""A local array may change its number of axes between steps, as those of DOLFINx do."""

import numpy as np
import pytest

import bp5
from support.arrays import counting
from support.conversion_checks import assert_tree_holds

BLOCKS = [counting(5, 1), counting(5), counting(2, 1, 3)]


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def source(request, path):
    with bp5.open(path, "w", async_write=request.param) as out:
        for block in BLOCKS:
            with out.step() as step:
                step.put("ids", block, shape=bp5.LOCAL)
                with pytest.raises(ValueError, match="in this step"):
                    step.put("ids", block[np.newaxis], shape=bp5.LOCAL)
    return path


@pytest.mark.parametrize("copy", [bp5.convert, bp5.reorganize])
def test_it_is_copied(source, copy):
    copy(source, target := source.with_stem("copy"))
    with bp5.open(target) as run:
        np.testing.assert_equal([step["ids"].blocks[0].read() for step in run.steps], BLOCKS)


def test_it_is_listed_verified_and_converted(source, cli):
    assert any("ids" in row for row in cli("ls", "-l", source).rows)
    assert bp5.verify(source).findings == []
    assert_tree_holds(source, bp5.convert(source, source.with_suffix(".h5")))

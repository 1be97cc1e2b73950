"""Generated datasets and selections agree with NumPy.

The examples are the same in every run. `pytest --hypothesis-profile thorough` tries new ones.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import bp5
from support.arrays import DTYPES, assert_same, box, sample
from support.model import PlannedStep, Put, assert_matches_plan, predict, write_plan

dtypes = st.sampled_from(DTYPES)
seeds = st.integers(0, 1000)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """One path for all examples, each of which replaces the dataset before it."""
    return tmp_path_factory.mktemp("properties") / "run.bp"


def shapes(ndim):
    return st.tuples(*[st.sampled_from([5, 3, 8, 2, 1, 13, 4, 0])] * ndim)


@st.composite
def views(draw, shape, dtype):
    """An array whose axes lie in memory in any order and direction, with or without gaps."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 2, -1])) for _ in shape]
    base = sample([shape[axis] * abs(steps[axis]) for axis in order], dtype, draw(seeds))
    return base.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]


@st.composite
def global_puts(draw, name, shape, dtype):
    """Blocks that may overlap, be empty and leave holes."""
    puts = []
    for _ in range(draw(st.integers(1, 5))):
        start = tuple(draw(st.integers(0, extent // 2)) for extent in shape)
        room = [extent - first for extent, first in zip(shape, start, strict=True)]
        count = [most - draw(st.integers(0, most)) for most in room]
        puts.append(Put(name, draw(views(count, dtype)), shape, start))
    return puts


@st.composite
def puts_of(draw, name, kind, ndim, dtype):
    if kind == "scalar":
        return [Put(name, sample((), dtype, draw(seeds))[()])]
    shape = draw(shapes(ndim))
    if kind == "global":
        return draw(global_puts(name, shape, dtype))
    rows = draw(st.lists(st.integers(0, 4), min_size=1, max_size=3))
    return [Put(name, draw(views((n, *shape[1:]), dtype)), kind) for n in rows]


@st.composite
def plans(draw):
    kinds = st.sampled_from(["global", "scalar", bp5.JOINED, bp5.LOCAL])
    variables = draw(st.lists(st.tuples(kinds, st.integers(1, 3), dtypes), min_size=1, max_size=4))
    plan = [PlannedStep() for _ in range(draw(st.integers(1, 4)))]
    for step in plan:
        for number, variable in draw(st.permutations(list(enumerate(variables)))):
            if not draw(st.booleans()):
                step.puts += draw(puts_of(f"v{number}", *variable))
        step.attrs = draw(st.dictionaries(st.sampled_from("ab"), st.floats()))
    return plan


@st.composite
def indices(draw, shape):
    """A basic index, or one with a list on one axis."""
    if 0 in shape or draw(st.booleans()):
        return draw(npst.basic_indices(shape, allow_newaxis=True))
    index = [draw(st.slices(extent) | st.integers(-extent, extent - 1)) for extent in shape]
    axis = draw(st.integers(0, len(shape) - 1))
    index[axis] = draw(st.lists(st.integers(-shape[axis], shape[axis] - 1), max_size=5))
    if draw(st.booleans()):
        index.insert(draw(st.integers(0, len(index))), draw(st.sampled_from([None, ...])))
    return tuple(index)


@given(plan=plans())
def test_any_plan_reads_back(path, plan):
    write_plan(path, plan)
    with bp5.open(path) as run:
        assert_matches_plan(run, plan)


@given(data=st.data(), shape=st.integers(1, 4).flatmap(shapes), dtype=dtypes)
def test_any_selection_of_an_array(path, data, shape, dtype):
    puts = data.draw(global_puts("a", shape, dtype))
    write_plan(path, [PlannedStep(puts)])
    filled = np.ones(shape, dtype)
    for put in puts:
        filled[box(put.start, put.data.shape)] = put.data
    with bp5.open(path) as run:
        array = run.steps[0]["a"]
        for index in data.draw(st.lists(indices(shape), min_size=3, max_size=3)):
            wanted = filled[index]
            assert_same(array.read(index, fill_value=1), wanted)
            if wanted.ndim:
                out = data.draw(views(wanted.shape, dtype))
                array.read(index, out=out, fill_value=1)
                assert_same(out, wanted)


@given(data=st.data(), shape=st.integers(1, 2).flatmap(shapes), dtype=dtypes)
def test_any_selection_across_steps(path, data, shape, dtype):
    steps = st.builds(PlannedStep, global_puts("a", shape, dtype))
    plan = data.draw(st.lists(steps, min_size=1, max_size=4))
    write_plan(path, plan)
    history = np.stack([predict(step)["a"].values for step in plan])
    with bp5.open(path) as run:
        for index in data.draw(st.lists(indices(history.shape), min_size=3, max_size=3)):
            assert_same(run["a"][index], history[index])

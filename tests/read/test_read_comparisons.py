"""Comparing what has not been read yet compares its values."""

import operator
import weakref

import numpy as np
import pytest

import bp5
from support.arrays import write_steps

OPERATORS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.fixture
def run(path):
    write_steps(path, *({"n": n, "a": [1, n], "text": "hot"} for n in (10, 11)))
    with bp5.open(path) as reader:
        yield reader


@pytest.mark.parametrize("compare", OPERATORS)
def test_a_scalar_answers_as_its_value(run, compare):
    first, second = run.steps
    for other in (9, 10, 10.5, np.int8(10), 2**70):
        assert compare(first["n"], other) == compare(10, other)
        assert compare(other, first["n"]) == compare(other, 10)
    assert compare(first["n"], second["n"]) == compare(10, 11)
    for other in ("hot", "cold"):
        assert compare(first["text"], other) == compare("hot", other)
    assert compare(first["text"], second["text"]) == compare("hot", "hot")


def test_arrays_answer_cell_by_cell(run):
    first, second = (step["a"] for step in run.steps)
    assert (first == 10).tolist() == (first.blocks[0] > 1).tolist() == [False, True]
    assert (first == second).tolist() == (first != [0, 10]).tolist() == [True, False]
    assert (run["n"] >= 11).tolist() == [False, True]


def test_hashing_and_unrelated_objects_read_nothing(run):
    arrays = [run.steps[0]["a"], run.steps[0]["n"], run.steps[0]["n"], run["a"]]
    run.close()
    for table in (dict(zip(arrays, range(4), strict=True)), weakref.WeakKeyDictionary()):
        table.update(zip(arrays, range(4), strict=True))
        assert [table[array] for array in arrays] == [0, 1, 2, 3]
    assert not any(other in arrays for other in (None, "a", ("key", 0), object()))


def test_components_of_a_series(path):
    with bp5.Series(path, "w") as series, series.iterations[0] as iteration:
        mesh = iteration.meshes["E"]
        mesh["x"], mesh["y"] = np.arange(2.0), 1.0
        assert list(mesh.values()).index(mesh["y"]) == 1
        with pytest.raises(bp5.Error, match="cannot be read"):
            operator.eq(mesh["x"], 1)
    with bp5.Series(path) as series:
        mesh = series.iterations[0].meshes["E"]
        assert (mesh["x"] == 1).tolist() == (mesh["x"] == mesh["y"]).tolist() == [False, True]
        assert len({mesh, mesh["x"], mesh["y"]}) == 3

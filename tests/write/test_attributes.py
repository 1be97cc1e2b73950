"""Attributes: their types, and the step from which each holds."""

import numpy as np
import pytest

import bp5
from support.arrays import DTYPES, assert_same, sample


def round_trip(path, value):
    with bp5.open(path, "w") as out, out.step() as step:
        step.attrs["a"] = value
    with bp5.open(path) as run:
        assert list(run.attrs) == ["a"]
        return run.attrs["a"]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (0,), (1,), (10_000,)], ids=str)
def test_numbers(path, dtype, shape):
    value = sample(shape, dtype)[()]
    found = round_trip(path, value)
    assert type(found) is type(value)
    assert_same(found, value)


@pytest.mark.parametrize("value", ["", "héllo", ["one"], ["one", "", "three"]], ids=repr)
def test_strings(path, value):
    found = round_trip(path, value)
    assert (type(found), found) == (type(value), value)


@pytest.mark.parametrize("value", [3, 0.5, 1j, True, [1, 2], (0.5, np.nan)], ids=repr)
def test_python_numbers_become_numpy_ones(path, value):
    assert_same(round_trip(path, value), np.asarray(value))


def test_a_strided_big_endian_array(path):
    assert_same(round_trip(path, np.arange(6, dtype=">i4")[::-2]), np.array([5, 3, 1], "i4"))


def test_an_attribute_holds_from_its_step_on(path):
    with bp5.open(path, "w") as out:
        out.attrs["code"] = "wake"
        for changes in ({}, {"dt": 0.5}, {}, {"dt": 0.25}, {"dt": 0.5}):
            with out.step() as step:
                step.attrs.update(changes)
    with bp5.open(path) as run:
        assert [step.attrs.get("dt") for step in run.steps] == [None, 0.5, 0.5, 0.25, 0.5]
        assert [step.attrs["code"] for step in run.steps] == ["wake"] * 5
        assert dict(run.attrs) == {"code": "wake", "dt": 0.5}


@pytest.mark.parametrize("steps", [0, 2])
def test_attributes_after_the_last_step_add_no_step(path, steps):
    with bp5.open(path, "w") as out:
        for n in range(steps):
            with out.step() as step:
                step["n"] = n
        out.attrs["status"] = "done"
    with bp5.open(path) as run:
        assert dict(run.attrs) == {"status": "done"}
        assert [dict(step.attrs) for step in run.steps] == [{}] * steps


def test_an_attribute_of_the_writer_survives_a_lost_step(path):
    with bp5.open(path, "w") as out:
        out.attrs["code"] = "wake"
        with pytest.raises(ZeroDivisionError), out.step():
            raise ZeroDivisionError
        with out.step():
            pass
    with bp5.open(path) as run:
        assert dict(run.steps[0].attrs) == {"code": "wake"}


def test_the_value_is_taken_when_it_is_set(path):
    origin = np.zeros(2)
    with bp5.open(path, "w") as out, out.step() as step:
        step.attrs["origin"] = origin
        origin += 1
    with bp5.open(path) as run:
        assert_same(run.attrs["origin"], np.zeros(2))


def test_a_variable_has_the_attributes_under_its_name(path):
    with bp5.open(path, "w") as out:
        for unit in ("V/m", "kV/m"):
            with out.step() as step:
                step["E"] = [1.0]
                step.attrs.update({"E/unit": unit, "Ex/unit": "other"})
    with bp5.open(path) as run:
        assert dict(run.steps[0]["E"].attrs) == {"unit": "V/m"}
        assert dict(run["E"].attrs) == {"unit": "kV/m"}


@pytest.mark.parametrize("value", [None, {"a": 1}, np.ones((2, 2)), "a\0b", ["a", 1]], ids=repr)
def test_what_cannot_be_stored_is_refused_when_set(path, value):
    with (
        bp5.open(path, "w") as out,
        out.step() as step,
        pytest.raises((TypeError, ValueError), match="culprit"),
    ):
        step.attrs["culprit"] = value
    with bp5.open(path) as run:
        assert dict(run.attrs) == {}


@pytest.mark.parametrize("value", [0.5, "text", True], ids=repr)
def test_an_attribute_keeps_its_type(path, value):
    """ADIOS2 cannot open a dataset in which one changes."""
    with bp5.open(path, "w") as out:
        with out.step() as step:
            step.attrs["culprit"] = 0
        with out.step() as step, pytest.raises(TypeError, match="culprit"):
            step.attrs["culprit"] = value
    with bp5.open(path) as run:
        assert_same(run.attrs["culprit"], np.int64(0))

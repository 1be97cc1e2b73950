"""Puts whose arguments need no converting go round Python. They must act as the others do."""

import inspect
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import bp5
from support.arrays import assert_same, counting


def functions_run_by(action):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        action()
    finally:
        sys.setprofile(None)
    return names[1:]


def test_plain_puts_run_no_python(path):
    row, number = counting(4), np.array(3, "i2")

    def put_all():
        step["t"] = 0.25
        step["n"] = number
        step.put("whole", row)
        step.put("part", row, shape=(8,), start=(4,), compression=None, copy=True, dims=None)
        step["u"] = -0.5

    with bp5.open(path, "w") as out, out.step() as step:
        assert functions_run_by(put_all) == []
        assert "put" in functions_run_by(lambda: step.put("listed", row, shape=[4]))
    found = bp5.open(path).steps[0]
    for name, wanted in {"t": 0.25, "u": -0.5, "n": number, "whole": row, "listed": row}.items():
        assert_same(np.asarray(found[name]), np.asarray(wanted))
    assert_same(found["part"][4:], row)


def test_other_keywords_are_heeded(path):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("packed", np.zeros(100_000), compression="bzip2")
        step.put(name="named", data=counting(4), dims="x")
        with pytest.raises(TypeError, match="unexpected keyword argument 'offset'"):
            step.put("x", counting(4), offset=None)
        with pytest.raises(TypeError, match="unexpected keyword argument 'shape'"):
            step.__setitem__("x", counting(4), shape=(4,))
        with pytest.raises(TypeError, match="positional"):
            step.put("x", counting(4), (4,))
    assert sorted(bp5.open(path)) == ["named", "packed"]
    assert (path / "data.0").stat().st_size < 10_000


def test_the_method_looks_like_a_function(path):
    with bp5.open(path, "w") as out, out.step() as step:
        assert list(inspect.signature(step.put).parameters)[:3] == ["name", "data", "shape"]
        assert step.put.__doc__.startswith("Add one block")
        assert step.put.__name__ == "put"
        with mock.patch.object(step, "put") as replaced:
            step.put("never", 1.0)
        replaced.assert_called_once_with("never", 1.0)
        put = step.put
        put("bound", 1.0)
        bp5.StepWriter.put(step, "unbound", 2.0)
    with pytest.raises(ValueError, match="step 0 has ended"):
        put("late", 3.0)
    assert {name: array[()] for name, array in bp5.open(path).steps[0].items()} == {
        "bound": 1.0,
        "unbound": 2.0,
    }


def test_threads_do_not_share_the_arguments_of_their_puts(path):
    arrays = {f"v{n}": counting(n % 2 * 100_000 + n + 1) + n for n in range(200)}
    with bp5.open(path, "w") as out, out.step() as step, ThreadPoolExecutor(4) as pool:
        list(pool.map(step.put, arrays, arrays.values()))
    found = bp5.open(path).steps[0]
    for name, wanted in arrays.items():
        assert_same(found[name][...], wanted)

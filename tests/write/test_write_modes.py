"""Creating and replacing datasets, and steps as transactions."""

import numpy as np
import pytest

import bp5
from support.arrays import read_steps, write_steps


def test_w_replaces_a_dataset_and_spares_other_files(path):
    write_steps(path, {"old": [1.0]}, {"old": [2.0]})
    (path / "data.7").write_bytes(b"from a run with more ranks")
    for name in ("notes.txt", "data.csv"):
        (path / name).write_text("mine")
    write_steps(path, {"new": 3})
    assert read_steps(path) == [{"new": 3}]
    assert not (path / "data.7").exists()
    assert (path / "notes.txt").read_text() == (path / "data.csv").read_text() == "mine"


def test_w_spares_a_plain_file(path):
    path.write_text("mine")
    with pytest.raises((OSError, bp5.NotADatasetError), match=path.name):
        bp5.open(path, "w")
    assert path.read_text() == "mine"


def test_x_creates_but_never_replaces(path):
    with bp5.open(path, "x") as out, out.step() as step:
        step["n"] = 1
    with pytest.raises(FileExistsError, match=path.name):
        bp5.open(path, "x")
    assert read_steps(path) == [{"n": 1}]


def test_a_dataset_may_have_no_steps(path):
    write_steps(path)
    assert read_steps(path) == []


def test_a_step_may_be_empty(path):
    write_steps(path, {}, {"n": 1}, {})
    assert read_steps(path) == [{}, {"n": 1}, {}]


def test_a_step_appears_when_its_block_is_left(path):
    with bp5.open(path, "w") as out:
        with out.step() as step:
            step["a"] = [1, 2]
            assert read_steps(path) == []
        assert read_steps(path) == [{"a": [1, 2]}]


def test_a_step_left_by_an_exception_leaves_no_trace(path):
    def fail_in(step):
        step["a"] = np.ones(500_000, bool)
        step.attrs["lost"] = 1
        raise ZeroDivisionError

    with bp5.open(path, "w") as out:
        with pytest.raises(ZeroDivisionError), out.step() as step:
            fail_in(step)
        with out.step() as step:
            step["a"] = np.array([7], "u1")
    assert read_steps(path) == [{"a": [7]}]
    with bp5.open(path) as run:
        assert dict(run.attrs) == {}


def test_finished_steps_outlive_an_exception(path):
    def count_down(out):
        for n in (2, 1, 0):
            with out.step() as step:
                step["n"] = n
                step["inverse"] = 1 / n

    with pytest.raises(ZeroDivisionError), bp5.open(path, "w") as out:
        count_down(out)
    assert read_steps(path) == [{"n": 2, "inverse": 0.5}, {"n": 1, "inverse": 1.0}]


def test_a_relative_path_survives_a_change_of_directory(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    with bp5.open(path.name, "w") as out:
        monkeypatch.chdir(path)
        with out.step() as step:
            step["a"] = [1, 2]
    monkeypatch.chdir(path.parent)
    with bp5.open(path.name) as run:
        monkeypatch.chdir(path)
        assert run["a"][0].tolist() == [1, 2]


@pytest.mark.parametrize("cause", [ValueError("diverged"), "no UTF-8: \ud800"], ids=ascii)
def test_writing_goes_on_whatever_the_cause_of_an_abort(path, cause):
    with bp5.open(path, "w") as out:
        with out.step() as step:
            step["lost"] = 1
            step.abort(cause)
        with out.step() as step:
            step["kept"] = 2
    assert read_steps(path) == [{"kept": 2}]


def test_on_any_rank_takes_the_truth_of_its_condition(path):
    with bp5.open(path, "w") as out:
        assert out.on_any_rank(np.isnan([1.0, np.nan]).any()) is True
        assert out.on_any_rank(np.isnan([1.0, 2.0]).any()) is False
        assert out.on_any_rank(-1) is True

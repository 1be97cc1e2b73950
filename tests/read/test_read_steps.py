"""Variables across steps, and step filters."""

import numpy as np
import pytest
from numpy import s_

import bp5
from support.arrays import assert_same, counting, write_steps

FIELD = counting(12, 3, 4)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("steps") / "run.bp"
    with bp5.open(path, "w") as out:
        for n, field in enumerate(FIELD):
            with out.step() as step:
                step["n"], step["label"], step["field"] = n, f"step {n}", field
                step["growing"] = np.arange(n)
                if n % 4 == 1:
                    step["rare"] = [n]
                    step.attrs["checkpoint"] = n
    return path


@pytest.fixture
def run(dataset):
    with bp5.open(dataset) as run:
        yield run


def test_everything_is_listed_straight_after_opening(run):
    assert sorted(run) == ["field", "growing", "label", "n", "rare"]
    assert dict(run.attrs) == {"checkpoint": 9}


@pytest.mark.parametrize(
    "index",
    [
        ...,
        3,
        s_[-1, 2, 3],
        s_[::-5],
        s_[2:9:3, 1],
        s_[..., 0],
        s_[4:4, 1],
        s_[[7, 0, 7], :, 1:],
        s_[None, :, None],
        s_[2, :, [3, 0]],
        s_[:, 1, [3, 0]],
    ],
    ids=str,
)
def test_the_step_is_the_first_axis(run, index):
    assert run["field"].shape == FIELD.shape
    assert_same(run["field"][index], FIELD[index])


def test_values_across_steps(run):
    assert_same(run["n"][:], np.arange(12))
    assert_same(run["label"][1:3], np.array(["step 1", "step 2"], object))


def test_out_across_steps(run):
    out = np.empty((6, 4), order="F")
    run["field"].read(s_[::2, 1], out=out)
    assert_same(out, FIELD[::2, 1])


def test_the_first_axis_counts_only_steps_that_hold_the_variable(run):
    assert list(run["rare"].steps) == [1, 5, 9]
    assert run["rare"][:].tolist() == [[1], [5], [9]]
    assert ["rare" in step for step in run.steps[:3]] == [False, True, False]


def test_a_changing_shape_is_read_one_step_at_a_time(run):
    growing = run["growing"]
    assert growing.shape is None
    assert_same(growing[-1], np.arange(11))
    assert_same(growing[5, 1::2], np.array([1, 3]))
    with pytest.raises(ValueError, match="growing"):
        growing[:]


def test_what_is_missing_raises_as_in_a_dict_or_list(run):
    with pytest.raises(KeyError, match="absent"):
        run["absent"]
    with pytest.raises(KeyError, match="rare"):
        run.steps[0]["rare"]
    with pytest.raises(KeyError, match="absent"):
        run.attrs["absent"]
    with pytest.raises(IndexError):
        run.steps[12]
    with pytest.raises(IndexError):
        run["rare"][3]
    assert 3 not in run
    assert 3 not in run.steps[0]


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        ("0:n:5", [0, 5, 10]),
        ("2:4", [2, 3, 4]),
        ("9:n", [9, 10, 11]),
        ("0 6 3 2", [0, 2, 3, 6]),
        ("0:n:6 3:n:4", [0, 3, 6, 7, 11]),
        ("10:99", [10, 11]),
        (slice(2, 4), [2, 3]),
        (slice(-2, None), [10, 11]),
        (range(0, 12, 6), [0, 6]),
        ([1, 4, -1], [1, 4, 11]),
        (np.array([3]), [3]),
    ],
    ids=str,
)
def test_step_filters(dataset, steps, wanted):
    with bp5.open(dataset, steps=steps) as run:
        assert [step.index for step in run.steps] == wanted
        assert list(run["field"].steps) == wanted
        assert_same(run["field"][:], FIELD[wanted])


def test_a_filter_hides_variables_but_not_earlier_attributes(dataset):
    with bp5.open(dataset, steps=[2, 6]) as run:
        assert "rare" not in run
        assert [step.attrs["checkpoint"] for step in run.steps] == [1, 5]


@pytest.mark.parametrize("text", ["x", "1:2:3:4", "0:n:0", "-1", "1.5"])
def test_bad_filter_text(dataset, text):
    with pytest.raises(ValueError, match="step"):
        bp5.open(dataset, steps=text)


def test_a_filter_index_past_the_end(dataset):
    with pytest.raises(IndexError):
        bp5.open(dataset, steps=[12])


def test_bool_and_float16_survive_a_filter(path):
    write_steps(path, *[{"flag": [True], "half": np.float16(0.5)}] * 3)
    with bp5.open(path, steps=[2]) as run:
        assert_same(run["flag"][:], np.array([[True]]))
        assert_same(run["half"][:], np.array([0.5], "f2"))


def test_a_filter_of_numbers_takes_them_as_a_numpy_array():
    numbers = np.array([10, 20, 30], "u8")
    assert [n for n in numbers if n in bp5.step_filter([10, -1], numbers)] == [10, 30]
    with pytest.raises(IndexError, match="from 10 to 30"):
        bp5.step_filter(15, numbers)


def test_a_filter_of_numbers_refuses_a_stride_of_zero():
    with pytest.raises(ValueError, match="stride"):
        bp5.step_filter(s_[::0], [10, 20, 30])

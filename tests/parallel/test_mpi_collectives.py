"""Three ranks fail together and carry on together. The ranks' side is `mpi_scenarios.py`."""

import pickle

import pytest

import bp5
from support import PROGRAMS
from support.arrays import read_steps

GOOD_STEPS = [{"rank": [0, 1, 2]}, {"rank": [20, 21, 22]}]


@pytest.fixture(scope="module", params=["3", "1"], ids=["one node", "three nodes"])
def folder(request, mpirun, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenarios")
    mpirun(3, PROGRAMS / "mpi_scenarios.py", folder, env={"BP5_RANKS_PER_NODE": request.param})
    return folder


@pytest.fixture
def outcomes(folder):
    return pickle.loads((folder / "outcomes.pickle").read_bytes())


@pytest.mark.parametrize(
    ("name", "errors"),
    [
        ("exception_on_rank_0", [ZeroDivisionError, bp5.AbortedError, bp5.AbortedError]),
        ("block_outside_on_rank_2", [bp5.AbortedError, bp5.AbortedError, ValueError]),
    ],
)
def test_an_exception_on_one_rank_loses_the_step_on_all(folder, outcomes, name, errors):
    assert [type(outcome) for outcome in outcomes[name]] == errors
    assert read_steps(folder / f"{name}.bp") == GOOD_STEPS
    with bp5.open(folder / f"{name}.bp") as run:
        assert dict(run.attrs) == {}


@pytest.mark.parametrize(
    "name",
    [
        "shapes_differ",
        "shapes_differ_between_subfiles",
        "dtypes_differ",
        "bool_meets_uint8",
        "kinds_differ",
        "joined_rows_differ",
        "local_axes_differ",
        "attribute_types_differ",
    ],
)
def test_ranks_that_disagree_all_raise_and_store_nothing(folder, outcomes, name):
    assert [type(outcome) for outcome in outcomes[name]] == [bp5.MismatchError] * 3
    assert all("disputed" in str(outcome) for outcome in outcomes[name])
    assert read_steps(folder / f"{name}.bp") == GOOD_STEPS


def test_a_dtype_cannot_change_by_moving_to_another_rank(folder, outcomes):
    name = "dtype_changes_on_a_new_rank"
    errors = [bp5.AbortedError, TypeError, bp5.AbortedError]
    assert [type(outcome) for outcome in outcomes[name]] == errors
    assert all("disputed" in str(outcome) for outcome in outcomes[name])
    assert read_steps(folder / f"{name}.bp") == [{"disputed": [1.0, 1.0]}]


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("read_missing_path", FileNotFoundError),
        ("read_plain_directory", bp5.NotADatasetError),
        ("create_existing", FileExistsError),
        ("too_many_subfiles", ValueError),
    ],
)
def test_open_fails_on_every_rank(outcomes, name, error):
    assert [type(outcome) for outcome in outcomes[name]] == [error] * 3


def test_any_rank_may_set_an_attribute(folder):
    with bp5.open(folder / "attribute_of_last_rank.bp") as run:
        assert [step.attrs.get("origin") for step in run.steps] == [None, "rank 2", "rank 2"]


def test_local_strings_are_in_rank_order(folder, outcomes):
    assert outcomes["local_strings"] == [None] * 3
    assert read_steps(folder / "local_strings.bp")[1]["host"] == ["node0", "node1", "node2"]


def test_the_higher_rank_wins_an_overlap(folder):
    assert read_steps(folder / "overlapping_blocks.bp")[1]["a"] == [1, 2, 3, 3]


def test_an_array_that_several_ranks_put_whole_is_one_block(folder, adios2):
    path, wanted = folder / "whole_arrays.bp", [[rank] * 4 for rank in (2, 0, 1) * 3]
    assert bp5.verify(path).findings == []
    with bp5.open(path) as run:
        assert [len(step["a"].blocks) for step in run.steps] == [1] * 9
        assert run["a"][:].tolist() == wanted
    assert [a.tolist() for a in adios2("read_counting", path)[0]["a"]] == wanted
    (steps,) = adios2("read_step_by_step", path)
    assert [variables["a"][0].tolist() for variables, _ in steps] == wanted
    assert read_steps(folder / "whole_arrays_and_a_part.bp")[1]["a"] == [2, 1, 1]


def test_a_skipped_local_value_is_a_gap(folder):
    with bp5.open(folder / "skipped_local_values.bp") as run:
        assert run.steps[1]["count"].read(fill_value=-1).tolist() == [1, -1, 3]
        assert run.steps[1]["host"][:].tolist() == ["node0", "", "node2"]
    assert [(f.variable, f.missing_cells) for f in bp5.verify(run.path).findings] == [("count", 1)]


def test_every_rank_knows_the_types_of_earlier_attributes(outcomes):
    kinds = [list(map(type, errors)) for errors in outcomes["attribute_changes_on_a_restart"]]
    assert kinds == [[TypeError] * 2] * 3


def test_data_of_other_ranks_can_be_read_once_close_returns(outcomes):
    assert outcomes["read_straight_after_writing"] == [1, 2, 0]


def test_any_communicator_will_do(folder):
    assert read_steps(folder / "part0.bp") == [{"a": [2, 0]}]
    assert read_steps(folder / "part1.bp") == [{"a": [1]}]

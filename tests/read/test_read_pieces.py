"""Reading a box piece by piece."""

import numpy as np
import pytest
from numpy import s_

import bp5
from support.arrays import DTYPES, assert_same, box, counting, sample, write_steps, write_tiled


def assemble(array, shape, index=..., **options):
    """The pieces in their places, and NaN elsewhere."""
    result = np.full(array.shape, np.nan)
    for start, values in array.read_pieces(shape, index, **options):
        assert np.isnan(result[box(start, values.shape)]).all()
        result[box(start, values.shape)] = values
    return result


@pytest.mark.parametrize("seed", range(40))
def test_the_pieces_make_up_the_box(path, seed):
    random = np.random.default_rng(seed)
    values = counting(*random.integers(1, 12, random.integers(1, 5)))
    write_tiled(path, values, random.integers(2, 7, values.ndim).tolist())
    index = tuple(slice(random.integers(n), random.integers(n // 2, n + 3)) for n in values.shape)
    wanted = np.full(values.shape, np.nan)
    wanted[index] = values[index]
    with bp5.open(path) as run:
        found = assemble(run.steps[0]["a"], random.integers(1, 8, values.ndim), index)
    assert_same(found, wanted)


def test_pieces_come_in_c_order_from_the_corner_of_the_box(path):
    write_steps(path, {"a": counting(4, 6)})
    with bp5.open(path) as run:
        pieces = list(run.steps[0]["a"].read_pieces((2, 2**60), s_[1:, -4:]))
    assert [(start, values.shape) for start, values in pieces] == [
        ((1, 2), (2, 4)),
        ((3, 2), (1, 4)),
    ]
    assert np.shares_memory(pieces[0][1], pieces[1][1])


def test_gaps_and_overlaps_read_as_in_one_read(path):
    with bp5.open(path, "w") as out, out.step() as step:
        for start, value in [(0, 1.0), (6, 2.0), (1, 3.0)]:
            step.put("a", [value] * 2, shape=9, start=start)
    with bp5.open(path) as run:
        found = assemble(run.steps[0]["a"], 2, fill_value=-1)
    assert found.tolist() == [1, 3, 3, -1, -1, -1, 2, 2, -1]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_pieces_have_the_dtype_of_the_array(path, dtype):
    write_steps(path, {"a": (values := sample(7, dtype))})
    with bp5.open(path) as run:
        pieces = [piece.copy() for _, piece in run.steps[0]["a"].read_pieces((3,))]
    assert_same(np.concatenate(pieces), values)


@pytest.mark.parametrize("value", [5, "text"])
def test_a_scalar_is_one_piece(path, value):
    write_steps(path, {"a": value})
    with bp5.open(path) as run:
        assert [(at, v.item()) for at, v in run.steps[0]["a"].read_pieces(())] == [((), value)]


@pytest.mark.parametrize(
    ("shape", "index", "error", "cause"),
    [
        ((2,), ..., ValueError, "2 positive lengths"),
        ((2, 0), ..., ValueError, "2 positive lengths"),
        ((2, 1.5), ..., TypeError, "integer"),
        ((2, 2), 1, IndexError, "without a step"),
        ((2, 2), s_[:, ::-1], IndexError, "without a step"),
        ((2, 2), s_[[0, 1], :], IndexError, "without a step"),
        ((2, 2), s_[:, :, :], IndexError, "too many"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(path, shape, index, error, cause):
    write_steps(path, {"a": counting(4, 6)})
    with bp5.open(path) as run, pytest.raises(error, match=cause):
        run.steps[0]["a"].read_pieces(shape, index)


def test_a_closed_dataset_is_refused_at_the_call(path):
    write_steps(path, {"a": [1, 2]})
    with bp5.open(path) as run:
        array = run.steps[0]["a"]
    with pytest.raises(ValueError, match="is closed"):
        array.read_pieces(1)


@pytest.mark.parametrize(
    ("checksums", "verify", "kib"), [(True, True, 128), (True, False, 32), (False, True, 32)]
)
def test_verifying_whole_tiles_asks_for_longer_runs(path, checksums, verify, kib):
    write_steps(path, {"a": counting(2**15)}, checksums=checksums)
    with bp5.open(path, verify=verify) as run:
        assert run.steps[0]["a"].efficient_run == kib * 1024

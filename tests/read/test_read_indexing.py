"""Indexing one step's array, with `out=` and `fill_value=`."""

import numpy as np
import pytest
from numpy import s_

import bp5
from support.arrays import assert_same, counting, write_steps, write_tiled

CUBE = counting(5, 6, 7)


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    path = tmp_path_factory.mktemp("cube") / "run.bp"
    write_tiled(path, CUBE, (2, 4, 3))
    with bp5.open(path) as run:
        yield run.steps[0]["a"]


@pytest.fixture
def holed(path):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", [1.0, 2.0], shape=(6,), start=(2,))
    with bp5.open(path) as run:
        yield run.steps[0]["a"]


@pytest.mark.parametrize(
    "index",
    [
        (),
        ...,
        -1,
        s_[1, 2, 3],
        s_[1, 2, 3, ...],
        s_[np.int8(1), np.uint64(2), np.array(3)],
        s_[1:4, 2:, :-2],
        s_[::2, ::5, ::3],
        s_[::-1, 4:0:-3, -100:100],
        s_[:: 10**30],
        s_[2:2],
        s_[4:1, 0],
        s_[..., 2],
        s_[None, 1, ..., None],
        s_[[3, 0, 0, -1]],
        s_[:, np.array([5, 1], "u1"), ::-2],
        s_[:, []],
        s_[1, :, [2, 4]],
        s_[:, 1, [2, 4]],
        s_[:, 1, None, [2, 4]],
        s_[:, 1, ..., [2, 4]],
        s_[:, [True, False, False, True, True, False]],
    ],
    ids=str,
)
def test_indexing_agrees_with_numpy(cube, index):
    found = cube[index]
    assert type(found) is type(CUBE[index])
    assert_same(found, CUBE[index])


@pytest.mark.parametrize(
    "index",
    [5, -6, 2**70, s_[0, 0, 0, 0], s_[..., ...], 1.5, "x", [5], [0.5], [True], s_[::0], s_[0.5:]],
    ids=str,
)
def test_a_bad_index_raises_what_numpy_raises(cube, index):
    with pytest.raises((IndexError, TypeError, ValueError)) as numpy_error:
        CUBE[index]
    with pytest.raises(numpy_error.type):
        cube[index]


def test_lists_on_two_axes_are_refused(cube):
    with pytest.raises(IndexError, match="one"):
        cube[[0, 1], [0, 1]]


def test_it_passes_for_an_array(cube):
    assert (cube.shape, cube.ndim, cube.size, len(cube)) == ((5, 6, 7), 3, 210, 5)
    assert_same(np.asarray(cube), CUBE)
    assert_same(np.asarray(cube, "f4"), CUBE.astype("f4"))


def test_a_read_leaves_no_trace(path):
    write_steps(path, {"a": counting(10)})
    with bp5.open(path) as run:
        array = run.steps[0]["a"]
        part = array[2:5]
        assert_same(part, np.array([2.0, 3.0, 4.0]))
        part[:] = -1
        assert_same(array[2:2], np.empty(0))
        assert_same(array[...], counting(10))


def test_out_is_filled_and_returned(cube):
    out = np.empty((2, 7))
    assert cube.read(s_[3:0:-2, 1], out=out) is out
    assert_same(out, CUBE[3:0:-2, 1])


@pytest.mark.parametrize(("dtype", "order"), [("f8", "F"), (">f8", "C"), ("f4", "C")])
def test_out_gets_the_values_whatever_its_layout(cube, dtype, order):
    out = np.empty(CUBE.shape, dtype, order)
    cube.read(out=out)
    assert_same(out.astype("f8"), CUBE)


def test_memory_between_the_strides_of_out_is_untouched(cube):
    found, wanted = np.full((2, 7, 12, 9), -1.0)
    cube.read(out=found[1:-1, ::-2, 1:-1])
    wanted[1:-1, ::-2, 1:-1] = CUBE
    assert_same(found, wanted)


@pytest.mark.parametrize(
    ("out", "error"),
    [
        (np.zeros((5, 6, 8)), ValueError),
        (np.zeros(210), ValueError),
        (np.broadcast_to(0.0, (5, 6, 7)), ValueError),
        (np.zeros((5, 6, 7), "i8"), TypeError),
    ],
    ids=["larger", "flat", "read-only", "integers"],
)
def test_an_unfit_out_is_refused_untouched(cube, out, error):
    with pytest.raises(error):
        cube.read(out=out)
    assert not out.any()


def test_holes_read_as_the_fill_value(holed):
    assert holed[...].tolist() == [0, 0, 1, 2, 0, 0]
    assert holed.read(out=np.full(6, 9.0)).tolist() == [0, 0, 1, 2, 0, 0]
    assert_same(holed.read(s_[::-2], fill_value=np.nan), np.array([np.nan, 2, np.nan]))
    assert [(block.start, block.shape) for block in holed.blocks] == [((2,), (2,))]


def test_the_later_block_wins_and_overlaps_hide_no_hole(path):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", [1, 1, 1], shape=(6,), start=(1,))
        step.put("a", [2, 2, 2], shape=(6,), start=(0,))
    with bp5.open(path) as run:
        assert run.steps[0]["a"].read(fill_value=-1).tolist() == [2, 2, 2, 1, -1, -1]


def test_a_local_array_is_read_through_its_blocks(path):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", [1, 2], shape=bp5.LOCAL)
    with bp5.open(path) as run:
        array = run.steps[0]["a"]
        with pytest.raises((TypeError, ValueError), match="blocks"):
            array[...]
        assert array.blocks[-1].read().tolist() == [1, 2]


def test_numpy_reads_a_block(holed):
    assert_same(np.asarray(holed.blocks[0]), np.array([1.0, 2.0]))


def test_a_scalar_converts_as_its_value(path):
    write_steps(path, {"converged": False, "time": 2.5, "a": [1.0]})
    with bp5.open(path) as run:
        step = run.steps[0]
        assert (bool(step["converged"]), float(step["time"]), int(step["time"])) == (False, 2.5, 2)
        with pytest.raises(TypeError, match="no scalar"):
            float(step["a"])

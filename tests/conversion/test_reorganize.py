"""`bp5.reorganize` and its command."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bp5
import bp5.openpmd as io
from bp5.layouts import Layout
from support.arrays import box, counting, write_steps, write_tiled
from support.box_sets import random_boxes
from support.conversion_checks import assert_same_series
from support.layout_checks import assert_adios2_agrees, assert_relaid, coverage
from support.model import PlannedStep, Put, write_plan
from support.small_series import write_series

LAYOUTS = [
    {},
    {"decomposition": (3,)},
    {"decomposition": (2, 3)},
    {"decomposition": (2, 100, 1)},
    {"chunks": (5, 4)},
    {"chunks": (3, 2, 100)},
    {"chunks": (3, 3, 2, 4)},
]
PLAN = [random_boxes(seed) for seed in range(30)]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    write_plan(path := tmp_path_factory.mktemp("boxes") / "boxes.bp", PLAN)
    return path


def places(path, name="a"):
    with bp5.open(path) as run:
        return [(block.start, block.shape) for block in run.steps[0][name].blocks]


@given(st.data())
def test_pieces_cover_the_written_cells_once_within_their_limit(data):
    shape = data.draw(st.lists(st.integers(0, 9), min_size=1, max_size=3))
    corner = st.tuples(*(st.integers(0, 9) for _ in shape))
    written = data.draw(st.lists(st.tuples(corner, corner), max_size=8))
    numbers = data.draw(st.tuples(*(st.integers(1, 11) for _ in shape)))
    layout = Layout(**{data.draw(st.sampled_from(["chunks", "decomposition"])): numbers})
    most, counts = data.draw(st.integers(1, 100)), np.zeros(shape, int)
    for piece in layout.pieces(shape, [box(*place) for place in written], most):
        assert 0 < sum(counts[part].size for part in piece.boxes) <= most
        for part in piece.boxes:
            counts[part] += 1
            assert coverage(shape, [written[i] for i in piece.sources])[part].all()
    np.testing.assert_array_equal(counts, coverage(shape, written) > 0)


def test_random_boxes_keep_their_values_and_gaps(source, tmp_path, adios2):
    paths = [tmp_path / f"{number}.bp" for number in range(len(LAYOUTS))]
    for path, layout in zip(paths, LAYOUTS, strict=True):
        with bp5.open(bp5.reorganize(source, path, **layout).target) as run:
            assert_relaid(run, PLAN, **layout)
    assert_adios2_agrees(adios2, paths, PLAN)


def test_three_ranks_run_the_command(source, path, mpirun, adios2):
    (script := path.with_name("command.py")).write_text("from bp5.cli import main\nmain()\n")
    printed = mpirun(3, script, "reorganize", source, path, "--decomposition", "2,3")
    assert printed.count("30 steps") == 1
    assert len(list(path.glob("data.*"))) > 1
    with bp5.open(path) as run:
        assert_relaid(run, PLAN, decomposition=(2, 3))
    assert_adios2_agrees(adios2, [path], PLAN)


def test_other_kinds_attributes_steps_compression_and_progress(path, tmp_path):
    puts = [
        Put("text", "hello"),
        Put("local", counting(3), bp5.LOCAL),
        *(Put("rows", counting(n, 2), bp5.JOINED) for n in (2, 3)),
        Put("nothing", np.empty((0, 3)), (4, 3)),
        Put("zeros", np.zeros((300, 300))),
    ]
    plan = [PlannedStep([*puts, Put("n", n)], {"zeros/unit": f"m{n}"}) for n in range(4)]
    write_plan(path, plan)
    calls, target = [], tmp_path / "out.bp"
    options = {"steps": "1:n:2", "compression": "blosc", "progress": lambda *a: calls.append(a)}
    assert bp5.reorganize(path, target, **options).steps == [1, 3]
    with bp5.open(target) as run:
        assert_relaid(run, plan[1::2])
        assert [step["zeros"].attrs["unit"] for step in run.steps] == ["m1", "m3"]
    assert places(target, "rows") == [((0, 0), (5, 2))]
    assert (target / "data.0").stat().st_size < 50_000
    assert calls == sorted(calls)
    assert calls[-1] == pytest.approx((2, 2))


def test_a_block_beyond_the_memory_becomes_slabs(path, tmp_path):
    write_tiled(path, values := counting(128, 128, 128), (32, 32, 32))
    reorganize, target = bp5.reorganize, tmp_path / "out.bp"
    tracemalloc.start()
    try:
        report = reorganize(path, target, decomposition=(1, 1, 2), memory=2**22)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()
    assert "slabs" in report.findings[0].message
    assert places(target) == [
        ((x, 0, z), (16, 128, 64)) for z in (0, 64) for x in range(0, 128, 16)
    ]
    with bp5.open(target) as run:
        np.testing.assert_array_equal(run["a"][0], values)


def test_a_huge_shape_costs_only_its_written_cells(path, tmp_path):
    write_plan(path, [PlannedStep([Put("a", counting(2, 2), (2**29, 2**30), (7, 2**29))])])
    bp5.reorganize(path, tmp_path / "out.bp", chunks=(8, 8))
    assert places(tmp_path / "out.bp") == [((7, 2**29), (1, 2)), ((8, 2**29), (1, 2))]


@pytest.mark.parametrize(("old", "new"), [("a", "b"), ("a_%T", "b_%T"), ("a_%T", "b")])
def test_a_series_stays_one(tmp_path, old, new):
    source = write_series(tmp_path / f"{old}.bp")
    target = bp5.reorganize(source, tmp_path / f"{new}.bp", decomposition=(2, 1)).target
    assert_same_series(target, source)
    with io.Series(target) as series:
        chunks = series.iterations[50].meshes["E"]["z"].available_chunks()
        assert [(c.offset, c.extent) for c in chunks] == [([1, 2], [1, 3]), ([2, 2], [1, 3])]


@pytest.mark.parametrize("function", ["convert", "reorganize"])
def test_steps_of_a_series_are_its_indices(tmp_path, function):
    source, rewrite = write_series(tmp_path / "a.bp"), getattr(bp5, function)
    for origin in (source, bp5.convert(source, tmp_path / "a.h5").target):
        for steps, wanted in [("50:n", [50, 100]), ([0, -1], [0, 100]), (slice(1, 100), [50])]:
            assert rewrite(origin, tmp_path / "b.bp", steps=steps, force=True).steps == wanted
        with pytest.raises(IndexError, match="no iteration 1: they run from 0 to 100"):
            rewrite(origin, tmp_path / "c.bp", steps=1)


def test_following_a_series_chooses_by_index(tmp_path):
    source = write_series(tmp_path / "a.bp")
    assert bp5.convert(source, tmp_path / "b.h5", steps="1:50", follow=True).steps == [50]


def test_a_simulations_configuration_has_no_effect(path, tmp_path, monkeypatch):
    write_steps(path, {"a": counting(4)}, {"a": counting(4) + 1})
    series = write_series(tmp_path / "series.bp")
    (config := tmp_path / "bp5.toml").write_text('engine = "null"\nsteps = "1"\n')
    with monkeypatch.context() as patched:
        patched.setenv("BP5_CONFIG", str(config))
        patched.setenv("BP5_ASYNC", "no such word")
        assert bp5.reorganize(path, tmp_path / "out.bp").steps == [0, 1]
        bp5.convert(bp5.convert(path, tmp_path / "out.h5").target, tmp_path / "back.bp")
        config.write_text('engine = "null"\n')
        bp5.reorganize(series, tmp_path / "out_%T.bp")
    assert_same_series(tmp_path / "out_%T.bp", series)
    for name in ("out.bp", "back.bp"):
        with bp5.open(tmp_path / name) as run:
            assert run["a"][:, 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["out.bp", "--decomposition", "2,2,2"], "for 3-D arrays, but the source has 2-D ones"),
        (["out.bp", "--decomposition", "2,0"], "positive"),
        (["out.bp", "--chunks", "2,2", "--contiguous"], "only one of"),
        (["out.bp", "--chunks", "many"], "no shape"),
        (["out.bp", "--steps", "7"], "none of the steps"),
        (["out.h5"], "convert writes hdf5"),
        (["run.bp", "--force"], "is or holds the source"),
    ],
)
def test_bad_requests_leave_nothing(path, monkeypatch, cli, words, message):
    write_steps(path, {"a": counting(4, 4)})
    monkeypatch.chdir(path.parent)
    cli("reorganize", "run.bp", *words).assert_error(message)
    assert list(path.parent.iterdir()) == [path]

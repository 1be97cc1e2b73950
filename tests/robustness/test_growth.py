"""Ten times the job takes about ten times the work, counted in calls and in bytes read."""

import pickle
import sys

import h5py
import numpy as np
import pytest
import xarray

import bp5
from bp5._base.block_index import BlockIndex
from bp5.analysis import open_snapshots
from bp5.cli import _figures
from bp5.cli._selection import select
from bp5.layouts import Layout
from support.arrays import assert_same, io_counter, linux_only, write_steps

pytestmark = linux_only


def work_of(action):
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    before = io_counter("rchar")
    sys.setprofile(count)
    try:
        action()
    finally:
        sys.setprofile(None)
    return np.array([calls, io_counter("rchar") - before])


def steps(path, count):
    write_steps(path, *({"a": np.ones(4)} for _ in range(count)))


def brief_variables(path, count):
    write_steps(path, *({f"{number}/a": np.ones(4)} for number in range(count)))


def iterations(path, count):
    with bp5.Series(path, "w") as series:
        for number in range(count):
            with series.iterations[number] as iteration:
                iteration.meshes["a"] = np.ones(4)


def flattened_variables(path, count):
    write_steps(path, *({f"{n}/a": np.ones(4)} for n in range(count)), flatten_steps=True)


def lasting_variables(path, count):
    write_steps(path, *[{f"{n}/a": np.ones(4) for n in range(count)}] * 6)


def closing_attributes(path, count):
    with bp5.open(path, "w") as out:
        out.attrs.update({f"x{number}": 1 for number in range(count)})


def meshes(path, count):
    with bp5.Series(path, "w") as series, series.iterations[0] as iteration:
        for number in range(count):
            iteration.meshes[f"m{number}"] = np.ones(4)


def deep_hdf5(path, count):
    with h5py.File(path.with_suffix(".h5"), "w") as file:
        file["g/" * (count // 4) + "a"] = np.ones(4)


def every_value(path):
    assert all(variable[...].all() for variable in bp5.open(path).values())


def every_attribute(path):
    assert set(bp5.open(path).attrs.values()) == {1}


def open_in_xarray(path):
    assert xarray.open_dataset(path, engine="bp5")["m0"].shape == (1, 4)


def convert_from_hdf5(path):
    assert bp5.convert(path.with_suffix(".h5"), path, force=True).bytes_copied == 32


def index_in_a_loop(path):
    run = bp5.open(path)
    assert sum(run["a"][i][0] for i in range(len(run.steps))) == len(run.steps)


def every_shape(path):
    assert {variable.shape for variable in bp5.open(path).values()} == {(1, 4)}


def load_in_xarray(path):
    assert xarray.open_dataset(path, engine="bp5")["a"].values.all()


@pytest.mark.parametrize(
    ("prepare", "action"),
    [
        (steps, index_in_a_loop),
        (brief_variables, every_shape),
        (flattened_variables, every_value),
        (lasting_variables, every_value),
        (closing_attributes, every_attribute),
        (iterations, load_in_xarray),
        (meshes, open_in_xarray),
        (deep_hdf5, convert_from_hdf5),
    ],
)
def test_work_follows_the_job(tmp_path, prepare, action):
    few, many = tmp_path / "few.bp", tmp_path / "many.bp"
    count = 200 if prepare is lasting_variables else 40  # Small steps are cheap to decode again.
    prepare(few, count)
    prepare(many, 10 * count)
    action(few)  # It loads modules.
    assert (work_of(lambda: action(many)) <= 15 * work_of(lambda: action(few))).all()


def test_a_selection_looks_at_few_of_many_blocks_and_misses_none():
    random = np.random.default_rng(0)
    starts, shapes = random.integers(0, 1000, (20_000, 2)), random.integers(0, 6, (20_000, 2))
    index = BlockIndex((starts, shapes))
    for low in random.integers(0, 1000, (20, 2)):
        axes = [range(first, first + 9) for first in low]
        meets = ((starts < low + 9) & (starts + shapes > low) & (shapes > 0)).all(axis=1)
        last = {(*starts[block], *shapes[block]): block for block in np.flatnonzero(meets)}
        assert [block for block, _ in index.meeting(axes)] == sorted(last.values())
        assert len(index.near(axes)) <= 1000


def test_an_array_of_many_blocks_reads_the_same_once_it_has_an_index(path):
    with bp5.open(path, "w") as out, out.step() as step:
        for block in range(1500):
            step.put("a", np.full(3, block), shape=(1502,), start=(block,))
    array, wanted = bp5.open(path).steps[0]["a"], np.minimum(np.arange(1502), 1499)
    for first in range(0, 1500, 25):
        assert_same(array[first : first + 30 : 2], wanted[first : first + 30 : 2])


def test_scattered_blocks_are_joined_without_a_grid_of_them_all():
    random = np.random.default_rng(1)
    corners = random.integers(0, 10**6, (3000, 2)).tolist()
    scattered = [tuple(slice(first, first + 1) for first in corner) for corner in corners]
    rows = [(slice(row, row + 1), slice(2 * 10**6, 3 * 10**6)) for row in range(500)]
    [piece] = Layout().pieces((3 * 10**6,) * 2, scattered + rows, 10**13)
    assert (slice(0, 500), slice(2 * 10**6, 3 * 10**6)) in piece.boxes
    assert len(piece.boxes) == 3001


def test_xarray_reads_only_the_steps_in_a_list(path):
    write_steps(path, *({"a": np.full(4000, step)} for step in range(100)))
    array = xarray.open_dataset(path, engine="bp5")["a"]
    array.isel(step=[0, 1]).load()
    before = io_counter("rchar")
    assert array.isel(step=[0, -1], dim_0=[7, 3]).values.tolist() == [[0, 0], [99, 99]]
    assert io_counter("rchar") - before < 32_000


def test_a_long_range_of_steps_is_not_listed(path):
    steps(path, 3)
    with pytest.raises(IndexError, match="step 3 is out of range"):
        bp5.open(path, steps=range(10**15))


@pytest.mark.parametrize("suffix", [".h5", ".zarr"])
def test_groups_that_are_too_deep_are_refused(path, suffix):
    write_steps(path, {"g/" * 600 + "a": 1.0})
    with pytest.raises(bp5.UnsupportedError, match="more than 100 groups deep"):
        bp5.convert(path, path.with_suffix(suffix))


def test_plotting_a_sparse_line_reads_what_is_written(path, cli, tmp_path):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", np.arange(9.0), shape=(2**40,), start=(2**39,))
    assert cli("plot", path, "a", "-o", tmp_path / "a.png")[0] == 0
    assert (tmp_path / "a.png").exists()


def test_many_small_hdf5_arrays_are_not_all_kept_open(path):
    write_steps(path, *({"x": np.ones(1 + number % 7)} for number in range(100)))
    tree, kept = bp5.convert(path, path.with_suffix(".h5")).target, []

    def note(*_):
        kept.append(h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_DATASET))

    bp5.convert(tree, path.with_name("back.bp"), progress=note)
    assert max(kept) < 10


def test_what_a_reader_remembers_goes_with_refresh_and_stays_out_of_pickles(path):
    with bp5.open(path, "w") as out:
        with out.step() as step:
            step["a"] = 1
        run = bp5.open(path)
        fresh = pickle.dumps(run)
        assert (list(run), run["a"][:].tolist(), dict(run.attrs)) == (["a"], [1], {})
        assert len(pickle.dumps(run)) == len(fresh)
        with out.step() as step:
            step["a"], step["b"] = 2, 3
        out.attrs["done"] = 1
    run.refresh()
    assert (list(run), run["a"][:].tolist(), dict(run.attrs)) == (["a", "b"], [1, 2], {"done": 1})


def test_a_range_chooses_the_steps_that_its_list_does(path):
    steps(path, 6)
    for choice in [range(-4, 5, 3), range(5, -7, -2), range(-6, 0), range(2, 2), range(1, 6, 4)]:
        chosen = sorted({number % 6 for number in choice})
        assert [step.index for step in bp5.open(path, steps=choice).steps] == chosen
        assert [n for n in range(6) if n in bp5.step_filter(choice, range(6))] == chosen


def test_xarray_takes_a_list_along_every_axis(path):
    values = np.arange(3 * 40 * 50.0).reshape(3, 40, 50)
    write_steps(path, *({"a": row} for row in values))
    array = xarray.open_dataset(path, engine="bp5", cache=False)["a"]
    for lists in [([2, 0], [39, 0, 1, 1, 20], [3, 49, 5]), ([1], [4], [0, 30]), ([0], [], [1, 2])]:
        index = [np.array(chosen, int) for chosen in lists]
        assert_same(array[tuple(index)].values, values[np.ix_(*index)])


@pytest.mark.parametrize("index", ["", "[::-1]", "[1::2]"])
def test_the_envelope_of_a_sparse_line_has_each_value_in_its_bin(path, index):
    cells = {2**39 + offset: float(offset) for offset in range(-3, 4)}
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", list(cells.values()), shape=(2**40,), start=(min(cells),))
    with open_snapshots(path) as snapshots:
        [part] = select(snapshots, f"a{index}", None)
        lows, highs = _figures.envelope(part, 2**37)
    [line], wanted = part.ranges, np.full((2, len(lows)), np.nan)
    for cell in filter(line.__contains__, cells):
        low, high = wanted[:, at := line.index(cell) // 2**37]
        wanted[:, at] = np.fmin(low, cells[cell]), np.fmax(high, cells[cell])
    np.testing.assert_array_equal([lows, highs], wanted)


def test_a_vast_mesh_is_plotted_and_refused_where_it_would_be_listed(path, cli, tmp_path):
    with bp5.Series(path, "w") as series, series.iterations[0] as iteration:
        mesh = iteration.meshes["a"]
        mesh.reset_dataset(bp5.openpmd.Dataset("f8", [2**50]))
        mesh.store_chunk(np.ones(4), offset=[7])
    assert cli("plot", path, "a", "-o", tmp_path / "a.png")[0] == 0
    with pytest.raises(bp5.UnsupportedError, match="too many for coordinates"):
        xarray.open_dataset(path, engine="bp5")
    with pytest.raises(bp5.UnsupportedError, match="over 128 TiB"):
        bp5.to_dask(bp5.Series(path).iterations[0].meshes["a"])

"""ADIOS2 reads what bp5 writes, and the reverse. Both installations take part."""

import numpy as np
import pytest

import bp5
from support.arrays import NATIVE_DTYPES, assert_same, sample, write_steps
from support.labelled import climate
from support.model import PlannedStep, predict, write_plan
from support.plans import PLANS, dataset_name, layouts

STORED_AS = {np.dtype(bool): np.dtype("u1"), np.dtype("f2"): np.dtype("f4")}


def stored(values):
    values = np.asarray(values)
    return values.astype(STORED_AS.get(values.dtype, values.dtype))


def assert_whole(whole, prediction, what):
    if prediction.values is not None:
        assert_same(whole, stored(prediction.values), what)


def assert_blocks(blocks, prediction, what):
    if prediction.blocks:
        assert len(blocks) == len(prediction.blocks), what
        for found, (_, wanted) in zip(blocks, prediction.blocks, strict=True):
            assert_same(found, stored(wanted), what)


def assert_bounds(texts, prediction, what):
    cells = np.concatenate([block.ravel() for _, block in prediction.blocks] or [[]])
    if cells.size and cells.dtype.kind != "c":
        wanted = pytest.approx([float(cells.min()), float(cells.max())], rel=1e-5)
        assert [float(text) for text in texts] == wanted, what


def assert_attributes(found, wanted, what):
    assert {name for name in found if not name.startswith("__bp5__/")} == set(wanted), what
    for name, value in wanted.items():
        if stored(value).dtype != np.longdouble:
            assert_same(np.ravel(found[name]), np.ravel(stored(value)), f"{name} of {what}")


def has_left_a_lower_rank(plan, index, name):
    def ranks(steps):
        return [put.rank for step in steps for put in step.puts if put.name == name]

    return min(ranks(plan[: index + 1])) < min(ranks([plan[index]]))


def datasets(folder, name, ranks):
    return [folder / dataset_name(name, layout) for layout in layouts(ranks)]


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize("ranks", [1, 4])
def test_adios2_reads_step_by_step(each_adios2, parallel_output, ranks, name):
    plan = PLANS[name](ranks)
    paths = datasets(parallel_output(ranks), name, ranks)
    for path, steps in zip(paths, each_adios2("read_step_by_step", *paths), strict=True):
        attrs = {}
        for index, (planned, (variables, found)) in enumerate(zip(plan, steps, strict=True)):
            what = f"step {index} of {path.name}"
            predictions = predict(planned)
            assert sorted(variables) == sorted(predictions), what
            for variable, prediction in predictions.items():
                whole, blocks, *bounds = variables[variable]
                assert_whole(whole, prediction, f"{variable} in {what}")
                if blocks is None:  # Only from ADIOS2 2.9; see read_step_by_step.
                    assert has_left_a_lower_rank(plan, index, variable), f"{variable} in {what}"
                else:
                    assert_blocks(blocks, prediction, f"{variable} in {what}")
                assert_bounds(bounds, prediction, f"{variable} in {what}")
            attrs |= planned.attrs
            assert_attributes(found, attrs, what)


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize("ranks", [1, 4])
def test_adios2_reads_at_random(each_adios2, parallel_output, ranks, name):
    histories, attrs = {}, {}
    for planned in PLANS[name](ranks):
        attrs |= planned.attrs
        for variable, prediction in predict(planned).items():
            histories.setdefault(variable, []).append(prediction)
    paths = datasets(parallel_output(ranks), name, ranks)
    for path, (variables, found) in zip(paths, each_adios2("read_at_random", *paths), strict=True):
        assert_attributes(found, attrs, path.name)
        assert sorted(variables) == sorted(histories), path.name
        for variable, history in histories.items():
            assert len(variables[variable]) == len(history), f"steps of {variable} in {path.name}"
            for index, prediction in enumerate(history):
                what = f"{variable}[{index}] of {path.name}"
                whole, blocks = variables[variable][index]
                if prediction.kind != "joined":
                    assert_whole(whole, prediction, what)
                assert_blocks(blocks, prediction, what)


def test_adios2_finds_late_attributes_in_an_extra_step(each_adios2, path):
    with bp5.open(path, "w") as out:
        with out.step() as step:
            step["n"] = 1
        out.attrs["status"] = "done"
    [steps] = each_adios2("read_step_by_step", path)
    assert [(list(variables), attrs.get("status")) for variables, attrs in steps] == [
        (["n"], None),
        ([], ["done"]),
    ]


def test_adios2_follows_attributes_that_change_their_length(each_adios2, path):
    changes = [
        {"x": 1.5, "s": "a"},
        {"x": [2.0, 3.0], "s": ["b", "c"]},
        {"x": np.empty(0), "s": ["d"]},
        {"x": 4.0, "s": "e"},
    ]
    write_plan(path, [PlannedStep(attrs=attrs) for attrs in changes])
    [steps] = each_adios2("read_step_by_step", path)
    for (_, found), wanted in zip(steps, changes, strict=True):
        assert_attributes(found, wanted, path.name)


def test_step_selections_mean_the_same_as_in_adios2(each_adios2, path):
    texts = ["0 6 3 2", "1:5", "2:n", "0:n:2", "0:n:3 10:n:5", "3:9:4", "4 4 2:5"]
    write_steps(path, *({"n": n} for n in range(17)))
    for text, wanted in zip(texts, each_adios2("select_steps", path, *texts), strict=True):
        with bp5.open(path, steps=text) as run:
            assert run["n"][:].tolist() == wanted, text


def test_bp5_reads_adios2(each_adios2, path, tmp_path):
    # ADIOS2's Python bindings cannot write long doubles; tests/data has some.
    arrays = {d.name: sample((2, 40, 50), d) for d in NATIVE_DTYPES if d != np.longdouble}
    np.savez(tmp_path / "source.npz", **arrays)
    each_adios2("write", path, tmp_path / "source.npz")
    with bp5.open(path) as run:
        assert sorted(run) == sorted(arrays)
        assert (run.attrs["code"], run.attrs["axes"]) == ("peer", ["x", "y"])
        for name, values in arrays.items():
            assert_same(run[name][...], values, name)
            assert_same(run[name][1, ::-3, 1:7], values[1, ::-3, 1:7], name)
            assert_same(run[name].attrs["corner"], values[0, 0], name)
            # The bindings write int8 as char, for which ADIOS2 keeps no range.
            if values.dtype.kind != "c" and values.dtype != np.int8:
                assert run.steps[1][name].minmax == (values[1].min(), values[1].max())


@pytest.mark.parametrize(
    ("subfiles", "operator", "error"),
    [(1, [], 0), (2, ["bzip2"], 0), (2, ["zfp", "accuracy=0.01"], 0.01)],
    ids=["plain", "bzip2", "zfp"],
)
def test_bp5_reads_two_ranks_of_adios2(full_adios2, path, tmp_path, subfiles, operator, error):
    values = sample((3, 41, 50)).round(1)
    np.save(source := tmp_path / "source.npy", values)
    full_adios2.on_ranks(2, "write_on_ranks", path, source, subfiles, *operator)
    assert len(list(path.glob("data.*"))) == subfiles
    with bp5.open(path) as run:
        last = run.steps[-1]["a"]
        assert [(b.start, b.shape) for b in last.blocks] == [
            ((0, 0), (20, 50)),
            ((20, 0), (21, 50)),
        ]
        assert last.is_compressed == bool(operator)
        np.testing.assert_allclose(run["a"][...], values, rtol=0, atol=error)


def test_adios2_reads_an_xarray_dataset(each_adios2, path):
    bp5.from_xarray(climate(), path, "time")
    [steps] = each_adios2("read_step_by_step", path)
    variables, attrs = steps[3]
    assert variables["T"][0].tolist() == [[12, -32768, 20], [24, 28, 32]]
    assert steps[0][0]["lat"][0].tolist() == [0, 60]
    assert list(attrs["T/__xarray_dimensions__"]) == ["lat", "lon"]
    assert list(attrs["station"]) == ["Köln", "Oslo"]

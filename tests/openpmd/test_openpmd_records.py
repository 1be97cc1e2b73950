"""Components, attributes, options, and the ways to look at a series."""

import json
import pickle

import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from support import openpmd_sample as sample
from support.arrays import NATIVE_DTYPES, assert_same, counting, io_counter, linux_only


@pytest.fixture
def draft(path):
    """Iteration 0 of a series that is being written."""
    with io.Series(path, "w") as series:
        yield series.iterations[0]


@pytest.fixture
def reread(draft, path):
    return lambda: draft.close() and io.Series(path).iterations[0]


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    sample.write(io, folder := tmp_path_factory.mktemp("sample"))
    with bp5.Series(sample.place(folder, "variable_based")) as series:
        yield series


def test_every_dtype_as_array_constant_and_empty_component(draft, reread):
    for dtype in NATIVE_DTYPES:
        record = draft.meshes[dtype.name]
        record["constant"] = dtype.type(3)
        record["array"] = np.arange(4).astype(dtype)
        record["empty"].make_empty(dtype, 2)
    meshes = reread().meshes
    for dtype in NATIVE_DTYPES:
        record = meshes[dtype.name]
        assert_same(np.asarray(record["array"]), np.arange(4).astype(dtype))
        assert_same(record["constant"][1:], np.full(3, 3, dtype))
        assert_same(record["empty"][...], np.empty((0, 0), dtype))
        assert record["constant"].available_chunks() == [([0], [4], 0)]


def test_buffers_can_be_reused_and_unwritten_cells_have_the_fill_value(draft, reread):
    rho, buffer = draft.meshes["rho"].reset_dataset(io.Dataset("f8", [7])), np.ones(2)
    rho.store_chunk(buffer, [1], [2])
    buffer[:] = 2
    rho[4:6] = buffer
    rho.store_chunk([6], [1]).current_buffer()[:] = 3
    rho.reset_dataset(io.Dataset([8]))
    rho = reread().meshes["rho"]
    assert rho.load_chunk().tolist() == [0, 1, 1, 0, 2, 2, 3, 0]
    assert rho.read(slice(None, None, -3), fill_value=-1).tolist() == [-1, 2, 1]
    rho.load_chunk(buffer, [2], [2])
    assert buffer.tolist() == [1, 0]
    assert [chunk.offset for chunk in rho.available_chunks()] == [[1], [4], [6]]


def test_patches_and_joined_arrays(draft, reread):
    species = draft.particles["e"]
    x = species["position"]["x"].reset_dataset(io.Dataset("f4", [io.Dataset.JOINED_DIMENSION]))
    counts = species.particle_patches["numParticles"].reset_dataset(io.Dataset("u8", [2]))
    for patch, count in enumerate([2, 3]):
        x.store_chunk(np.full(count, patch, "f4"), [], [count])
        counts.store(patch, count)
    species["charge"] = -1.0
    species = reread().particles["e"]
    assert list(species) == ["charge", "position"]
    assert species["position"]["x"][:].tolist() == [0, 0, 1, 1, 1]
    assert species["charge"].shape == [5]
    assert species.particle_patches["numParticles"].load().tolist() == [2, 3]


def test_attributes_keep_their_type(draft, reread):
    values = [3, 1 + 2j, True, "é", ["one"], [1.0], np.int8(65), np.float32(0.1), np.longdouble(1)]
    for number, value in enumerate(values):
        draft.set_attribute(f"a{number}", value)
    draft.set_time(2).set_comment("chained")
    iteration = reread()
    for number, value in enumerate(values):
        found = iteration.get_attribute(f"a{number}")
        assert (found, type(found)) == (value, type(value))
    assert_same(iteration.attrs["time"], np.float64(2))
    assert iteration.comment == "chained"
    with pytest.raises(io.ErrorNoSuchAttribute):
        iteration.get_attribute("missing")


def test_an_attribute_is_never_rounded_to_fit_its_earlier_type(path):
    with io.Series(path, "w") as series:
        for node in (series, series.iterations[0]):
            node.set_attribute("gain", np.float32(1))
        series.iterations[0].close()
        for node in (series, series.iterations[1]):
            with pytest.raises(TypeError, match="gain is stored as float32"):
                node.set_attribute("gain", 0.1)
            node.set_attribute("gain", 0.5)
    assert io.Series(path).iterations[1].get_attribute("gain") == 0.5


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda c: c.store_chunk(np.ones(2, "i4"), [3]), IndexError, "does not fit"),
        (lambda c: c.store_chunk(np.ones(2, "i4"), [0], [4]), ValueError, "cannot fill"),
        (lambda c: c.store_chunk(np.array([0.5])), TypeError, "cannot hold"),
        (lambda c: c.reset_dataset(io.Dataset("f8", [4])), ValueError, "can only grow"),
        (lambda c: c.reset_dataset(io.Dataset("f2", [4])), TypeError, "float16"),
        (lambda c: c.make_constant(1), ValueError, "cannot become constant"),
        (lambda c: c.set_attribute("a", []), ValueError, "not empty"),
        (lambda c: c.set_attribute("a/b", 1), ValueError, "slash"),
        (lambda c: c["x"], IndexError, "scalar record"),
        (lambda c: c[:], ValueError, "cannot be read"),
    ],
)
def test_a_refused_call_costs_nothing(draft, reread, action, error, message):
    draft.meshes["rho"] = np.arange(4, dtype="i4")
    with pytest.raises(error, match=message):
        action(draft.meshes["rho"])
    assert_same(reread().meshes["rho"][:], np.arange(4, dtype="i4"))


def test_si_values_and_coordinates(series):
    field, values = series.iterations[10].meshes["E"], sample.contents(10)["meshes/E/x"]
    assert_same(field["x"].read(np.s_[::2, 1], si=True), 2 * values[::2, 1])
    coordinates = field.coordinates("x")
    np.testing.assert_allclose(coordinates["x"], (np.arange(6) + 0.5) * 0.5e-6)
    np.testing.assert_allclose(coordinates["z"], (10 + np.arange(4) / 4) * 1e-6)


def test_a_theta_mode_mesh_has_no_coordinate_for_its_modes(draft, reread):
    draft.meshes["rho"] = counting(3, 2, 4)
    mesh = draft.meshes["rho"]
    mesh.geometry, mesh.axis_labels, mesh.grid_spacing = io.Geometry.thetaMode, ["r", "z"], [2, 1]
    mesh = reread().meshes["rho"]
    assert mesh.geometry is io.Geometry.thetaMode
    assert {k: v.tolist() for k, v in mesh.coordinates().items()} == {
        "r": [0, 2],
        "z": [0, 1, 2, 3],
    }


def test_particles_as_a_table(series):
    pytest.importorskip("pandas")
    table = series.iterations[25].particles["e"].to_df()
    assert table["position_z"].tolist() == list(np.arange(7) + 1.25)
    assert table["mass"].tolist() == [9.1e-31] * 7
    assert series.to_df("e")["iteration"].tolist() == [10] * 2 + [25] * 7


def test_walking_reaches_every_component_and_its_array(series):
    nodes = dict(series.walk())
    assert nodes[""].attrs["author"] == "someone"
    assert nodes["/data/10/fields/E"].attrs["gridUnitSI"] == 1e-6
    assert {path for path, node in nodes.items() if node.has_values} == {
        f"/data/{index}/{path.replace('meshes', 'fields')}"
        for index in sample.INDICES
        for path in sample.contents(index)
    }
    array = pickle.loads(pickle.dumps(nodes["/data/10/fields/rho"].array))
    assert_same(array[...], sample.contents(10)["meshes/rho"])
    assert nodes["/data/10/fields/E/y"].array is None


def test_the_tree_shows_the_last_iteration_and_escapes_text(series, draft):
    lines = [line.lstrip("│├└─ ") for line in repr(series).splitlines()]
    assert lines[0].startswith("Series run, variableBased, 3 iterations")
    assert {"y  float64 (6, 4) constant", "weighting  float32 (7,)"} < set(lines)
    draft.meshes["<script>"].comment = "<img>"
    assert "&lt;script&gt;" in draft._repr_html_()
    assert "<img" not in draft._repr_html_()


BLOSC = {"operators": [{"type": "blosc", "parameters": {"clevel": "5"}}]}


@pytest.mark.parametrize("form", ["dict", "json", "toml", "file", "dataset"])
def test_options_choose_the_compression(path, tmp_path, form):
    options = {"ADIOS2": {"dataset": [{"select": "meshes/rho", "cfg": BLOSC}]}}
    toml = '[[adios2.dataset.operators]]\ntype = "bzip2"'
    (tmp_path / "options.toml").write_text(toml)
    forms = {"dict": options, "json": json.dumps(options), "toml": toml}
    forms["file"] = f"@{tmp_path / 'options.toml'}"
    with io.Series(path, io.Access.create, forms.get(form)) as series:
        own = {"adios2": {"dataset": BLOSC}} if form == "dataset" else None
        series.iterations[0].meshes["rho"].reset_dataset(io.Dataset("f8", [10**4], own))[:] = 1
    assert (path / "data.0").stat().st_size < 8000
    assert io.Series(path).iterations[0].meshes["rho"][:].sum() == 10**4


def test_options_win_over_the_environment(path, monkeypatch):
    monkeypatch.setenv("OPENPMD_ADIOS2_STATS_LEVEL", "0")
    on = {"adios2": {"engine": {"usesteps": True, "parameters": {"StatsLevel": 1}}}}
    for options, minmax in [(None, None), (on, (0, 2))]:
        with io.Series(path, "w", options) as series:
            series.iterations[0].meshes["rho"] = counting(3)
        assert io.Series(path).iterations[0].meshes["rho"].array.minmax == minmax


def test_what_bp5_lacks_is_a_clear_error(path):
    for name, access, options, message in [
        ("a.toml", "w", None, "no TOML backend"),
        ("a.bp", "w", {"backend": "json"}, "no json backend"),
        ("a.bp", "w", {"adios2": {"engine": {"type": "ssc"}}}, "no ssc engine"),
    ]:
        with pytest.raises(bp5.UnsupportedError, match=message):
            io.Series(path.with_name(name), access, options)
    with pytest.warns(UserWarning, match="colour"):
        io.Series(path, "w", {"colour": "red"}).close()
    with bp5.open(path, "w") as out, out.step() as step:
        step["a"] = 1
    for mode in "ra":
        with pytest.raises(bp5.NotADatasetError, match="no openPMD series"):
            io.Series(path, mode)


def test_a_span_keeps_the_offset_that_it_was_asked_for(draft, reread):
    rho, offset = draft.meshes["rho"].reset_dataset(io.Dataset("f8", [6])), [0]
    for value in (1, 2, 3):
        rho.store_chunk(offset, [2]).current_buffer()[:] = value
        offset[0] += 2
    assert reread().meshes["rho"][:].tolist() == [1, 1, 2, 2, 3, 3]


def spanning(tmp_path, shape, *steps):
    """The mesh of a series, whose chunks are put step by step, each as (values, start)."""
    with io.Series(tmp_path / "run_%T.bp", "w") as series:
        rho = series.iterations[0].meshes["rho"].reset_dataset(io.Dataset("f8", shape))
    with bp5.open(tmp_path / "run_0.bp", "a") as out:
        for chunks in steps:
            with out.step() as step:
                for values, start in chunks:
                    step.put(rho.path, values, shape=shape, start=start)
    rho = io.Series(tmp_path / "run_%T.bp").iterations[0].meshes["rho"]
    assert len(rho.arrays) > len(steps)
    return rho


@pytest.mark.parametrize(
    "index",
    [
        ...,
        (2, 3),
        np.s_[::2, 1::3],
        np.s_[::-1, 5:0:-2],
        np.s_[None, -1],
        np.s_[3:3],
        np.s_[[4, 0, 4], ::-1],
        np.s_[:, np.arange(7) % 3 == 0],
        np.s_[[0, 5], [1, 6]],
    ],
    ids=str,
)
def test_a_component_that_spans_steps_is_indexed_as_in_numpy(tmp_path, index):
    first, second = counting(4, 5), -counting(3, 4)
    rho = spanning(tmp_path, (6, 7), [(first, (0, 0))], [(second, (3, 3)), (first[:0], (2, 0))])
    expected = np.full((6, 7), 99.0)
    expected[:4, :5], expected[3:, 3:] = first, second
    assert_same(rho.read(index, fill_value=99), expected[index])
    assert [chunk.offset for chunk in rho.available_chunks()] == [[0, 0], [3, 3]]
    with pytest.raises(IndexError, match="out of bounds"):
        rho[6]


@linux_only
@pytest.mark.parametrize("index", [np.s_[:: 2**19], np.s_[:: -(2**19)], [7, 2**21 - 1]], ids=str)
def test_a_component_that_spans_steps_reads_only_what_is_chosen(tmp_path, index):
    values = np.arange(2.0**21)
    rho = spanning(tmp_path, values.shape, *([(values[n : n + 2**20], (n,))] for n in (0, 2**20)))
    before = io_counter("rchar")
    chosen = rho[index]
    assert io_counter("rchar") - before < values.nbytes / 100
    assert_same(chosen, values[index])


def test_a_component_that_spans_steps_is_converted_whole(tmp_path):
    rho = spanning(tmp_path, (8,), [(np.ones(4), (0,))], [(np.full(3, 2.0), (3,))])
    bp5.convert(tmp_path / "run_%T.bp", tmp_path / "tree.h5")
    for source, target in (("run_%T.bp", "direct.bp"), ("tree.h5", "back.bp")):
        with io.Series(bp5.convert(tmp_path / source, tmp_path / target).target) as series:
            copied = series.iterations[0].meshes["rho"]
            assert copied[:].tolist() == rho[:].tolist() == [1, 1, 1, 2, 2, 2, 0, 0]

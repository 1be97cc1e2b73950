"""Blosc, ZFP and bzip2: what is stored, what comes back, and what it costs to get a little."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import bp5
from support.arrays import assert_same, io_counter, linux_only, sample, write_steps
from support.compressed import read_back, smooth, stored_size
from support.model import assert_matches_plan, write_plan
from support.plans import PLANS

LOSSLESS = [
    "blosc",
    "bzip2",
    bp5.Blosc("zstd", 5, "bit"),
    bp5.Blosc("blosclz", 0, shuffle=False),
    bp5.Blosc("zlib"),
    bp5.Blosc("lz4hc"),
]


@pytest.mark.parametrize("compression", [None, "blosc"])
def test_an_array_tells_whether_it_is_compressed(path, compression):
    write_steps(path, {"a": smooth(100, 100), "n": 1}, compression=compression)
    with bp5.open(path) as run:
        assert run.steps[0]["a"].is_compressed == (compression is not None)
        assert not run.steps[0]["n"].is_compressed


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize("compression", ["blosc", "bzip2"])
def test_every_kind_of_variable(path, compression, name):
    write_plan(path, PLANS[name](1), compression=compression)
    with bp5.open(path) as run:
        assert_matches_plan(run, PLANS[name](1))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("compression", LOSSLESS, ids=str)
def test_lossless_codecs_in_any_layout(path, compression, threads):
    values = (smooth(70, 60, 50) * 100).astype(">i4").transpose(2, 0, 1)[::-1]
    assert_same(read_back(path, values, compression, threads=threads), values.astype("i4"))
    if getattr(compression, "level", 1) > 0:
        assert stored_size(path) < values.nbytes * 0.6


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(5000,), (70, 90), (1, 30, 1, 41), (9, 10, 11, 12), (4,) * 6])
def test_zfp_keeps_its_accuracy(path, shape, dtype):
    values = smooth(*shape, dtype=dtype)
    found = read_back(path, values, bp5.Zfp(accuracy=1e-3))
    assert 0 < np.abs((found - values).view(values.real.dtype)).max() <= 1e-3
    assert stored_size(path) < values.nbytes * 0.6


@pytest.mark.parametrize(("mode", "value"), [("rate", 8), ("precision", 16)])
def test_zfp_gets_the_true_geometry(path, mode, value):
    import zfpy

    values = smooth(16, 24, 40)
    wanted = zfpy.decompress_numpy(zfpy.compress_numpy(values, **{mode: value}))
    assert_same(read_back(path, values, bp5.Zfp(**{mode: value})), wanted)


@pytest.mark.parametrize(("dtype", "least"), [("f4", 9 / 16), ("f8", 12 / 16)])
def test_a_rate_too_low_for_the_exponents_is_raised_as_in_zfp(path, dtype, least):
    values = smooth(230, 400, dtype=dtype)
    found = read_back(path, values, bp5.Zfp(rate=0.1))
    assert_same(found, read_back(path, values, bp5.Zfp(rate=least)))


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 1e308, 1e25])
def test_what_zfp_cannot_keep_is_stored_as_it_is(path, odd):
    values = smooth(40, 40)
    values[7, 9] = odd
    assert_same(read_back(path, values, bp5.Zfp(accuracy=1e-6)), values)


def test_lossy_settings_spare_integers_and_scalars(path):
    first = {"t": 10.123456789, "ids": np.arange(5000) * 7919, "on": sample(999, bool)}
    write_steps(path, first, {"t": 11.0}, compression=bp5.Zfp(accuracy=100))
    with bp5.open(path) as run:
        assert run["t"][:].tolist() == [10.123456789, 11]
        for name in ("ids", "on"):
            assert_same(run[name][0], first[name])


def test_zfp_refuses_integers_that_are_put_to_it(path):
    with bp5.open(path, "w") as out, out.step() as step, pytest.raises(TypeError, match="int64"):
        step.put("ids", np.arange(999), compression=bp5.Zfp(rate=4))


@pytest.mark.parametrize("compression", ["blosc", "bzip2"])
@pytest.mark.parametrize("size", [0, 1, 127, 3_000_000])
def test_blocks_that_do_not_shrink_hardly_grow(path, compression, size):
    values = sample(size if compression == "blosc" else size // 10, "u1")
    assert_same(read_back(path, values, compression), values)
    assert stored_size(path) <= values.nbytes * 1.0001 + 64


def test_patterns_and_puts_choose_the_codec(path):
    values = smooth(64, 64)
    rules = {"exact/*": "blosc", "*": bp5.Zfp(accuracy=0.1)}
    with bp5.open(path, "w", compression=rules) as out, out.step() as step:
        step["exact/a"] = step["rough"] = values
        step.put("spared", values, compression=False)
        step.put("own", values, compression="bzip2")
    with bp5.open(path) as run:
        exact = {name for name, array in run.steps[0].items() if (array[...] == values).all()}
    assert exact == {"exact/a", "spared", "own"}


def test_a_variable_can_drop_its_codec_but_not_gain_one(path):
    values = smooth(64, 64)
    with bp5.open(path, "w") as out:
        with out.step() as step:
            step.put("first", values, compression="blosc")
            step["later"] = values
        with out.step() as step:
            step["first"] = values
            with pytest.warns(RuntimeWarning, match="first stored without compression"):
                step.put("later", values, compression="blosc")
    with bp5.open(path) as run:
        for variable in run.values():
            assert_same(variable[...], np.stack([values, values]))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bp5.Blosc("snappy"), "snappy"),
        (lambda: bp5.Blosc(level=10), "level"),
        (lambda: bp5.Blosc(shuffle="word"), "word"),
        (bp5.Zfp, "exactly one"),
        (lambda: bp5.Zfp(accuracy=1, rate=8), "exactly one"),
        (lambda: bp5.Zfp(accuracy=np.nan), "nan"),
        (lambda: "zfp", "lossy"),
        (lambda: "blocs", "did you mean 'blosc'"),
    ],
)
def test_bad_settings(path, make, cause):
    with pytest.raises(ValueError, match=cause):
        bp5.open(path, "w", compression=make())
    assert not path.exists()


@pytest.fixture(scope="module")
def chunked(tmp_path_factory):
    path = tmp_path_factory.mktemp("chunked") / "run.bp"
    values = (smooth(50, 61, 70) * 99).round()
    write_steps(path, {"a": values}, compression="blosc")
    with bp5.open(path) as run:
        yield run.steps[0]["a"], values


@given(st.data())
def test_selections_across_chunks(chunked, data):
    array, values = chunked
    index = data.draw(npst.basic_indices(values.shape))
    assert_same(array[index], values[index])


def test_a_plane_reads_only_its_chunks(path):
    values = sample((64, 256, 256), "u1").astype("f8")
    write_steps(path, {"a": values}, compression="blosc")
    with bp5.open(path) as run:
        array = run.steps[0]["a"]
        before = io_counter("rchar")
        assert_same(array[40], values[40])
        assert io_counter("rchar") - before < stored_size(path) / 8


@pytest.mark.parametrize("checksums", [True, False])
@pytest.mark.parametrize("compression", ["blosc", "bzip2", bp5.Zfp(accuracy=1e-3)], ids=str)
def test_a_damaged_frame_is_an_error(path, compression, checksums):
    write_steps(path, {"a": smooth(12, 12).round(1)}, compression=compression, checksums=checksums)
    sound, refusals = (path / "data.0").read_bytes(), 0
    with bp5.open(path) as run, (path / "data.0").open("r+b", buffering=0) as file:
        for at in range(len(sound)):
            file.seek(0)
            file.write(sound[:at] + bytes([sound[at] ^ 0x90]) + sound[at + 1 :])
            try:
                run.steps[0]["a"][...]
            except bp5.Error:
                refusals += 1
    assert refusals == len(sound) if checksums else refusals > 0


def test_a_missing_codec_is_named_and_spoils_nothing_else(path, python):
    write_steps(path, {"a": smooth(64, 64), "n": 5}, compression="blosc")
    code = """if True:
        import sys, bp5
        sys.modules["blosc2"] = None
        with bp5.open(sys.argv[1]) as run:
            try:
                run["a"][0]
            except bp5.UnsupportedError as error:
                print(run["n"][0], error)
    """
    assert python(code, path).startswith("5 block 0 of variable 'a'")
    assert "Blosc" in python(code, path)


@linux_only  # Untouched pages must take no memory.
def test_a_compressed_block_over_2_gib(path):
    values = np.zeros(2**31 + 16, "u1")
    values[-32:] = np.arange(1, 33)
    try:
        write_steps(path, {"a": values}, compression="blosc")
        with bp5.open(path) as run:
            assert_same(run["a"][0, -32:], values[-32:])
    finally:
        shutil.rmtree(path, ignore_errors=True)


ZFP_MODES = [bp5.Zfp(accuracy=1e-4), bp5.Zfp(rate=1)]


@pytest.fixture(scope="module")
def arrays():
    arrays = {"large": smooth(90, 80, 70).round(2), "line": smooth(999, dtype="f4")}
    return arrays | {"tiny": smooth(3), "noise": sample(9000, "u1"), "nan": np.full(500, np.nan)}


@pytest.mark.parametrize("compression", ["bzip2", *ZFP_MODES], ids=str)
def test_adios2_decodes_the_same_values(path, full_adios2, arrays, compression):
    write_steps(path, arrays, compression=compression)
    [[(variables, _)]] = full_adios2("read_step_by_step", path)
    with bp5.open(path) as run:
        assert run.steps[0]["large"].is_compressed
        for name, values in arrays.items():
            assert_same(
                variables[name][0], values if compression == "bzip2" else run[name][0], name
            )


@pytest.mark.parametrize("compression", ["blosc", *ZFP_MODES], ids=str)
def test_openpmd_api_decodes_the_same_values(path, python, arrays, compression):
    """The ADIOS2 within openPMD-api has Blosc, which the other two lack."""
    theirs = read_with_openpmd_api(path, arrays, compression, python)
    with bp5.open(path) as run:
        for name in arrays:
            assert_same(theirs[name], run[f"/data/meshes/{name}"][0], name)


def read_with_openpmd_api(path, arrays, compression, python):
    with bp5.Series(path, "w", compression=compression) as series:
        for name, values in arrays.items():
            series.iterations[0].meshes[name] = values
    code = """if True:
        import sys, numpy, openpmd_api as io
        series = io.Series(sys.argv[1], io.Access.read_linear)
        for iteration in series.read_iterations():
            meshes = {name: mesh.load_chunk() for name, mesh in iteration.meshes.items()}
            iteration.close()
        numpy.savez(sys.argv[2], **meshes)
    """
    python(code, path, path.with_suffix(".npz"))
    with np.load(path.with_suffix(".npz")) as found:
        return dict(found)

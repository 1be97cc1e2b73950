"""SZ3 and PNG, and the chunks that every codec can cut an array into."""

import pickle
import shutil
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import bp5
from bp5._base.extras import load
from support.arrays import assert_same, io_counter, linux_only, sample, write_steps
from support.compressed import read_back, smooth, stored_size

DATA = Path(__file__).parent.parent / "data"


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(5000,), (70, 90), (1, 30, 1, 41), (9, 10, 11, 12), (4,) * 6])
@pytest.mark.parametrize("mode", ["accuracy", "relative"])
def test_sz3_keeps_its_bound(path, shape, dtype, mode):
    values = 100 * smooth(*shape, dtype=dtype)
    parts = values.view(values.real.dtype)
    bound = 1e-3 * (np.ptp(parts) if mode == "relative" else 1)
    found = read_back(path, values, bp5.Sz3(**{mode: 1e-3}))
    assert bound / 4 < np.abs(found.view(parts.dtype) - parts).max() <= bound
    assert stored_size(path) < values.nbytes * 0.7


@given(
    npst.arrays(st.sampled_from(["f4", "f8"]), st.sampled_from([(300,), (20, 30)])),
    st.sampled_from([1e-300, 1e-30, 1e-3, 1e30, 1e300]),
)
def test_sz3_keeps_its_bound_on_any_values(tmp_path_factory, values, bound):
    found = read_back(tmp_path_factory.mktemp("sz3") / "a.bp", values, bp5.Sz3(accuracy=bound))
    if not np.isfinite(values).all():
        assert_same(found, values)
    else:
        assert np.abs(found.astype("g") - values).max() <= bound


def test_a_constant_has_no_range_and_stays_exact(path):
    assert_same(read_back(path, np.full(999, 0.1), bp5.Sz3(relative=0.5)), np.full(999, 0.1))


def test_queries_see_the_values_that_sz3_gives_back(path):
    found = read_back(path, smooth(60, 60), bp5.Sz3(accuracy=0.2))
    limit = smooth(60, 60).max()
    with bp5.open(path) as run:
        assert run.steps[0]["a"].may_be_lossy
        assert bp5.query(run, f"a > {limit}").count() == (found > limit).sum() > 0


@pytest.mark.parametrize("version", ["3.3.2", "3.4.0"])
def test_stored_sz3_streams_still_open(version):
    with bp5.open(DATA / f"bp5-sz3-{version}.bp") as run:
        assert 0 < np.abs(run["a"][0] - smooth(20, 30)).max() <= 1e-3


def test_another_sz3_stream_version_is_refused_by_name(path):
    shutil.copytree(DATA / "bp5-sz3-3.4.0.bp", path)
    stored = (path / "data.0").read_bytes()
    (path / "data.0").write_bytes(stored.replace(b"\x42\xf3\0\0\4\3", b"\x42\xf3\0\1\7\3"))
    with pytest.raises(bp5.UnsupportedError, match=r"stream version 3\.7\.1"):
        bp5.open(path)["a"][0]


@pytest.mark.parametrize("codec", [bp5.Sz3(accuracy=1e-3), bp5.Png()], ids=repr)
def test_damage_without_checksums_raises_only_bp5s_errors(path, codec):
    write_steps(path, {"a": smooth(20, 30).round(1)}, compression=codec, checksums=False)
    stored, refusals = (path / "data.0").read_bytes(), 0
    for at in range(0, len(stored), 3):
        (path / "data.0").write_bytes(stored[:at] + bytes([stored[at] ^ 0x41]) + stored[at + 1 :])
        try:
            assert bp5.open(path)["a"][0].shape == (20, 30)
        except bp5.Error:
            refusals += 1
    assert refusals > len(stored) // 10


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(4000,), (50, 60), (40, 30, 3), (5, 6, 7, 8)])
def test_png_is_lossless_for_any_array(path, shape, dtype):
    values = (smooth(*shape) + 4).round().astype(dtype)
    assert_same(read_back(path, values, "png"), values)
    assert stored_size(path) < values.nbytes / 2


@pytest.mark.parametrize(("length", "shrinks"), [(3_000_000, True), (1_000_003, False)])
def test_a_row_too_long_for_png_is_folded_unless_its_length_is_prime(path, length, shrinks):
    assert_same(read_back(path, np.ones(length, "u1"), "png"), np.ones(length, "u1"))
    assert (stored_size(path) < length) == shrinks


def test_adios2_reads_png(path, full_adios2):
    images = {f"a{n}": (smooth(30, 40) * 50).astype(dtype) for n, dtype in enumerate("bhid")}
    images["colour"] = (smooth(20, 30, 3) * 40).astype("i1")
    write_steps(path, images, compression="png")
    [[(variables, _)]] = full_adios2("read_step_by_step", path)
    assert stored_size(path) < sum(values.nbytes for values in images.values()) * 0.7
    for name, values in images.items():
        assert_same(variables[name][0], values, name)


@pytest.mark.parametrize(
    ("dtype", "colours", "depth"),
    [("u1", "GRAY", 8), ("u2", "GRAY", 16), ("f4", "RGBA", 8), ("f8", "RGBA", 16)],
)
def test_adios2_writes_png(path, full_adios2, dtype, colours, depth):
    steps = ((smooth(2, 30, 40) + 3) * 40).astype(dtype)
    np.save(source := path.with_suffix(".npy"), steps)
    settings = f"color_type=PNG_COLOR_TYPE_{colours}", f"bit_depth={depth}"
    full_adios2.on_ranks(2, "write_on_ranks", path, source, 1, "png", *settings)
    with bp5.open(path) as run:
        assert run.steps[0]["a"].is_compressed
        assert_same(run["a"][:], steps)


@pytest.mark.parametrize(
    ("codec", "package"), [(bp5.Png(), "imagecodecs"), (bp5.Sz3(accuracy=1), "pysz")]
)
def test_a_missing_library_names_the_extra(path, monkeypatch, codec, package):
    write_steps(path, {"a": smooth(40, 40).round()}, compression=codec)
    monkeypatch.setitem(sys.modules, package, None)
    load.cache_clear()
    with pytest.raises(bp5.UnsupportedError, match=r"pip install '\.\[codecs\]'"):
        bp5.open(path)["a"][0]
    with pytest.raises(ImportError, match=r"pip install '\.\[codecs\]'"):
        write_steps(path, {"a": smooth(40, 40)}, compression=codec)


CUTTING = [
    bp5.Bzip2(1, chunk_size="16kB"),
    bp5.Png(chunk_size="16kB"),
    bp5.Zfp(accuracy=1e-3, chunk_size="16kB"),
    bp5.Sz3(accuracy=1e-3, chunk_size="16kB"),
]
WAYS = [{}, {"async_write": True}, {"aggregation": "DataSizeBased"}, {"merge_blocks": "rank"}]


@pytest.mark.parametrize("options", WAYS, ids=str)
@pytest.mark.parametrize("codec", CUTTING, ids=lambda codec: type(codec).__name__)
def test_a_large_array_becomes_several_blocks(path, codec, options):
    values = np.asfortranarray(smooth(23, 41, 37).astype(">f8"))
    with bp5.open(path, "w", compression=codec, threads=3, **options) as out, out.step() as step:
        for first, end in ((0, 10), (10, 23)):
            step.put("global", values[first:end], shape=(25, 41, 37), start=(first + 2, 0, 0))
            step.put("joined", values[first:end].reshape(-1, 37), shape=bp5.JOINED)
        step.put("local", values, shape=bp5.LOCAL)
    with bp5.open(path, verify=True) as run:
        arrays = run.steps[0]
        found = arrays["global"][2:], arrays["joined"][:], arrays["local"].blocks[0].read()
        for one in found:
            assert np.abs(one.ravel() - values.ravel()).max() <= getattr(codec, "accuracy", 0)
        assert len(arrays["local"].blocks) == 1
        for block in [*arrays["global"].blocks, *arrays["joined"].blocks]:
            assert np.prod(block.shape) * 8 <= 2**14
            np.testing.assert_allclose(
                block.minmax, [f(block.read()) for f in (np.min, np.max)], atol=1e-3
            )
    assert [finding.missing_cells for finding in bp5.verify(path).findings] == [2 * 41 * 37]


def test_cutting_keeps_zfps_groups_whole(path):
    values = smooth(18, 30, 50)
    whole = read_back(path, values, bp5.Zfp(rate=6))
    assert_same(read_back(path, values, bp5.Zfp(rate=6, chunk_size=4096)), whole)


def test_only_sz3_cuts_by_default(path):
    values = np.zeros((9, 2**16))
    for codec, count in ((bp5.Sz3(accuracy=1), 2), (bp5.Zfp(rate=1), 1), (bp5.Png(), 1)):
        write_steps(path, {"a": values}, compression=codec)
        assert len(bp5.open(path).steps[0]["a"].blocks) == count


def test_adios2_reads_an_array_that_was_cut(path, full_adios2):
    found = read_back(path, smooth(18, 30, 50), bp5.Zfp(accuracy=1e-3, chunk_size=2**15))
    [[(variables, _)]] = full_adios2("read_step_by_step", path)
    assert_same(variables["a"][0], found)


@pytest.mark.parametrize("chunk_size", [1024, 5001, "3MB"])
@pytest.mark.parametrize("values", [smooth(700, 800), sample(2_000_001, "u1")], ids=["f8", "noise"])
def test_bloscs_chunks_stay_within_one_block(path, values, chunk_size):
    assert_same(read_back(path, values, bp5.Blosc(chunk_size=chunk_size)), values)
    [block] = bp5.open(path).steps[0]["a"].blocks
    assert_same(block.read(slice(333, 555)), values[333:555])


@linux_only
def test_an_open_array_finds_its_chunks_only_once(path):
    values = smooth(40_000, 32).astype("f4").astype("f8")
    write_steps(path, {"a": values}, compression=bp5.Blosc(chunk_size="16kB"))
    array = bp5.open(path).steps[0]["a"]
    assert_same(array[7], values[7])
    before = io_counter("syscr")
    assert_same(array[30_000], values[30_000])
    assert io_counter("syscr") - before < 8


def test_blosc_finds_repeats_throughout_a_chunk(path):
    read_back(path, values := np.tile(sample(2**15, "u1").astype("u8"), 16), "blosc")
    assert stored_size(path) < values.nbytes / 8 / 3
    assert struct.unpack_from("<I", (path / "data.0").read_bytes(), 23 + 8) == (2**20,)


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: bp5.Sz3(), ValueError, "exactly one"),
        (lambda: bp5.Sz3(accuracy=1, relative=1), ValueError, "exactly one"),
        (lambda: bp5.Sz3(relative=np.nan), ValueError, "relative cannot be"),
        (lambda: bp5.Sz3(accuracy="1"), TypeError, "must be a number"),
        (lambda: bp5.Png(10), ValueError, "level"),
        (lambda: bp5.Png(chunk_size=0), ValueError, "chunk_size"),
        (lambda: bp5.Blosc(chunk_size="2GB"), ValueError, "chunk_size"),
        (lambda: bp5.Zfp(rate=1, chunk_size="much"), ValueError, "chunk_size"),
    ],
)
def test_bad_settings(make, error, words):
    with pytest.raises(error, match=words):
        make()


def test_every_way_to_name_a_codec(path, tmp_path, cli):
    assert bp5.adios2_codec("SZ3", {"rel": 0.1}) == bp5.Sz3(relative=0.1)
    assert bp5.adios2_codec("png", {"bit_depth": 8, "chunk_size": "1MB"}) == bp5.Png(
        chunk_size=2**20
    )
    assert pickle.loads(pickle.dumps(CUTTING)) == CUTTING
    (config := tmp_path / "c.toml").write_text('compression = {type = "png", chunk_size = "4kB"}')
    write_steps(path, {"a": smooth(32, 32)}, config=config)
    assert len(bp5.open(path).steps[0]["a"].blocks) == 2
    assert cli("convert", path, tmp_path / "b.bp", "--compression", "sz3:0.1").status == 0
    assert bp5.open(tmp_path / "b.bp").steps[0]["a"].may_be_lossy
    with pytest.raises(ValueError, match="SZ3 is lossy and has no default"):
        bp5.open(path, "w", compression="sz3")


def test_an_unknown_name_is_answered_with_the_known(path):
    with pytest.raises(ValueError, match="unknown compression 'sz3:1e-3'") as raised:
        bp5.open(path, "w", compression="sz3:1e-3")
    assert "'blosc', 'bzip2', 'png', 'none'" in str(raised.value)
    assert "bp5.Sz3(accuracy=...)" in str(raised.value)

"""Reads into device arrays, and openPMD's chunks."""

import numpy as np
import pytest

import bp5
from bp5._codecs import zfp
from bp5.openpmd import Dataset, Series
from support.arrays import assert_same, sample
from support.devices import (
    LAYOUTS,
    delay_transfers,
    needs,
    shrink_tiles,
    stored,
    to_device,
    to_host,
)

pytestmark = pytest.mark.device

INDICES = [
    np.s_[...],
    np.s_[2],
    np.s_[1:, ::-2, 3:40:3],
    np.s_[None, -1, ..., 5],
    np.s_[:, [8, 0, 0, 3]],
    np.s_[1, :, [4, 2]],
    np.s_[:, 4:4],
]


@pytest.fixture(autouse=True)
def _small_late_tiles(monkeypatch):
    shrink_tiles(monkeypatch)
    delay_transfers(monkeypatch)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.bp"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "codec", [None, pytest.param(bp5.Zfp(rate=16), marks=needs("zfpy"))], ids=["plain", "zfp"]
)
def test_selections_fill_every_layout(path, layout, codec):
    array = stored(path, sample((4, 9, 41)), compression=codec)
    for index in INDICES:
        out = LAYOUTS[layout](np.zeros_like(array[index]))
        assert array.read(index, out=out) is out
        assert_same(to_host(out), array[index])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", "?hefD")
def test_new_arrays_in_either_order(path, order, dtype):
    values = sample((4, 9, 41), dtype)
    array = stored(path, values)
    for index in [*INDICES, (1, 2, 3)]:
        result = array.read(index, memory="device", order=order)
        assert result.flags[f"{order}_CONTIGUOUS"]
        assert_same(to_host(result), np.asarray(values[index]))
    on_host = array.read(order=order)
    assert on_host.flags[f"{order}_CONTIGUOUS"]
    assert_same(on_host, values)


def test_steps_blocks_gaps_casts_and_the_background(path):
    values = sample((3, 8, 30), "i2")
    with bp5.open(path, "w") as out:
        for plane in values:
            with out.step() as step:
                step.put("a", plane, shape=(9, 30), start=(1, 0))
                step["t"] = plane[0, 0]
    run = bp5.open(path)
    wide = run["a"].read(out=to_device(np.zeros((3, 9, 30))), fill_value=7)
    assert_same(to_host(wide), np.insert(values, 0, 7, axis=1).astype("f8"))
    assert_same(to_host(run["t"].read(memory="device")), values[:, 0, 0])
    assert_same(to_host(run.steps[1]["a"].blocks[0].read(memory="device")), values[1])
    out = to_device(np.zeros((8, 30), "i2"))
    assert run["a"].read_async(np.s_[2, 1:], out=out).result() is out
    assert_same(to_host(out), values[2])


@pytest.mark.parametrize(("dtype", "wanted"), ["fd", "df", "FD", "DF"])
def test_casts_keep_float32_subnormals(path, dtype, wanted):
    values = (sample((9, 41), dtype) * 1e-20 * 1e-20).astype(dtype)
    array = stored(path, values)
    for index in (..., [8, 0, 3]):
        out = array.read(index, out=to_device(np.zeros_like(values[index], wanted), "F"))
        assert_same(to_host(out), values[index].astype(wanted))


@needs("zfpy")
def test_a_zfp_block_is_decoded_once(path, monkeypatch):
    with bp5.open(path, "w", compression=bp5.Zfp(rate=8)) as out, out.step() as step:
        for corner in np.ndindex(2, 2):
            step.put("a", sample((20, 20)), shape=(40, 40), start=20 * np.array(corner))
    decompress, calls = zfp.decompress, []
    monkeypatch.setattr(zfp, "decompress", lambda *a: calls.append(decompress(*a)))
    variable = bp5.open(path)["a"]
    result = variable.read(memory="device")
    assert len(calls) == 4
    assert_same(to_host(result), variable[...])


def test_bad_requests(tmp_path):
    array = stored(tmp_path / "run.bp", sample((2, 3)))
    with pytest.raises(ValueError, match=r"shape \(3, 2\)"):
        array.read(out=to_device(np.zeros((3, 2))))
    with pytest.raises(TypeError, match="dtype int32"):
        array.read(out=to_device(np.zeros((2, 3), "i4")))
    with pytest.raises(ValueError, match="order must be"):
        array.read(order="K")
    with pytest.raises(ValueError, match="memory must be"):
        array.read(memory="gpu")
    frozen = type("Frozen", (), {"__cuda_array_interface__": {"data": (0, True)}})()
    with pytest.raises(ValueError, match="read-only"):
        array.read(out=frozen)
    with pytest.raises(TypeError, match="a device cannot hold"):
        stored(tmp_path / "text.bp", "text").read(memory="device")


def test_openpmd_chunks(path):
    values = sample((8, 30), "f4")
    with Series(path, "w") as series:
        for number in (0, 1):
            mesh = series.iterations[number].meshes["E"]
            mesh["x"].reset_dataset(Dataset("f4", [8, 30]))
            top = to_device(values[:3], "F")
            mesh["x"].store_chunk(top, [0, 0], [3, 30])
            top[...] = 0
            mesh["x"].store_chunk(to_device(values[3:6].astype("f8").ravel()), [3, 0], [3, 30])
            mesh["x"][6] = to_device(values[6])
            mesh["x"][7:, :] = to_device(values[7])
            mesh["y"][:] = to_device(values)
            mesh["z"].reset_dataset(Dataset("i2", [8, 30]))
            with pytest.raises(TypeError, match="cannot hold"):
                mesh["z"].store_chunk(to_device(values))
            mesh["z"].make_constant(to_device(np.int64(4)))
    with Series(path, "r") as series:
        for number in (0, 1):
            mesh = series.iterations[number].meshes["E"]
            assert_same(mesh["y"][...], values)
            flat = to_device(np.zeros(180, "f4"))
            assert mesh["x"].load_chunk(flat, [2, 0], [6, 30]) is flat
            assert_same(to_host(flat), values[2:].ravel())
            assert_same(mesh["x"][:2], values[:2])
            out = mesh["z"].load_chunk(to_device(np.zeros((2, 30)), "F"), [0, 0], [2, 30])
            assert_same(to_host(out), np.full((2, 30), 4.0))

"""ZFP on the device, tile by tile, against zfpy."""

import hashlib
import importlib.util

import numpy as np
import pytest

import bp5
from bp5._codecs import zfp
from bp5.device import locate
from bp5.device._backend import KernelError
from bp5.device._select import backend
from bp5.device._source import DeviceArraySource
from support.arrays import assert_same, sample
from support.devices import (
    LAYOUTS,
    ON_X86,
    delay_transfers,
    needs,
    shrink_tiles,
    stored,
    to_device,
    use_the_kernel,
)

pytestmark = pytest.mark.device


@pytest.fixture(autouse=True)
def _small_late_tiles(monkeypatch):
    shrink_tiles(monkeypatch)
    delay_transfers(monkeypatch)
    use_the_kernel(monkeypatch)


def device_stream(values, rate, layout="C"):
    source, stream = DeviceArraySource(locate(LAYOUTS[layout](values)), bp5.Zfp(rate=rate)), b""
    while len(stream) < source.encoded_size():
        stream += source.encoded_from(len(stream)).tobytes()
    return stream


def assert_stream_is_zfpys(values, rate, layout="C"):
    zfpy = pytest.importorskip("zfpy")
    expected = zfpy.compress_numpy(values, rate=rate, write_header=False)
    assert device_stream(values, rate, layout) == expected


# The start of the SHA-256 of zfpy's stream, so that the kernel is checked where zfpy is missing.
@pytest.mark.parametrize(
    ("dtype", "shape", "rate", "digest"),
    [
        ("f4", (30001,), 10, "c725b58607cd2cf7"),
        ("f4", (131, 250), 8, "5e80194ef73c64fe"),
        ("f4", (21, 38, 43), 6.125, "90b9447bed648920"),
        ("f8", (30001,), 10, "619455d999d73f09"),
        ("f8", (131, 250), 8, "aa50df19eb32c9b4"),
        ("f8", (21, 38, 43), 6.125, "51285a32d4c1eab6"),
    ],
)
def test_recorded_streams(monkeypatch, dtype, shape, rate, digest):
    shrink_tiles(monkeypatch, tile=20_000, work=100_000)
    numbers = np.arange(np.prod(shape))
    values = ((numbers**2 % 1009 - 500) / 64 * (numbers % 701 > 99)).astype(dtype).reshape(shape)
    assert hashlib.sha256(device_stream(values, rate)).hexdigest()[:16] == digest
    if importlib.util.find_spec("zfpy"):
        assert_stream_is_zfpys(values, rate)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "rate", "layout"),
    [
        ((201,), 8, "strided"),
        ((30,), 4, "C"),
        ((43,), 30, "C"),
        ((9, 14), 1, "F"),
        ((7, 70), 12.5, "strided"),
        ((8, 8), 31, "C"),
        ((5, 6, 7), 8, "rolled"),
        ((4, 9, 2), 0.375, "F"),
        ((4, 4, 8), 31.875, "C"),
    ],
)
def test_shapes_rates_and_layouts(dtype, shape, rate, layout):
    assert_stream_is_zfpys(sample(shape, dtype), rate, layout)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_awkward_blocks(dtype, ndim):
    info, noise = np.finfo(dtype), sample((4,) * ndim, dtype)
    ramp = np.arange(noise.size, dtype=dtype).reshape(noise.shape)
    blocks = [0 * noise, 0 * ramp - 1, ramp, 1 + 1e-5 * noise, noise * (info.max / 99)]
    blocks += [(ramp == noise.size - 1).astype(dtype), np.sign(noise), noise * np.exp2(-ramp)]
    blocks += [np.sign(noise) * info.tiny * 2.0 ** (info.bits - 3)]
    if ON_X86:  # What ZFP makes of blocks that it cannot scale depends on the processor.
        blocks += [noise * info.tiny * 2**10, ramp * info.smallest_subnormal]
        blocks += [np.sign(noise) * info.tiny * 2.0 ** (info.bits - 4)]
    assert_stream_is_zfpys(np.concatenate(blocks), info.bits - 2)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((6, 1, 9), "f8"), ((2, 3, 4, 5), "f4"), ((5, 7), "c8"), ((3, 7), "c16"), ((3,), "f4")],
)
@needs("zfpy")
def test_files_read_as_those_of_the_host(tmp_path, monkeypatch, shape, dtype):
    values, codec = sample(shape, dtype), bp5.Zfp(rate=8)
    expected = stored(tmp_path / "host.bp", values, compression=codec)
    monkeypatch.delattr(zfp, "compress")
    array = stored(tmp_path / "device.bp", to_device(values), compression=codec)
    assert_same(array[...], expected[...])
    assert (array.minmax, array.may_be_lossy) == (expected.minmax, True)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("async_write", [True, False])
@pytest.mark.parametrize("aggregation", ["EveryoneWrites", "TwoLevelShm", "DataSizeBased"])
@needs("zfpy")
def test_only_the_stream_crosses_to_the_host(tmp_path, monkeypatch, copy, async_write, aggregation):
    values = sample((12, 16))
    options = {"compression": bp5.Zfp(rate=4), "async_write": async_write}
    expected = stored(tmp_path / "host.bp", values, **options)[...]
    monkeypatch.delattr(DeviceArraySource, "cells_from")
    path, put = tmp_path / "device.bp", {"copy": copy}
    array = stored(path, to_device(values, "F"), put, aggregation=aggregation, **options)
    assert_same(array[...], expected)
    assert array.minmax == (values.min(), values.max())


@pytest.mark.parametrize(
    "codec",
    [bp5.Zfp(rate=2.3), bp5.Zfp(rate=1.25), bp5.Zfp(accuracy=0.01), bp5.Zfp(precision=9)],
    ids=str,
)
@needs("zfpy")
def test_other_settings_go_through_the_host_in_slabs(tmp_path, codec):
    values = sample((23, 40))
    array = stored(tmp_path / "device.bp", to_device(values, "F"), compression=codec)
    assert len(array.blocks) > 1
    assert_same(array[...], stored(tmp_path / "host.bp", values, compression=codec)[...])


@pytest.mark.parametrize("odd", [np.nan, np.inf, -3e37, None])
@needs("zfpy")
def test_values_that_zfp_would_spoil_are_stored_without_loss(tmp_path, odd):
    values = sample((8, 9), "f4") * np.float32(1e-30 if odd is None else 1)
    values[3, 4] = odd or 0
    array = stored(tmp_path / "run.bp", to_device(values), compression=bp5.Zfp(rate=8))
    assert_same(array[...], values)


@pytest.fixture
def _no_zfpy(monkeypatch):
    def missing():
        raise ImportError("no zfpy")

    monkeypatch.setattr(zfp.Zfp, "_library", staticmethod(missing))


@pytest.mark.usefixtures("_no_zfpy")
def test_merged_blocks_need_zfpy_and_the_step_goes_on_without(tmp_path):
    with bp5.open(tmp_path / "run.bp", "w", merge_blocks="rank") as out, out.step() as step:
        with pytest.raises(ImportError, match="no zfpy"):
            step.put("a", to_device(sample((12, 16))), compression=bp5.Zfp(rate=8))
        step["b"] = 1
    assert list(bp5.open(tmp_path / "run.bp")) == ["b"]


@pytest.mark.usefixtures("_no_zfpy")
@pytest.mark.parametrize("options", [{}, {"async_write": True}, {"aggregation": "DataSizeBased"}])
def test_the_kernel_needs_no_zfpy(tmp_path, options):
    values, path = sample((12, 16)), tmp_path / "run.bp"
    with bp5.open(path, "w", **options) as out, out.step() as step:
        with pytest.raises(ImportError, match="no zfpy"):
            step.put("refused", to_device(values), compression=bp5.Zfp(precision=9))
        step.put("a", to_device(values), compression=bp5.Zfp(rate=8))
    assert list(bp5.open(path)) == ["a"]
    assert device_stream(values, 8) in (path / "data.0").read_bytes()


@needs("zfpy")
def test_the_host_compresses_if_the_kernel_does_not_compile(tmp_path, monkeypatch):
    def fail(*_):
        raise KernelError("no compiler")

    monkeypatch.setattr(backend(), "zfp_encoder", fail)
    monkeypatch.setattr(backend(), "has_zfp_kernel", True)  # So that it is restored.
    values, codec = sample((23, 40)), bp5.Zfp(rate=8)
    expected = stored(tmp_path / "host.bp", values, compression=codec)[...]
    with pytest.warns(RuntimeWarning, match="the host compresses: no compiler") as warned:
        arrays = [stored(tmp_path / n, to_device(values), compression=codec) for n in "ab"]
    assert len(warned) == 1
    for array in arrays:
        assert_same(array[...], expected)

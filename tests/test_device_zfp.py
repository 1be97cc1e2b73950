"""The ZFP kernel against zfpy, byte for byte."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zfpy

import bp5
from bp5 import _codecs
from bp5.device import locate
from bp5.device._supply import DeviceSupply
from device_support import (
    IS_SIMULATED,
    LAYOUTS,
    assert_same,
    delay_transfers,
    sample,
    shrink_tiles,
    stored,
    to_device,
)

pytestmark = pytest.mark.device

ON_X86 = os.uname().machine == "x86_64"


@pytest.fixture(autouse=True)
def _small_late_tiles(monkeypatch):
    shrink_tiles(monkeypatch)
    delay_transfers(monkeypatch)


def assert_stream_is_zfpys(values, rate, layout="C"):
    supply, stream = DeviceSupply(locate(LAYOUTS[layout](values)), bp5.Zfp(rate=rate)), b""
    while len(stream) < supply.zfp_size():
        stream += supply.zfp_from(len(stream)).tobytes()
    assert stream == zfpy.compress_numpy(values, rate=rate, write_header=False)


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
def test_files_read_as_those_of_the_host(tmp_path, monkeypatch, shape, dtype):
    values, codec = sample(shape, dtype), bp5.Zfp(rate=8)
    expected = stored(tmp_path / "host.bp", values, compression=codec)
    monkeypatch.delattr(_codecs, "compress_zfp")
    array = stored(tmp_path / "device.bp", to_device(values), compression=codec)
    assert_same(array[...], expected[...])
    assert (array.minmax, array.may_be_lossy) == (expected.minmax, True)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("async_write", [True, False])
@pytest.mark.parametrize("aggregation", ["EveryoneWrites", "TwoLevelShm", "DataSizeBased"])
def test_only_the_stream_crosses_to_the_host(tmp_path, monkeypatch, copy, async_write, aggregation):
    values = sample((12, 16))
    options = {"compression": bp5.Zfp(rate=4), "async_write": async_write}
    expected = stored(tmp_path / "host.bp", values, **options)[...]
    monkeypatch.delattr(DeviceSupply, "cells_from")
    path, put = tmp_path / "device.bp", {"copy": copy}
    array = stored(path, to_device(values, "F"), put, aggregation=aggregation, **options)
    assert_same(array[...], expected)
    assert array.minmax == (values.min(), values.max())


@pytest.mark.parametrize(
    "codec",
    [bp5.Zfp(rate=2.3), bp5.Zfp(rate=1.25), bp5.Zfp(accuracy=0.01), bp5.Zfp(precision=9)],
    ids=str,
)
def test_other_settings_go_through_the_host_in_slabs(tmp_path, codec):
    values = sample((23, 40))
    array = stored(tmp_path / "device.bp", to_device(values, "F"), compression=codec)
    assert len(array.blocks) > 1
    assert_same(array[...], stored(tmp_path / "host.bp", values, compression=codec)[...])


@pytest.mark.parametrize("odd", [np.nan, np.inf, -3e37, None])
def test_values_that_zfp_would_spoil_are_stored_without_loss(tmp_path, odd):
    values = sample((8, 9), "f4") * np.float32(1e-30 if odd is None else 1)
    values[3, 4] = odd or 0
    array = stored(tmp_path / "run.bp", to_device(values), compression=bp5.Zfp(rate=8))
    assert_same(array[...], values)


@pytest.mark.skipif(not IS_SIMULATED, reason="the other tests compile it for the device")
def test_the_kernel_compiles_to_ptx_that_assembles(tmp_path):
    home = Path(pytest.importorskip("nvidia.cuda_nvcc").__path__[0])
    runtime = Path(pytest.importorskip("nvidia.cuda_runtime").__path__[0])
    (tmp_path / "libcudart.so").symlink_to(runtime / "lib/libcudart.so.12")
    code = """
import sys, types, numba, numpy as np
from numba import cuda
from numba.cuda import dispatcher
from bp5.device._zfp_kernel import kernel_for
# Numba asks the current device which architecture to compile device functions for.
dispatcher.get_current_device = lambda: types.SimpleNamespace(compute_capability=(8, 0))
for name, ndim in [("float32", 3), ("float64", 2)]:
    signature = numba.void(getattr(numba, name)[:, :, ::1], numba.uint8[:, ::1])
    ptx, _ = cuda.compile_ptx(kernel_for(np.dtype(name), ndim).py_func, signature, cc=(8, 0))
    open(f"{sys.argv[1]}/{name}.ptx", "w").write(ptx)
"""
    variables = {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_HOME": str(home)}
    variables["LD_LIBRARY_PATH"] = (
        f"{home}/nvvm/lib64:{tmp_path}:{os.getenv('LD_LIBRARY_PATH', '')}"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], env=os.environ | variables, check=True)
    for name in ("float32", "float64"):
        assert ".entry" in (tmp_path / f"{name}.ptx").read_text()
        assemble = [home / "bin/ptxas", "-arch=sm_80", "-O1", f"{name}.ptx", "-o", "kernel.cubin"]
        subprocess.run(assemble, cwd=tmp_path, check=True)

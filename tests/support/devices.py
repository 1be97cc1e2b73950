"""Device arrays for the tests: the simulator's, or CuPy's if NUMBA_ENABLE_CUDASIM is 0."""

import contextlib
import ctypes
import importlib.util
import os
import platform
import subprocess
import sys

import numpy as np
import pytest

import bp5
from bp5.device import _tiles, _view

IS_SIMULATED = os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1") == "1"
ON_X86 = platform.machine() == "x86_64"

if IS_SIMULATED:
    import numba

    numba.config.reload_config()
    pytest.importorskip("numba.cuda")  # This silences what numba-cuda says on import.


def needs(package):
    return pytest.mark.skipif(not importlib.util.find_spec(package), reason=f"needs {package}")


def run(code, *arguments, **variables):
    """Runs code in a fresh interpreter, with further environment variables. Gives its output."""
    variables["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, env=os.environ | variables, text=True, timeout=120)


def to_device(values, order="C"):
    values = np.array(values, order=order)
    if IS_SIMULATED:
        from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray

        return FakeCUDAArray(values)
    import cupy

    return cupy.asarray(values, order=order, blocking=True)


def to_host(array):
    return array.copy_to_host() if IS_SIMULATED else array.get()


def _strided(values):
    wide = np.zeros([2 * n for n in values.shape], values.dtype)
    index = (slice(None, None, -2),) + (slice(1, None, 2),) * (values.ndim - 1)
    wide[index] = values
    return to_device(wide)[index]


def _rolled(values):
    return to_device(np.moveaxis(values, 0, -1)).transpose(np.roll(range(values.ndim), 1).tolist())


LAYOUTS = {
    "C": to_device,
    "F": lambda values: to_device(values, "F"),
    "strided": _strided,
    "rolled": _rolled,
}


def shrink_tiles(monkeypatch, tile=200, work=1100, slab=2048):
    for name, size in {"TILE_BYTES": tile, "WORK_BYTES": work, "SLAB_BYTES": slab}.items():
        monkeypatch.setattr(_tiles, name, size)
    monkeypatch.setattr(_view, "_CAST_CELLS", work // 16)


def delay_transfers(monkeypatch):
    """Make the simulator as late as a device may be, so that a missing wait garbles values."""
    if not IS_SIMULATED:
        return
    from bp5.device._simulator import SimulatedDevice

    queued = []

    def queue(_, source, target):
        assert source.flags.c_contiguous
        assert target.flags.c_contiguous
        assert (source.shape, source.dtype) == (target.shape, target.dtype)
        target[...] = 77
        queued.append((source, target))

    def wait(_):
        while queued:
            source, target = queued.pop(0)
            target[...] = source

    class Ordered:
        """NumPy, whose `copyto` takes its turn in the stream."""

        def __getattr__(self, name):
            return getattr(np, name)

        def copyto(self, target, source):
            assert source.dtype == target.dtype  # A cast would lose float32 subnormals.
            queued.append((source, target))

    for name, value in {"download": queue, "upload": queue, "wait": wait, "xp": Ordered()}.items():
        monkeypatch.setattr(SimulatedDevice, name, value)


def use_the_kernel(monkeypatch):
    """Make the simulator run the CUDA source, compiled for the host, in place of zfpy."""
    if IS_SIMULATED:
        from bp5.device._simulator import SimulatedDevice
        from support import host_kernel

        monkeypatch.setattr(SimulatedDevice, "zfp_encoder", staticmethod(host_kernel.encoder))


def flush_subnormals(monkeypatch):
    """Make the simulator take subnormals for zero, as CuPy's kernels do with those of float32."""
    if not IS_SIMULATED:
        return
    if not ON_X86 or platform.libc_ver()[0] != "glibc":
        pytest.skip("only on x86-64 with glibc")
    from bp5.device._simulator import SimulatedDevice

    libm = ctypes.CDLL("libm.so.6")

    @contextlib.contextmanager
    def active(_):
        usual = (ctypes.c_uint32 * 8)()
        libm.fegetenv(usual)
        libm.fesetenv((ctypes.c_uint32 * 8)(*usual[:7], usual[7] | 0x8040))  # MXCSR's FTZ and DAZ.
        try:
            assert np.uint32(1).view("f4") * np.float32(1) == 0
            with np.errstate(all="ignore"):
                yield
        finally:
            libm.fesetenv(usual)

    monkeypatch.setattr(SimulatedDevice, "active", active)


def stored(path, data, put=None, **options):
    """Write `data` as a dataset's only variable, and open that."""
    with bp5.open(path, "w", **options) as out, out.step() as step:
        step.put("a", data, **(put or {}))
    return bp5.open(path).steps[0]["a"]

"""The ZFP kernel's CUDA source, compiled for the host and run there."""

import ctypes
import functools
import math
import os
import shlex
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np

from bp5.device import _zfp_kernel

_SHIM = Path(__file__).with_name("cuda_on_host.hpp")
_FLAGS = ["-std=c++17", "-O1", "-fno-strict-aliasing", "-shared", "-fPIC"]
_LAUNCHER = f"""
extern "C" bool launch(int grid, int threads, const bp5::zfp::Value* values,
                       unsigned char* stream, int nz, int ny, int nx, int block_size) {{
  return cuda_on_host::launch(grid, threads, [=] {{
    {_zfp_kernel.NAME}(values, stream, nz, ny, nx, block_size);
  }});
}}
"""
_compiling = threading.Lock()


@functools.cache
def _compiled(source):
    with tempfile.TemporaryDirectory() as folder:
        unit, library = Path(folder, "kernel.cpp"), Path(folder, "kernel.so")
        unit.write_text(_SHIM.read_text() + source + _LAUNCHER)
        compiler = shlex.split(os.environ.get("CXX", "c++"))
        subprocess.run([*compiler, *_FLAGS, unit, "-o", library], check=True)
        launch = ctypes.CDLL(str(library)).launch
    launch.argtypes = [ctypes.c_int] * 2 + [ctypes.c_void_p] * 2 + [ctypes.c_int] * 4
    launch.restype = ctypes.c_bool
    return launch


@functools.cache
def encoder(dtype, ndim, block_size):
    """Gives `encode(values, stream)`, which fills `stream` as the kernel does on a GPU."""
    dtype = np.dtype(dtype)
    with _compiling:
        launch = _compiled(_zfp_kernel.source(dtype, ndim))

    def encode(values, stream):
        assert (values.dtype, values.ndim) == (dtype, ndim)
        assert values.flags.c_contiguous
        assert values.flags.aligned
        assert stream.flags.c_contiguous
        assert stream.ctypes.data % 4 == 0
        assert stream.nbytes == math.prod(-(-n // 4) for n in values.shape) * block_size
        grid, threads, lengths = _zfp_kernel.launch_for(values.shape, dtype, block_size)
        if not launch(grid, threads, values.ctypes.data, stream.ctypes.data, *map(int, lengths)):
            raise RuntimeError("on the host, each thread must pass exactly one barrier")

    return encode

"""The ZFP kernel's source: built for the host against zfpy, byte for byte, and built for GPUs."""

import ctypes
import math
import platform
import re
from pathlib import Path

import numpy as np
import pytest

from bp5.device import _zfp_kernel
from support import host_kernel

ON_X86 = platform.machine() == "x86_64"
CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")
"""What CuPy 14.2 adds to a kernel's own options, beside the architecture and include paths."""
GUARD, GUARD_BYTES = 0xA5, 64

each_type = pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")], ids=str)
each_ndim = pytest.mark.parametrize("ndim", [1, 2, 3])


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


def encoded(values, block_size):
    size = math.prod(-(-n // 4) for n in values.shape) * block_size
    guarded = np.full(size + 2 * GUARD_BYTES, GUARD, np.uint8)
    stream = guarded[GUARD_BYTES:-GUARD_BYTES]
    host_kernel.encoder(values.dtype, values.ndim, block_size)(values, stream)
    assert (guarded[:GUARD_BYTES] == GUARD).all()
    assert (guarded[-GUARD_BYTES:] == GUARD).all()
    return stream.tobytes()


def assert_stream_is_zfpys(values, block_size):
    zfpy = pytest.importorskip("zfpy")
    rate = 8 * block_size / 4**values.ndim
    stream = encoded(values, block_size)
    padded = stream + bytes(-len(stream) % 8)
    assert padded == zfpy.compress_numpy(values, rate=rate, write_header=False), block_size


def block_sizes(dtype, ndim):
    return range(2, 4**ndim * dtype.itemsize)


def awkward_blocks(rng, dtype, ndim):
    info, noise = np.finfo(dtype), rng.uniform(-1, 1, (4,) * ndim).astype(dtype)
    ramp = np.arange(noise.size, dtype=dtype).reshape(noise.shape)
    least_scalable = info.tiny * 2.0 ** (info.bits - 4)
    blocks = [0 * noise, 0 * ramp - 1, ramp, 1 + 1e-5 * noise, noise * np.exp2(-ramp)]
    blocks += [np.sign(noise), noise * info.max, np.sign(noise) * info.max]
    blocks += [(ramp == i).astype(dtype) for i in range(noise.size)]
    # Only the highest frequency is significant, which makes the longest run of zeros.
    blocks += [math.prod(np.ix_(*[np.array([-1, 5, -5, 1], dtype)] * ndim))]
    blocks += [np.sign(noise) * least_scalable * 2]
    # The greater subnormals are scaled to 1, not to 0.
    blocks += [np.where(ramp == 0, least_scalable, noise * info.tiny)]
    if ON_X86:  # What ZFP makes of blocks that it cannot scale depends on the processor.
        blocks += [noise * info.tiny * 2**10, ramp * info.smallest_subnormal]
        blocks += [noise * least_scalable, np.where(ramp == 1, info.smallest_subnormal, 0)]
    return np.concatenate(blocks).astype(dtype)


@each_type
@each_ndim
def test_awkward_blocks_at_every_rate(rng, dtype, ndim):
    values = awkward_blocks(rng, dtype, ndim)
    for block_size in block_sizes(dtype, ndim):
        assert_stream_is_zfpys(values, block_size)


@each_type
@each_ndim
def test_every_ragged_edge(rng, dtype, ndim):
    for shape in np.ndindex(*[8] * ndim):
        values = rng.normal(size=np.add(shape, 1)).astype(dtype)
        assert_stream_is_zfpys(values, int(rng.choice(block_sizes(dtype, ndim))))


@each_type
@pytest.mark.parametrize(
    "shape", [(1024,), (2051,), (64, 64), (61, 70), (70, 61), (16, 32, 32), (21, 30, 27)], ids=str
)
@pytest.mark.parametrize("offset", [0, 1, 2])
def test_several_thread_blocks_at_any_alignment(rng, dtype, shape, offset):
    values = np.empty(offset + math.prod(shape), dtype)[offset:].reshape(shape)
    values[...] = rng.normal(size=shape).cumsum(axis=-1)
    sizes = block_sizes(dtype, len(shape))
    assert _zfp_kernel.launch_for(shape, dtype, sizes[0]).grid > 1
    for block_size in [2, 3, 4 ** len(shape), 4 ** len(shape) + 2, sizes[-4], sizes[-1]]:
        assert_stream_is_zfpys(values, block_size)


@each_type
@each_ndim
def test_every_exponent(rng, dtype, ndim):
    info = np.finfo(dtype)
    least = info.minexp - info.nmant if ON_X86 else info.minexp + info.bits + 8
    exponents = np.arange(least, info.maxexp).repeat(4**ndim).reshape(-1, *[4] * (ndim - 1))
    for spread in (1, 8, 80) if ON_X86 else (1, 8):
        fractions = rng.choice([-1, 1], exponents.shape) * rng.uniform(0.5, 1, exponents.shape)
        values = np.ldexp(fractions, exponents - rng.integers(spread, size=exponents.shape))
        for block_size in (4**ndim, block_sizes(dtype, ndim)[-1]):
            assert_stream_is_zfpys(values.astype(dtype), block_size)


@each_type
@each_ndim
@pytest.mark.skipif(
    not ON_X86 or platform.libc_ver()[0] != "glibc", reason="only on x86-64 with glibc"
)
def test_flushing_subnormals_changes_nothing(rng, dtype, ndim):
    values, block_size = awkward_blocks(rng, dtype, ndim), block_sizes(dtype, ndim)[-1]
    expected, subnormal = encoded(values, block_size), np.finfo(dtype).smallest_subnormal
    libm, usual = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(usual)
    flush_to_zero, denormals_are_zero = 1 << 15, 1 << 6
    libm.fesetenv((ctypes.c_uint32 * 8)(*usual[:7], usual[7] | flush_to_zero | denormals_are_zero))
    try:
        doubled, stream = subnormal + subnormal, encoded(values, block_size)
    finally:
        libm.fesetenv(usual)
    assert doubled == 0
    assert stream == expected


@pytest.mark.parametrize(
    ("shape", "dtype", "block_size"),
    [
        ((8,), "i4", 4),
        ((8,), np.dtype("f4").newbyteorder(), 4),
        ((), "f4", 2),
        ((4, 4, 4, 4), "f4", 4),
        ((8,), "f4", 1),
        ((8,), "f4", 16),
        ((0, 4), "f8", 4),
        ((2**16, 2**16), "f8", 4),
    ],
)
def test_what_the_kernel_cannot_encode_is_refused(shape, dtype, block_size):
    with pytest.raises(ValueError, match="the ZFP kernel"):
        _zfp_kernel.launch_for(shape, np.dtype(dtype), block_size)


@pytest.fixture(scope="module")
def nvrtc():
    folders = pytest.importorskip("nvidia.cu13", reason="needs nvidia-cuda-nvrtc").__path__
    for folder in folders:
        for library in Path(folder).glob("lib/libnvrtc.so.*"):
            return ctypes.CDLL(str(library))
    pytest.skip("needs nvidia-cuda-nvrtc")


def cubin_and_log(nvrtc, source, options):
    program = ctypes.c_void_p()

    def fetch(name):
        size = ctypes.c_size_t()
        assert getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size)) == 0
        buffer = ctypes.create_string_buffer(size.value)
        assert getattr(nvrtc, f"nvrtcGet{name}")(program, buffer) == 0
        return buffer.raw

    handle = ctypes.byref(program)
    assert nvrtc.nvrtcCreateProgram(handle, source.encode(), b"kernel.cu", 0, None, None) == 0
    try:
        words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
        status = nvrtc.nvrtcCompileProgram(program, len(words), words)
        log = fetch("ProgramLog").decode()
        assert status == 0, log
        return fetch("CUBIN"), log
    finally:
        nvrtc.nvrtcDestroyProgram(handle)


@each_type
@each_ndim
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_nvrtc_compiles_it_without_local_memory(nvrtc, dtype, ndim, architecture):
    options = (*_zfp_kernel.OPTIONS, *CUPY_OPTIONS, f"-arch={architecture}", "--ptxas-options=-v")
    cubin, log = cubin_and_log(nvrtc, _zfp_kernel.source(dtype, ndim), options)
    assert cubin.startswith(b"\x7fELF")
    assert f"entry function '{_zfp_kernel.NAME}'" in log
    assert "warning" not in log
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", log)) == {"0"}, log

"""Sample arrays and comparisons that many tests share."""

import contextlib
import math
import resource
import sys
from pathlib import Path

import numpy as np
import pytest

import bp5

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only on Linux")
linux_calls_only = pytest.mark.skipif(
    bp5._core.system_flavour != "Linux", reason="only on Linux, and not with BP5_PORTABLE"
)

NATIVE_DTYPES = [
    np.dtype(code)
    for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "g", "c8", "c16"]
]
DTYPES = [*NATIVE_DTYPES, np.dtype(bool), np.dtype("f2")]


def sample(shape, dtype="f8", seed=0):
    """Reproducible values that use every byte of an integer and hold no NaN."""
    dtype = np.dtype(dtype)
    random = np.random.default_rng(seed)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    values = np.asarray(random.normal(size=shape))
    if dtype.kind == "c":
        values = values + 1j * random.normal(size=shape)
    return np.asarray(values, dtype)


def counting(*shape):
    """0.0, 1.0, ... in the given shape."""
    return np.arange(math.prod(shape), dtype="f8").reshape(shape)


def box(start, shape):
    return tuple(slice(first, first + n) for first, n in zip(start, shape, strict=True))


def assert_same(found, wanted, what=""):
    """Values, shape and dtype all agree."""
    np.testing.assert_array_equal(found, wanted, err_msg=what, strict=True)


def write_steps(path, *steps, **options):
    """Write one step for each mapping of names to values."""
    with bp5.open(path, "w", **options) as out:
        for variables in steps:
            with out.step() as step:
                for name, value in variables.items():
                    step[name] = value


def write_tiled(path, values, tile, mode="w"):
    """Write `values` as the variable "a", in blocks of at most the shape `tile`."""
    counts = [-(-extent // n) for extent, n in zip(values.shape, tile, strict=True)]
    with bp5.open(path, mode) as out, out.step() as step:
        for position in np.ndindex(*counts):
            start = tuple(i * n for i, n in zip(position, tile, strict=True))
            step.put("a", values[box(start, tile)], shape=values.shape, start=start)


def read_steps(path):
    """The values of every variable, as one dict for each step."""
    with bp5.open(path) as run:
        return [{name: array[...].tolist() for name, array in step.items()} for step in run.steps]


def io_counter(name):
    """Bytes that this process has read ("rchar") or written ("wchar")."""
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counters[name])


@contextlib.contextmanager
def file_size_limit(size):
    """Python ignores SIGXFSZ, so a write beyond the limit fails as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)

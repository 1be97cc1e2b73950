"""What an asynchronous writer leaves in the page cache."""

import ctypes
import os
import time

import numpy as np
import pytest

import bp5

MIB = 2**20


def is_cached(file, position):
    page, flag = np.memmap(file, "u1", "r", position, 1), ctypes.c_uint8()
    address, length = ctypes.c_void_p(page.ctypes.data), ctypes.c_size_t(1)
    assert ctypes.CDLL(None).mincore(address, length, ctypes.byref(flag)) == 0
    return bool(flag.value & 1)


@pytest.fixture(autouse=True)
def _needs_a_disk(tmp_path):
    with (probe := tmp_path / "probe").open("wb", buffering=0) as stream:
        stream.write(bytes(MIB))
        os.fsync(stream.fileno())
        os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if is_cached(probe, 0):
        pytest.skip("this file system keeps its pages")


def cached_after_writing(path, write_behind):
    """Whether older data is cached, and whether the last 256 MiB are."""
    values = np.arange(MIB)
    options = {"async_write": True, "durable": True, "write_behind": write_behind}
    with bp5.open(path, "w", **options) as out:
        with out.step() as step:
            for _ in range(36):
                step.put("a", values, shape=bp5.LOCAL, copy=False)
        for n in range(5):
            out.wait()
            time.sleep(0.05)  # The background is idle.
            with out.step() as step:
                step["n"] = n
    cached = is_cached(path / "data.0", 8 * MIB), is_cached(path / "data.0", 40 * MIB)
    with bp5.open(path) as run:
        assert all(np.array_equal(block[...], values) for block in run.steps[0]["a"].blocks)
    return cached


@pytest.mark.parametrize("write_behind", [True, False])
def test_only_older_data_leaves_the_cache(path, write_behind):
    # The kernel may drop a clean page of its own accord, but seldom does.
    trials = (cached_after_writing(path, write_behind) for _ in range(3))
    assert (not write_behind, True) in trials

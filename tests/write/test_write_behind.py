"""The hints about the page cache that an asynchronous writer gives the kernel.

What the kernel makes of them is its own affair. `cpp/tests/` covers their order in longer runs.
"""

import os
import shlex
import shutil
import sys

import numpy as np

import bp5
from support import TESTS
from support.arrays import linux_calls_only
from support.processes import run_process

MIB = 2**20

WRITE_288_MIB_TWICE = """
import ctypes, time, numpy as np, bp5

values = np.arange(2**20)
with (
    bp5.open("off.bp", "w", async_write=True, write_behind=False) as off,
    bp5.open("on.bp", "w", async_write=True) as on,
):
    for out in (off, on):
        with out.step() as step:
            for _ in range(36):
                step.put("a", values, shape=bp5.LOCAL, copy=False)
        out.wait()
    while ctypes.CDLL(None).flush_count() < 8:  # Only an idle background flushes.
        time.sleep(0.001)
    for out in (off, on):
        with out.step() as step:
            step["b"] = values[:9]
"""


@linux_calls_only
def test_all_but_the_last_256_mib_are_flushed_and_released(tmp_path):
    compiler, library = shlex.split(os.environ.get("CXX", "c++")), tmp_path / "hints.so"
    run_process([*compiler, "-shared", "-fPIC", TESTS / "support/cache_hints.cpp", "-o", library])
    try:
        command, preload = [sys.executable, "-c", WRITE_288_MIB_TWICE], {"LD_PRELOAD": str(library)}
        hints = run_process(command, cwd=tmp_path, env=preload, timeout=50).splitlines()
        inode = (tmp_path / "on.bp/data.0").stat().st_ino
        flushes = [f"flush {inode} {at * MIB} {4 * MIB}" for at in range(0, 32, 4)]
        assert hints == [*flushes, f"release {inode} 0 {32 * MIB}"]
        with bp5.open(tmp_path / "on.bp") as run:
            is_whole = [np.array_equal(b[...], np.arange(MIB)) for b in run.steps[0]["a"].blocks]
        assert is_whole == [True] * 36
    finally:
        for name in ("on.bp", "off.bp"):
            shutil.rmtree(tmp_path / name, ignore_errors=True)

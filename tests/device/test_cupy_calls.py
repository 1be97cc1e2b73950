"""The code that calls CuPy, which the simulator leaves out, on a stand-in for CuPy."""

import sys

import pytest

from support import TESTS
from support.processes import run_process

PRELUDE = """
import sys, warnings, cupy, numpy as np, bp5
values = np.random.default_rng(0).normal(size=(40, 30))
cupy.cuda.runtime.setDevice(1)
array = cupy.asarray(values, order="F")
"""


def with_stand_in(*arguments):
    paths = f"{TESTS / 'support/cupy_stand_in'}:{TESTS}"
    variables = {"NUMBA_ENABLE_CUDASIM": "0", "PYTHONPATH": paths}
    return run_process([sys.executable, *arguments], env=variables, timeout=280)


def test_the_device_tests_pass():
    files = [
        TESTS / f"device/test_device_{n}.py" for n in ("writing", "reading", "zfp", "subnormals")
    ]
    # The stand-in has no pinned memory, and its memory is the host's.
    chosen = "not reach_pinned_memory and not host_memory"
    with_stand_in("-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen, *files)


@pytest.mark.parametrize("codec", ["None", "'blosc'", "bp5.Zfp(rate=32)"])
def test_background_threads_touch_only_the_arrays_device(path, codec):
    code = f"""{PRELUDE}
with bp5.open(sys.argv[1], "w", async_write=True, threads=2, compression={codec}) as out:
    with out.step() as step:
        step.put("a", array, copy=False)
back = cupy.asarray(0 * values)
bp5.open(sys.argv[1]).steps[0]["a"].read_async(out=back).result()
print(np.allclose(back.get(), values), cupy.contexts)
"""
    assert with_stand_in("-c", code, path) == "True {1}\n"


def test_the_callers_device_stays_current_and_a_compiler_error_is_one_warning(path):
    code = f"""{PRELUDE}
cupy.compiler_error = "no such architecture"
cupy.cuda.runtime.setDevice(0)
with warnings.catch_warnings(record=True, action="always") as warned:
    with bp5.open(sys.argv[1], "w", compression=bp5.Zfp(rate=32)) as out, out.step() as step:
        step["a"] = step["b"] = array
print(cupy.cuda.runtime.getDevice(), np.allclose(bp5.open(sys.argv[1])["b"][0], values))
print(*(warning.message for warning in warned))
"""
    assert with_stand_in("-c", code, path).splitlines() == [
        "0 True",
        "the ZFP kernel does not compile, so the host compresses: no such architecture",
    ]

"""Large blocks, long runs, many subfiles and a light import. Costs are counted, never timed."""

import shutil
import struct
import sys
from pathlib import Path

import numpy as np

import bp5
from support.arrays import assert_same, io_counter, linux_only, write_steps


def give_each_step_a_subfile(path, count):
    """Put a writer map before each step record, and copy the payload to the subfile it names."""
    index = (path / "md.idx").read_bytes()
    rewritten, position, subfile = bytearray(index[:64]), 64, 0
    while position < len(index):
        kind, length = struct.unpack_from("<cQ", index, position)
        if kind == b"s":
            rewritten += struct.pack("<c5Q", b"w", 32, 1, 0, count, subfile)
            rewritten += index[position : position + 9 + length]
            subfile += 1
        position += 9 + length
    (path / "md.idx").write_bytes(rewritten)
    for subfile in range(1, count):
        shutil.copy(path / "data.0", path / f"data.{subfile}")


def test_a_block_over_2_gib(path):
    values = np.zeros(2**31 + 16, "u1")  # Untouched pages take no memory.
    values[-32:] = np.arange(1, 33)
    try:
        write_steps(path, {"a": values, "after": [7]})
        with bp5.open(path) as run:
            assert_same(run["a"][0, -32:], values[-32:])
            assert run.steps[0]["a"].minmax == (0, 32)
            assert run["after"][0].tolist() == [7]
    finally:
        shutil.rmtree(path, ignore_errors=True)


def test_300_subfiles_with_64_descriptors(path, python, adios2):
    adios2("write_counting", path, 300)  # bp5's own steps would notice the rewritten index.
    give_each_step_a_subfile(path, 300)
    code = """if True:
        import resource, sys, bp5
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        with bp5.open(sys.argv[1]) as run:
            print(run["a"][:].tolist())
    """
    assert python(code, path).strip() == str([[n, n] for n in range(300)])


@linux_only
def test_closing_releases_every_descriptor(path):
    before = set(Path("/proc/self/fd").iterdir())
    write_steps(path, {"a": [1]})
    with bp5.open(path) as run:
        run["a"][:]
    assert set(Path("/proc/self/fd").iterdir()) <= before


@linux_only
def test_late_steps_cost_what_early_ones_do(path):
    written = []
    with bp5.open(path, "w") as out:
        for n in range(20_000):
            if n in (100, 200, 19_800, 19_900):
                written.append(io_counter("wchar"))
            with out.step() as step:
                step["a"] = np.full(4, n)
    assert written[3] - written[2] <= 1.1 * (written[1] - written[0])

    before = io_counter("rchar")
    with bp5.open(path) as run:
        assert run.steps[-1]["a"][...].tolist() == [19_999] * 4
        beyond_index = io_counter("rchar") - before - (path / "md.idx").stat().st_size
        assert beyond_index < (path / "md.0").stat().st_size / 10
        assert [step["a"][0] for step in run.steps] == list(range(20_000))


@linux_only
def test_a_small_selection_reads_little(path):
    write_steps(path, {"a": np.ones((2000, 2000))})
    with bp5.open(path) as run:
        array = run.steps[0]["a"]
        before = io_counter("rchar")
        assert array[[0, 1999]].sum() + array[::1000].sum() == 8000
        assert io_counter("rchar") - before < 32_000_000 / 8


@linux_only
def test_no_layout_needs_a_copy_of_the_array(path, python):
    code = """if True:
        import re, sys, numpy as np, bp5
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        a = np.ones((3000, 3000))
        views = [a, a.T, a[1:-1, 1:-1], a[::-1], a.view(">f8"), a.view("f2")[:, ::2]]
        before = peak()
        with bp5.open(sys.argv[1], "w") as out, out.step() as step:
            for number, view in enumerate(views):
                step[str(number)] = view
        print(peak() - before)
    """
    extra_kib = int(python(code, path))
    shutil.rmtree(path)
    assert extra_kib < 32 * 1024


def test_import_loads_only_numpy_and_the_standard_library(python):
    code = """if True:
        import sys, numpy
        before = set(sys.modules)
        import bp5
        print(*{name.partition(".")[0] for name in set(sys.modules) - before})
    """
    assert set(python(code).split()) - sys.stdlib_module_names - {"numpy"} == {"bp5"}

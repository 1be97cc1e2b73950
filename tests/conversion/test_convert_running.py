"""How a conversion runs: safely, within its memory, behind a writer, and on several ranks."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from functools import partial

import h5py
import numpy as np
import pytest
import zarr

import bp5
from support.arrays import assert_same, counting, linux_only, write_steps, write_tiled
from support.conversion_checks import assert_same_dataset, assert_tree_holds, opened, values_of

SUFFIXES = ["h5", "zarr", "nc", "bp"]


def first_step(target, name):
    if target.suffix == ".bp":
        with bp5.open(target) as run:
            return run[name][0]
    with opened(target) as tree:
        return tree[name][0]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_only_force_replaces_and_a_failure_changes_nothing(path, tmp_path, suffix):
    target = tmp_path / f"out.{suffix}"
    write_steps(path, {"a": [1]})
    bp5.convert(path, target)
    write_steps(path, {"a": counting(2**15)}, {"a": counting(2**15)})
    with pytest.raises(FileExistsError):
        bp5.convert(path, target)
    os.truncate(path / "data.0", 3 * 2**17)
    for where in (target, tmp_path / f"new.{suffix}"):
        with pytest.raises(bp5.DamagedError):
            bp5.convert(path, where, force=True)
    assert sorted(tmp_path.iterdir()) == [target, path]
    assert first_step(target, "a").tolist() == [1]
    bp5.convert(path, target, force=True, steps=0)
    assert_same(first_step(target, "a"), counting(2**15))


@pytest.mark.parametrize("suffix", ["h5", "zarr"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_nothing(path, tmp_path, suffix, number):
    command = [sys.executable, "-m", "bp5", "convert", path, tmp_path / f"out.{suffix}"]
    with bp5.open(path, "w") as out:  # While it is open, following cannot end.
        with out.step() as step:
            step["a"] = np.random.default_rng(0).random((64, 256, 256))
        # A shell's background job would inherit an ignored SIGINT.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        command += ["--compression", "gzip", "--follow"]
        with subprocess.Popen(command, preexec_fn=heed) as process:
            while process.poll() is None and not any(tmp_path.glob("*.partial/new/*")):
                time.sleep(0.01)
            time.sleep(0.2)
            process.send_signal(number)
            try:
                process.wait(10)
            finally:
                process.kill()
    assert (process.returncode, list(tmp_path.iterdir())) == (128 + number, [path])


INTERRUPTED_EVERYWHERE = """
import faulthandler, itertools, signal, sys, threading
import bp5
signal.signal(signal.SIGINT, signal.default_int_handler)
faulthandler.dump_traceback_later(60, exit=True)
for point in itertools.count():
    calls = itertools.count()
    def interrupt(frame, event, _):
        is_locking = event == "c_return" and frame.f_code.co_filename == threading.__file__
        if is_locking and next(calls) == point:
            signal.raise_signal(signal.SIGINT)
    try:
        sys.setprofile(interrupt)
        bp5.convert(*sys.argv[1:])
        break
    except KeyboardInterrupt:
        assert threading.active_count() == 1
print(point, signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""


def test_ctrl_c_within_any_lock_of_the_workers_ends_the_conversion(path, tmp_path, python):
    write_steps(path, {name: counting(2**14) for name in "abc"})
    points, is_restored = python(INTERRUPTED_EVERYWHERE, path, tmp_path / "out.h5").split()
    assert (int(points) > 20, is_restored) == (True, "True")
    assert sorted(tmp_path.iterdir()) == [tmp_path / "out.h5", path]


CANNOT_WRITE = """
import gc, resource, sys
import bp5
for target in sys.argv[2:]:
    for compression in (None, "gzip"):
        for limit in (0, 1000, 10_000, 30_000):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            try:
                bp5.convert(sys.argv[1], target, compression=compression)
            except OSError as error:
                print(error.strerror)
            gc.collect()
"""


def test_a_write_that_hdf5_cannot_make_is_a_plain_error(path, tmp_path):
    values = np.random.default_rng(0).random((8, 500))
    write_steps(path, {f"v{n}": row for n, row in enumerate(values)})
    command = [sys.executable, "-c", CANNOT_WRITE, path, tmp_path / "o.h5", tmp_path / "o.nc"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout) == (0, "", "File too large\n" * 16)
    assert list(tmp_path.iterdir()) == [path]


def test_force_spares_what_is_no_idle_dataset(path, tmp_path):
    write_steps(path, {"a": 1})
    (tmp_path / "link.bp").symlink_to(path)
    for target in (path, tmp_path / "link.bp", path / "inner.bp", tmp_path):
        with pytest.raises(ValueError, match="the source"):
            bp5.convert(path, target, force=True, format="bp5")
    (notes := tmp_path / "folder.zarr").mkdir()
    (notes / "notes.txt").touch()
    with pytest.raises(FileExistsError, match=r"notes\.txt"):
        bp5.convert(path, notes, force=True)
    with bp5.open(tmp_path / "live.bp", "w") as live, pytest.raises(bp5.LockedError):
        bp5.convert(path, live.path, force=True)


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        ("out.txt", {}, "suffixes"),
        ("out.h5", {"format": "csv"}, "csv"),
        ("out.h5", {"compression": "zstd"}, "gzip, lzf"),
        ("out.zarr", {"compression": "gzip:99"}, "level"),
        ("out.bp", {"compression": "gzip:1"}, "blosc"),
        ("out.h5", {"chunks": [0]}, "positive"),
        ("out.h5", {"memory": 256}, "1 MiB"),
        ("out.h5", {"variables": "b*"}, "no variable matches"),
        ("out.bp", {"steps": "5:n"}, "none of the steps"),
        ("out_%T.h5", {}, "openPMD"),
    ],
)
def test_bad_options(path, tmp_path, target, options, cause):
    write_steps(path, {"a": [1, 2]})
    with pytest.raises(ValueError, match=cause):
        bp5.convert(path, tmp_path / target, **options)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("kind", ["hdf5", "zarr"])
def test_the_format_outranks_the_suffix(path, tmp_path, kind):
    write_steps(path, {"a": [1, 2]})
    assert bp5.convert(path, tmp_path / "odd.bp", format=kind).format == kind
    assert not (tmp_path / "odd.bp/md.idx").exists()
    back = bp5.convert(tmp_path / "odd.bp", tmp_path / "back.bp").target
    assert_same_dataset(back, path, blocks=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_overlaps_are_reported_and_the_later_block_wins(path, tmp_path, suffix):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", [1, 1, 1], shape=(4,))
        step.put("a", [2, 2], shape=(4,), start=(2,))
    report = bp5.convert(path, tmp_path / f"out.{suffix}")
    assert [(f.step, f.variable) for f in report.inconsistencies] == [(0, "a")]
    assert first_step(report.target, "a").tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_memory_stays_within_the_budget(path, tmp_path, suffix):
    values, budget, fractions = counting(37, 250, 333), 2**22, []
    write_tiled(path, values, (37, 200, 333))
    bp5.convert(path, tmp_path / f"loads-the-library.{suffix}")
    tracemalloc.start()
    report = bp5.convert(
        path,
        tmp_path / f"out.{suffix}",
        memory=budget,
        progress=lambda done, total: fractions.append(done / total),
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert budget / 8 < peak < budget < values.nbytes / 5
    assert_same(first_step(report.target, "a"), values)
    assert (fractions, fractions[-1]) == (sorted(fractions), pytest.approx(1))
    assert len(fractions) > 10


RISE_OF_RESIDENT_SIZE = """
import os, re, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # Each thread has a cost of its own.
from pathlib import Path
import bp5

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

source, target, budget = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
bp5.convert(source.with_stem("small"), target.with_stem("loads-the-library"))
Path("/proc/self/clear_refs").write_text("5")  # The peak starts anew.
before = peak()
bp5.convert(source, target, memory=budget)
print(peak() - before)
"""


@pytest.fixture(scope="module")
def large_source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    write_tiled(folder / "small.bp", counting(5, 25, 33), (5, 20, 33))
    write_tiled(folder / "large.bp", counting(37, 1000, 333), (37, 800, 333))  # 94 MiB.
    yield folder / "large.bp"
    shutil.rmtree(folder)


@linux_only
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_resident_size_follows_the_budget(large_source, python, suffix):
    """Unlike tracemalloc, this sees the core's memory and HDF5's."""
    target, budget = large_source.with_name(f"out.{suffix}"), 16 * 2**20
    overhead = 8 * 2**20  # Threads, buffers and the allocator, which the budget leaves out.
    rise = int(python(RISE_OF_RESIDENT_SIZE, large_source, target, budget))
    assert budget / 8 < rise < budget + overhead
    assert_same(first_step(target, "a"), counting(37, 1000, 333))


@pytest.mark.parametrize("kind", ["h5", "zarr", "struct"])
def test_reading_a_tree_stays_within_the_budget(path, tmp_path, kind):
    values, budget = counting(37, 250, 333).astype("f8"), 2**23
    source = tmp_path / ("in.zarr" if kind == "zarr" else "in.h5")
    if kind == "zarr":
        zarr.create_group(source).create_array("a", data=values, chunks=(5, 60, 70))
    else:
        with h5py.File(source, "w") as file:
            file["a"] = values if kind == "h5" else np.rec.fromarrays([values > 99, values])
    bp5.convert(source, tmp_path / "loads-the-library.bp")
    tracemalloc.start()
    bp5.convert(source, path, memory=budget)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert budget / 8 < peak < budget
    assert_same(first_step(path, "a/f1" if kind == "struct" else "a"), values)


def test_a_small_dataset_converts_in_an_exit_handler(path, tmp_path, python):
    write_steps(path, {"a": [1, 2]})
    code = "import atexit, sys, bp5; atexit.register(bp5.convert, *sys.argv[1:])"
    python(code, path, tmp_path / "out.bp")
    assert first_step(tmp_path / "out.bp", "a").tolist() == [1, 2]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_following_converts_each_step_before_the_next_is_written(path, tmp_path, suffix):
    converted = threading.Semaphore(0)
    out, waited, seen = bp5.open(path, "w"), [], set()

    def simulate():
        with out:
            for n in range(5):
                with out.step() as step:
                    step["n"], step["a"], step["b"] = n, counting(3, 2) + n, counting(3, 2) - n
                    step["changes_later"] = counting(2 + n // 2)
                    step.put("holes", [n + 1], shape=(5,), start=(n,))
                    if n > 1:
                        step["n/late"] = f"text {n}"
                waited.append(converted.acquire(timeout=30))

    def progress(done, total):
        if round(done, 6) == total and total not in seen:
            seen.add(total)
            converted.release()

    (writer := threading.Thread(target=simulate)).start()
    report = bp5.convert(path, tmp_path / f"out.{suffix}", follow=True, progress=progress)
    writer.join()
    assert (waited, report.steps) == ([True] * 5, list(range(5)))
    if suffix == "bp":
        assert_same_dataset(report.target, path, blocks=True)
    else:
        assert_tree_holds(path, report)


def test_a_timeout_ends_following_with_a_remark(path, tmp_path):
    with bp5.open(path, "w") as out:
        with out.step() as step:
            step["n"] = 1
        report = bp5.convert(path, tmp_path / "out.h5", follow=True, timeout=0.05)
    assert report.steps == [0]
    assert "no new step" in report.findings[0].message


ON_RANKS = """
import os, sys
from pathlib import Path
from mpi4py import MPI
import bp5
from bp5.cli import main

folder, comm = Path(sys.argv[1]), MPI.COMM_WORLD
for suffix in ("h5", "zarr", "bp"):
    try:
        main(["convert", str(folder / "run.bp"), str(folder / f"two.{suffix}"), "--memory=1MiB"])
    except SystemExit as ended:
        assert not ended.code
    try:
        bp5.convert(folder / "cut.bp", folder / f"failed.{suffix}", comm=comm, memory=2**20)
        sys.exit("a cut dataset was converted")
    except (bp5.DamagedError, bp5.AbortedError):
        pass
writes = []
bp5.convert(folder / "run.bp", folder / "shared.zarr", comm=comm, memory=2**20, follow=True,
            progress=lambda done, total: writes.append(done))
assert len(writes) > 3
"""


def test_one_and_two_ranks_give_the_same(path, tmp_path, mpirun):
    with bp5.open(path, "w") as out, out.step() as step:
        step["n"], step["a"] = 5, np.arange(8)
        for k in range(4):
            step.put("big", counting(100, 500) + k, shape=(250, 500), start=(50 * k, 0))
            step.put("local", counting(20_000) + k, shape=bp5.LOCAL)
    write_steps(tmp_path / "cut.bp", {"a": counting(2**17)})
    os.truncate(tmp_path / "cut.bp/data.0", 2**20 - 2**10)
    (script := tmp_path / "script.py").write_text(ON_RANKS)
    assert mpirun(2, script, tmp_path).count("1 step") == 3
    assert not list(tmp_path.glob("failed*"))
    for name in ("two.h5", "two.zarr", "shared.zarr"):
        one = bp5.convert(path, tmp_path / f"one-{name}").target
        with opened(one) as serial, opened(tmp_path / name) as parallel:
            assert (parallel["n"][0], parallel["a"][0].tolist()) == (5, list(range(8)))
            for key in ("n", "a", "big", "local/0/3"):
                assert_same(values_of(parallel[key]), values_of(serial[key]))
    assert_same_dataset(tmp_path / "two.bp", path, blocks=False)
    assert (tmp_path / "two.bp/data.1").stat().st_size > 2**19


def test_the_command(path, tmp_path, cli):
    write_steps(path, *({"a": counting(4, 4) + n, "a/b": n, "c": n} for n in range(5)))
    target = tmp_path / "my out.h5"
    options = ["--steps", "1:n:2", "-v", "a*", "--chunks", "2,4", "--compression", "gzip"]
    printed = cli("convert", f"{path}/", target, *options, "--memory", "1.5G")
    assert printed.status == 0
    assert printed.out.startswith(f"{target}: 2 steps")
    assert printed.err == "renamed: 'a' to 'a_1'\n"
    with opened(target) as tree:
        assert (list(tree), tree["a/b"][:].tolist()) == (["a", "a_1"], [1, 3])
        assert (tree["a_1"].chunks, tree["a_1"].compression) == ((1, 2, 4), "gzip")
    cli("convert", path, target).assert_error("exists")
    cli("convert", path, target, "-f", "--memory", "much").assert_error("much")
    cli("convert", path, target, "-f", "--chunks", "2;2").assert_error("2;2")
    assert cli("convert", path, target, "--force").status == 0


def test_the_command_loads_only_what_it_needs(path, tmp_path, python):
    write_steps(path, {"a": 1})
    code = """
import atexit, sys
from bp5.cli import main
atexit.register(lambda: print(*sys.modules))
main(["convert", *sys.argv[1:]])
"""
    loaded = set(python(code, path, tmp_path / "out.h5").split())
    assert "h5py" in loaded
    assert not loaded & {"mpi4py", "zarr", "h5netcdf", "bp5.openpmd", "rich"}


@pytest.mark.parametrize("name", ["plain.bp", "series.bp", "series_%T.bp"])
@pytest.mark.parametrize("suffix", ["h5", "bp"])
def test_damage_is_noticed_in_a_tile_that_two_pieces_share(tmp_path, name, suffix):
    values = counting(3, 20_000).astype("f8")  # Under the budget below, each row is a piece.
    if name == "plain.bp":
        write_steps(tmp_path / name, {"a": values})
    else:
        with bp5.Series(tmp_path / name, "w") as series:
            component = series.iterations[0].meshes["E"]["x"]
            component.reset_dataset(bp5.openpmd.Dataset(values.dtype, values.shape))
            component.store_chunk(values)
    (subfile,) = tmp_path.glob("*/data.0")
    stored = bytearray(subfile.read_bytes())
    stored[stored.index(values[1, :2].tobytes())] ^= 1
    subfile.write_bytes(stored)
    with pytest.raises(bp5.DamagedError, match="checksum"):
        bp5.convert(tmp_path / name, tmp_path / f"out.{suffix}", memory=2**20)

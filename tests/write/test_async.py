"""Asynchronous writing and reading in one process."""

import concurrent.futures
import contextlib
import errno
import gc
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest

import bp5
from bp5._tasks import operation as _operation
from programs.mpi_async import SCENARIOS
from support import PROGRAMS
from support.arrays import assert_same, counting, file_size_limit, read_steps, write_steps
from support.background import add, held_up
from support.counted_steps import files_but_generation
from support.model import write_plan
from support.plans import PLANS
from support.scenarios import Outcomes


@pytest.mark.parametrize("name", PLANS)
@pytest.mark.parametrize(
    "options", [{}, {"async_memory": "100KB", "give_way": False}, {"compression": "blosc"}], ids=str
)
def test_the_files_are_those_of_a_synchronous_run(tmp_path, name, options):
    plan = PLANS[name](1)
    write_plan(tmp_path / "plain.bp", plan, **options)
    write_plan(tmp_path / "async.bp", plan, async_write=True, **options)
    wanted = files_but_generation(tmp_path / "plain.bp")
    assert files_but_generation(tmp_path / "async.bp") == wanted


def test_nothing_touches_the_disk_on_the_callers_thread(path, monkeypatch):
    monkeypatch.setenv("BP5_ASYNC", "1")
    buffer = np.zeros(100_000)
    with held_up(path):
        out = bp5.open(path, "w")
        for n in range(3):
            buffer[:] = n
            add(out, buffer)
        closing = out.close(wait=False)
        assert not path.exists()
        assert not closing.done()
    assert [step["a"][-1] for step in read_steps(path)] == [0, 1, 2]  # In program order.
    assert closing.done()


def test_a_full_pool_blocks(path):
    with held_up(path) as gate, bp5.open(path, "w", async_write=True, async_memory="1MB") as out:
        add(out, np.zeros(100_000))
        threading.Timer(0.05, gate.set).start()
        add(out, np.ones(100_000))
        assert gate.is_set()
    assert [step["a"][0] for step in read_steps(path)] == [0, 1]


def test_lent_temporaries_live_until_their_step_is_written(path):
    with bp5.open(path, "w", async_write=True, async_memory="1MB") as out:
        with held_up(path):
            with out.step() as step:
                for n in (1, 2, 3):
                    last = weakref.ref(values := np.full(10**6, float(n)))
                    step.put(f"a{n}", values, copy=False)
            del values
            gc.collect()
            assert last() is not None
        out.wait()
        assert last() is None
    with bp5.open(path) as run:
        assert [run[name].minmax for name in run] == [(1, 1), (2, 2), (3, 3)]


def test_bad_puts_are_refused_at_once_and_an_aborted_step_leaves_nothing(path):
    with bp5.open(path, "w", async_write=True) as out:
        add(out, [1.0])
        with out.step() as step:
            with pytest.raises(TypeError, match="has the dtype float64"):
                step["a"] = [1]
            with pytest.raises(ValueError, match="outside the shape"):
                step.put("a", [2.0], shape=1, start=1)
            step["a"] = [2.0]
        with pytest.raises(ZeroDivisionError), out.step() as step:  # noqa: PT012
            step["a"] = [3.0]
            raise ZeroDivisionError
        with out.step() as step:
            step["b"] = 4
    assert read_steps(path) == [{"a": [1]}, {"a": [2]}, {"b": 4}]


def test_a_failure_cancels_later_steps_and_is_raised_once(path):
    with file_size_limit(2**22), bp5.open(path, "w", async_write=True) as out:
        with held_up(path):
            good, bad, later = add(out, [0.0]), add(out, np.ones(10**6)), add(out, [2.0])
        concurrent.futures.wait([good, bad, later])
        assert later.cancelled()
        with pytest.raises(OSError, match="too large") as caught:
            out.step()
        assert caught.value.errno == errno.EFBIG
        assert out.step_count == 1
        add(out, [3.0])
    assert read_steps(path) == [{"a": [0]}, {"a": [3]}]


@pytest.mark.parametrize("call", ["wait", "close"])
def test_the_next_wait_or_close_raises(path, call):
    with file_size_limit(2**22), bp5.open(path, "w", async_write=True) as out:
        add(out, np.ones(10**6))
        with pytest.raises(OSError, match="too large"):
            getattr(out, call)()


def test_a_failed_opening_is_raised(path):
    write_steps(path, {"a": 1})
    with pytest.raises(FileExistsError), bp5.open(path, "x", async_write=True) as out:
        add(out, 2)
    assert read_steps(path) == [{"a": 1}]


def test_what_only_the_dataset_knows_fails_the_step(path):
    write_steps(path, {"a": 1})
    out = bp5.open(path, "a", async_write=True)
    assert isinstance(add(out, 2.5).exception(), TypeError)
    add(out, 3)
    out.close()
    assert read_steps(path) == [{"a": 1}, {"a": 3}]


def test_an_event_set_counts_waits_and_cancels(path):
    with bp5.EventSet() as events:
        with held_up(path):
            with bp5.open(path, "w", events=events) as out:
                steps = [add(out, n) for n in range(3)]
            assert [operation.kind for operation in events] == ["open", *["step"] * 3, "close"]
            assert not events.test()
            assert not events.wait(0.01)
            assert steps[1].cancel()
            assert events.count == 4
            opening = events.open(path)
        assert events.wait()
        assert events.count == 0
        with opening.result() as run:
            assert events.read(run["a"]).result().tolist() == [0, 2]
    assert isinstance(steps[0], concurrent.futures.Future)
    assert not steps[0].cancel()


def test_cancelling_a_set_still_closes(path):
    with bp5.EventSet() as events, held_up(path):
        with bp5.open(path, "w", events=events) as out:
            add(out, 1)
        assert events.cancel() == 1
    with bp5.open(path) as run:
        assert (len(run.steps), run.refresh()) == (0, "closed")


def test_an_event_set_describes_a_failure_and_refuses_work_until_it_is_seen(path):
    write_steps(path, {"a": [1, 2]})
    events, before = bp5.EventSet(), time.time()
    with bp5.open(path) as run:
        operation, line = events.read(run["a"], (0, 7)), sys._getframe().f_lineno
        concurrent.futures.wait([operation])
        assert events.failures == [operation]
        assert (operation.kind, operation.filename, operation.line) == ("read", __file__, line)
        assert operation.arguments == {"path": str(path), "name": "a", "index": (0, 7)}
        assert before <= operation.issued_at <= operation.finished_at
        with pytest.raises(IndexError, match=f"operation {operation.number}, read"):
            events.read(run["a"])
        assert events.read(run["a"], (0, 1)).result() == 2
        assert events.wait()


def run_script(tmp_path, body):
    code = f"import resource, numpy as np, bp5\n{body}"
    return subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )


FORGETFUL = """
out = bp5.open("run.bp", "w", async_write=True)
with out.step() as step:
    step["a"] = np.ones(10**6)
"""


def test_exit_finishes_the_work(tmp_path, path):
    done = run_script(tmp_path, FORGETFUL)
    assert (done.returncode, done.stderr) == (0, "")
    with bp5.open(path) as run:
        assert (run["a"].shape, run.refresh()) == ((1, 10**6), "closed")


@pytest.mark.parametrize("ending", ["", "del out, step", "out.close(wait=False)"])
def test_a_failure_is_not_lost_at_exit(tmp_path, ending):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))"
    done = run_script(tmp_path, limit + FORGETFUL + ending)
    assert done.returncode == 1
    assert done.stderr.count("File too large") == 1
    assert "step(path=" in done.stderr


def test_prefetching(path):
    values = counting(6, 40, 50)
    write_steps(path, *({"a": a, "n": n} if n % 3 else {"n": n} for n, a in enumerate(values)))
    with bp5.open(path, steps="1:n") as run:
        for memory in (0, 20_000, "1GB"):
            found = list(run.prefetch({"a": np.s_[::2, 7], "n": ()}, memory))
            assert [step.index for step, _ in found] == [1, 2, 3, 4, 5]
            for step, read in found:
                assert read.pop("n") == step.index
                if step.index % 3:
                    assert_same(read.pop("a"), values[step.index, ::2, 7])
                assert not read
        with pytest.raises(KeyError, match="'b'"):
            run.prefetch(["b"])


def test_prefetching_keeps_within_its_memory(path, monkeypatch):
    write_steps(path, *[{"a": np.ones(1000)}] * 9)
    started, start = [], _operation.start
    monkeypatch.setattr(_operation, "start", lambda *a: started.append(a[2]["step"]) or start(*a))
    with bp5.open(path) as run:
        for step, _ in run.prefetch("a", memory=3 * 8000):
            assert started == list(range(1, min(step.index + 4, 9)))


def test_prefetching_raises_at_the_step_concerned(path):
    write_steps(path, {"a": [1, 2]}, {"a": [3, 4]}, {"a": [5]})
    with bp5.open(path) as run:
        steps = run.prefetch({"a": 1})
        assert [next(steps)[1]["a"] for _ in range(2)] == [2, 4]
        with pytest.raises(IndexError):
            next(steps)


@pytest.fixture(scope="module")
def outcomes(mpirun, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenarios")
    return Outcomes(mpirun, 3, PROGRAMS / "mpi_async.py", folder, SCENARIOS)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_on_three_ranks(outcomes, scenario):
    outcomes.assert_passed(scenario)


def test_lent_arrays_outlive_an_interrupted_commit(path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with bp5.open(path, "w", async_write=True) as out, held_up(path):
        monkeypatch.setattr(out._session.background, "watch_step", interrupt)
        with contextlib.suppress(KeyboardInterrupt), out.step() as step:
            lent = weakref.ref(values := np.ones(10**6))
            step.put("a", values, copy=False)
            del values
        gc.collect()
        assert lent() is not None
    assert read_steps(path)[0]["a"] == [1] * 10**6


def test_lent_arrays_do_not_pile_up(path):
    with held_up(path) as gate, bp5.open(path, "w", async_write=True, async_memory="1MB") as out:
        threading.Timer(0.05, gate.set).start()
        for _ in range(2):
            with out.step() as step:
                step.put("a", np.ones(10**6), copy=False)
        assert gate.is_set()


def test_a_block_that_a_tiny_pool_cannot_hold_waits_without_the_gil(path):
    options = {"async_write": True, "async_memory": "32KB"}
    with held_up(path) as gate, bp5.open(path, "w", **options) as out:
        threading.Timer(0.01, gate.set).start()
        add(out, np.ones(6000))
    assert read_steps(path) == [{"a": [1] * 6000}]


def test_a_worker_process_finishes_its_steps(tmp_path, path):
    worker = f"""
import multiprocessing, pathlib, time
def work():
    global out
    place = pathlib.Path("run.bp").absolute()
    bp5._tasks.operation.start(place, "pause", {{}}, lambda: time.sleep(0.1))
    exec({FORGETFUL!r}, globals())
import bp5._tasks.operation
multiprocessing.get_context("fork").Process(target=work).start()
"""
    done = run_script(tmp_path, worker)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(read_steps(path)) == 1


def test_a_forgotten_series_that_fails_sets_the_status(tmp_path):
    script = """
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
series = bp5.Series("run.bp", "w", async_write=True)
series.iterations[0].meshes["rho"] = np.ones(10**6)
"""
    done = run_script(tmp_path, script)
    assert done.returncode == 1
    assert "File too large" in done.stderr


def test_a_series_goes_on_after_a_lost_iteration(path):
    with file_size_limit(2**22), bp5.Series(path, "w", async_write=True) as series:
        for index in range(6):
            with contextlib.suppress(OSError), series.write_iterations()[index] as iteration:
                iteration.meshes["rho"] = np.full(10**6 if index == 2 else 4, float(index))
            _operation.wait_for(_operation.key_of(path))
    with bp5.Series(path) as series:
        found = {index: it.meshes["rho"][0] for index, it in series.iterations.items()}
    assert found == {0: 0, 1: 1, 4: 4, 5: 5}

"""Forked children, such as the workers of a data loader, and exits with threads at work."""

import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import bp5
from support.arrays import read_steps, write_steps

PRELUDE = """
import itertools, multiprocessing, os, signal, sys, threading, traceback
import numpy as np
import bp5
from support.background import add, held_up

def in_child(action):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        try:
            action()
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0, "the child hung"

def keep_doing(action):
    has_run = threading.Event()
    def repeat():
        for turn in itertools.count():
            action(turn)
            has_run.set()
    threading.Thread(target=repeat, daemon=True).start()
    has_run.wait()
"""


def command(script):
    return [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(script)]


def run(folder, script):
    """The script and its children must end well, and print no error."""
    done = subprocess.run(command(script), cwd=folder, capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_data_loader_reads_what_was_opened_before_the_fork(tmp_path, path):
    write_steps(path, *({"a": np.full(1000, n)} for n in range(6)), compression="bzip2")
    with bp5.Series(tmp_path / "s_%T.bp", "w") as series:
        for n in range(6):
            with series.iterations[n] as iteration:
                iteration.meshes["rho"] = np.full(4, 10.0 * n)
    script = """
        run, series = bp5.open("run.bp"), bp5.Series("s_%T.bp")
        def sample(n):
            return int(run["a"][n, 5] + series.iterations[n].meshes["rho"][1])
        keep_doing(lambda turn: run["a"][turn % 6])
        sample(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(sample, range(6)), sample(5))
        """
    assert run(tmp_path, script) == "[0, 11, 22, 33, 44, 55] 55\n"


def test_a_child_can_read_while_its_parent_looks_things_up(tmp_path, path):
    with bp5.open(path, "w") as out:
        for n in range(3):
            with out.step() as step:
                step.attrs["n"] = n
                for block in range(3000):
                    step.put("a", np.ones(1), shape=(3000,), start=(block,))
    script = """
        run = bp5.open("run.bp")
        def look(turn):
            step = run.steps[turn % 3]
            assert (step["a"][7], len(step["a"].blocks), step.attrs["n"]) == (1, 3000, turn % 3)
        keep_doing(look)
        keep_doing(lambda turn: run.steps[turn % 3]["a"])
        for turn in range(10):
            in_child(lambda: look(turn))
        """
    run(tmp_path, script)


def test_a_child_does_not_wait_for_its_parents_operations(tmp_path, path):
    write_steps(path, *({"a": [n]} for n in range(4)))
    script = """
        def go_on():
            assert reading.cancelled() and events.wait()
            assert [values["a"][0] for _, values in steps] == [1, 2, 3]
            assert run["a"].read_async(2).result() == [2]
            run.close()

        run, events = bp5.open("run.bp"), bp5.EventSet()
        with held_up(run.path):
            next(steps := run.prefetch("a"))
            reading = events.read(run["a"], 3)
            in_child(go_on)
        print(reading.result(), len(list(steps)))
        """
    assert run(tmp_path, script) == "[3] 3\n"


def test_a_child_does_not_wait_for_its_parents_import(tmp_path):
    (tmp_path / "slow.py").write_text("import __main__\n__main__.began.set()\n__main__.end.wait()")
    script = """
        from bp5._base.extras import load
        def try_loading():
            try:
                load("slow", "a codec")
            except ImportError as error:
                print(error, flush=True)

        began, end = threading.Event(), threading.Event()
        threading.Thread(target=try_loading).start()
        began.wait()
        in_child(try_loading)
        end.set()
        """
    assert "import it before forking" in run(tmp_path, script)


def test_a_child_leaves_its_parents_writers_alone(tmp_path):
    script = """
        def try_writing():
            try:
                step["b"] = 1
            except ValueError as error:
                print(error, flush=True)

        def fork_and_exit():
            if (child := os.fork()) == 0:
                signal.alarm(20)
                sys.exit()  # Through every `with` block.
            assert os.waitpid(child, 0)[1] == 0

        for n, is_async in enumerate([False, True]):
            with bp5.open(f"{n}.bp", "w", async_write=is_async) as out, out.step() as step:
                step["a"] = np.ones(100_000)
                in_child(try_writing)
                fork_and_exit()
                assert bp5.open(out.path).refresh() == "alive"
            with bp5.Series(f"s{n}_%T.bp", "w", async_write=is_async) as series:
                with series.iterations[0] as iteration:
                    iteration.meshes["a"] = np.ones(4)
                    fork_and_exit()
        """
    assert run(tmp_path, script).count("belongs to the process that opened it") == 2
    for n in range(2):
        assert read_steps(tmp_path / f"{n}.bp") == [{"a": [1] * 100_000}]
        with bp5.Series(tmp_path / f"s{n}_%T.bp") as series:
            assert series.iterations[0].meshes["a"][:].tolist() == [1] * 4


def test_the_locks_of_a_dead_writer_end_although_its_child_lives(tmp_path):
    script = """
        plain, queued = bp5.open("plain.bp", "w"), bp5.open("queued.bp", "w", async_write=True)
        queued.wait()
        series = bp5.Series("s_%T.bp", "w")
        series.iterations[0].close()
        if os.fork() == 0:
            print(flush=True)
            sys.stdin.read()
            os._exit(0)
        signal.raise_signal(signal.SIGKILL)
        """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command(script), cwd=tmp_path, **pipes) as writer:
        assert (writer.stdout.readline(), writer.wait()) == (b"\n", -signal.SIGKILL)
        for name in ("plain.bp", "queued.bp"):
            with bp5.open(tmp_path / name) as reader:
                assert reader.refresh() == "dead"
            bp5.open(tmp_path / name, "a").close()
        with bp5.Series(tmp_path / "s_%T.bp", bp5.openpmd.Access.read_linear) as series:
            assert len(list(series.read_iterations())) == 1


def test_exit_while_daemon_threads_read_and_write(tmp_path, path):
    write_steps(path, *[{"a": np.ones(2**16)}] * 2)
    write_steps(tmp_path / "packed.bp", *[{"a": np.ones(2**12)}] * 2, compression="bzip2")
    script = """
        from functools import partial
        def write(series, turn):
            with series.write_iterations()[turn] as iteration:
                iteration.meshes["a"] = np.ones(100)

        for run in map(bp5.open, ["run.bp", "packed.bp"]):
            keep_doing(lambda _, run=run: run["a"][...])
            keep_doing(lambda _, run=run: list(run.prefetch("a")))
        for n, options in enumerate([{}, {"async_write": True, "async_memory": "100KB"}]):
            out = bp5.open(f"{n}.bp", "w", compression="bzip2", **options)
            keep_doing(lambda turn, out=out: add(out, np.full(2**10, turn)))
            keep_doing(partial(write, bp5.Series(f"s{n}_%T.bp", "w", **options)))
        """
    done = subprocess.run(command(script), cwd=tmp_path, capture_output=True, timeout=100)
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False), done.stderr
    for n in range(2):
        with bp5.open(tmp_path / f"{n}.bp") as run:
            assert run.refresh() == "closed"
            assert run["a"][:, 0].tolist() == list(range(len(run.steps)))


def test_exit_while_daemon_threads_ask_the_system(tmp_path):
    script = """
        file = open("lock", "w")
        for _ in range(2):
            keep_doing(lambda _: bp5._core.is_lock_held(file.fileno()))
        print(bp5._core.is_lock_held(file.fileno()))
        """
    assert run(tmp_path, script) == "False\n"


@pytest.mark.parametrize(("presses", "status", "steps"), [(1, 0, 1), (2, 1, 0)])
def test_one_ctrl_c_at_exit_loses_no_step(tmp_path, path, presses, status, steps):
    script = f"""
        from bp5._tasks import operation
        gate, places, presses = threading.Event(), [], []

        def press(_, frame):
            places.append((frame.f_code, frame.f_lasti))
            if threading.main_thread().is_alive() or places[-3:] != places[-1:] * 3:
                return
            presses.append(places.clear())
            if len(presses) == 2:
                signal.setitimer(signal.ITIMER_REAL, 0)
            if len(presses) <= {presses}:
                raise KeyboardInterrupt
            gate.set()

        operation.start("run.bp", "gate", {{}}, gate.wait)
        out = bp5.open("run.bp", "w", async_write=True)
        add(out, 1)
        out.close(wait=False)
        signal.signal(signal.SIGALRM, press)
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        """
    done = subprocess.run(command(script), cwd=tmp_path, capture_output=True, timeout=100)
    assert (done.returncode, b"a further Ctrl-C" in done.stderr) == (status, True)
    assert (len(read_steps(path)) if path.exists() else 0) == steps

"""Ctrl-C ends every long wait, leaves no lock held, and costs no committed step."""

import bz2
import contextlib
import gc
import signal
import sys
import threading
import time
import types
import weakref

import numpy as np
import pytest

import bp5
from bp5 import _core
from bp5._codecs import bzip2
from bp5._tasks import operation
from support.arrays import read_steps, write_steps
from support.background import add, held_up

SMALL_POOL = {"async_write": True, "async_memory": "1MB"}


def interrupt():
    raise KeyboardInterrupt


@contextlib.contextmanager
def signal_when_stuck(handle=interrupt, after=None):
    """Calls `handle` from a signal handler, once the main thread has stopped within bp5."""
    places, is_over = [None], threading.Event()

    def look(_, frame):
        places.append((frame, frame.f_lasti) if frame else "postponed")
        if not is_over.is_set() and places[-3:] == [places[-1]] * 3:
            is_over.set()
            handle()

    def send():
        if after:
            after.wait(30)
        while not is_over.wait(0.005):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, look)
    (sender := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        is_over.set()
        sender.join()
        places.clear()
        signal.signal(signal.SIGINT, before)


@contextlib.contextmanager
def interrupted(after=None):
    with signal_when_stuck(after=after), pytest.raises(KeyboardInterrupt):
        yield


def firsts(path):
    return [step["a"][0] for step in read_steps(path)]


WAITS = {
    "full pool": lambda out: add(out, np.ones(100_000)),
    "block beyond the pool": lambda out: add(out, np.ones(200_000)),
    "wait": lambda out: out.wait(),
    "opening to read": lambda out: bp5.open(out.path),
    "opening to append": lambda out: bp5.open(out.path, "a"),
}


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait_and_writing_goes_on(path, wait):
    with bp5.open(path, "w", **SMALL_POOL) as out:
        with held_up(path):
            first = add(out, np.zeros(100_000))
            with interrupted():
                WAITS[wait](out)
            assert not first.done()
        add(out, np.full(10, 2.0))
    assert firsts(path) == [0, 2]


@pytest.mark.parametrize("wait", ["close", "result", "events"])
def test_ctrl_c_ends_a_wait_for_closing_which_goes_on(path, wait):
    events = bp5.EventSet()
    with held_up(path):
        out = bp5.open(path, "w", events=events)
        step = add(out, [1.0])
        waits = {
            "close": lambda: out.close(wait=True),
            "result": step.result,
            "events": events.wait,
        }
        with interrupted():
            waits[wait]()
        out.close()
        assert not step.done()
    with bp5.open(path) as run:
        assert (len(run.steps), run.refresh()) == (1, "closed")


def test_an_interrupted_put_stores_nothing_and_the_step_goes_on(path):
    with bp5.open(path, "w", **SMALL_POOL) as out, held_up(path):
        add(out, np.zeros(100_000))
        with out.step() as step:
            with interrupted():
                step["a"] = np.ones(100_000)
            step["b"] = 1
    assert [list(step) for step in read_steps(path)] == [["a"], ["b"]]


def test_an_interrupted_block_beyond_the_pool_stays_alive_and_dooms_its_step(path):
    with bp5.open(path, "w", **SMALL_POOL) as out:
        with held_up(path), out.step() as step:
            alive = weakref.ref(values := np.ones(200_000))
            with interrupted():
                step["a"] = values
            del values
            gc.collect()
            assert alive() is not None
        with pytest.raises(bp5.AbortedError, match="interrupted"):
            out.wait()
        assert alive() is None
    assert read_steps(path) == []


def test_a_signal_handler_can_close_a_writer_that_waits(path):
    with held_up(path):
        out = bp5.open(path, "w", **SMALL_POOL)
        add(out, np.zeros(100_000))
        closing = signal_when_stuck(lambda: out.close(wait=False))
        with closing, pytest.raises(ValueError, match="closed"):
            add(out, np.ones(100_000))
    assert firsts(path) == [0]


def write_series(path, closed):
    with bp5.Series(path, "w", **SMALL_POOL) as series:
        for index in range(2):
            with series.iterations[index] as iteration:
                iteration.meshes["a"] = np.full(4, float(index))
            closed.append(index)


def ctrl_c_at_a_new_place(tried):
    """Python runs a handler where a function begins and where a built-in one returns."""
    watched = ("bp5._tasks", "bp5._write.background", "threading", "concurrent")

    def profile(frame, event, _):
        if event in ("call", "c_return") and frame.f_globals["__name__"].startswith(watched):
            place = frame.f_code, frame.f_lasti, frame.f_back.f_code, frame.f_back.f_lasti
            if place not in tried:
                tried.add(place)
                raise KeyboardInterrupt

    return profile


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # For what was being opened.
@pytest.mark.parametrize("name", ["s.bp", "s_%T.bp"])
def test_ctrl_c_at_any_moment_leaves_no_lock_held_and_keeps_closed_iterations(tmp_path, name):
    tried = set()
    write_series(tmp_path / name, [])  # Loads the modules.
    while True:
        path, closed = tmp_path / str(len(tried)) / name, []
        try:
            sys.setprofile(ctrl_c_at_a_new_place(tried))
            write_series(path, closed)
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        operation.queue.drain()
        if closed:
            with bp5.Series(path) as series:
                assert [series.iterations[index].meshes["a"][0] for index in closed] == closed
    gc.collect()
    assert len(tried) > 50


@pytest.fixture
def endless_bzip2(monkeypatch):
    """Calling it makes each block last until it is interrupted."""

    def patch(on_main_thread=None):
        blocks = types.SimpleNamespace(begun=threading.Event(), stopped=[])

        def heed():
            if on_main_thread and threading.current_thread() is threading.main_thread():
                on_main_thread(blocks)
                return
            blocks.begun.set()
            try:
                for _ in range(10_000):
                    _core.heed_interrupts()
                    time.sleep(0.003)
            except BaseException:
                blocks.stopped.append(threading.get_ident())
                raise

        monkeypatch.setattr(bzip2, "_core", types.SimpleNamespace(heed_interrupts=heed))
        return blocks

    return patch


def test_bzip2_looks_for_interrupts_between_pieces_and_gives_the_same_stream(monkeypatch):
    plain, looks = np.arange(4000).tobytes(), []
    monkeypatch.setattr(bzip2, "_PIECE_BYTES", 1000)
    monkeypatch.setattr(_core, "heed_interrupts", lambda: looks.append(1))
    stream = bp5.Bzip2()._compress(memoryview(plain), None, None)
    assert (stream, len(looks)) == (bz2.compress(plain), 32)
    bp5.Bzip2._decompress(memoryview(stream), out := memoryview(bytearray(len(plain))), None, 1)
    assert (out, len(looks) >= 64) == (plain, True)


@pytest.mark.parametrize("options", [{}, SMALL_POOL], ids=["sync", "async"])
def test_ctrl_c_ends_the_compressing_of_a_block(path, endless_bzip2, options):
    with bp5.open(path, "w", compression="bzip2", **options) as out:
        add(out, np.zeros(100))
        out.wait()
        blocks = endless_bzip2()
        with interrupted(after=blocks.begun):
            add(out, np.ones(200_000))
    assert len(blocks.stopped) == 1
    with bp5.open(path) as run:
        assert len(run.steps) == 1


@pytest.mark.parametrize("how", ["read", "convert"])
def test_ctrl_c_ends_the_decompressing_on_other_threads(path, endless_bzip2, how):
    with bp5.open(path, "w", compression="bzip2") as out, out.step() as step:
        for _ in range(2):
            step.put("a", np.zeros(2**20, "u1"), shape=bp5.JOINED)
    with bp5.open(path, threads=2) as run:
        blocks = endless_bzip2(on_main_thread=lambda blocks: blocks.begun.wait(30))
        with interrupted(after=blocks.begun):
            run["a"][0] if how == "read" else bp5.convert(path, path.with_name("copy.bp"))
    assert blocks.stopped


def test_leaving_a_prefetch_ends_its_decompressing(path, endless_bzip2):
    write_steps(path, *[{"a": np.zeros(1000)}] * 2, compression="bzip2")
    with bp5.open(path) as run:
        blocks = endless_bzip2(on_main_thread=lambda _: None)
        for _ in run.prefetch("a"):
            assert blocks.begun.wait(30)
            break
    assert len(blocks.stopped) == 1

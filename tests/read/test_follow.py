"""Readers beside a live writer, and the lock that keeps a second writer out."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Timer

import pytest

import bp5
from programs.doomed_writer import PATIENCE, doomed_job
from support import DATA
from support.counted_steps import add_counted, number_of, put_counted, read_counted, write_counted

INTERRUPTED = """
import os, signal, sys, threading
import bp5
signal.signal(signal.SIGINT, signal.default_int_handler)
with bp5.open(sys.argv[1], "w"):
    for wait in (
        lambda: list(bp5.open(sys.argv[1]).follow()),
        lambda: bp5.open(sys.argv[1] + ".never", timeout=3600),
    ):
        try:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            wait()
        except KeyboardInterrupt:
            print("interrupted")
"""


def followed(path, **options):
    with bp5.open(path, **options) as run:
        return [number_of(step) for step in run.follow(PATIENCE)]


def test_a_refresh_brings_the_new_blocks_of_flattened_steps(path):
    with bp5.open(path, "w", flatten_steps=True) as out, bp5.open(path) as run:
        for half, expected in enumerate([[1, 0], [1, 2]]):
            with out.step() as step:
                step.put("a", [half + 1], shape=2, start=half)
            run.refresh()
            assert run.steps[0]["a"][...].tolist() == expected


def test_each_step_comes_when_it_is_committed(path):
    with bp5.open(path, "w") as out, bp5.open(path) as run:
        steps = run.follow(PATIENCE)
        for n in range(3):
            add_counted(out, [n])
            assert number_of(next(steps)) == n
        out.attrs["status"] = "done"
        out.close()
        assert list(steps) == []
        assert run.attrs["status"] == "done"


def test_a_follower_waits_for_the_dataset_and_keeps_up(path):
    writer = Timer(0.05, write_counted, (path, range(100)))
    writer.start()
    assert followed(path, timeout=PATIENCE) == list(range(100))
    writer.join()


def test_waiting_for_a_dataset_has_an_end(path):
    with pytest.raises(FileNotFoundError, match=path.name):
        bp5.open(path, timeout=0.01)


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [("1:n:3", [1, 4]), (slice(4, None), [4, 5]), ([0, 3, 9], [0, 3])],
    ids=str,
)
def test_filters_hold_for_steps_to_come(path, steps, wanted):
    with bp5.open(path, "w") as out, bp5.open(path, steps=steps) as run:
        with ThreadPoolExecutor() as pool:
            seen = pool.submit(lambda: [number_of(step) for step in run.follow(PATIENCE)])
            add_counted(out, range(6))
            out.close()
        assert seen.result() == wanted


def test_following_ends_with_the_filter(path):
    with bp5.open(path, "w") as out:
        add_counted(out, range(3))
        assert followed(path, steps="1:2") == [1, 2]


def test_an_open_step_is_neither_shown_nor_waited_for_unasked(path):
    with bp5.open(path, "w") as out:
        add_counted(out, [0])
        with out.step() as step, bp5.open(path) as run:
            put_counted(step, 1)
            assert [number_of(step) for step in run.steps] == [0]
            assert run.refresh() == "alive"
            steps = run.follow(timeout=0.01)
            assert number_of(next(steps)) == 0
            with pytest.raises(TimeoutError, match=path.name):
                next(steps)


def test_ctrl_c_ends_a_wait(path, python):
    assert python(INTERRUPTED, path).split() == ["interrupted"] * 2


def test_following_ends_when_the_writer_dies(path):
    with doomed_job(path) as job:
        job.await_steps(3)
        with pytest.raises(bp5.LockedError, match=path.name):
            bp5.open(path, "a")
        seen = []
        with bp5.open(path) as run:
            for step in run.follow(PATIENCE):
                seen.append(number_of(step))
                if len(seen) == 2:
                    job.kill()
            assert run.refresh() == "dead"
    assert len(seen) >= job.committed()
    assert seen == read_counted(path) == list(range(len(seen)))


def test_a_writer_killed_in_its_fourth_step_leaves_three(path):
    with bp5.open(path, "w") as out:
        add_counted(out, range(3))
        with out.step() as step:
            put_counted(step, 3)
            remains = shutil.copytree(path, path.with_stem("remains"))
    assert read_counted(remains) == followed(remains) == [0, 1, 2]


def test_without_a_lock_only_the_timeout_ends_following():
    with bp5.open(DATA / "adios2-2.12.1-2ranks-killed.bp") as run:
        assert run.refresh() == "unknown"
        steps = run.follow(timeout=0.01)
        assert [next(steps).index, next(steps).index] == [0, 1]
        with pytest.raises(TimeoutError):
            next(steps)


@pytest.mark.parametrize(
    ("mode", "options", "cause"), [("w", {}, "replaced"), ("a", {"keep_steps": 1}, "cut back")]
)
def test_a_reader_notices_that_its_steps_are_gone(path, mode, options, cause):
    write_counted(path, range(3))
    with bp5.open(path) as run:
        write_counted(path, [7], mode, **options)
        with pytest.raises(bp5.DamagedError, match=cause):
            list(run.follow(PATIENCE))


@pytest.mark.parametrize(("mode", "options"), [("w", {}), ("a", {}), ("a", {"keep_steps": 0})])
def test_a_second_writer_is_refused(path, mode, options):
    with bp5.open(path, "w") as out:
        add_counted(out, [0])
        assert read_counted(path) == [0]  # Closing a reader must not drop the lock.
        with pytest.raises(bp5.LockedError, match=path.name):
            bp5.open(path, mode, **options)
        add_counted(out, [1])
    write_counted(path, [2], "a")
    assert read_counted(path) == [0, 1, 2]

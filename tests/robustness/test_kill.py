"""SIGKILL of real writers at seeded moments. Each continues what the one before left."""

import random
import shutil
import time

import pytest

import bp5
from programs.doomed_writer import NOT_OPEN, doomed_job, wait_until
from support.counted_steps import assert_adios2_read, read_counted, write_counted

# A new way of writing needs only an entry here.
OPTIONS = [
    {},
    {"subfiles": 1, "durable": True},
    {"aggregation": "TwoLevelShm"},
    {"async_write": True},
    {"async_write": True, "aggregation": "EveryoneWritesSerial", "give_way": False},
]
KILLS = {1: 5, 2: 4}


def writer_has_ended(path):
    with bp5.open(path) as run:
        return run.refresh() != "alive"


def kill_a_writer(path, ranks, options, first, chance):
    """Check what is left, and return the numbers of its steps."""
    before = read_counted(path)
    kept = before[: max(1, len(before) - chance.choice([0, 0, 2]))]
    with doomed_job(path, ranks, first, keep_steps=len(kept), **options) as job:
        job.await_steps(chance.choice([NOT_OPEN, *range(len(kept), len(kept) + 4)]))
        time.sleep(chance.uniform(0, 0.002))
        job.kill(chance.randrange(ranks))
        wait_until(lambda: writer_has_ended(path))
        reported = job.committed()

    found = read_counted(path)
    if reported == NOT_OPEN and found == before:
        return found
    # The kill may have come between a commit and its report. A background thread does not wait.
    unreported = len(found) - max(reported, len(kept))
    assert unreported >= 0 if options.get("async_write") else unreported in (0, 1)
    assert found == kept + list(range(first, first + len(found) - len(kept)))
    return found


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("ranks", KILLS)
def test_a_kill_keeps_every_committed_step(path, request, adios2, ranks, options):
    if ranks > 1:
        request.getfixturevalue("mpirun")  # It skips the test if there is no MPI.
    chance = random.Random(f"{ranks} {options}")
    write_counted(path, [0])
    remains = {}
    for run in range(1, KILLS[ranks] + 1):
        found = kill_a_writer(path, ranks, options, 100 * run, chance)
        assert bp5.verify(path).ok
        remains[shutil.copytree(path, path.with_stem(f"killed{run}"))] = found
    assert len(found) > 1

    write_counted(path, [9999], "a")
    remains[path] = [*found, 9999]
    assert read_counted(path) == remains[path]
    assert bp5.verify(path).findings == []
    for arrays, numbers in zip(adios2("read_counting", *remains), remains.values(), strict=True):
        assert_adios2_read(arrays, numbers)

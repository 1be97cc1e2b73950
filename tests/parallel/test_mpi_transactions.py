"""A failure on one rank, and appends on other ranks. Their side is `mpi_transactions.py`."""

import errno
import pickle
import shutil

import pytest

import bp5
from programs.mpi_transactions import FAILURES, dataset_of
from support import PROGRAMS
from support.counted_steps import assert_adios2_read, read_counted, write_counted

REGROUPED = [0, 1, 10, 11, 20, 30, 40, 50]


@pytest.fixture(scope="module")
def folder(mpirun, adios2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("transactions")
    adios2("write_counting", folder / "regrouped.bp", 2)
    mpirun(3, PROGRAMS / "mpi_transactions.py", folder)
    return folder


@pytest.fixture
def errors(folder):
    return pickle.loads((folder / "errors.pickle").read_bytes())


@pytest.mark.parametrize("failure", FAILURES, ids=str)
def test_a_failure_on_one_rank_raises_on_both_and_costs_one_step(folder, errors, failure):
    cause, rank, _ = failure
    own, other = errors[failure][rank], errors[failure][1 - rank]
    assert isinstance(other, bp5.AbortedError)
    assert f"rank {rank}" in str(other)
    if cause == "full_disk":
        assert own.errno == errno.EFBIG
        assert "data." in str(own)
        assert "data." in str(other)
    else:
        assert isinstance(own, ZeroDivisionError)
        assert "the cause" in str(other)
    path = dataset_of(folder, failure)
    assert read_counted(path) == [0, 1, 3]
    assert bp5.verify(path).findings == []


def test_adios2_reads_the_steps_around_a_failure(folder, adios2):
    for arrays in adios2("read_counting", *(dataset_of(folder, f) for f in FAILURES)):
        assert_adios2_read(arrays, [0, 1, 3])


def test_a_second_writer_is_refused_on_every_rank(folder, errors):
    assert [type(error) for error in errors["twice"]] == [bp5.LockedError] * 2
    assert read_counted(folder / "twice.bp") == [0]


def test_ranks_and_subfiles_may_change_between_runs(folder):
    assert read_counted(folder / "regrouped.bp") == REGROUPED
    assert bp5.verify(folder / "regrouped.bp").findings == []


@pytest.mark.parametrize("keep", [3, 6, 8])
def test_adios2_continues_the_steps_of_several_ranks(folder, path, adios2, keep):
    shutil.copytree(folder / "regrouped.bp", path)
    adios2("write_counting", path, 1, "Append", 60, keep)
    write_counted(path, [70], "a")
    numbers = [*REGROUPED[:keep], 60, 70]
    assert read_counted(path) == numbers
    assert_adios2_read(*adios2("read_counting", path), numbers, [*REGROUPED[2:keep], 70])

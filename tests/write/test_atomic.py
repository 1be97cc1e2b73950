"""`atomic=True`: the old dataset stays until the new one is whole."""

import os
import sys

import h5py
import numpy as np
import pytest

import bp5
from support.arrays import file_size_limit, read_steps, write_steps


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def begin(request, path):
    """Opens an atomic writer over an old dataset, and commits a step."""
    write_steps(path, {"n": 1})

    def begin(**options):
        out = bp5.open(path, "w", atomic=True, async_write=request.param, **options)
        with out.step() as step:
            step["n"] = 2
        return out

    return begin


def assert_only(path, value):
    assert read_steps(path) == [{"n": value}]
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("exchanges", [True, False])
def test_closing_replaces_the_dataset(path, begin, monkeypatch, exchanges):
    if not exchanges:
        monkeypatch.setattr("bp5._base.draft.exchange_names", lambda *_: False)
    (path / "notes.txt").write_text("mine")
    with begin(durable=True) as out:
        out.wait()
        assert (read_steps(path), read_steps(out.draft)) == ([{"n": 1}], [{"n": 2}])
        assert bp5.open(path).refresh() == "closed"
    assert_only(path, 2)
    assert (path / "notes.txt").read_text() == "mine"


def test_an_exception_discards_and_says_so(path, begin, capsys):
    with pytest.raises(SystemExit), begin():
        sys.exit()
    assert_only(path, 1)
    assert capsys.readouterr().err == f"bp5: the new {path} is discarded: SystemExit\n"


def test_a_dropped_writer_discards(path, begin, capsys):
    with pytest.warns(ResourceWarning, match="never closed"):
        begin()
    assert_only(path, 1)
    assert "is discarded: it was never closed" in capsys.readouterr().err


def test_closing_within_a_step_discards(path, begin):
    out = begin()
    out.step()["n"] = 3
    with pytest.raises(ValueError, match="step 1 has not ended"):
        out.close()
    assert_only(path, 1)


def test_other_writers_are_refused_in_both_directions(path, begin):
    with begin():
        for mode, atomic in ("w", True), ("w", False), ("a", False):
            with pytest.raises(bp5.LockedError):
                bp5.open(path, mode, atomic=atomic)
    with bp5.open(path, "a"), pytest.raises(bp5.LockedError):
        begin()
    assert_only(path, 2)


def test_a_failure_in_the_background_discards(path):
    write_steps(path, {"n": 1})
    with file_size_limit(2**20), pytest.raises(OSError, match="too large"):
        write_steps(path, {"a": np.ones(2**18)}, atomic=True, async_write=True)
    assert_only(path, 1)


def test_whatever_opens_next_waits_for_the_background(path):
    with bp5.EventSet() as events:
        for n in range(3):
            write_steps(path, {"n": n}, atomic=True, events=events)
        assert_only(path, 2)


def test_a_kill_between_two_renames_loses_nothing(path):
    write_steps(path, {"n": 1})
    path.rename(path.with_name(f".{path.name}.old"))
    assert read_steps(path) == [{"n": 1}]
    bp5.open(path, "a").close()
    assert_only(path, 1)


def test_a_link_stays_a_link(path, tmp_path):
    write_steps(path, {"n": 1})
    (link := tmp_path / "link.bp").symlink_to(path)
    write_steps(link, {"n": 2}, atomic=True)
    assert link.is_symlink()
    assert read_steps(path) == [{"n": 2}]


def test_refusals(path):
    with pytest.raises(ValueError, match="atomic needs mode"):
        bp5.open(path, "a", atomic=True)
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        bp5.open(path, "x", atomic=True)
    with pytest.raises(bp5.NotADatasetError):
        bp5.open(path, "w", atomic=True)
    assert os.listdir(path.parent) == [path.name]


def test_a_converting_engine_converts_only_what_is_whole(path):
    for n in range(2):
        write_steps(path, {"n": n}, atomic=True, engine="hdf5")
    with pytest.raises(SystemExit), bp5.open(path, "w", atomic=True, engine="hdf5"):
        sys.exit(143)
    assert os.listdir(path.parent) == ["run.h5"]
    with h5py.File(path.with_suffix(".h5")) as file:
        assert file["n"][...].tolist() == [1]


def test_a_failed_last_step_discards(path, begin):
    out = begin()
    out.step().abort()
    with pytest.raises(bp5.AbortedError, match="last step"):
        out.close()
    assert_only(path, 1)


def test_the_files_beside_a_checkpoint_go_with_it(path, begin):
    def write(text):
        with begin() as out:
            out.wait()
            (out.draft / "random").mkdir()
            (out.draft / "random/state").write_text(text)
            return 1 / len(text)

    write("old")
    write("new")
    with pytest.raises(ZeroDivisionError):
        write("")
    assert (path / "random/state").read_text() == "new"
    assert_only(path, 2)


def test_mode_x_replaces_nothing_that_came_meanwhile(path):
    out = bp5.open(path, "x", atomic=True)
    write_steps(path, {"n": 1})
    with pytest.raises(FileExistsError):
        out.close()
    assert_only(path, 1)

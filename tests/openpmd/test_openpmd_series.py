"""Iterations: their order, checkpoints, restarts, damage, following and lazy opening."""

import itertools
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from programs.openpmd_scenarios import SCENARIOS
from support import PROGRAMS
from support.openpmd_sample import NAMES, place
from support.scenarios import Outcomes


@pytest.fixture(params=NAMES)
def encoding(request):
    return request.param


@pytest.fixture
def where(tmp_path, encoding):
    return place(tmp_path, encoding)


@pytest.fixture
def writer(where, encoding):
    return lambda mode="w", **more: io.Series(where, mode, {"iteration_encoding": encoding}, **more)


def write(series, indices, value=0):
    for index in indices:
        with series.write_iterations()[index] as iteration:
            iteration.time = index + value
            iteration.meshes["rho"] = np.full(2, index + value, "f8")


def found(path, **options):
    """The value in each iteration, on which linear and random access agree."""
    results = []
    for access in (io.Access.read_linear, io.Access.read_only):
        with io.Series(path, access, **options) as series:
            pairs = [(i, it.meshes["rho"][0], it.time) for i, it in series.snapshots().items()]
        assert all(value == time for _, value, time in pairs)
        results.append(sorted((index, value) for index, value, _ in pairs))
    assert results[0] == results[1]
    assert len(dict(results[0])) == len(results[0])
    return dict(results[0])


def size_of(folder, pattern="*"):
    return sum(file.stat().st_size for file in Path(folder).rglob(pattern) if file.is_file())


def test_the_last_copy_wins(writer, where):
    with writer() as series:
        write(series, [0, 10, 20])
    with writer("a") as series:
        write(series, [10, 30], 0.5)
    assert found(where) == {0: 0, 10: 10.5, 20: 20, 30: 30.5}


@pytest.mark.parametrize("order", [[0, 10, 20, 30], [0, 30, 20, 10]])
@pytest.mark.parametrize("more", [[], [15, 30]])
def test_resuming_drops_later_iterations(writer, where, order, more):
    with writer() as series:
        series.author = "first run"
        write(series, order)
    with writer("a", resume_at=10) as series:
        write(series, more, 0.5)
    assert found(where) == {0: 0, 10: 10} | {index: index + 0.5 for index in more}
    with writer("a") as series:
        write(series, [40])
    assert 20 not in found(where)
    assert io.Series(where).author == "first run"


def test_appending_makes_a_missing_series_and_can_resume_before_the_first_iteration(writer, where):
    with writer("a") as series:
        write(series, [5])
    with writer("a", resume_at=0) as series:
        write(series, [1])
    assert found(where) == {1: 1}


def test_iterations_can_be_filled_in_any_order(writer, where):
    with writer() as series:
        first, second = series.iterations[1], series.iterations[2]
        buffer = np.zeros(2)
        for cell, iteration in itertools.product(range(2), (second, first)):
            iteration.meshes["rho"].reset_dataset(io.Dataset("f8", [4]))
            buffer[:] = 10 * iteration.iteration_index + cell
            iteration.meshes["rho"].store_chunk(buffer, [2 * cell])
        series.iterations[3].meshes["rho"] = np.ones(4)
        first.time = 4.0
    with io.Series(where) as series:
        values = [it.meshes["rho"][:].tolist() for it in series.iterations.values()]
        assert values == [[10, 10, 11, 11], [20, 20, 21, 21], [1] * 4]
        assert series.iterations[1].time == 4


def test_a_closed_iteration_keeps_what_is_not_written_again(writer, where):
    with writer() as series:
        with series.iterations[0] as iteration:
            iteration.meshes["E"] = {"x": np.ones(3), "y": np.ones(3)}
            iteration.meshes["E"].grid_spacing = [0.25]
            iteration.meshes["rho"] = np.ones(5)
            iteration.meshes["half"].reset_dataset(io.Dataset("i4", [2]))[0] = 1
        with series.iterations[0] as iteration:
            iteration.meshes["rho"].reset_dataset(io.Dataset("f8", [2]))[1] = 7
        with series.iterations[0].open() as iteration:
            iteration.meshes["half"].reset_dataset(io.Dataset("i4", [2]))[1] = 2
    meshes = io.Series(where).iterations[0].meshes
    assert meshes["E"]["y"][:].tolist() == [1, 1, 1]
    assert meshes["E"].grid_spacing == [0.25]
    assert meshes["rho"][:].tolist() == [0, 7]
    assert meshes["half"][:].tolist() == [1, 2]


def test_an_exception_discards_the_open_iteration(writer, where, capsys):
    def run():
        with writer() as series:
            write(series, [0])
            series.iterations[1].time = 1.0
            with series.iterations[2] as iteration:  # It waits for the one before.
                iteration.time, iteration.meshes["rho"] = 2.0, np.full(2, 2.0)
            series.iterations[1].meshes["rho"] = np.ones(2)
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run()
    assert found(where) == {0: 0, 2: 2}
    assert capsys.readouterr().err == f"bp5: {where}: iteration 1 is discarded: ZeroDivisionError\n"


def test_a_script_that_never_closes_loses_nothing(python, where, encoding):
    code = """if True:
        import sys, numpy, bp5
        series = bp5.Series(sys.argv[1], "w", {"iteration_encoding": sys.argv[2]})
        series.iterations[0].meshes["rho"] = numpy.zeros(2)
    """
    python(code, where, encoding)
    assert found(where) == {0: 0}


@pytest.mark.parametrize("exchanges", [True, False])
@pytest.mark.parametrize("linear", [True, False])
def test_a_checkpoint_is_whole_at_every_moment_and_does_not_grow(
    tmp_path, monkeypatch, exchanges, linear
):
    pattern, seen, sizes = tmp_path / "check_%T.bp", [], []

    def looking_after(action):
        def act(*arguments, **options):
            result = action(*arguments, **options)
            seen.append(found_now())
            return result

        return act

    def found_now():
        return io.Series(pattern).iterations[0].meshes["rho"][0]

    with io.Series(pattern, "w") as series:
        write(series, [0])
        monkeypatch.setattr(os, "rename", looking_after(os.rename))
        monkeypatch.setattr(shutil, "rmtree", looking_after(shutil.rmtree))
        if not exchanges:
            monkeypatch.setattr("bp5._base.draft.exchange_names", lambda *_: False)
        for value in range(1, 5):
            with (series.write_iterations() if linear else series.iterations)[0] as iteration:
                iteration.meshes["rho"] = np.full(1000, float(value))
                assert found_now() == value - 1
            assert found_now() == value
            sizes.append(size_of(tmp_path))
    assert len(seen) >= 4
    assert seen == sorted(seen)
    assert len(set(sizes)) == 1
    assert os.listdir(tmp_path) == ["check_0.bp"]


@pytest.mark.parametrize("damage", ["md.0", "md.idx", "mmd.0"])
@pytest.mark.parametrize("victim", [0, 2])
def test_a_damaged_member_costs_only_its_iteration(tmp_path, damage, victim):
    with io.Series(tmp_path / "a_%T.bp", "w") as series:
        write(series, range(3))
    (tmp_path / f"a_{victim}.bp" / damage).write_bytes(b"")
    for options in ({}, {"defer_iteration_parsing": True}):
        with pytest.warns(RuntimeWarning, match=f"iteration {victim} is skipped"):
            assert found(tmp_path / "a_%T.bp", options=options).keys() == {0, 1, 2} - {victim}


def test_patterns(tmp_path):
    with io.Series(tmp_path / "a_%03T.%E", "w") as series:
        write(series, [7, 1234])
    with io.Series(tmp_path / "a_%T.bp5", "w") as series:
        write(series, [8])
    assert sorted(os.listdir(tmp_path)) == ["a_007.bp5", "a_1234.bp5", "a_8.bp5"]
    assert list(found(tmp_path / "a_%T.%E")) == [7, 8, 1234]
    assert list(found(tmp_path / "a_%03T.bp5")) == [7, 1234]
    assert list(found(tmp_path / "a_007.bp5")) == [7]
    with pytest.raises(FileNotFoundError, match="b_%T"):
        io.Series(tmp_path / "b_%T.bp5")


def test_appending_keeps_the_padding_of_the_members(tmp_path):
    with io.Series(tmp_path / "a_%04T.bp", "w") as series:
        write(series, [0, 7])
    with io.Series(tmp_path / "a_%T.bp", "a") as series:
        series.comment = "late"
    assert io.Series(tmp_path / "a_%T.bp").comment == "late"
    with io.Series(tmp_path / "a_%T.bp", "a") as series:
        write(series, [7, 8], 0.5)
    assert sorted(os.listdir(tmp_path)) == ["a_0000.bp", "a_0007.bp", "a_0008.bp"]
    with io.Series(tmp_path / "a_%T.bp", "w") as series:
        write(series, [7], 0.25)
    assert found(tmp_path / "a_%T.bp") == {0: 0, 7: 7.25, 8: 8.5}


def test_a_slice_chooses_iterations_by_index(writer, where):
    with writer() as series:
        write(series, range(0, 100, 10))
    assert list(found(where, iterations=slice(20, 70, 20))) == [20, 40, 60]
    iterations = io.Series(where).iterations[80:]
    assert np.array(iterations).tolist() == [80, 90]
    with pytest.raises(IndexError, match="no iteration 70"):
        iterations[70]


def test_linear_access_follows_a_live_writer(writer, where):
    series, seen = writer(), []
    reader = io.Series(where, io.Access.read_linear, timeout=30)

    def go_on(index):
        write(series, [index]) if index < 3 else series.close()

    timers = [threading.Timer(0.02, go_on, [index]) for index in range(4)]
    timers[0].start()
    for iteration in reader.read_iterations():
        seen.append(iteration.meshes["rho"][0])
        timers[len(seen) - 1].join()
        timers[len(seen)].start()
    timers[-1].join()
    assert seen == [0, 1, 2]
    assert reader.software == "bp5"


def test_following_gives_up_after_the_timeout(writer, where):
    with writer() as series:
        write(series, [0])
        with pytest.raises(TimeoutError):
            list(io.Series(where, io.Access.read_linear, timeout=0.05).read_iterations())


def test_metadata_grows_in_proportion_to_the_iterations(tmp_path):
    for count in (100, 400):
        with io.Series(tmp_path / f"{count}.bp", "w") as series:
            for index in range(count):
                series.iterations[index].meshes["E"] = dict.fromkeys("xyz", np.ones(4))
    assert size_of(tmp_path / "400.bp", "m*") < 4.1 * size_of(tmp_path / "100.bp", "m*")


@pytest.mark.parametrize("encoding", ["variable_based", "group_based"])
def test_opening_reads_only_the_ends_of_evenly_spaced_iterations(writer, where, monkeypatch):
    indices = [*range(0, 500, 5), *range(501, 600, 2)]
    with writer() as series:
        write(series, indices[:50])
        series.comment = "changed on the way"
        write(series, indices[50:])
    read, attrs_set = set(), bp5.Step.attrs_set
    monkeypatch.setattr(
        bp5.Step, "attrs_set", lambda step, *names: read.add(step.index) or attrs_set(step, *names)
    )
    with io.Series(where) as series:
        assert list(series.iterations) == indices
        assert series.iterations[250].time == 250
        assert series.comment == "changed on the way"
    assert len(read) <= 6


def test_each_iteration_of_a_variable_based_series_has_its_own_attributes(path):
    plans = [{"a": 1}, {"a": 2}, {"a": 1}, {"a": 1, "b": True}, {"a": 1, "b": False}, {}, {"a": 2}]
    with io.Series(path, "w") as series:
        for index, attrs in enumerate(plans):
            rho = series.iterations[index].meshes["rho"]
            rho[...] = np.ones(index + 1)
            for name, value in attrs.items():
                rho.set_attribute(name, value)
    with io.Series(path) as series:
        for index in (6, 2, 0, 5, 1, 4, 3):
            rho = series.iterations[index].meshes["rho"]
            assert {n: v for n, v in rho.attrs.items() if n in "ab"} == plans[index]
            assert rho.shape == [index + 1]
    last_values = [step.attrs["/data/meshes/rho/a"] for step in bp5.open(path).steps]
    assert last_values == [1, 2, 1, 1, 1, 1, 2]


@pytest.fixture(scope="module")
def outcomes(mpirun, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenarios")
    return Outcomes(mpirun, 3, PROGRAMS / "openpmd_scenarios.py", folder, SCENARIOS)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_on_three_ranks(outcomes, scenario):
    outcomes.assert_passed(scenario)

"""A partial iteration never replaces a whole one, and a second writer is refused."""

import os
import subprocess
import sys

import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from bp5._base.boxes import covers
from support.openpmd_sample import NAMES, place


def write_checkpoint(path, value=1.0, options=None, **storage):
    with io.Series(path, "w", options, **storage) as series, series.iterations[0] as iteration:
        iteration.meshes["rho"] = np.full(4, value)
        iteration.particles["e"]["mass"] = value


def checkpoint(path):
    with io.Series(path) as series:
        return series.iterations[0].meshes["rho"][:].tolist()


def run_script(folder, source):
    code = f"import os, signal, sys, numpy as np, bp5, bp5.openpmd as io\nif True:{source}"
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_a_second_writer_is_refused(tmp_path):
    write_checkpoint(pattern := tmp_path / "c_%T.bp")
    with io.Series(pattern, "w") as first:
        first.iterations[0].meshes["rho"] = np.full(4, 2.0)
        for name, mode in ("c_%T.bp", "w"), ("c_%03T.bp", "a"), ("c_0.bp", "w"):
            with pytest.raises(bp5.LockedError):
                io.Series(tmp_path / name, mode)
        write_checkpoint(tmp_path / "c_%T_other.bp")
        assert checkpoint(pattern) == [1] * 4
    assert checkpoint(pattern) == [2] * 4
    assert sorted(os.listdir(tmp_path)) == ["c_0.bp", "c_0_other.bp"]


def whole(iteration):
    rho = iteration.meshes["rho"].reset_dataset(io.Dataset("f8", [4]))
    rho[1:], rho[:2] = 2, 2
    iteration.particles["e"]["mass"] = 2.0


def overlapping_halves(iteration):
    rho = iteration.meshes["rho"].reset_dataset(io.Dataset("f8", [4]))
    rho[:2], rho[1:3] = 2, 2
    iteration.particles["e"]["mass"] = 2.0


def no_particles(iteration):
    iteration.meshes["rho"] = np.full(4, 2.0)


def a_span_being_filled(iteration):
    iteration.particles["e"]["mass"] = 2.0
    rho = iteration.meshes["rho"].reset_dataset(io.Dataset("f8", [4]))
    rho.store_chunk([0], [4]).current_buffer()[0] = 2


@pytest.mark.parametrize("encoding", NAMES)
@pytest.mark.parametrize(
    ("fill", "fault"),
    [
        (whole, None),
        (overlapping_halves, "rho has unwritten cells"),
        (no_particles, "particles/e/mass; the earlier copy stays"),
        (a_span_being_filled, "rho has unwritten cells"),
    ],
)
def test_a_dropped_series_replaces_only_with_a_whole_iteration(
    tmp_path, capsys, encoding, fill, fault
):
    write_checkpoint(path := place(tmp_path, encoding), options={"iteration_encoding": encoding})
    series = io.Series(path, "a")
    fill(series.iterations[0])
    with pytest.warns(ResourceWarning, match="never closed"):
        del series
    assert checkpoint(path) == [1 if fault else 2] * 4
    told = capsys.readouterr().err
    assert ("iteration 0 is discarded" in told and fault in told) if fault else not told
    assert not list(tmp_path.glob(".*"))


def test_closing_on_the_way_of_an_exception_keeps_the_checkpoint(tmp_path):
    def run():
        series = io.Series(pattern, "w")
        try:
            overlapping_halves(series.iterations[0])
            sys.exit(143)
        finally:
            series.close()

    write_checkpoint(pattern := tmp_path / "c_%T.bp")
    with pytest.raises(SystemExit):
        run()
    assert checkpoint(pattern) == [1] * 4
    try:
        raise FileNotFoundError
    except FileNotFoundError:  # This one is older than the series, so the gap is meant.
        series = io.Series(pattern, "w")
        overlapping_halves(series.iterations[0])
        series.close()
    assert checkpoint(pattern) == [2, 2, 2, 0]


@pytest.mark.parametrize("is_async", [False, True])
def test_exit_keeps_the_checkpoint_and_what_replaces_nothing(tmp_path, is_async):
    ending = "1 / 0" if is_async else "signal.raise_signal(signal.SIGTERM)"
    source = f"""
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
        checkpoints = io.Series("c_%T.bp", "w", async_write={is_async})
        output = io.Series("out.bp", "w", async_write={is_async})
        checkpoints.write_iterations()[0].meshes["rho"] = np.ones(4)
        checkpoints.iterations[0].close()
        for series in checkpoints, output:
            rho = series.write_iterations()[0].meshes["rho"]
            rho.reset_dataset(io.Dataset("f8", [4]))[:2] = 2
            series.flush()
        {ending}
    """
    done = run_script(tmp_path, source)
    assert done.returncode == (1 if is_async else 143)
    assert checkpoint(tmp_path / "c_%T.bp") == [1] * 4
    assert checkpoint(tmp_path / "out.bp") == [2, 2, 0, 0]
    assert "c_%T.bp: iteration 0 is discarded" in done.stderr
    assert "out.bp: iteration 0 is kept, although" in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["c_0.bp", "out.bp"]


def test_the_next_writer_clears_away_what_a_kill_has_left(tmp_path, capsys):
    write_checkpoint(pattern := tmp_path / "c_%T.bp")
    source = """
        series = io.Series("c_%T.bp", "a")
        series.iterations[7].meshes["rho"] = np.ones(4)
        os.rename("c_0.bp", ".c_0.bp.old")
        os._exit(9)
    """
    assert run_script(tmp_path, source).returncode == 9
    assert checkpoint(pattern) == [1] * 4
    io.Series(pattern, "w").close()
    assert os.listdir(tmp_path) == ["c_0.bp"]
    assert ".c_7.bp.new is deleted" in capsys.readouterr().err


def test_a_series_in_one_dataset_can_be_atomic(path, capsys):
    def fail():
        with io.Series(path, "w", atomic=True) as series:
            whole(series.iterations[0])
            series.iterations[0].close()
            series.iterations[0].time = 1.0
            series.iterations[0].close()
            raise ZeroDivisionError

    write_checkpoint(path, atomic=True)
    with pytest.raises(ZeroDivisionError):
        fail()
    assert checkpoint(path) == [1] * 4
    assert f"the new {path} is discarded" in capsys.readouterr().err


def test_covering_agrees_with_marking_the_cells():
    random, answers = np.random.default_rng(0), set()
    for _ in range(300):
        cells, blocks = np.zeros(random.integers(0, 4, random.integers(1, 4)), bool), []
        for _ in range(random.integers(12)):
            start, stop = np.sort(random.integers(-2, np.add(cells.shape, 3), (2, cells.ndim)), 0)
            start, stop = start.clip(0, cells.shape), stop.clip(0, cells.shape)
            cells[tuple(map(slice, start, stop))] = True
            blocks.append((tuple(start), tuple(stop - start)))
        assert covers(cells.shape, blocks) == cells.all()
        answers.add((cells.size > 0, cells.all()))
    assert len(answers) == 3


@pytest.mark.parametrize("encoding", NAMES)
def test_half_a_round_is_not_mixed_with_the_round_before(tmp_path, capsys, encoding):
    path = place(tmp_path, encoding)
    series = io.Series(path, "w", {"iteration_encoding": encoding})
    with series.iterations[0] as iteration:
        iteration.meshes["rho"] = iteration.meshes["phi"] = np.ones(4)
    series.iterations[0].meshes["rho"] = np.full(4, 2.0)
    with pytest.warns(ResourceWarning):
        del series
    assert checkpoint(path) == [1] * 4
    assert "phi" in capsys.readouterr().err


@pytest.mark.parametrize(("fill", "value"), [(whole, 2), (no_particles, 1)])
def test_an_iteration_that_a_finally_block_closes_is_examined(tmp_path, fill, value):
    def run(iteration):
        try:
            fill(iteration)
            sys.exit()
        finally:
            iteration.close()

    write_checkpoint(path := tmp_path / "c_%T.bp")
    with io.Series(path, "w") as series, pytest.raises(SystemExit):
        run(series.iterations[0])
    assert checkpoint(path) == [value] * 4

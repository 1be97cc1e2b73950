"""Series as other writers lay them out, and following them."""

import time

import numpy as np
import pytest

import bp5
import bp5.openpmd as io

ROOT = {"/openPMD": "1.1.0", "/basePath": "/data/%T/", "/meshesPath": "meshes/"}
GRID = {"axisLabels": ["x"], "gridSpacing": [1.0], "gridGlobalOffset": [0.0], "position": [0.0]}
UNCLOSED = "has not been closed.*pass timeout="


def write_steps(path, *steps, encoding="groupBased"):
    """No step has a snapshot. Each is the iterations whose attributes it sets, and its chunks."""
    with bp5.open(path, "w") as out:
        for described, chunks in steps:
            with out.step() as step:
                step.attrs.update(ROOT | {"/iterationEncoding": encoding})
                for index in described:
                    step.attrs[f"/data/{index}/time"] = float(index)
                    for name, value in GRID.items():
                        step.attrs[f"/data/{index}/meshes/rho/{name}"] = value
                for index, (start, values) in chunks.items():
                    name = f"/data/{index}/meshes/rho"
                    step.put(name, np.array(values, "f8"), shape=(2,), start=(start,))


def write_member(folder, index):
    write_steps(folder / f"s_{index}.bp", ([index], {index: (0, [1, 2])}), encoding="fileBased")


def leave_unclosed(path):
    """As ADIOS2 has it while writing: marked active, and with no sign of a lock."""
    with (path / "md.idx").open("r+b") as index:
        index.seek(39)
        index.write(b"\1")
    assert bp5.open(path).refresh() == "unknown"


def found(path):
    with io.Series(path, "read_linear") as series:
        return [(i, it.meshes["rho"][:].tolist()) for i, it in series.snapshots().items()]


def followed(path, **options):
    with io.Series(path, "read_linear", **options) as series:
        return [iteration.iteration_index for iteration in series.read_iterations()]


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param(
            [([0], {0: (0, [1, 2])}), ([0, 5], {5: (0, [3, 4])}), ([0, 5, 9], {9: (0, [5, 6])})],
            id="repeated attributes",
        ),
        pytest.param(
            [
                ([0], {0: (0, [1, 2])}),
                ([0, 5], {5: (0, [7, 7])}),
                ([5], {5: (0, [3, 4])}),
                ([5, 9], {9: (0, [5, 6])}),
            ],
            id="repeated attributes and a restart",
        ),
        pytest.param(
            [
                ([0, 5], {0: (0, [1, 2]), 5: (0, [3])}),
                ([0, 5, 9], {5: (1, [4]), 9: (0, [5])}),
                ([], {9: (1, [6])}),
            ],
            id="repeated attributes and overlapping iterations",
        ),
        pytest.param(
            [
                ([0, 5], {0: (0, [1, 2]), 5: (0, [3])}),
                ([9], {5: (1, [4]), 9: (0, [5])}),
                ([], {9: (1, [6])}),
            ],
            id="overlapping iterations",
        ),
    ],
)
def test_steps_without_a_snapshot(tmp_path, steps):
    write_steps(path := tmp_path / "s.bp", *steps)
    expected = [(0, [1, 2]), (5, [3, 4]), (9, [5, 6])]
    assert found(path) == expected
    for name in ("whole.bp", "each_%T.bp"):
        bp5.convert(path, tmp_path / name)
        assert found(tmp_path / name) == expected


def test_a_restart_that_writes_all_iterations_again_replaces_them(tmp_path):
    first = [0, 5], {0: (0, [7, 7]), 5: (0, [7, 7])}
    write_steps(path := tmp_path / "s.bp", first, ([0, 5], {0: (0, [1]), 5: (1, [4])}))
    assert found(path) == [(0, [1, 0]), (5, [0, 4])]


def test_following_an_unclosed_dataset_asks_for_a_timeout(tmp_path):
    write_steps(path := tmp_path / "s.bp", ([0], {0: (0, [1, 2])}))
    leave_unclosed(path)
    with pytest.warns(RuntimeWarning, match=UNCLOSED) as caught:
        assert followed(path) == [0]
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(TimeoutError):
        followed(path, timeout=0.01)
    assert len(list(io.Series(path).read_iterations())) == 1


@pytest.mark.filterwarnings("ignore::bp5._base.errors.SkippedWarning")
@pytest.mark.parametrize("has_step", [True, False])
def test_following_an_unclosed_member_asks_for_a_timeout(tmp_path, has_step):
    for index in (0, 1):
        write_member(tmp_path, index)
    if has_step:
        leave_unclosed(tmp_path / "s_1.bp")
    else:
        (tmp_path / "s_1.bp/md.idx").write_bytes(b"")
    with pytest.warns(RuntimeWarning, match=f"s_1.bp {UNCLOSED}"):
        assert followed(tmp_path / "s_%T.bp") == [0, 1][: 1 + has_step]
    with pytest.raises(TimeoutError):
        followed(tmp_path / "s_%T.bp", timeout=0.01)


def test_following_another_writers_members_ends_when_the_timeout_passes(tmp_path):
    write_member(tmp_path, 0)
    pattern = tmp_path / "s_%T.bp"
    assert followed(pattern) == [0]
    with io.Series(pattern, "read_linear", timeout=0.1) as series:
        iterations = series.read_iterations()
        for index in (1, 2):
            next(iterations)
            write_member(tmp_path, index)
        start = time.monotonic()
        assert [iteration.iteration_index for iteration in iterations] == [2]
        assert time.monotonic() - start >= 0.1
    report = bp5.convert(pattern, tmp_path / "out.bp", follow=True, timeout=0.01)
    assert (report.steps, report.findings) == ([0, 1, 2], [])


@pytest.fixture
def finished(tmp_path):
    with io.Series(pattern := tmp_path / "s_%T.bp", "w") as series:
        for index in (0, 1):
            series.write_iterations()[index].meshes["rho"] = np.ones(2)
    return pattern


@pytest.mark.timeout(60)
def test_following_members_that_bp5_has_finished_ends_at_once(finished, tmp_path):
    assert followed(finished, timeout=3600) == [0, 1]
    report = bp5.convert(finished, tmp_path / "out.bp", follow=True, timeout=3600)
    assert (report.steps, report.findings) == ([0, 1], [])


def test_a_lock_that_may_be_held_on_another_host_is_waited_for(finished, tmp_path):
    with io.Series(finished, "a"):
        (lock,) = tmp_path.glob(".*lock*")
    lock.touch()
    start = time.monotonic()
    assert followed(finished, timeout=0.1) == [0, 1]
    assert time.monotonic() - start >= 0.1

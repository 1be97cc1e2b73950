"""`bp5 diff`."""

import json
import shutil
import tracemalloc
from itertools import count

import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from bp5.analysis import Field, _diff_fields
from bp5.analysis._diff_values import Tolerance
from support import DATA
from support.counted_steps import flip

GRID = np.arange(48.0).reshape(6, 8)
NAN, INF = np.nan, np.inf


@pytest.fixture
def write(tmp_path):
    """Each step is a function of the step, or the values by name."""
    numbers = count()

    def dataset(*steps, **options):
        path = tmp_path / f"run-{next(numbers)}.bp"
        with bp5.open(path, "w", **options) as out:
            for content in steps:
                with out.step() as step:
                    if callable(content):
                        content(step)
                        continue
                    for name, values in content.items():
                        step.put(name, values)
        return path

    return dataset


@pytest.fixture
def diff(cli):
    """The lines before the verdict. The status and JSON must agree with them."""

    def lines(*words):
        status, out, err = cli("diff", *words)
        found = out.splitlines()[:-1]
        assert (status, err) == (int(bool(found)), "")
        as_json = cli("diff", "--json", *words)
        assert as_json.status == status
        assert json.loads(as_json.out, parse_constant=pytest.fail)["same"] == (not found)
        return found

    return lines


def blocks(shape, *parts):
    def put(step):
        for start, values in parts:
            step.put("v", np.asarray(values), shape=shape, start=start)

    return put


def series(path, fill, indices=(0, 10), options=None):
    with io.Series(path, "w", options=options or {}) as out:
        for index in indices:
            with out.iterations[index] as iteration:
                fill(iteration)
    return path


def sample(iteration):
    iteration.meshes["E"]["x"] = GRID + iteration.iteration_index
    beam = iteration.particles["beam"]
    beam["position"]["x"], beam["mass"] = np.arange(4.0), 2.0
    beam.particle_patches["numParticles"] = np.array([4], "u8")


def assert_trouble(result, words):
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert result.err.startswith("bp5: error: ")
    assert words in result.err


def test_layout_and_compression_do_not_count(cli, write):
    rows = write(blocks(GRID.shape, ((0, 0), GRID[:2]), ((2, 0), GRID[2:])))
    columns = blocks(GRID.shape, ((0, 5), GRID[:, 5:]), ((0, 0), GRID[:, :5]))
    result = cli("diff", rows, write(columns, compression="bzip2"))
    assert result == (0, "no differences, 1 step compared\n", "")


def test_values_and_tolerances(cli, diff, write):
    changed = GRID.copy()
    changed[0, 1], changed[5, 0] = 2, 50
    a, b = write({"v": GRID}), write({"v": changed})
    assert diff(a, b) == [
        "step 0: v: 2 of 48 values different; largest absolute 10 at [5, 0]"
        " (40.0 in A, 50.0 in B); largest relative 0.5 at [0, 1]"
    ]
    assert "1 of 48" in diff(a, b, "--atol", 1)[0]
    assert "1 of 48" in diff(a, b, "--rtol", 0.2)[0]
    assert diff(b, a, "--rtol", 0.2, "--atol", 0.7) == []
    (found,) = json.loads(cli("diff", a, b, "--json").out)["differences"]
    assert found["values"]["absolute"] == {"index": [5, 0], "a": 40, "b": 50, "difference": 10}


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        ([NAN, INF, -INF, 0.0], [NAN, INF, -INF, -0.0], None),
        ([1, NAN, INF], [1, 2, -INF], "2 not finite, first at [1] (nan in A, 2.0 in B)"),
        ([1e308], [-1e308], "largest relative 2 at [0]"),
        ([2**62], [2**62 + 1], "largest absolute 1 at [0]"),
        ([-(2**63)], [2**63 - 1], f"largest absolute {2**64 - 1} at"),
        (np.array([2**64 - 1], "u8"), [-1], f"largest absolute {2**64} at"),
        ([2**53 + 1, 7], [2.0**53, 7], "1 of 2 values different; largest absolute 1 at [0]"),
        ([-1], [-1 + 2**-53], "1 of 1 value different"),
        ([1 + 1j], [4 + 5j], "largest absolute 5 at [0]"),
        ([complex(NAN, 1), complex(INF, 1)], [complex(NAN, 1), complex(INF, 2)], "1 not finite"),
        ([True, False], [True, True], "largest absolute 1 at [1]"),
        (1.5, 2.5, "largest absolute 1 (1.5 in A, 2.5 in B)"),
        ("same", "same", None),
        ("one", "o\x1bther", 'v: "one" in A, "o\\u001bther" in B'),
        ("1", 1, "type string in A, int64 in B"),
        (np.ones(2, "f4"), np.ones(2), "type float32 in A, float64 in B"),
        ([1, 2], 1, "shape (2) in A, scalar in B"),
        (np.ones((0, 3)), np.ones((0, 3)), None),
    ],
)
def test_kinds_of_values(diff, write, a, b, words):
    found = diff(write({"v": a}), write({"v": b}))
    assert words in found[-1] if words else found == []


def test_no_tolerance_covers_an_infinity(diff, write):
    assert diff(write({"v": [INF]}), write({"v": [1.0]}), "--rtol", 10, "--atol", 1e308)


def test_steps_and_names(diff, write):
    a, b = write({"x\x1b": 1, "y": 1}, {}, {}, {}), write({"y": 1, "z": 1})
    assert diff(a, b) == [
        "step 0: x\\x1b: only in A",
        "step 0: z: only in B",
        "3 steps from 1 to 3: only in A",
    ]


def test_an_attribute_is_reported_when_it_changes(diff, write):
    def attrs(**values):
        return lambda step: step.attrs.update(values)

    a = write(attrs(dx=1e-7, n=[1], nan=NAN), attrs(dx=1e-7), attrs(unit="m"))
    b = write(attrs(dx=2e-7, n=np.int8(1), nan=NAN), attrs(), attrs(dx=3e-7))
    assert diff(a, b, "--atol", 1) == [
        "step 0: attribute dx: 1e-07 in A, 2e-07 in B",
        "step 2: attribute dx: 1e-07 in A, 3e-07 in B",
        'step 2: attribute unit: only in A, "m"',
    ]
    assert diff(a, b, "--no-attrs") == []


def test_attributes_after_the_last_step(diff, write, tmp_path):
    with bp5.open(late := tmp_path / "late.bp", "w") as out:
        with out.step() as step:
            step.put("v", 1)
        out.attrs["done"] = 1
    assert diff(write({"v": 1}), late) == ["attribute done: only in B, 1"]


def test_local_arrays(diff, write):
    def local(*parts):
        return write(lambda step: [step.put("v", part, shape=bp5.LOCAL) for part in parts])

    a, b = local([1], [2, 3], [4]), local([1, 1], [2, 5])
    assert diff(a, a) == []
    counts, shapes, values = diff(a, b)
    assert counts == "step 0: v: 3 blocks in A, 2 in B"
    assert shapes == "step 0: v: block 0 has the shape (1) in A, (2) in B"
    assert "largest absolute 2 at [1, 1]" in values


def test_a_gap_is_no_zero_and_a_huge_shape_is_not_walked(diff, write):
    shape, far = (2**40, 2**16), 2**39
    a = write(blocks(shape, ((0, 0), [[1, 0]]), ((far, 9), [[5]])))
    b = write(blocks(shape, ((0, 0), [[1]]), ((far, 9), [[6], [0]])))
    written, values = diff(a, b)
    assert written == (
        "step 0: v: 1 cell written only in A, first at [0, 1];"
        f" 1 cell written only in B, first at [{far + 1}, 9]"
    )
    assert f"1 of 2 values different; largest absolute 1 at [{far}, 9]" in values


@pytest.mark.parametrize("seed", range(8))
def test_overlapping_blocks_against_numpy(cli, write, monkeypatch, seed):
    monkeypatch.setattr(_diff_fields, "_PIECE_BYTES", 8 * 5)
    random, paths, wholes = np.random.default_rng(seed), [], np.full((2, 9, 9), NAN)
    for whole in wholes:
        parts = []
        for y, x, height, width in random.integers(1, 6, (7, 4)).tolist():
            parts.append(((y - 1, x - 1), random.integers(0, 4, (height, width))))
            whole[y - 1 :, x - 1 :][:height, :width] = parts[-1][1]
        paths.append(write(blocks((9, 9), *parts)))
    written, values = json.loads(cli("diff", *paths, "--json").out)["differences"]
    gaps, distance = np.isnan(wholes), abs(wholes[0] - wholes[1])
    assert written["a"]["count"] == (gaps[1] & ~gaps[0]).sum()
    assert written["b"]["count"] == (gaps[0] & ~gaps[1]).sum()
    assert values["values"]["count"] == (distance > 0).sum()
    assert values["values"]["absolute"]["index"] == list(divmod(np.nanargmax(distance), 9))


def test_memory_is_bounded(cli, write, monkeypatch):
    monkeypatch.setattr(_diff_fields, "_PIECE_BYTES", 2**15)
    a, b = write({"v": np.zeros(2**19)}), write({"v": np.ones(2**19)})
    cli("diff", a, a)  # Loads the modules.
    tracemalloc.start()
    try:
        assert f"{2**19} of {2**19} values" in cli("diff", a, b).out
        assert tracemalloc.get_traced_memory()[1] < 2**21
    finally:
        tracemalloc.stop()


def test_structs_go_member_by_member():
    def field(dtype, *members):
        return Field("v", np.dtype(dtype), (3,), [], np.array(members, dtype)[()])

    a = field([("id", "i8"), ("r", "f8", 2), ("own", "i1")], 1, [NAN, 2], 0)
    b = field([("r", "f4", 2), ("id", "i8")], [NAN, 3], 1)
    cells = _diff_fields.CellComparison(a, b, Tolerance())
    cells.add_whole((3,))
    assert {key: found.count for key, found in cells.deviations.items()} == {("id",): 0, ("r",): 3}
    assert cells.deviations["r",].absolute.index == (0, 1)


@pytest.mark.parametrize("name", ["1rank-kinds", "1rank-empty", "4ranks-struct", "4ranks-append"])
def test_stored_datasets_equal_themselves(diff, name):
    assert diff(*[DATA / f"adios2-2.12.1-{name}.bp"] * 2) == []


def test_encodings_and_archives(diff, tmp_path):
    single = series(tmp_path / "one.bp", sample)
    grouped = series(tmp_path / "g.bp", sample, options={"iteration_encoding": "group_based"})
    pattern = series(tmp_path / "files" / "s_%T.bp", sample)
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "files")
    for other in grouped, pattern, pattern.parent, archive:
        assert diff(single, other) == []


def test_series_differ(diff, tmp_path):
    def changed(iteration):
        sample(iteration)
        iteration.time, iteration.meshes["B"]["x"] = 1.0, GRID
        iteration.particles["beam"].particle_patches["numParticles"][0:1] = np.array([5], "u8")

    found = diff(series(tmp_path / "a.bp", sample), series(tmp_path / "b.bp", changed, [10]))
    assert found[:3] == [
        "iteration 0: only in A",
        "iteration 10: attribute time: 0.0 in A, 1.0 in B",
        "iteration 10: meshes/B: only in B",
    ]
    assert found[3].startswith("iteration 10: particles/beam/particlePatches/numParticles: 1 of 1")


def test_constants_and_units(diff, tmp_path):
    numbers = count()

    def mesh(values, length=3, unit=1.0):
        def fill(iteration):
            rho = iteration.meshes["rho"]["x"]
            rho.reset_dataset(io.Dataset("f8", [length])).unit_SI = unit
            if np.ndim(values):
                rho[: len(values)] = np.array(values, "f8")
            else:
                rho.make_constant(values)

        return series(tmp_path / f"s-{next(numbers)}.bp", fill, [0])

    assert diff(mesh(0.3), mesh([0.3] * 3)) == diff(mesh(0.3), mesh([3] * 3, unit=0.1)) == []
    assert diff(mesh(2), mesh(2, unit=10))[0].endswith("unitSI 1.0 in A, 10.0 in B")
    a, b = mesh(1, unit=100), mesh([1, 1, 2], unit=100)
    assert "largest absolute 100 at [2]" in diff(a, b, "--atol", 99)[0]
    assert diff(a, b, "--atol", 100) == []
    assert diff(mesh(1, unit=NAN), mesh(2, unit=NAN))
    assert diff(mesh(1, unit=0), mesh(1))[0].endswith("unitSI: 0.0 in A, 1.0 in B")
    huge = mesh(1, 2**50)
    assert f"{2**50} of {2**50} values" in diff(huge, mesh(2, 2**50))[0]
    assert diff(huge, mesh([1, 1], 2**50)) == [
        f"iteration 0: meshes/rho/x: {2**50 - 2} cells written only in A, first at [2]"
    ]


def test_trouble(cli, write, tmp_path):
    a, pattern = write({"v": np.arange(999.0)}), series(tmp_path / "files" / "s_%T.bp", sample)
    assert_trouble(cli("diff", a, tmp_path / "absent.bp"), "absent.bp")
    assert_trouble(cli("diff", a, pattern), "the second is an openPMD series")
    for value in "-1", "nan", "inf":
        assert_trouble(cli("diff", a, a, "--rtol", value), "rtol must be finite")
    flip(a / "data.0", 4000)
    assert_trouble(cli("diff", a, a), "checksum")
    (pattern.parent / "s_10.bp" / "md.idx").write_bytes(b"rubbish" * 20)
    assert_trouble(cli("diff", pattern, pattern), "s_10.bp")

"""`bp5.query`: no match is ever missed, and blocks that cannot match are not read."""

import operator
import re
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bp5
import bp5.openpmd as io
from support import DATA
from support.analysis import WAKEFIELD, metadata_copy, write_blocks, write_run
from support.arrays import write_steps

NAN, INF = np.nan, np.inf


def blocks_of(result):
    return [(found.step, block) for found in result.candidates for block in found.blocks.tolist()]


def cells_of(result):
    return sorted(
        (cells.step, *map(int, index))
        for cells in result.cells()
        for index in (zip(*cells.index, strict=True) if cells.index else [()])
    )


def values_of(result, name="a"):
    return [value for cells in result.cells() for value in cells.values[name].tolist()]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("query") / "run.bp")


@pytest.mark.parametrize(
    ("expression", "blocks", "count"),
    [
        ("T > 211", [(2, 1)], 12),
        ("T >= 211", [(2, 0), (2, 1)], 13),
        ("T == 100.5", [(1, 0)], 0),
        ("11 < T <= 100", [(0, 1), (1, 0)], 13),
        ("T < 1 or T > 222 and time == 1", [(0, 0), (2, 1)], 2),
        ("(T < 1 | T > 222) & time = 1", [(2, 1)], 1),
        ("not time < 1 and T < 205", [(2, 0)], 5),
        ("time >= 0.5", [(1, 0), (2, 0)], 2),
        ("sometimes != 0", [(2, 0)], 24),
        ("T > 111 and sometimes < 5", [(2, 0), (2, 1)], 24),
        ("`local` == 1", [(0, 0), (1, 0)], 1),
        ("x > 2", [(2, 0)], 1),
        ("gappy == 0", [], 0),
    ],
)
def test_blocks_come_from_the_metadata_alone(run, tmp_path, expression, blocks, count):
    assert blocks_of(bp5.query(metadata_copy(run, tmp_path / "toc.bp"), expression)) == blocks
    assert bp5.query(run, expression).count() == count


def test_only_candidates_are_read(path):
    write_steps(path, {"a": np.zeros(1000)}, {"a": np.ones(1000)})
    with open(path / "data.0", "r+b") as data:
        data.truncate(9000)
    assert bp5.query(path, "a < 1").count() == 1000
    with pytest.raises(bp5.DamagedError):
        bp5.query(path, "a < 1", use_index=False).count()


def test_steps_and_an_open_reader(run):
    assert bp5.query(run, "T > 0", steps="1:n").steps == [1, 2]
    assert bp5.query(run, "T > 0", steps=-1).steps == [2]
    assert bp5.query(run, "T > 0", steps=slice(-1)).steps == [0, 1]
    with bp5.open(run, steps=[0, 2]) as reader:
        assert cells_of(bp5.query(reader, "T == 207 or T == 107")) == [(2, 1, 1)]
        assert not reader.closed


def test_table_of_matches(run):
    table = bp5.query(run, "T > 221 and time > 0").to_df().reset_index()
    assert table.to_dict("list") == {
        "step": [2, 2],
        "block": [1, 1],
        "i0": [3, 3],
        "i1": [4, 5],
        "T": [222, 223],
        "time": [1, 1],
    }
    assert bp5.query(run, "T < 0").to_df().shape == (0, 1)


@pytest.mark.parametrize(
    ("dtype", "stored", "expression", "wanted"),
    [
        ("i8", [2**53, 2**53 + 1], "a > 9007199254740992.0", [1]),
        ("i8", [2**53, 2**53 + 1], "a == 9007199254740993", [1]),
        ("u8", [2**64 - 2, 2**64 - 1], "a >= 18446744073709551615", [1]),
        ("u8", [0, 2**64 - 1], "-1 < a < 18446744073709551616", [0, 1]),
        ("i1", [-128, 127], "abs(a) > 127", [0]),
        ("i1", [-128, 127], "-inf < a < 1e999999", [0, 1]),
        ("i4", [-2, -1, 1, 2], "-1.5 <= a < 1.5", [1, 2]),
        ("i4", [1, 2], "a == 1.5", []),
        ("?", [False, True], "a > 0.5", [1]),
        ("f2", [0.1, 65504], "a == 0.1 or a > 1e5", [0]),
        ("f4", [0.1, 0.2], "a == 0.1", [0]),
        ("f4", [0.1, 0.2], "a > 0.1", [1]),
        ("f4", [0.1, 0.2], "a == 0.10000000149011612", [0]),
        ("f4", [2**24, 2**24 + 2], "a < 16777217", [0]),
        ("f4", [2**24, 2**24 + 2], "a == 16777217", []),
        ("f4", [0, 1e-45], "a >= 1e-50", [1]),
        ("f4", [3e38, INF], "a > 1e39", [1]),
        ("f4", [3e38, INF], "a == 1e39", []),
        ("f8", [0.1, 1e23], "a == 0.10000000000000001 or a == 1e23", [0, 1]),
        ("f8", [2**53], "a >= 9007199254740993", []),
        ("f8", [-2, 1, 2], "abs(a) == 2", [0, 2]),
        ("g", ["0.1", "1e4000"], "a == 0.1", [0]),
        ("g", ["0.1", "1e4000"], "a > 1e3999", [1]),
    ],
)
def test_numbers_compare_exactly(path, dtype, stored, expression, wanted):
    values = np.array(stored, dtype)
    write_blocks(path, values.shape, {"a": [((i,), values[i : i + 1]) for i in range(len(values))]})
    result = bp5.query(path, expression)
    assert blocks_of(result) == [(0, block) for block in wanted]
    assert cells_of(result) == [(0, block) for block in wanted]


@pytest.mark.parametrize("expression", ["a != 1", "not a <= 5", "~(a == 1)", "isnan(a)"])
def test_nan_hides_behind_the_bounds(path, expression):
    write_steps(path, {"a": [1, NAN, 1]})
    assert cells_of(bp5.query(path, expression)) == [(0, 1)]


def test_blocks_without_statistics_are_candidates(path):
    write_steps(path, {"a": [5, 6]}, stats=False)
    result = bp5.query(path, "a > 100")
    assert (blocks_of(result), result.count()) == ([(0, 0)], 0)
    assert not result.candidates[0].are_known[0]


@pytest.mark.skipif(find_spec("adios2") is None, reason="needs adios2")
def test_bounds_that_nan_spoiled_in_adios2(path, python):
    code = """if True:
        import sys, adios2, numpy as np
        hidden = np.array([1, 100, 2, np.nan, 3, 4])
        with adios2.Stream(sys.argv[1], "w") as out:
            out.write("hidden", hidden, [6], [0], [6])
            out.write("a", hidden, [8], [0], [6])
            out.write("a", np.array([np.nan, 70]), [8], [6], [2])
    """
    python(code, path)
    assert values_of(bp5.query(path, "a > 50")) == [100, 70]
    assert values_of(bp5.query(path, "hidden > 50", use_index=False), "hidden") == [100]


def test_lossy_values_outside_their_bounds_are_found(path):
    values = np.random.default_rng(0).uniform(0, 1, 256)
    write_steps(path, {"a": values}, compression=bp5.Zfp(precision=4))
    with bp5.open(path) as reader:
        array = reader.steps[0]["a"]
        (low, high), stored = array.minmax, array[...]
    outside = stored[(stored < low) | (stored > high)].tolist()
    assert outside
    assert values_of(bp5.query(path, f"a < {low} or a > {high}")) == outside


@pytest.mark.parametrize("name", ["kinds", "nostats", "operators", "colmajor", "flatten"])
def test_the_index_misses_nothing_in_files_of_adios2(name):
    checked = 0
    for path in DATA.glob(f"adios2-*-{name}.bp"):
        with bp5.open(path) as reader:
            for variable, array in reader.steps[0].items():
                if array.dtype.kind not in "iuf" or "`" in variable:
                    continue
                values = np.concatenate([np.ravel(block.read()) for block in array.blocks])
                values = values[np.isfinite(values)]
                for value in (values.min(), values.max()) if values.size else ():
                    expression = f"`{variable}` == {value!s}"
                    found = cells_of(bp5.query(reader, expression, steps=0))
                    scanned = cells_of(bp5.query(reader, expression, steps=0, use_index=False))
                    assert found == scanned, expression
                    checked += bool(found)
    assert checked


COMPARE = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
conditions = st.recursive(
    st.tuples(st.sampled_from("ab"), st.sampled_from(list(COMPARE)), st.integers(-1, 4)),
    lambda inner: (
        st.tuples(st.just("not"), inner) | st.tuples(inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=4,
)
spans = st.lists(st.integers(0, 4), min_size=2, max_size=2).map(lambda pair: slice(*sorted(pair)))
layouts = st.lists(st.tuples(spans, spans), min_size=1, max_size=4)


def text_of(condition):
    is_leaf = not isinstance(condition, tuple)
    return str(condition) if is_leaf else f"({' '.join(map(text_of, condition))})"


def truth_of(condition, arrays):
    if condition[0] == "not":
        return ~truth_of(condition[1], arrays)
    left, word, right = condition
    if word in COMPARE:
        return COMPARE[word](arrays[left], right)
    combine = operator.and_ if word == "and" else operator.or_
    return combine(truth_of(left, arrays), truth_of(right, arrays))


@given(conditions, layouts, st.none() | layouts, st.integers(0, 99))
def test_matches_agree_with_numpy_despite_overlaps_and_gaps(
    tmp_path_factory, condition, first, second, seed
):
    path, random = tmp_path_factory.getbasetemp() / "query.bp", np.random.default_rng(seed)
    arrays, blocks, written = {}, {"a": [], "b": []}, {}
    for name, layout, dtype in (("a", first, "f4"), ("b", second or first, "i2")):
        arrays[name], written[name] = np.zeros((4, 4), dtype), np.zeros((4, 4), bool)
        for box in layout:
            choices = random.choice([0, 1, 2, 3, NAN] if name == "a" else [0, 1, 2, 3], 2)
            arrays[name][box] = random.choice(choices, arrays[name][box].shape)
            written[name][box] = True
            blocks[name].append(([part.start for part in box], arrays[name][box].copy()))
    write_blocks(path, (4, 4), blocks)
    result = bp5.query(path, text_of(condition))
    wanted = truth_of(condition, arrays)
    for name in result.variables:
        wanted &= written[name]
    assert cells_of(result) == [(0, *index) for index in np.argwhere(wanted).tolist()]


def test_a_large_block_is_read_in_pieces(path):
    values = np.zeros((3, 2**21 + 1), "i1")
    values[0, 5] = values[2, -1] = 1
    write_steps(path, {"a": values})
    assert cells_of(bp5.query(path, "a > 0")) == [(0, 0, 5), (0, 2, 2**21)]


@pytest.mark.parametrize("name", ["E/y", "fields/E/y"])
def test_a_series_is_searched_by_iteration(tmp_path, name):
    with io.Series(WAKEFIELD / "openpmd_%T.bp5") as series:
        wanted = [
            (index, *cell)
            for index, iteration in series.iterations.items()
            for cell in np.argwhere(abs(iteration.meshes["E"]["y"][...]) > 1e12).tolist()
        ]
    assert cells_of(bp5.query(WAKEFIELD, f"abs({name}) > 1e12")) == wanted
    result = bp5.query(metadata_copy(WAKEFIELD, tmp_path / "toc"), f"abs({name}) > 1e12")
    assert result.steps == sorted({cell[0] for cell in wanted}) == [30, 60]
    assert result.block_count < result.blocks_searched / 2


def test_constant_components_take_part():
    assert bp5.query(WAKEFIELD, "beam/charge < 0 and beam/weighting > 0", steps=30).count() == 100
    assert bp5.query(WAKEFIELD, "beam/charge > 0 and beam/weighting > 0").steps == []
    assert bp5.query(WAKEFIELD, "positrons/position/x > -inf").steps == []


@pytest.mark.parametrize(
    ("expression", "error", "words"),
    [
        ("", ValueError, "needs a variable or a number in place of its end"),
        ("T", ValueError, "needs one of <"),
        ("T > time", ValueError, "needs a number in place of 'time' at column 5"),
        ("T * 2 > 1", ValueError, "'*' at column 3"),
        ("(T > 1", ValueError, "needs ')'"),
        ("T > 1 T", ValueError, "or the end"),
        ("'T > 1", ValueError, "column 1"),
        ("T == nan", ValueError, "isnan"),
        ("print('x') > 1", ValueError, "'(' at column 6"),
        ("(" * 5000, ValueError, "nested"),
        ("tim > 1", KeyError, "did you mean 'time'"),
        ("T > 1 and tim > 1", KeyError, "'tim'"),
        ("label > 1", ValueError, "no real numbers"),
        ("T > 1 and x > 1", ValueError, "shapes differ"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_queries_are_explained(run, expression, error, words):
    with pytest.raises(error, match=re.escape(words)):
        bp5.query(run, expression)

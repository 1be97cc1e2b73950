"""Readers in threads, in pickles and on display."""

import difflib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bp5
from support.arrays import assert_same, counting, write_steps, write_tiled


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_thread_count_does_not_change_the_result(path, threads):
    values = counting(1500, 1100)
    write_tiled(path, values, (700, 600))
    with bp5.open(path, threads=threads) as run:
        assert_same(run["a"][0], values)
        assert_same(run["a"][0, ::-3, 5::7], values[::-3, 5::7])


def test_the_later_block_wins_on_many_threads(path):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", counting(2_000_000), shape=(2_000_000,), start=(0,))
        step.put("a", [-1.0], shape=(2_000_000,), start=(1_999_999,))
    with bp5.open(path, threads=8) as run:
        assert [run["a"][0][-1] for _ in range(5)] == [-1] * 5


def test_threads_share_a_reader(path):
    values = counting(200, 30, 30)
    write_steps(path, *({"a": field} for field in values))
    with bp5.open(path) as run, ThreadPoolExecutor(8) as pool:
        by_step = pool.map(lambda n: run.steps[n]["a"][::2], range(200))
        by_row = pool.map(lambda row: run["a"][:, row], range(30))
        assert_same(list(by_step), values[:, ::2])
        assert_same(list(by_row), values.swapaxes(0, 1))


def test_reading_in_parts_decodes_the_blocks_once(path, monkeypatch):
    values, find, found = counting(20, 30), bp5._core.Reader.find, []
    write_tiled(path, values, (2, 3))
    monkeypatch.setattr(bp5._core.Reader, "find", lambda *args: found.append(1) or find(*args))
    with bp5.open(path) as run:
        assert_same([run["a"][0, row] for row in range(20)], values)
    assert len(found) == 1


def test_pickles_outlive_the_reader_and_keep_its_filter(path):
    values = counting(4, 10_000)
    write_steps(path, *({"a": row} for row in values))
    with bp5.open(path, steps="1:n:2") as run:
        step = run.steps[1]
        pickled = pickle.dumps((run, run["a"], step, step["a"], step["a"].blocks[0]))
    assert len(pickled) < values[0].nbytes
    run, variable, step, array, block = pickle.loads(pickled)
    with run:
        assert [step.index for step in run.steps] == [1, 3]
        assert_same(variable[:], values[1::2])
        for found in (step["a"][...], array[...], block.read()):
            assert_same(found, values[3])


def test_a_pickle_works_in_another_process_and_directory(path, python, monkeypatch):
    write_steps(path, {"a": [1, 2, 3]})
    monkeypatch.chdir(path.parent)
    with bp5.open(path.name) as run:
        pickled = pickle.dumps(run["a"]).hex()
    monkeypatch.chdir(path)
    code = "import pickle, sys; print(pickle.loads(bytes.fromhex(sys.argv[1]))[0].tolist())"
    assert python(code, pickled) == "[1, 2, 3]\n"


def test_repr_tells_what_an_object_is(path):
    write_steps(path, *[{"field": counting(3, 4)}] * 7)
    with bp5.open(path) as run:
        array = run.steps[5]["field"]
        assert repr(run) == f"<bp5.Reader '{path}': 7 steps>"
        assert repr(run.steps[5]) == f"<bp5.Step 5 of '{path}'>"
        assert repr(run["field"]) == "<bp5.Variable 'field': (7, 3, 4) float64>"
        assert repr(array) == "<bp5.Array 'field' of step 5: (3, 4) float64>"
        assert repr(array.blocks[0]) == "<bp5.Block 0 of 'field': (3, 4) at (0, 0)>"
    assert repr(run) == f"<bp5.Reader '{path}': closed>"


def test_html_escapes_everything_from_the_file(tmp_path):
    path = tmp_path / "<blink>.bp"
    with bp5.open(path, "w") as out, out.step() as step:
        step["<blink>field"], step["text"] = [1.0], "<blink>"
        step.attrs["<blink>"] = "<blink>"
    with bp5.open(path) as run:
        page = run._repr_html_()
    assert "&lt;blink&gt;field" in page
    assert "<blink" not in page


def test_one_block_by_its_number(path):
    with bp5.open(path, "w") as out, out.step() as step:
        for n in range(3):
            step.put("a", [n], shape=bp5.LOCAL)
    with bp5.open(path) as run:
        array = run.steps[0]["a"]
        assert [array.block(n)[0] for n in (0, np.int8(1), -1)] == [0, 1, 2]
        for n in (3, -4):
            with pytest.raises(IndexError, match=f"'a' has 3 blocks, and no {n}"):
                array.block(n)


def test_a_missing_variable_comes_with_advice(path):
    write_steps(path, {"density": 1}, {}, {"temperature": 2})
    with bp5.open(path) as run:
        for owner, key, advice in [
            (run, "Density", "no variable 'Density'; did you mean 'density'?"),
            (run, "temprature", "; did you mean 'temperature'?"),
            (run.steps[0], "densty", "step 0 has no variable 'densty'; did you mean 'density'?"),
            (run.steps[0], "temprature", "step 0 has no variable 'temprature'"),
            (run, 0, "no variable 0; for a step, use .steps[0]"),
        ]:
            with pytest.raises(KeyError) as raised:
                owner[key]
            assert raised.type is KeyError
            assert raised.value.args[0].endswith(advice)


def test_advice_costs_little_with_many_names_or_many_misses(path, monkeypatch):
    write_steps(path, {f"v{n}": n for n in range(3000)} | {"velocity": 0})
    compared, compare = [], difflib.get_close_matches
    monkeypatch.setattr(
        difflib,
        "get_close_matches",
        lambda w, names, n: compared.append(len(names)) or compare(w, names, n),
    )
    with bp5.open(path) as run:
        for owner in (run, run.steps[0]):
            assert ("x" in owner, owner.get("x"), owner.get("x", 1)) == (False, None, 1)
            assert ("v7" in owner, owner.get("v7").name) == (True, "v7")
        assert compared == []
        with pytest.raises(KeyError, match="did you mean 'velocity'"):
            run["velocty"]
        for _ in range(100):
            with pytest.raises(KeyError):
                run["v2x"]
    assert (len(compared), max(compared)) == (20, 400)

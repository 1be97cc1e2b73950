"""Misuse raises an exception that names the cause, and stores nothing."""

from contextlib import closing, nullcontext

import numpy as np
import pytest

import bp5
from bp5._base.collective import Team
from support.arrays import read_steps, write_steps

FOUR = np.arange(4.0)

BAD_PUTS = {
    "past the end": (ValueError, FOUR, {"shape": (6,), "start": (3,)}),
    "larger than the shape": (ValueError, FOUR, {"shape": (3,), "start": (0,)}),
    "negative start": (ValueError, FOUR, {"shape": (8,), "start": (-1,)}),
    "start that wraps around": (ValueError, FOUR, {"shape": (8,), "start": (2**64 - 2,)}),
    "negative shape": (ValueError, FOUR, {"shape": (-8,), "start": (0,)}),
    "shape of more axes": (ValueError, FOUR, {"shape": (4, 4), "start": (0, 0)}),
    "start of more axes": (ValueError, FOUR, {"shape": (8,), "start": (0, 0)}),
    "start without shape": (ValueError, FOUR, {"start": (2,)}),
    "start of a joined block": (ValueError, FOUR, {"shape": bp5.JOINED, "start": (2,)}),
    "start of a local block": (ValueError, FOUR, {"shape": bp5.LOCAL, "start": (2,)}),
    "joined scalar": (ValueError, 1.0, {"shape": bp5.JOINED}),
    "NUL in a string": (ValueError, "a\0b", {}),
    "string array": (TypeError, np.array(["a", "bc"]), {}),
    "list of strings": (TypeError, ["a", "bc"], {}),
    "objects": (TypeError, np.array([{}, {}]), {}),
    "masked rows": (TypeError, [np.ma.array([1, 2], mask=[0, 1])], {}),
    "shape without an order": (TypeError, np.ones((2, 2)), {"shape": {3, 5}}),
    "None": (TypeError, None, {}),
    "dates": (TypeError, np.zeros(2, "datetime64[s]"), {}),
    "structs": (TypeError, np.zeros(2, "i4,f8"), {}),
}

CHANGES = {
    "int64": (TypeError, np.arange(4), {}),
    "float32": (TypeError, FOUR.astype("f4"), {}),
    "more axes": (ValueError, FOUR.reshape(2, 2), {}),
    "scalar": (ValueError, 1.0, {}),
    "joined": (ValueError, FOUR, {"shape": bp5.JOINED}),
    "local": (ValueError, FOUR, {"shape": bp5.LOCAL}),
}


@pytest.mark.parametrize("case", BAD_PUTS)
def test_a_bad_put_stores_nothing_and_the_step_goes_on(path, case):
    error, data, placement = BAD_PUTS[case]
    with bp5.open(path, "w") as out, out.step() as step:
        with pytest.raises(error, match="culprit"):
            step.put("culprit", data, **placement)
        step["culprit"] = np.array([[7]], "i2")
    assert read_steps(path) == [{"culprit": [[7]]}]


@pytest.mark.parametrize("case", CHANGES)
def test_a_variable_keeps_its_dtype_kind_and_axes(path, case):
    error, data, placement = CHANGES[case]
    with bp5.open(path, "w") as out:
        with out.step() as step:
            step["culprit"] = FOUR
        with out.step() as step, pytest.raises(error, match="culprit"):
            step.put("culprit", data, **placement)
    assert read_steps(path) == [{"culprit": [0, 1, 2, 3]}, {}]


@pytest.mark.parametrize(
    ("first", "second"), [("?", "u1"), ("u1", "?"), ("f2", "f4"), ("f4", "f2")]
)
def test_dtypes_that_are_stored_alike_still_differ(path, first, second):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", np.ones(1, first), shape=bp5.JOINED)
        with pytest.raises(TypeError, match=np.dtype(second).name):
            step.put("a", np.ones(1, second), shape=bp5.JOINED)
    assert read_steps(path) == [{"a": [1]}]


@pytest.mark.parametrize("shapes", [((4, 2), (5, 2)), (bp5.JOINED, bp5.JOINED)], ids=str)
def test_blocks_of_one_step_agree_on_the_shape(path, shapes):
    start = None if shapes[0] is bp5.JOINED else (0, 0)
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("culprit", np.ones((4, 2)), shape=shapes[0], start=start)
        with pytest.raises(ValueError, match="culprit"):
            step.put("culprit", np.zeros((4, 1)), shape=shapes[1], start=start)
    assert read_steps(path) == [{"culprit": [[1, 1]] * 4}]


def test_an_unsupported_dtype_is_named(path):
    with bp5.open(path, "w") as out, out.step() as step, pytest.raises(TypeError, match="U2"):
        step["a"] = np.array(["a", "bc"])


@pytest.mark.parametrize(
    ("name", "error"), [("", ValueError), ("a\0b", ValueError), (3, TypeError)]
)
def test_bad_names(path, name, error):
    with bp5.open(path, "w") as out, out.step() as step, pytest.raises(error):
        step[name] = 1
    assert read_steps(path) == [{}]


@pytest.mark.parametrize(
    ("mode", "options", "error", "cause"),
    [
        ("w", {"subfile": 1}, TypeError, "subfile"),
        ("r", {"colour": 1}, TypeError, "colour"),
        ("r", {"subfiles": 1}, TypeError, "subfiles"),
        ("w", {"steps": "0:n"}, TypeError, "steps"),
        ("w", {"subfiles": 0}, ValueError, "subfiles"),
        ("w", {"subfiles": -1}, ValueError, "subfiles"),
        ("r", {"threads": -1}, ValueError, "threads"),
        ("r", {"steps": [True]}, TypeError, "steps"),
        ("r", {"steps": b"0"}, TypeError, "steps"),
        ("r", {"steps": 0.5}, TypeError, "steps"),
        (["w"], {}, ValueError, "mode"),
        ("rw", {}, ValueError, "mode"),
    ],
)
def test_a_bad_option_leaves_the_dataset_alone(path, mode, options, error, cause):
    write_steps(path, {"n": 1})
    with pytest.raises(error, match=cause):
        bp5.open(path, mode, **options)
    assert read_steps(path) == [{"n": 1}]


def test_a_missing_path(path):
    with pytest.raises(FileNotFoundError, match=path.name):
        bp5.open(path)


def test_a_directory_that_is_no_dataset(path):
    path.mkdir()
    with pytest.raises(bp5.NotADatasetError, match=path.name):
        bp5.open(path)


def test_a_file_that_is_no_dataset(path):
    path.write_text("text " * 100)
    with pytest.raises(bp5.NotADatasetError, match=path.name):
        bp5.open(path)


def test_a_finished_step_takes_no_more(path):
    with bp5.open(path, "w") as out:
        with out.step() as first:
            first["n"] = 1
        with out.step():
            with pytest.raises(ValueError, match="step"):
                first["n"] = 2
            with pytest.raises(ValueError, match="step"):
                first.attrs["late"] = 2
    assert read_steps(path) == [{"n": 1}, {}]


def test_steps_do_not_nest(path):
    with bp5.open(path, "w") as out, out.step() as step:
        with pytest.raises(ValueError, match="step"), out.step():
            pass
        step["n"] = 1
    assert read_steps(path) == [{"n": 1}]


def test_a_closed_writer(path):
    out = bp5.open(path, "w")
    out.close()
    out.close()
    with pytest.raises(ValueError, match="closed"), out.step():
        pass


def test_a_closed_reader(path):
    write_steps(path, {"a": FOUR})
    with bp5.open(path) as run:
        array = run.steps[0]["a"]
    with pytest.raises(ValueError, match="closed"):
        array[...]


@pytest.mark.parametrize("fill", [np.nan, np.float64("nan"), 1.5, np.int64(2**40), 2**40, [1, 2]])
@pytest.mark.parametrize("dtype", ["i4", "?"])
def test_a_fill_value_is_never_changed_into_another(path, dtype, fill):
    write_steps(path, {"culprit": FOUR.astype(dtype)})
    with bp5.open(path) as run, pytest.raises(ValueError, match=r"culprit.*fill value"):
        run.steps[0]["culprit"].read(fill_value=fill)


@pytest.mark.parametrize(
    ("out", "error"),
    [
        (np.zeros(4, "i1"), TypeError),
        (np.zeros(4, "U1"), TypeError),
        (np.lib.stride_tricks.as_strided(np.zeros(1, "i8"), (4,), (0,)), ValueError),
    ],
    ids=["narrower integers", "text", "broadcast"],
)
def test_an_out_that_would_lose_values(path, out, error):
    write_steps(path, {"a": np.arange(1000, 1004)})
    with bp5.open(path) as run, pytest.raises(error, match="out"):
        run.steps[0]["a"].read(out=out)


@pytest.mark.parametrize("name", ["\ud800", 3], ids=["no Unicode", "no str"])
def test_an_impossible_name_is_just_missing(path, name):
    write_steps(path, {"a": FOUR})
    with bp5.open(path) as run:
        for mapping in (run, run.attrs, run.steps[0]):
            assert name not in mapping
            assert mapping.get(name) is None


def test_a_bool_is_no_step_index(path):
    write_steps(path, {"a": [1]}, {"a": [2, 3]})
    with bp5.open(path) as run:
        assert run["a"][np.array(1)].tolist() == [2, 3]
        with pytest.raises(ValueError, match="one step at a time"):
            run["a"][True]


@pytest.mark.parametrize("async_write", [False, True])
def test_closing_tells_of_a_step_that_has_not_ended(path, capsys, async_write):
    with bp5.open(path, "w", async_write=async_write) as out:
        out.step().commit()
        out.step()["a"] = 1
    advice = "use `with out.step() as step:`, or call step.commit()"
    assert capsys.readouterr().err == f"bp5: step 1 of {path} is discarded: {advice}\n"
    assert read_steps(path) == [{}]


def test_closing_is_silent_after_an_abort_or_an_exception(path, capsys):
    with bp5.open(path, "w") as out:
        out.step().abort()
    for guard in (nullcontext, closing):
        out = bp5.open(path, "w")
        out.step()["a"] = 1
        with pytest.raises(ZeroDivisionError), out, guard(out):
            raise ZeroDivisionError
    assert capsys.readouterr().err == ""


def test_a_put_outside_a_step(path):
    with bp5.open(path, "w") as out:
        assert not hasattr(out, "put")
        with pytest.raises(AttributeError, match=r"within a step: .* as step: step\.put\("):
            out.put("a", 1)
        with pytest.raises(TypeError, match=r"within a step: .* as step: step\['a'\] = "):
            out["a"] = 1
        with pytest.raises(AttributeError, match="'Writer' object has no attribute 'other'"):
            out.other()


@pytest.mark.parametrize(
    ("open_", "name", "options"),
    [
        (bp5.open, "run.bp", {}),
        (bp5.open, "run.bp", {"atomic": True}),
        (bp5.Series, "run.bp", {}),
        (bp5.Series, "run_%T.bp", {}),
    ],
)
def test_a_second_writer_without_comm_is_advised_to_pass_it(tmp_path, open_, name, options):
    advice = "is open in another writer; if that is another rank of this MPI job, pass comm=$"
    with open_(tmp_path / name, "w", **options):
        with pytest.raises(bp5.LockedError, match=advice):
            open_(tmp_path / name, "w", **options)
        with pytest.raises(bp5.LockedError, match=r"is open in another writer$"):
            open_(tmp_path / name, "w", comm=Team(), **options)

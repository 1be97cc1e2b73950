"""Every type, kind and memory layout comes back as it went in."""

import weakref

import numpy as np
import pytest

import bp5
from support.arrays import DTYPES, assert_same, counting, read_steps, sample, write_steps
from support.model import assert_matches_plan, write_plan
from support.plans import PLANS


def unaligned(values):
    copy = np.zeros(values.nbytes + 1, "u1")[1:].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def struct_member(values):
    records = np.zeros(values.shape, [("flag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "transposed": lambda a: a.T,
    "ghost cells": lambda a: a[1:-1, 1:3],
    "reversed rows": lambda a: a[::-1],
    "reversed columns": lambda a: a[::2, ::-3],
    "broadcast row": lambda a: np.broadcast_to(a[1], a.shape),
    "broadcast column": lambda a: np.broadcast_to(a[:, :1], a.shape),
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "big-endian fortran": lambda a: a.astype(a.dtype.newbyteorder(">"), order="F"),
    "unaligned": unaligned,
    "struct member": struct_member,
}


@pytest.mark.parametrize("name", PLANS)
def test_plans_without_mpi(path, name):
    write_plan(path, PLANS[name](1))
    with bp5.open(path) as run:
        assert_matches_plan(run, PLANS[name](1))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("shape", "dtypes"), [((3, 4), DTYPES), ((701, 523), ["f8", "f2"])], ids=["small", "large"]
)
def test_memory_layouts(path, layout, shape, dtypes):
    arrays = {str(dtype): LAYOUTS[layout](sample(shape, dtype)) for dtype in dtypes}
    write_steps(path, arrays)
    with bp5.open(path) as run:
        for name, values in arrays.items():
            assert_same(run.steps[0][name][...], values.astype(name), name)


def test_python_objects_are_converted_as_numpy_would(path):
    values = {"i": 3, "f": 0.5, "c": 1 + 2j, "b": True, "list": [[1, 2], [3, 4]], "range": range(3)}
    values["buffer"] = memoryview(b"abc")
    write_steps(path, values)
    with bp5.open(path) as run:
        for name, value in values.items():
            assert_same(run.steps[0][name][...], np.asarray(value), name)


def test_special_floats_keep_their_bits(path):
    halves = np.arange(2**16, dtype="u2").view("f2")
    halves = halves[~np.isnan(halves)]
    doubles = np.array([np.nan, -0.0, np.inf, -np.inf, 5e-324])
    write_steps(path, {"halves": halves, "doubles": doubles})
    with bp5.open(path) as run:
        assert run["halves"][0].tobytes() == halves.tobytes()
        assert run["doubles"][0].tobytes() == doubles.tobytes()


@pytest.mark.parametrize("text", ["", "plain", "µ → ∞\n", "x" * 100_000], ids=len)
def test_strings(path, text):
    write_steps(path, {"s": text})
    with bp5.open(path) as run:
        array = run.steps[0]["s"]
        assert (array.shape, array.dtype, type(array[()]), array[()]) == ((), object, str, text)


@pytest.mark.parametrize("name", ["a/b/c", "/lead", "sp ace", "8_10_x", "br[3]", "µm", "BitField"])
def test_names_are_kept_verbatim(path, name):
    write_steps(path, {name: [1, 2], f"{name}.v": 3})
    assert read_steps(path) == [{name: [1, 2], f"{name}.v": 3}]


def test_more_variables_than_fit_a_short_format(path):
    variables = {f"variable_{n:04}": [n] if n % 2 else n for n in range(3000)}
    write_steps(path, variables)
    assert read_steps(path) == [variables]


@pytest.mark.parametrize("shape", [(0,), (0, 5), (5, 0)])
def test_empty_arrays(path, shape):
    write_steps(path, {"a": np.empty(shape, "i2")})
    with bp5.open(path) as run:
        assert_same(run.steps[0]["a"][...], np.empty(shape, "i2"))


@pytest.mark.parametrize("size", [4, 1_000_000])
def test_put_is_done_with_the_array_when_it_returns(path, size):
    buffer = np.empty(size)
    with bp5.open(path, "w") as out, out.step() as step:
        for value in (1, 2, 3):
            buffer[:] = value
            step.put("a", buffer, shape=bp5.JOINED)
        buffer[:] = -1
    with bp5.open(path) as run:
        assert_same(run["a"][0], np.repeat([1.0, 2.0, 3.0], size))


@pytest.mark.parametrize("aggregation", ["EveryoneWrites", "DataSizeBased"])
def test_lent_temporaries_live_until_their_step_is_stored(path, aggregation):
    """With DataSizeBased, the writer reads them only when the step ends."""
    lent = []
    with bp5.open(path, "w", aggregation=aggregation) as out:
        with out.step() as step:
            for value in (1.0, 2.0, 3.0):
                lent.append(weakref.ref(values := np.full(1_000_000, value)))
                step.put("a", values, shape=bp5.JOINED, copy=False)
            del values
            is_alive = [array() is not None for array in lent]
            assert all(is_alive) or aggregation != "DataSizeBased"
        assert [array() for array in lent] == [None] * 3
    with bp5.open(path) as run:
        assert_same(run["a"][0], np.repeat([1.0, 2.0, 3.0], 1_000_000))


def test_small_puts_that_overflow_the_buffer(path):
    values = counting(3000, 1001)
    with bp5.open(path, "w") as out, out.step() as step:
        for number, row in enumerate(values):
            step.put("a", row[None], shape=values.shape, start=(number, 0))
    with bp5.open(path) as run:
        assert_same(run["a"][0], values)

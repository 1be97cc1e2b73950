"""Pickles that the first release made still load, and give what new objects give."""

import base64
import contextlib
import dataclasses
import enum
import json
import pickle
from collections.abc import Mapping, Sequence

import numpy as np
import pytest
from xarray.backends import CachingFileManager

import bp5
from support import DATA
from support.pickled_objects import objects
from support.public_names import public_objects

PICKLES = json.loads((DATA / "pickles.json").read_text())


def load(name):
    return pickle.loads(base64.b64decode(PICKLES[name]))


def contents(value):
    """Plain data that shows what an object gives when it is used."""
    match value:
        case str() | range() | enum.Enum() | np.dtype():
            return value
        case np.ndarray() | np.generic():
            return value.dtype, repr(value.tolist())
        case Exception():
            return type(value), value.args
        case bp5.Reader():
            return contents(value.steps), contents(value.attrs)
        case bp5.Array(shape=None):
            return contents(value.blocks)
        case bp5.Array() | bp5.Variable() | bp5.Block():
            return contents(np.asarray(value)), value.minmax
        case bp5.analysis.Field():
            return contents(value.read([range(n) for n in value.shape])), value.unit_SI
        case bp5.analysis.Query():
            return contents(list(value.cells()))
        case Mapping():
            return {name: contents(item) for name, item in value.items()}
        case Sequence():
            return type(value), [contents(item) for item in value]
    if type(value).__name__ == "_Adapter":  # Of xarray.
        return contents(value.get_duck_array())
    if hasattr(value, "ndim") and hasattr(value, "__getitem__"):  # What Dask slices.
        return contents(value[(slice(None),) * value.ndim])
    if dataclasses.is_dataclass(value):
        return type(value), [contents(getattr(value, f.name)) for f in dataclasses.fields(value)]
    return (type(value), contents(vars(value))) if hasattr(value, "__dict__") else value


@pytest.fixture(scope="module")
def fresh():
    with contextlib.chdir(DATA):
        return objects()


@pytest.mark.parametrize("name", [name for name in PICKLES if not name.startswith("bp5.")])
def test_objects(fresh, monkeypatch, name):
    if name == "xarray dataset" and len(CachingFileManager(open, "").__getstate__()) != 6:
        pytest.skip("only on releases of xarray that still load their own earlier pickles")
    monkeypatch.chdir(DATA)
    assert contents(load(name)) == contents(fresh[name])


def test_functions_and_classes():
    current = public_objects()
    stored = [name for name in PICKLES if name.startswith("bp5.")]
    assert [name for name in stored if load(name) != current[name]] == []


def test_a_pickle_loads_before_bp5_is_imported(python):
    code = "import base64, pickle, sys; print(pickle.loads(base64.b64decode(sys.argv[1])))"
    assert python(code, PICKLES["placements"]) == "[bp5.JOINED, bp5.LOCAL]\n"
    assert python(code, PICKLES["openpmd dataset"]) == f"{load('openpmd dataset')}\n"

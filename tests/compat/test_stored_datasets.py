"""The datasets in `data/`, which ADIOS2 wrote, read as their records say."""

import hashlib
import json
import shutil

import numpy as np
import pytest

import bp5
from support import DATA
from support.arrays import assert_same

KINDS = {
    "global value": "scalar",
    "local value": "local values",
    "global array": "global",
    "joined array": "joined",
    "local array": "local",
}
C_TYPES = {"float": "f4", "double": "f8", "long double": "g", "char": "i1", "string": "O"}
C_TYPES |= {"float complex": "c8", "double complex": "c16"}

DATASETS = sorted([*DATA.glob("adios2-*.bp"), *DATA.glob("legacy/*.bp")])
each_dataset = pytest.mark.parametrize("dataset", DATASETS, ids=lambda p: p.stem)


def record_of(dataset):
    return json.loads(dataset.with_suffix(".json").read_text(encoding="utf-8"))


def dtype_of(c_type):
    return np.dtype(C_TYPES.get(c_type, c_type.removesuffix("_t")))


def decode(items, c_type):
    if c_type.endswith("complex"):
        items = [real + 1j * imaginary for real, imaginary in items]
    if c_type == "char":
        items = [item.encode()[0] if isinstance(item, str) else item for item in items]
    return np.array(items, dtype_of(c_type))


def sha(values):
    content = bytearray(values.tobytes())
    if values.dtype == np.longdouble:
        for padding in range(10, 16):
            content[padding::16] = bytes(values.size)
    return hashlib.sha256(content).hexdigest()[:16]


def describe(array):
    """An array in the form of the records."""
    if array.shape is None:
        return {"blocks": [{"count": list(b.shape), "sha": sha(b.read())} for b in array.blocks]}
    blocks = [{"start": list(b.start), "count": list(b.shape)} for b in array.blocks]
    return {"shape": list(array.shape), "sha": sha(array[...]), "blocks": blocks}


@each_dataset
def test_variables(dataset):
    record = record_of(dataset)
    with bp5.open(dataset) as run:
        assert [step.index for step in run.steps] == list(range(max(record["steps"]) + 1))
        assert sorted(run) == sorted(record["variables"])
        for name, known in record["variables"].items():
            assert [str(index) for index in run[name].steps] == list(known["steps"]), name
            assert known["type"] == "struct" or run[name].dtype == dtype_of(known["type"]), name
            for index, wanted in known["steps"].items():
                array = run.steps[int(index)][name]
                assert array.kind == KINDS[known["kind"]], name
                if "value" in wanted:
                    assert_same(array[...].ravel(), decode(wanted["value"], known["type"]), name)
                elif wanted.get("error") == "unsupported operator":  # PNG.
                    assert describe(array)["sha"] == wanted["decoded"], name
                elif "error" in wanted:
                    with pytest.raises(bp5.Error):
                        describe(array)
                else:
                    assert describe(array) == wanted, name


@each_dataset
def test_attributes(dataset):
    attributes = record_of(dataset)["attributes"]
    with bp5.open(dataset) as run:
        assert sorted(run.attrs) == sorted(attributes)
        for name, known in attributes.items():
            found = np.asarray(run.attrs[name], object if known["type"] == "string" else None)
            assert_same(found.ravel(), decode(known["value"], known["type"]), name)


@pytest.mark.parametrize(
    ("stem", "name", "index"),
    [
        ("2.9.2-4ranks-colmajor", "cube", np.s_[1:, ::-5, 1]),
        ("2.10.2-2ranks-colmajor-joined", "j", np.s_[::2, [3, 1]]),
        ("2.12.1-2ranks-flatten", "F", np.s_[2:17:4]),
        ("2.12.1-4ranks-struct", "parts", np.s_[10:1:-2]),
    ],
)
def test_slices_agree_with_the_whole(stem, name, index):
    with bp5.open(DATA / f"adios2-{stem}.bp") as run:
        array = run.steps[-1][name]
        assert_same(array[index], array[...][index])


def test_a_struct_keeps_its_padding_and_array_member():
    with bp5.open(DATA / "adios2-2.12.1-4ranks-struct.bp") as run:
        dtype = run["parts"].dtype
    members = [dtype[name] for name in dtype.names]
    assert dtype.itemsize > sum(member.itemsize for member in members)
    assert any(member.shape for member in members)


def test_an_unsupported_operator_is_named(path):
    shutil.copytree(DATA / "adios2-2.12.1-1rank-png.bp", path)
    stored = bytearray((path / "data.0").read_bytes())
    stored[stored.index(b"\x89PNG") - 15] = 3
    (path / "data.0").write_bytes(stored)
    with pytest.raises(bp5.UnsupportedError, match="the operator MGARD is not supported"):
        bp5.open(path)["png"][0]


@pytest.mark.parametrize("file", ["data.0", "md.0"])
def test_missing_bytes_are_an_error_that_names_the_file(path, file):
    shutil.copytree(DATA / "adios2-2.9.2-1rank-nostats.bp", path)
    (path / file).write_bytes((path / file).read_bytes()[:40])
    with pytest.raises(bp5.DamagedError, match=file), bp5.open(path) as run:
        run["T"][:]

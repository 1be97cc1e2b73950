"""Plain datasets to HDF5, Zarr and NetCDF-4, and back."""

import itertools
import json

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
import zarr

import bp5
from support import DATA
from support.arrays import DTYPES, assert_same, counting, sample, write_steps, write_tiled
from support.conversion_checks import (
    assert_same_dataset,
    assert_tree_holds,
    opened,
    strict_json,
    values_of,
)

TREES = ["h5", "zarr"]
ALL_TREES = [*TREES, "nc"]

# netCDF4's extension is built against an older NumPy, which NumPy tolerates.
pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    path = tmp_path_factory.mktemp("mixed") / "mixed.bp"
    with bp5.open(path, "w") as out:
        out.attrs.update({"title": "héllo", "tags": ["a", ""], "one": ["x"], "flag": True})
        out.attrs.update({"z": np.complex64(1 - 2j), "big": np.uint64(2**64 - 1), "f/unit": "m"})
        for n in range(3):
            with out.step() as step:
                step.attrs["f/E/scale"] = np.float32(n + 0.1)
                step["n"], step["label"] = n, f"stép {n}"
                step["f/E"], step["f/B"] = counting(4, 5) + n, counting(4, 5)
                step["growing"] = np.arange(2 * n, dtype="i2")
                step.put("holes", [1.5, 2.5], shape=(9,), start=(2 * n,))
                step.put("rows", counting(n + 1, 2), shape=bp5.JOINED)
                step.put("who", f"rank {n}", shape=bp5.LOCAL)
                for k in range(2):
                    step.put("local", sample((k + 1, 3), "f4", n), shape=bp5.LOCAL)
                if n != 1:
                    step["sometimes"] = [n, n]
        out.attrs["finished"] = 1
    return path


@pytest.mark.parametrize("suffix", TREES)
def test_every_kind_arrives_and_comes_back(mixed, tmp_path, suffix):
    report = bp5.convert(mixed, tmp_path / f"out.{suffix}")
    assert (report.steps, report.findings, report.renamed) == ([0, 1, 2], [], {})
    assert_tree_holds(mixed, report)
    with opened(report.target) as tree:
        assert tree["f"].attrs["unit"] == "m"
        assert tree["f/E"].attrs["scale"] == np.float32(2.1)
        assert (tree["f/E"].attrs["bp5_min"], tree["f/E"].attrs["bp5_max"]) == (0, 21)
    back = bp5.convert(report.target, tmp_path / "back.bp").target
    assert_same_dataset(back, mixed, blocks=False, history=False)
    with bp5.open(back) as run:
        assert [step.attrs["f/E/scale"] for step in run.steps] == list(np.float32([0.1, 1.1, 2.1]))


def test_netcdf_opens_in_netcdf4_and_xarray(mixed, tmp_path):
    target = bp5.convert(mixed, tmp_path / "out.nc").target
    with netCDF4.Dataset(target) as file:
        assert (file.title, file.tags, file["f"].unit) == ("héllo", ["a", ""], "m")
        assert file["label"][:].tolist() == ["stép 0", "stép 1", "stép 2"]
        assert file["holes"][1].tolist() == [0, 0, 1.5, 2.5, 0, 0, 0, 0, 0]
        assert_same(file["local/2/1"][:].data, sample((2, 3), "f4", 2))
    with xarray.open_datatree(target, engine="netcdf4") as tree:
        assert_same((tree["f/E"] - tree["f/B"] - tree["n"]).values, np.zeros((3, 4, 5)))
        assert tree["sometimes"].values.tolist() == [[0, 0], [2, 2]]


@pytest.mark.parametrize("suffix", ALL_TREES)
def test_dtypes(path, tmp_path, suffix):
    arrays = {dtype.name: sample(3, dtype) for dtype in DTYPES}
    write_steps(path, arrays)
    report = bp5.convert(path, tmp_path / f"out.{suffix}")
    assert report.findings == []
    with opened(report.target) as tree:
        for name, values in arrays.items():
            assert values_of(tree[name])[0].tolist() == values.tolist()
    if suffix != "nc":
        back = bp5.convert(report.target, tmp_path / "back.bp").target
        assert_same_dataset(back, path, blocks=True)


def test_what_is_lost_is_reported(path, tmp_path):
    write_steps(path, {"third": np.longdouble(1) / 3, "text": "a\udcff"})
    report = bp5.convert(path, tmp_path / "out.zarr")
    assert sorted("rounded" in finding.message for finding in report.findings) == [False, True]
    assert zarr.open_group(report.target)["text"][:].tolist() == [r"a\xff"]


@pytest.mark.parametrize("suffix", TREES)
@pytest.mark.parametrize("name", ["2.12.1-4ranks-struct", "2.10.2-2ranks-colmajor-joined"])
def test_output_of_adios2(tmp_path, suffix, name):
    source = DATA / f"adios2-{name}.bp"
    assert_tree_holds(source, bp5.convert(source, tmp_path / f"out.{suffix}"))


@pytest.mark.parametrize("suffix", ["h5", "nc"])
def test_a_long_attribute_arrives_whole(path, tmp_path, suffix):
    with bp5.open(path, "w") as out, out.step() as step:
        step["a"] = 1
        step.attrs["table"] = step.attrs["a/table"] = counting(10_000)
    with h5py.File(bp5.convert(path, tmp_path / f"out.{suffix}").target) as file:
        assert_same(file.attrs["table"], counting(10_000))
        assert_same(file["a"].attrs["table"], counting(10_000))


def test_zarr_metadata_is_strict_json(path, tmp_path):
    with bp5.open(path, "w") as out, out.step() as step:
        step["a"] = [np.inf, 0]
        step.attrs.update({"nan": np.nan, "inf": np.float32("inf"), "word": "NaN"})
        step.attrs["list"] = [-np.inf, 1]
    target = bp5.convert(path, tmp_path / "out.zarr").target
    attrs = strict_json(target / "zarr.json")["attributes"]
    assert (attrs["nan"], attrs["inf"], attrs["list"]) == ("NaN", "Infinity", ["-Infinity", 1])
    assert attrs["bp5_types"]["inf"] == "float32"
    assert strict_json(target / "a/zarr.json")["attributes"]["bp5_max"] == "Infinity"
    assert_same_dataset(bp5.convert(target, tmp_path / "back.bp").target, path, blocks=True)


@pytest.mark.parametrize("suffix", ALL_TREES)
def test_awkward_names(path, tmp_path, suffix):
    names = ["a", "a/b", "/a/b", "a_1", "../../up", "x//y/", ".", "zarr.json", "b\\..\\c", "__d"]
    names += ["bp5_history", "step", "axis0_2", "(e) ", "t\n", "\udcff", "l" * 300, "l" * 301]
    attrs = ["bp5_steps", "_FillValue", "CLASS", "no/owner", "a/", "a/bp5_min", "/a/unit"]
    with bp5.open(path, "w") as out, out.step() as step:
        for number, name in enumerate(names):
            step[name] = [number, 0]
        step.attrs.update({name: number for number, name in enumerate(attrs)})
    folder = tmp_path / "deep" / "down"
    report = bp5.convert(path, folder / f"out.{suffix}")
    assert sorted(tmp_path.iterdir()) == [folder.parent, path]
    assert [*folder.parent.iterdir(), *folder.iterdir()] == [folder, report.target]
    assert (report.renamed["a"], report.renamed["/a/b"]) == ("a_2", "a/b_1")
    with opened(report.target) as tree:
        for number, name in enumerate(names):
            node = tree[report.renamed.get(name, name)]
            assert node[0, 0] == number
            assert json.loads(node.attrs.get("bp5_name", json.dumps(name))) == name
    if suffix == "nc":
        with xarray.open_datatree(report.target, engine="netcdf4") as tree:
            assert tree["step"].values.tolist() == [[names.index("step"), 0]]
    else:
        back = bp5.convert(report.target, tmp_path / "back.bp").target
        assert_same_dataset(back, path, blocks=True)


@pytest.mark.parametrize("suffix", TREES)
def test_choosing_steps_and_variables(mixed, tmp_path, suffix):
    report = bp5.convert(mixed, tmp_path / f"a.{suffix}", steps="0:n:2", variables=["n", "*/B"])
    with opened(report.target) as tree:
        assert (sorted(tree.keys()), list(tree["f"].keys())) == (["f", "n"], ["B"])
        assert tree["n"][:].tolist() == list(tree.attrs["bp5_steps"]) == [0, 2]
        assert "f/E/scale" not in tree.attrs
    back = bp5.convert(report.target, tmp_path / "back.bp", steps=-1, variables="n").target
    with bp5.open(back) as run:
        assert {name: variable[:].tolist() for name, variable in run.items()} == {"n": [2]}


@pytest.mark.parametrize(
    ("suffix", "codec"), [("h5", "gzip:2"), ("h5", "lzf"), ("nc", "gzip"), ("zarr", "blosc")]
)
def test_chunks_and_compression(path, tmp_path, suffix, codec):
    values = counting(70, 50, 60)
    write_tiled(path, values, (32, 32, 32))
    options = {"chunks": (16, 999, 25), "compression": codec, "memory": 2**20}
    target = bp5.convert(path, tmp_path / f"out.{suffix}", **options).target
    with opened(target) as tree:
        assert tree["a"].chunks == (1, 16, 50, 25)
        assert_same(tree["a"][0], values)
    assert sum(file.stat().st_size for file in [target, *target.rglob("*/0")]) < values.nbytes / 2


@pytest.mark.parametrize("suffix", ALL_TREES)
def test_gaps_take_no_space(path, tmp_path, suffix):
    with bp5.open(path, "w") as out, out.step() as step:
        step.put("a", counting(2, 3), shape=(10**6, 10**6), start=(500_000, 7))
    report = bp5.convert(path, tmp_path / f"out.{suffix}")
    assert report.bytes_copied < 2**23
    with opened(report.target) as tree:
        assert tree["a"][0, 500_001, 6:11].tolist() == [0, 3, 4, 5, 0]
        assert tree["a"][0, -1, -1] == 0


def test_foreign_hdf5_becomes_one_step(tmp_path):
    with h5py.File(source := tmp_path / "in.h5", "w") as file:
        file["g/a"], file["s"], file["words"] = counting(2, 3).astype(">f4"), b"text", [b"x", b"y"]
        file["struct"] = np.array([(1, 2.5)], [("i", "i4"), ("x", "f8")])
        file["g/loop"], file["nowhere"] = file["g"], h5py.SoftLink("/missing")
        file["g/a"].attrs.update({"unit": np.bytes_("m"), "matrix": np.eye(2), "ref": file.ref})
    report = bp5.convert(source, tmp_path / "out.bp")
    assert list(map(str, report.findings)) == [
        "remark: attribute 'matrix' of /g/a is flattened from the shape (2, 2)",
        "remark: attribute 'ref' of /g/a is left out: BP5 cannot hold its type",
        "remark: 'loop' in /g is left out: it leads to no values",
        "remark: 'nowhere' in / is left out: it leads to no values",
        "remark: 'words' becomes an attribute: BP5 holds one string for each writer",
    ]
    with bp5.open(report.target) as run:
        (step,) = run.steps
        assert step.attrs["words"] == ["x", "y"]
        assert {name: np.asarray(array).tolist() for name, array in step.items()} == {
            "g/a": [[0, 1, 2], [3, 4, 5]],
            "s": "text",
            "struct/i": [1],
            "struct/x": [2.5],
        }
        assert (step.attrs["g/a/unit"], step.attrs["g/a/matrix"].tolist()) == ("m", [1, 0, 0, 1])


def test_foreign_zarr_becomes_one_step(tmp_path):
    group = zarr.create_group(tmp_path / "in.zarr", zarr_format=2)
    group.create_array("a", data=counting(3)).attrs.update({"n": 2, "nested": {"k": [1]}})
    with bp5.open(bp5.convert(tmp_path / "in.zarr", tmp_path / "out.bp").target) as run:
        assert_same(run["a"][:], counting(1, 3))
        assert dict(run.attrs) == {"a/n": 2, "a/nested": '{"k": [1]}'}


def test_an_array_that_bp5_cannot_hold_is_named(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["table"], file["a"] = [[b"x"]], 1
    with pytest.raises(bp5.UnsupportedError, match="'table'"):
        bp5.convert(tmp_path / "in.h5", tmp_path / "out.bp")
    assert bp5.convert(tmp_path / "in.h5", tmp_path / "out.bp", variables="a").bytes_copied == 8


def test_bp5_to_bp5_keeps_blocks_and_history(mixed, tmp_path):
    assert_same_dataset(bp5.convert(mixed, tmp_path / "a.bp").target, mixed, blocks=True)
    kinds = DATA / "adios2-2.12.1-1rank-kinds.bp"
    target = bp5.convert(kinds, tmp_path / "b.bp", compression="bzip2:1").target
    assert_same_dataset(target, kinds, blocks=True)
    ranks = DATA / "adios2-2.12.1-4ranks-append.bp"
    assert_same_dataset(bp5.convert(ranks, tmp_path / "c.bp").target, ranks, blocks=True)


def test_skipped_steps_still_set_their_attributes(path, tmp_path):
    with bp5.open(path, "w") as out:
        for n in range(3):
            with out.step() as step:
                step["n"] = step.attrs[f"set_in_{n}"] = n
    with bp5.open(bp5.convert(path, tmp_path / "out.bp", steps=[1]).target) as run:
        assert dict(run.attrs) == {"set_in_0": 0, "set_in_1": 1}


@pytest.mark.parametrize(
    ("length", "chunks"), [(1536, (512, 512)), (1500, (512, 512)), (513, (257, 513))]
)
def test_chunks_follow_large_blocks_unless_that_pads_much(path, tmp_path, length, chunks):
    values = counting(length, length)
    with bp5.open(path, "w") as out, out.step() as step:
        for row, column in itertools.product(range(0, length, 512), repeat=2):
            block = values[row : row + 512, column : column + 512]
            step.put("a", block, shape=values.shape, start=(row, column))
    with opened(bp5.convert(path, tmp_path / "out.zarr").target) as tree:
        assert tree["a"].chunks == (1, *chunks)
        assert_same(tree["a"][0], values)


@pytest.mark.parametrize("suffix", ALL_TREES)
def test_chunks_that_fit_no_array_are_reported(path, tmp_path, suffix):
    write_steps(path, {"a": counting(8, 8), "time": 0.5})
    target = tmp_path / f"out.{suffix}"
    [finding] = bp5.convert(path, target, chunks=[4]).findings
    assert finding.message == "the chunks are ignored, since no array is 1-D within a step"
    assert bp5.convert(path, target, chunks=[4, 4], force=True).findings == []

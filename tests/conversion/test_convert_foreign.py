"""HDF5 and Zarr that other tools wrote, to BP5."""

import errno
import shlex
import shutil
import sys
import types

import h5py
import numpy as np
import pytest
import xarray
import zarr

import bp5
from bp5._base.dimensions import NAMES, STEP_AXIS, STEP_NAME, TEXT_SHAPE, TEXT_TYPE
from support.arrays import assert_same, counting

pytestmark = [
    pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
]
HUGE = (10**7, 10**7)
REFERRING = [("a", "i4"), ("b", h5py.ref_dtype)]


@pytest.fixture
def h5(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        yield file


def converted(source, **options):
    """The first step's values, the attributes, and the findings."""
    if isinstance(source, h5py.File):
        file, source = source, source.filename
        file.close()
    report = bp5.convert(source, f"{source}.bp", force=True, **options)
    with bp5.open(report.target) as run:
        values = {n: np.asarray(a).tolist() for n, a in run.steps[0].items() if a.size < 1000}
        attrs = {n: np.asarray(value).tolist() for n, value in run.attrs.items()}
    return values, attrs, "\n".join(finding.message for finding in report.findings)


def has_begun(*_):
    pytest.fail("values were written")


def virtual(file, source, shape=(4,), **options):
    layout = h5py.VirtualLayout(shape, "f8")
    layout[(*[0] * (len(shape) - 1), slice(4))] = h5py.VirtualSource(source, "raw", (4,))
    file.create_virtual_dataset("v", layout, **options)


@pytest.mark.parametrize("shape", [(4,), HUGE])
@pytest.mark.parametrize("source", ["moved_away.h5", "."])
def test_a_virtual_dataset_without_its_source_is_refused(h5, tmp_path, source, shape):
    virtual(h5, source, shape)
    h5["other"] = [1]
    with pytest.raises(bp5.UnsupportedError, match=r"'v'.*'raw' in .* is missing.*leave it out"):
        converted(h5)
    assert converted(tmp_path / "in.h5", variables="other")[0] == {"other": [1]}


def test_a_huge_virtual_dataset_takes_what_is_mapped(h5, tmp_path):
    with h5py.File(tmp_path / "part.h5", "w") as part:
        part["raw"] = counting(4) + 1.0
    virtual(h5, "part.h5", HUGE)
    converted(h5)
    with bp5.open(tmp_path / "in.h5.bp") as run:
        assert run["v"][0, 0, :6].tolist() == [1, 2, 3, 4, 0, 0]


def test_what_cannot_fit_is_refused_before_it_is_written(h5, tmp_path):
    h5["small"] = [1]
    h5.create_dataset("v", HUGE, "f8", chunks=(10, 10), fillvalue=7)
    with pytest.raises(OSError, match="GiB") as caught:
        converted(h5, progress=has_begun)
    assert caught.value.errno == errno.ENOSPC
    assert list(tmp_path.iterdir()) == [tmp_path / "in.h5"]


@pytest.mark.parametrize("is_series", [False, True])
def test_the_room_is_that_of_all_blocks_of_all_chosen_steps(path, tmp_path, monkeypatch, is_series):
    if is_series:
        with bp5.openpmd.Series(path, "w") as series:
            for index in range(3):
                with series.write_iterations()[index] as iteration:
                    mesh = iteration.meshes["E"]["x"]
                    mesh.reset_dataset(bp5.openpmd.Dataset("f8", [10**9]))
                    mesh.store_chunk(np.ones(100), [5])
    else:
        with bp5.open(path, "w") as out:
            for _ in range(3):
                with out.step() as step:
                    step.put("a", np.ones(100), shape=10**9, start=5)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: types.SimpleNamespace(free=2000))
    with pytest.raises(OSError, match="free"):
        bp5.convert(path, tmp_path / "out.bp", steps=[0, 1, 2], progress=has_begun)
    assert bp5.convert(path, tmp_path / "out.bp", steps=[0, 2]).bytes_copied == 1600


@pytest.mark.parametrize("fill", [0, -9, np.nan])
@pytest.mark.parametrize("kind", ["h5", "zarr2", "zarr3", "sharded"])
def test_unwritten_chunks_of_a_huge_array_become_gaps(tmp_path, kind, fill):
    source, shape = tmp_path / "in", (10**6, 10**6 + 1)
    if kind == "h5":
        with h5py.File(source, "w") as file:
            array = file.create_dataset("v", shape, "f4", chunks=(2, 2), fillvalue=fill)
            array[10, 10], array[-1, -1], array.attrs["_FillValue"] = 1, 2, fill
    else:
        group = zarr.create_group(source, zarr_format=2 if kind == "zarr2" else 3)
        options = {"chunks": (2, 2), "shards": (4, 4) if kind == "sharded" else None}
        array = group.create_array("v", shape=shape, dtype="f4", fill_value=fill, **options)
        array[10, 10], array[-1, -1], array.attrs["_FillValue"] = 1, 2, fill
    with bp5.open(bp5.convert(source, tmp_path / "out.bp").target) as run:
        array, mark = run.steps[0]["v"], run.attrs["v/_FillValue"]
        assert (len(array.blocks), array[-1, -1], mark.dtype, mark.shape) == (2, 2, "f4", ())
        assert_same(
            array.read((10, slice(7, 12)), fill_value=mark), np.float32([fill] * 3 + [1, fill])
        )


def test_a_small_array_is_stored_with_its_fill(h5):
    h5.create_dataset("v", (4,), "i2", chunks=(1,), fillvalue=7)[1] = 1
    h5.create_dataset("never", HUGE, "u1", chunks=True)
    assert converted(h5)[0] == {"v": [7, 1, 7, 7]}


def test_external_storage_is_found_beside_the_file(h5, tmp_path):
    (tmp_path / "raw.bin").write_bytes(bytes([9, 1, 2, 3]))
    h5.create_dataset("v", (3,), "u1", external=[("raw.bin", 1, 3)])
    assert converted(h5)[0] == {"v": [1, 2, 3]}
    (tmp_path / "raw.bin").write_bytes(bytes(2))
    with pytest.raises(bp5.UnsupportedError, match=r"'v'.*'raw\.bin'"):
        converted(tmp_path / "in.h5")


def test_links(h5, tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["g/v"] = [3]
        other["g/v"].dims[0].label = "x"
    h5["v"], h5["ping"], h5["pong"] = [1, 2], h5py.SoftLink("/pong"), h5py.SoftLink("/ping")
    h5["far"], h5["gone"] = h5py.ExternalLink("other.h5", "/g"), h5py.ExternalLink("no.h5", "/")
    values, _, findings = converted(h5)
    assert values == {"v": [1, 2], "far/v": [3]}
    assert all(name in findings for name in ("'ping'", "'pong'", "'gone'"))


def test_elements_that_are_arrays_add_axes(h5):
    h5.create_dataset("v", (2,), "(3,)f8")[...] = counting(2, 3)
    assert converted(h5)[0] == {"v": [[0, 1, 2], [3, 4, 5]]}


@pytest.mark.parametrize("text", ["S4", h5py.string_dtype()], ids=["fixed", "variable"])
def test_a_table_with_a_column_of_text(h5, text):
    h5["t"] = h5["named"] = np.array([(1, "ab"), (2, "cd")], [("id", ">i4"), ("name", text)])
    h5["named"].dims[0].label = "row"
    values, attrs, findings = converted(h5)
    assert values == {"t/id": [1, 2], "named/id": [1, 2]}
    assert attrs["t/name"] == attrs["named/name"] == ["ab", "cd"]
    assert attrs[f"named/id/{NAMES}"] == attrs[f"named/name/{NAMES}"] == ["row"]
    assert attrs[f"named/name/{TEXT_SHAPE}"] == [2]
    assert findings.startswith("'t/name' becomes an attribute")


def test_the_names_of_an_enumeration_are_kept(h5):
    h5.create_dataset("state", data=[0, 2], dtype=h5py.enum_dtype({"SOLID": 0, "HOT GAS": 2}))
    flags = {"state/flag_values": [0, 2], "state/flag_meanings": "SOLID HOT_GAS"}
    assert converted(h5) == ({"state": [0, 2]}, flags, "")


def low_level(file, kind, create=h5py.h5d.create):
    create(file.id, b"v", kind, h5py.h5s.create_simple((2,)))


@pytest.mark.parametrize(
    "dtype",
    [h5py.vlen_dtype("i4"), h5py.ref_dtype, h5py.regionref_dtype, "V3", "G", None, REFERRING],
    ids=str,
)
def test_types_that_bp5_lacks_are_refused_by_name(h5, dtype):
    if dtype is None:
        low_level(h5, h5py.h5t.UNIX_D32LE)
    else:
        h5.create_dataset("v", (2,), dtype)
    with pytest.raises(bp5.UnsupportedError, match=r"^variable 'v(/b)?': .*leave it out$"):
        converted(h5)


def test_whatever_is_left_out_is_a_finding(tmp_path):
    with h5py.File(tmp_path / "in.mat", "w", userblock_size=512) as file:
        file["type"], file["null"] = np.dtype("i4"), h5py.Empty("f4")
        file.attrs["empty"], file.attrs["complex"] = h5py.Empty("f4"), np.clongdouble(1)
        low_level(file, h5py.h5t.STD_B8LE)
        low_level(file, h5py.h5t.UNIX_D32LE, h5py.h5a.create)
    values, attrs, findings = converted(tmp_path / "in.mat")
    assert (values, attrs) == ({"v": [0, 0]}, {})
    for word in "user block", "'type'", "'null'", "'empty'", "'complex'", "attribute 'v'":
        assert word in findings


def test_a_missing_filter_is_named(h5, monkeypatch):
    array = h5.create_dataset("v", (4,), "u1", compression=399, allow_unknown_filter=True)
    array.id.write_direct_chunk((0,), b"abcd")
    monkeypatch.setitem(sys.modules, "hdf5plugin", None)
    with pytest.raises(bp5.UnsupportedError, match=r"/v needs the HDF5 filter 399.*hdf5plugin"):
        converted(h5)


def test_a_damaged_chunk_is_named(h5):
    h5.create_dataset("v", (4,), "u1", compression="gzip").id.write_direct_chunk((0,), b"abcd")
    with pytest.raises(bp5.DamagedError, match="/v cannot be read"):
        converted(h5)


def test_labels_and_scales_name_the_dimensions(h5):
    h5["g/x"], h5["a"], h5["plain"] = [1, 2], counting(2, 2, 3), [1]
    h5["words"] = [[b"a", b"b"]]
    h5["g/x"].make_scale()
    for axis in 0, 1:
        h5["a"].dims[axis].attach_scale(h5["g/x"])
    h5["a"].dims[1].label, h5["words"].dims[0].label, h5["words"].dims[1].label = "y", "one", "x"
    h5["plain"].attrs["CLASS"] = "IMAGE"
    _, attrs, findings = converted(h5)
    assert findings == ""
    assert attrs == {
        f"a/{NAMES}": ["x", "y", "axis2_3"],
        f"g/x/{NAMES}": ["x"],
        f"words/{NAMES}": ["one", "x"],
        f"words/{TEXT_SHAPE}": [1, 2],
        "words": ["a", "b"],
        "plain/CLASS": "IMAGE",
    } | {f"{name}/{STEP_AXIS}": -1 for name in ("a", "g/x", "words")}


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_of_xarray_keeps_names_and_missing_values(tmp_path, version):
    arrays = {"f": np.float32([1, np.nan]), "i": np.int16([1, -9]), "c": np.complex64([1, 2j])}
    dataset = xarray.Dataset({n: ("x", v) for n, v in arrays.items()} | {"s": 1}, {"x": ["a", "b"]})
    fills = {"f": -1.5, "i": -9, "c": 3 + 2j}
    encoding = {name: {"_FillValue": fill} for name, fill in fills.items()}
    dataset.to_zarr(tmp_path / "in.zarr", zarr_format=version, encoding=encoding)
    values, attrs, findings = converted(tmp_path / "in.zarr")
    assert (values["f"], attrs["x"], attrs[f"s/{STEP_AXIS}"], findings) == (
        [1, -1.5],
        ["a", "b"],
        -1,
        "",
    )
    with bp5.open(tmp_path / "in.zarr.bp") as run:
        for name, fill in fills.items():
            assert set(own := run[name].attrs) == {NAMES, STEP_AXIS, "_FillValue"}
            assert (own[NAMES], own["_FillValue"]) == (["x"], fill)
            assert own["_FillValue"].dtype == arrays[name].dtype


@pytest.mark.parametrize("version", [2, 3])
def test_the_types_of_zarr(tmp_path, version):
    group = zarr.create_group(tmp_path / "in.zarr", zarr_format=version)
    group["when"] = np.array(["1970-01-03", "NaT"], "M8[D]")
    group["span"], group["big"] = np.array([5], "m8[ms]"), np.array([1], ">u2")
    group["bytes"], group["fixed"] = np.array([b"a", b"\xff"]), np.array(["é", "b"])
    group["table"] = np.array([(1, "a"), (2, "b")], [("id", "i4"), ("name", "U2")])
    group.create_array("any", shape=(2,), dtype=zarr.dtype.VariableLengthBytes())[:] = [b"x", b"y"]
    values, attrs, findings = converted(tmp_path / "in.zarr")
    assert values == {"when": [2, -(2**63)], "span": [5], "big": [1], "table/id": [1, 2]}
    assert (attrs["when/units"], attrs["span/units"]) == ("days since 1970-01-01", "milliseconds")
    texts = [attrs[name] for name in ("bytes", "fixed", "table/name", "any")]
    assert texts == [["a", "\udcff"], ["é", "b"], ["a", "b"], ["x", "y"]]
    assert "/when" in findings


@pytest.mark.parametrize("inside", [".", "in.zarr"])
def test_a_single_array_in_a_zip_store(tmp_path, inside):
    array = zarr.create_array(tmp_path / "in.zarr", data=counting(3), dimension_names=["x"])
    array.attrs["unit"] = "m"
    folder = tmp_path / ("in.zarr" if inside == "." else "")
    source = shutil.make_archive(tmp_path / "in", "zip", folder, inside)
    bp5.convert(source if inside == "." else f"zip://in.zarr::{source}", tmp_path / "out.bp")
    with bp5.open(tmp_path / "out.bp") as run:
        assert (run["data"][0].tolist(), run["data"].attrs[NAMES]) == ([0, 1, 2], ["x"])


@pytest.mark.parametrize("is_consolidated", [False, True])
@pytest.mark.parametrize("version", [2, 3])
def test_an_unknown_codec_is_named(tmp_path, version, is_consolidated):
    group = zarr.create_group(source := tmp_path / "in.zarr", zarr_format=version)
    codec = {"id": "zlib"} if version == 2 else zarr.codecs.GzipCodec()
    group.create_array("v", data=counting(3), compressors=codec)
    group.create_array("other", data=counting(1), compressors=None)
    if is_consolidated:
        zarr.consolidate_metadata(source)
    for file in [*source.rglob("zarr.json"), *source.rglob(".z*")]:
        file.write_text(file.read_text().replace("zlib", "secret").replace("gzip", "secret"))
    with pytest.raises(bp5.UnsupportedError, match=r"^variable 'v': .*secret.*leave it out$"):
        converted(source)
    assert converted(source, variables="other")[0] == {"other": [0]}


def test_the_marks_of_a_conversion_become_labels(tmp_path):
    root = zarr.create_group(tmp_path / "in.zarr")
    root.attrs.update({"bp5_steps": [0, 1], "bp5_step_dimension": "t"})

    def add(name, values, names, kind="global", **own):
        array = root.create_array(name, data=np.array(values), dimension_names=names)
        array.attrs.update({"bp5_kind": kind} | {f"bp5_{key}": v for key, v in own.items()})

    add("late", counting(3, 2), ["x", "t"], step_axis=1)
    add("once", [1, 2], ["y"], step_axis=-1, steps=[1])
    add("bare", counting(2, 1), ["t", "axis0_1_1"])
    add("tags", [["a"], ["b"]], ["t", "z"], "text")
    add("y", ["p", "q"], ["y"], "text", step_axis=-1, text_type="U")
    with bp5.open(bp5.convert(tmp_path / "in.zarr", tmp_path / "out.bp").target) as run:
        assert (run.attrs[STEP_NAME], run.attrs[f"y/{TEXT_TYPE}"]) == ("t", "U")
        assert run["late"][:].tolist() == [[0, 2, 4], [1, 3, 5]]
        assert dict(run["late"].attrs) == {NAMES: ["x"], STEP_AXIS: 1}
        assert (list(run["once"].steps), run["once"].attrs[STEP_AXIS]) == ([1], -1)
        assert dict(run["bare"].attrs) == {}
        assert [step.attrs["tags"] for step in run.steps] == [["a"], ["b"]]
        assert run.steps[0].attrs["y"] == ["p", "q"]


@pytest.mark.parametrize("suffix", ["h5", "zarr", "nc"])
def test_huge_gaps_come_back_as_gaps(path, tmp_path, suffix):
    with bp5.open(path, "w") as out:
        for row in 7, 500_000:
            with out.step() as step:
                step.put("a", [[1, 2]], shape=(10**6, 10**6), start=(row, 3))
    tree = bp5.convert(path, tmp_path / f"out.{suffix}").target
    with bp5.open(bp5.convert(tree, tmp_path / "back.bp").target) as run:
        assert run["a"][:, 500_000, 2:5].tolist() == [[0, 0, 0], [0, 1, 2]]


@pytest.mark.parametrize("kind", ["HDF5", "Zarr"])
def test_open_names_another_format_and_the_way_to_bp5(tmp_path, kind):
    source = tmp_path / "it's here"
    if kind == "Zarr":
        zarr.create_group(source)
    else:
        h5py.File(source, "w", userblock_size=1024).close()
    with pytest.raises(bp5.NotADatasetError, match=f"is {kind}, ") as caught:
        bp5.open(source)
    command = shlex.split(str(caught.value).partition("with: ")[2])
    assert command == ["bp5", "convert", str(source), "it's here.bp"]

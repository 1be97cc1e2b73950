"""openPMD-api and openPMD-viewer as oracles, each in a process of its own."""

import os
import pickle
import sys
from importlib.util import find_spec

import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from support import DATA, TESTS
from support import openpmd_sample as sample
from support.arrays import assert_same
from support.openpmd_sample import INDICES, NAMES, place
from support.processes import run_process

SCRIPT = TESTS / "support/openpmd_sample.py"
ACCESS = ["read_linear", "read_only"]


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    if find_spec("openpmd_api") is None:
        pytest.skip("needs openpmd-api")
    result = tmp_path_factory.mktemp("peer") / "result.pickle"

    def call(function, *arguments, module="openpmd_api"):
        run_process([sys.executable, SCRIPT, module, result, function, *arguments])
        return pickle.loads(result.read_bytes())

    return call


@pytest.fixture(scope="module")
def theirs(peer, tmp_path_factory):
    peer("write", folder := tmp_path_factory.mktemp("theirs"))
    return folder


@pytest.fixture(scope="module")
def by_ranks(mpirun, tmp_path_factory):
    folders = {ranks: tmp_path_factory.mktemp("ours") for ranks in (1, 3)}
    sample.write(io, folders[1])
    mpirun(3, SCRIPT, "bp5.openpmd", folders[3] / "none", "write_together", folders[3])
    return folders


@pytest.fixture(params=[1, 3], ids="{} ranks".format)
def ours(request, by_ranks):
    return by_ranks[request.param]


def assert_sample(iterations, indices=INDICES):
    assert [index for index, _ in iterations] == list(indices)
    for index, found in iterations:
        wanted = sample.contents(index)
        assert sorted(found["values"]) == sorted(wanted)
        for path, values in wanted.items():
            assert_same(found["values"][path], values, path)
        assert found["attributes"] == {
            "time": index / 2,
            "dt": 0.5,
            "timeUnitSI": 1e-15,
            "even": index % 2 == 0,
            "note": f"número {index}",
        }
        assert type(found["attributes"]["even"]) is bool
        assert found["facts"]["meshes/E/y"] == (2.0, [0, 1, -3, 0, 0, 0, 0], True)
        assert found["facts"]["meshes/rho grid"] == (["x", "z"], [0, index])
        assert found["facts"]["particles/e/position/x"] == (1, [1, 0, 0, 0, 0, 0, 0], index == 0)


def test_openpmd_api_reads_each_encoding(ours, peer):
    read = peer("read_all", *(place(ours, encoding) for encoding in NAMES))
    assert len(read) == 6
    for root, iterations in read.values():
        assert (root["author"], root["meshesPath"]) == ("someone", "fields/")
        assert_sample(iterations)


@pytest.mark.parametrize("access", ACCESS)
@pytest.mark.parametrize("encoding", NAMES)
def test_bp5_reads_its_own_series(ours, encoding, access):
    assert_sample(sample.read(io, place(ours, encoding), access)[1])


@pytest.mark.parametrize("access", ACCESS)
@pytest.mark.parametrize("encoding", NAMES)
def test_bp5_reads_the_series_of_openpmd_api(theirs, encoding, access):
    root, iterations = sample.read(io, place(theirs, encoding), access)
    assert (root["author"], root["software"]) == ("someone", "openPMD-api")
    assert_sample(iterations)


def test_bp5_reads_series_in_bp4(peer, tmp_path):
    peer("write", tmp_path, "bp4")
    assert bp5.open(place(tmp_path, "group_based")).format == "BP4"
    for encoding in NAMES:
        assert_sample(sample.read(io, place(tmp_path, encoding))[1])


def test_the_stored_series_still_opens():
    assert_sample(sample.read(io, DATA / "bp5-openpmd-1.bp5", "read_only")[1])


@pytest.mark.parametrize("encoding", NAMES)
def test_attributes_have_the_names_and_types_of_openpmd_api(ours, theirs, encoding):
    def types(folder):
        with io.Series(place(folder, encoding)) as series:
            nodes = {"root": series, **dict(series.iterations[10].walk())}
            return {
                (path, name): dtype
                for path, node in nodes.items()
                for name, dtype in node.attribute_dtypes.items()
            }

    # openPMD-api's setter makes this one a long double, unlike its default.
    wanted = types(theirs)
    wanted |= {key: "f8" for key in wanted if key[1] == "position"}
    assert types(ours) == wanted


def test_resuming_a_series_of_openpmd_api(peer, tmp_path):
    peer("write", tmp_path)
    paths = [place(tmp_path, encoding) for encoding in NAMES]
    for path in paths:
        with io.Series(path, "a", resume_at=0) as series:
            sample.write_iteration(io, series.iterations[25], 25)
        assert_sample(sample.read(io, path)[1], [0, 25])
    for _, iterations in peer("read_all", *paths).values():
        assert_sample(iterations, [0, 25])


def test_root_attributes_set_after_the_last_iteration(peer, tmp_path):
    paths = [place(tmp_path, encoding) for encoding in NAMES]
    for path, encoding in zip(paths, NAMES, strict=True):
        with io.Series(path, "w", {"iteration_encoding": encoding}) as series:
            for index in INDICES:
                with series.iterations[index] as iteration:
                    sample.write_iteration(io, iteration, index)
            series.comment = "finished"
        root, iterations = sample.read(io, path)
        assert root["comment"] == "finished"
        assert_sample(iterations)
    for (path, access), (root, iterations) in peer("read_all", *paths).items():
        assert_sample(iterations)
        assert root["comment"] == "finished", (path, access)

    for path in paths:  # A restart that writes nothing leaves no step of attributes either.
        with io.Series(path, "a", resume_at=10) as series:
            series.author = "another"
    for root, iterations in peer("read_all", *paths).values():
        assert_sample(iterations, [0, 10])
        assert root["author"] == "another"


def test_the_viewer_sees_the_same_whoever_writes_and_whoever_reads(by_ranks, theirs, peer):
    if find_spec("openpmd_viewer") is None:
        pytest.skip("needs openpmd-viewer")
    folders = [folder / encoding for folder in by_ranks.values() for encoding in NAMES]
    wanted, *views = peer("view", theirs / "file_based", *folders)
    views += peer("view", theirs / "file_based", *folders, module="bp5.openpmd")
    assert_same(wanted[25, "E", "x"], 2 * sample.contents(25)["meshes/E/x"])
    np.testing.assert_allclose(wanted[25, "e"][0], np.arange(7) + 0.25)
    assert len(views) == 13
    for seen in views:
        assert seen.keys() == wanted.keys()
        for key, values in wanted.items():
            np.testing.assert_array_equal(seen[key], values, str(key))


@pytest.mark.parametrize("extension", ["h5", "json"])
def test_bp5_reads_their_other_backends(peer, tmp_path, extension):
    for path in peer("write_tree", tmp_path, extension):
        ours, wanted = sample.read(io, path), peer("read", path, "read_only")
        assert_sample(ours[1])
        assert ours[0] == wanted[0]
        for (_, found), (_, known) in zip(ours[1], wanted[1], strict=True):
            assert (found["facts"], found["attributes"]) == (known["facts"], known["attributes"])


@pytest.mark.parametrize("extension", ["h5", "json"])
def test_openpmd_api_reads_our_other_backends(peer, tmp_path, extension):
    read = peer("read_all", *sample.write_tree(io, tmp_path, extension))
    assert len(read) == 4
    for root, iterations in read.values():
        assert (root["author"], root["meshesPath"]) == ("someone", "fields/")
        assert_sample(iterations)


@pytest.mark.parametrize("extension", ["h5", "json"])
def test_appending_to_their_other_backends(peer, tmp_path, extension):
    for path in peer("write_tree", tmp_path, extension):
        with io.Series(path, "a", resume_at=INDICES[-2]) as series:
            sample.write_iteration(io, series.iterations[INDICES[-1]], INDICES[-1])
        assert_sample(peer("read", path, "read_only")[1])


def test_the_viewer_reads_hdf5_through_bp5(peer, tmp_path):
    if find_spec("openpmd_viewer") is None:
        pytest.skip("needs openpmd-viewer")
    os.remove(sample.write_tree(io, tmp_path, "h5")[1])
    (wanted,), (seen,) = peer("view", tmp_path), peer("view", tmp_path, module="bp5.openpmd")
    assert_same(seen[25, "E", "x"], 2 * sample.contents(25)["meshes/E/x"])
    np.testing.assert_equal(seen, wanted)

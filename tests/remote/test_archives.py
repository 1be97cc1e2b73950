"""Datasets in tar and zip files, here and behind a URL."""

import os
import pickle
import shutil
import tarfile
import zipfile

import pytest

import bp5
from support import DATA
from support.remote_runs import assert_is_run, contents, write_run
from support.small_series import INDICES, write_series

KINDS = ["tar", "stored.zip", "deflated.zip"]


def pack(folder, kind, prefix=""):
    """An archive beside `folder` of all that lies in it."""
    archive = folder.with_name(f"all.{kind}")
    if kind.endswith("zip"):
        method = zipfile.ZIP_STORED if kind.startswith("stored") else zipfile.ZIP_DEFLATED
        with zipfile.ZipFile(archive, "w", method, compresslevel=1) as packed:
            for file in folder.rglob("*"):
                packed.write(file, f"{prefix}{file.relative_to(folder)}")
    else:
        with tarfile.open(archive, "w" + kind[3:].replace(".", ":")) as packed:
            packed.add(folder, f"./{prefix}")
    return archive


@pytest.fixture
def folder(tmp_path):
    write_run(tmp_path / "in/run.bp")
    return tmp_path / "in"


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_of_one_dataset_opens_by_its_name(folder, web, cli, monkeypatch, kind):
    archive, protocol = pack(folder, kind, "some/where/"), kind[-3:]
    monkeypatch.chdir(archive.parent)
    places = [archive.name, archive.as_uri(), f"{web.url}/{archive.name}"]
    places += [f"{protocol}://some/where/run.bp::{place}" for place in places]
    runs = [bp5.open(place) for place in [archive, *places]]
    assert "time int64 3 scalar" in cli("ls", archive).rows
    monkeypatch.chdir(folder)
    for run in runs:
        assert_is_run(pickle.loads(pickle.dumps(run)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_files_of_a_dataset_at_the_top(folder, kind):
    assert_is_run(bp5.open(pack(folder / "run.bp", kind)))


@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_plane_costs_a_small_part_of_the_archive(tmp_path, web, kind):
    archive = pack(write_run(tmp_path / "in/run.bp", steps=20).parent, kind)
    bp5.open(f"{web.url}/{archive.name}").steps[10]["E"][4]
    assert web.bytes_sent < archive.stat().st_size / 10


@pytest.mark.parametrize("name", ["bp3_2.4_kinds_r1", "bp3_adios1.13_r1", "bp4_2.12_kinds_r4"])
def test_older_formats(tmp_path, name):
    shutil.copytree(
        DATA / "legacy",
        tmp_path / "in",
        ignore=lambda _, names: [n for n in names if n.startswith("bp") and not n.startswith(name)],
    )
    assert contents(pack(tmp_path / "in", "tar")) == contents(DATA / f"legacy/{name}.bp")


def test_several_datasets_or_none(folder, tmp_path):
    write_run(folder / "more/other.bp")
    with pytest.raises(bp5.NotADatasetError, match=r"2 datasets; .*: more/other\.bp, run\.bp"):
        bp5.open(archive := pack(folder, "tar"))
    assert_is_run(bp5.open(f"tar://more/other.bp::{archive}"))
    with pytest.raises(FileNotFoundError, match=r"absent\.bp"):
        bp5.open(f"tar://absent.bp::{archive}")
    (tmp_path / "empty").mkdir()
    with pytest.raises(bp5.NotADatasetError, match="holds no dataset"):
        bp5.open(pack(tmp_path / "empty", "stored.zip"))


def test_a_file_based_series(tmp_path, cli):
    archive = pack(write_series(tmp_path / "in/data_%T.bp").parent, "tar")
    assert list(bp5.Series(f"tar://data_%T.bp::{archive}").iterations) == INDICES
    assert "3 iterations" in cli("ls", archive).rows[0]
    assert list(bp5.Series(pack(tmp_path / "in", "stored.zip", "out/diags/")).iterations) == INDICES


def test_a_link_within_a_tar(folder):
    (folder / "run.bp/data.0").rename(folder / "moved")
    (folder / "run.bp/data.0").symlink_to("../moved")
    assert_is_run(bp5.open(pack(folder, "tar")))


def test_a_remote_archive_opens_again_after_it_was_replaced(folder, web):
    for prefix in ("", "x" * 200 + "/"):
        write_run(folder / "run.bp", steps=2 + bool(prefix))
        url = f"tar://{prefix}run.bp::{web.url}/{pack(folder, 'tar', prefix).name}"
        assert_is_run(bp5.open(url), 2 + bool(prefix))
    write_run(folder / "run.bp", steps=5)
    pack(folder, "tar", prefix)
    assert_is_run(bp5.open(url), 5)


@pytest.mark.parametrize("kind", ["tar.gz", "tar.bz2", "tar.xz"])
def test_a_compressed_tar_is_refused_by_name(folder, kind):
    with pytest.raises(bp5.UnsupportedError, match=r"compressed tar.*unpack it"):
        bp5.open(pack(folder, kind))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0, 0.5])
def test_an_archive_that_is_cut_short(folder, kind, share):
    os.truncate(archive := pack(folder, kind), int(archive.stat().st_size * share))
    with pytest.raises(bp5.DamagedError, match=r"all\.\S+ is damaged"):
        bp5.open(archive)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_an_archive_that_is_replaced(folder, kind):
    write_run(folder / "run.bp", checksums=False)
    array = bp5.open(pack(folder, kind)).steps[0]["E"]
    write_run(folder / "run.bp", offset=100, checksums=False)
    archive = pack(folder, kind)
    with pytest.raises(bp5.DamagedError, match="replaced"):
        array[0, 0]
    assert bp5.open(archive)["time"][0] == 100

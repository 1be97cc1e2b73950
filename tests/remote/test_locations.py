"""What a path or URL means, and what is refused."""

import pickle
import shutil
from pathlib import Path

import pytest

import bp5
from bp5._base.location import dataset_in, locate
from support.remote_runs import assert_is_run, write_run
from support.small_series import INDICES, write_series

WITHOUT_FSSPEC = """
import sys
sys.modules["fsspec"] = None
import bp5
for place in sys.argv[1:]:
    try:
        print(len(bp5.open(place).steps))
    except ImportError as error:
        print(error)
"""


def test_file_urls_and_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    write_run("~/é 100%.bp")
    write_run((tmp_path / "other.bp").as_uri())
    assert sorted(child.name for child in tmp_path.iterdir()) == ["other.bp", "é 100%.bp"]
    for place in ["~/other.bp", (tmp_path / "é 100%.bp").as_uri()]:
        assert_is_run(run := bp5.open(place))
        assert run.path.parent == tmp_path
    write_series(f"file://localhost{tmp_path}/data_%06T.bp")
    assert list(bp5.Series("~/data_%T.bp").iterations) == INDICES


def test_a_folder_that_is_really_called_so_still_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("~/run.bp", "s3:/b/run.bp", "run.tar"):
        write_run(tmp_path / name)
        assert_is_run(bp5.open(name))


def test_only_urls_need_fsspec(python, path):
    archive = shutil.make_archive(write_run(path).with_suffix(""), "tar", path.parent, path.name)
    lines = python(WITHOUT_FSSPEC, path.as_uri(), archive, "memory://run.bp").splitlines()
    assert lines[:2] == ["3", "3"]
    assert "pip install '.[remote]'" in lines[2]


@pytest.mark.parametrize(
    "write",
    [
        *(lambda url, mode=mode: bp5.open(url, mode) for mode in "wxa"),
        lambda url: bp5.open(url, "w", storage_options={"anon": True}),
        lambda url: bp5.Series(url, "w"),
        lambda url: bp5.Series(url.replace("out", "out_%T"), "a"),
        bp5.repair,
    ],
)
def test_writing_to_a_url_is_refused_and_creates_nothing(tmp_path, monkeypatch, web, write):
    monkeypatch.chdir(tmp_path)
    for url in ("memory://b/out.bp", f"{web.url}/out.bp", "tar://out.bp::all.tar"):
        with pytest.raises(bp5.UnsupportedError, match="can only be read"):
            write(url)
    assert list(tmp_path.iterdir()) == web.requests == []


@pytest.mark.parametrize(
    ("place", "words"),
    [
        (Path("s3://b/out.bp"), "pass a str"),
        ("file://elsewhere/run.bp", "no file of this machine"),
        ("nonsense://b/run.bp", "Protocol not known"),
    ],
)
def test_mistaken_urls(place, words):
    with pytest.raises(ValueError, match=words):
        bp5.open(place)


def test_any_file_system_of_fsspec(path):
    import fsspec

    fsspec.filesystem("memory").put(str(write_run(path)), path.parent.name, recursive=True)
    assert_is_run(run := bp5.open(f"memory://{path.parent.name}"))
    assert run.storage == "remote"
    assert_is_run(bp5.open(run.path))
    assert_is_run(pickle.loads(pickle.dumps(run)))


@pytest.mark.parametrize(
    "folder", [Path(), Path("/"), Path("runs"), *map(locate, ["memory://", "s3://bucket/runs"])]
)
def test_the_datasets_in_a_folder_are_named_in_full(folder):
    with pytest.raises(bp5.NotADatasetError, match=r"name one of them: \.a\.bp, run\.bp$"):
        dataset_in(folder, [folder / "run.bp", folder / ".a.bp"])


@pytest.mark.parametrize("open_", [bp5.open, bp5.Series])
@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("data_%T.bp", "call bp5.Series('{}')"),
        ("data_%T.h5", "call bp5.Series('{}')"),
        ("data.bp", "name a dataset in it, such as data.bp"),
    ],
)
def test_a_folder_names_the_series_in_it(tmp_path, open_, name, advice):
    with bp5.Series(tmp_path / name, "w") as series:
        series.iterations[10].close()
    with pytest.raises(bp5.NotADatasetError) as raised:
        open_(tmp_path)
    assert str(raised.value).endswith(advice.format(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "timeout", "more"),
    [
        ("run.bp", None, ""),
        ("run.bp", 0.01, " after waiting 0.01 s"),
        ("run_%06T.bp", None, "; a name with %T is for bp5.Series"),
    ],
)
def test_what_is_said_of_a_missing_dataset(tmp_path, name, timeout, more):
    with pytest.raises(FileNotFoundError) as raised:
        bp5.open(tmp_path / name, timeout=timeout)
    assert str(raised.value) == f"[Errno 2] No such file or directory{more}: '{tmp_path / name}'"

"""The ``bp5`` command on URLs."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import bp5
from support.remote_runs import assert_is_run, write_run
from support.small_series import write_series


@pytest.mark.parametrize(
    "words",
    [
        ("ls", "-la"),
        ("dump", "E[0, 0, :4]"),
        ("query", "E > 9", "--count"),
        ("verify",),
        ("profile",),
    ],
    ids=str,
)
@pytest.mark.parametrize("suffix", ["", "/", "/md.idx"])
def test_the_output_is_that_for_the_path(web, path, cli, words, suffix):
    url, (command, *rest) = f"{web.url}/{write_run(path, profile=True).name}", words
    here = [row.replace(str(path), url) for row in cli(command, path, *rest).rows]
    assert cli(command, url + suffix, *rest).rows == here


def test_plotting_and_converting(web, path, cli, tmp_path):
    url = f"{web.url}/{write_run(path).name}"
    assert cli("plot", url, "E[0]", "-o", tmp_path / "E.png").rows == [f"Saved {tmp_path}/E.png"]
    assert cli("convert", url, tmp_path / "run.h5").status == 0
    assert cli("convert", f"{web.url}/run.h5", tmp_path / "back.bp").status == 0
    assert cli("reorganize", url, tmp_path / "regular.bp").status == 0
    for name in ("back.bp", "regular.bp"):
        assert_is_run(bp5.open(tmp_path / name))
    cli("convert", path, f"{web.url}/run.zarr").assert_error("can only be read")
    cli("ls", f"{web.url}/absent.bp").assert_error("No such file")


def test_a_folder_stands_for_its_series(web, tmp_path, cli):
    write_series(tmp_path / "out/data_%T.bp")
    web.lists = True
    assert "3 iterations" in cli("ls", f"{web.url}/out").rows[0]


def test_credentials_come_from_the_environment(bucket, path, tmp_path):
    bucket.upload(write_run(path).parent)
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL")
    environment = os.environ | dict(zip(names, bucket.options.values(), strict=True))
    command = [
        sys.executable,
        "-m",
        "bp5",
        "convert",
        f"{bucket.url}/run.bp",
        f"{bucket.url}/a.zarr",
    ]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    assert "a.zarr/zarr.json" in bucket.objects()


def test_a_terminal_shows_what_has_been_fetched_and_the_output_stays_apart(web, path):
    terminal, other_end = pty.openpty()
    command = [sys.executable, "-m", "bp5", "dump", f"{web.url}/{write_run(path).name}", "E[0,0,0]"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=other_end, env=environment
    ) as dump:
        os.close(other_end)
        shown = b""
        with suppress(OSError), open(terminal, "rb", buffering=0) as screen:
            while part := screen.read(4096):
                shown += part
        assert dump.stdout.read().count(b"E[0, 0, 0] = ") == 3
    assert b"kB fetched" in shown

"""A common mistake gets a message that names its cause, and what to do."""

import shlex

import h5py
import numpy as np
import pytest

from support.analysis import WAKEFIELD
from support.arrays import write_steps


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("ripple.bp", "other.bp"):
        write_steps(tmp_path / name, {"height": np.zeros((2, 3))})
    (tmp_path / "diags").symlink_to(WAKEFIELD)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("list", "did you mean 'ls'?"),
        ("reorganise", "did you mean 'reorganize'?"),
        ("other.bp", "run: bp5 ls other.bp"),
        ("zzz", "No such command 'zzz'\n"),
    ],
)
def test_an_unknown_command(cli, typed, words):
    result = cli(typed)
    assert result.status == 2
    assert words in result.err


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("ls ripple", "No such file or directory; did you mean 'ripple.bp'?"),
        ("convert riple.bp a.h5", "did you mean 'ripple.bp'?"),
        ("convert riple.bp a.h5 --follow --timeout 0.01", "0.01 s; did you mean 'ripple.bp'?"),
        ("convert ripple.bp a.h5 --timeout 1", "only to following, and to a stream"),
        ("ls zzz", "zzz: No such file or directory"),
        ("ls .", "name one of them: other.bp, ripple.bp"),
        ("ls ripple.bp hieght", "no variable matches hieght; did you mean 'height'?"),
        ("ls ripple.bp zzz", "without a pattern, all are listed"),
        ("ls diags E/x", "did you mean '*/E/x'?"),
        ("ls diags beam", "did you mean '*/beam/*'?"),
        ("dump ripple.bp height[::0]", "its stride cannot be zero"),
        ("plot ripple.bp height -o figures/a.png", "there is no folder figures"),
        ("plot ripple.bp height a.png", "-o a.png"),
        ("plot ripple.bp height[1, 2]", "in quotes if its index has spaces"),
        ("plot diags beam", "is a species: add what to draw, such as z:uz"),
        ("convert ripple.bp other.bp", "it exists; --force replaces it"),
        ("reorganize ripple.bp other.bp", "it exists; --force replaces it"),
    ],
)
def test_the_message_ends_with_advice(cli, line, ending):
    cli(*shlex.split(line)).assert_error(f"{ending}\n")


@pytest.mark.parametrize("path", ["diags", "diags/openpmd_%T.bp5"])
def test_steps_of_a_whole_series_cannot_be_listed(cli, path):
    cli("ls", path, "--steps", "30").assert_error("--steps take one member of a series")


def test_verify_says_what_another_file_is(cli, tmp_path):
    h5py.File(tmp_path / "x.h5", "w").close()
    cli("verify", tmp_path / "x.h5").assert_error("x.h5 is HDF5, not BP; convert it with")

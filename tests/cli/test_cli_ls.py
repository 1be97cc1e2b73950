"""The ``bp5 ls`` command, and what all commands share: paths, errors and safe output."""

import os
import pty
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import bp5
from support.processes import run_process

COMMAND = [sys.executable, "-m", "bp5"]
LIST_MODULES_AT_EXIT = """
import atexit, sys
from bp5.cli import main
atexit.register(lambda: print(*sys.modules))
main()
"""
HEAVY = {"blosc2", "bp5.analysis", "dask", "h5py", "matplotlib", "mpi4py", "numpy.ma", "pandas"}
HEAVY |= {"rich.console", "xarray", "zarr"}
ODD_NAMES = ["[bold]x[/bold]", "a\x1b[2Jb", "two\nlines", "\u202eright", ":smile:", "温度"]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("ls") / "my run.bp"
    with bp5.open(path, "w") as out:
        out.attrs["E/unit"] = "V/m"
        out.attrs["levels"] = np.arange(20, dtype=np.int32)
        for n in range(3):
            with out.step() as step:
                step["time"] = n / 2
                step["phase"] = f"phase {n}"
                step.put("E", np.full((2, 3), -1.5 * n - 1), shape=(4, 3), start=(0, 0))
                step.put("E", np.full((2, 3), 1.0 + n), shape=(4, 3), start=(2, 0))
                step.put("x", np.full((n, 2), n, np.float32), shape=bp5.JOINED)
                if n == 1:
                    step["B[0]"] = np.int16(7)
                    step.put("debug", np.arange(5, dtype=np.uint8), shape=bp5.LOCAL)
    return path


def write_one_step(path, variables, attributes=(), **options):
    with bp5.open(path, "w", **options) as out, out.step() as step:
        for name, value in variables.items():
            step[name] = value
        for name, value in dict(attributes).items():
            step.attrs[name] = value
    return path


def assert_one_line_error(result, text):
    assert (result.status, result.out) == (1, "")
    assert result.err.startswith("bp5: error: ")
    assert result.err.count("\n") == 1
    assert text in result.err


def test_lists_types_steps_and_shapes(cli, dataset):
    assert cli("ls", dataset) == (
        0,
        f"{dataset}: BP5, 3 steps\n"
        "\n"
        "variable  type     steps  shape\n"
        "B[0]      int16    1      scalar\n"
        "E         float64  3      (4, 3)\n"
        "debug     uint8    1      (*) local\n"
        "phase     string   3      scalar\n"
        "time      float64  3      scalar\n"
        "x         float32  3      (*, 2) joined\n",
        "",
    )


def test_long_adds_ranges_over_all_steps(cli, dataset):
    assert cli("ls", "-l", dataset).rows[3:] == [
        "B[0] int16 1 scalar = 7",
        "E float64 3 (4, 3) -4 / 3",
        "debug uint8 1 (*) local 0 / 4",
        'phase string 3 scalar last = "phase 2"',
        "time float64 3 scalar 0 / 1",
        "x float32 3 (*, 2) joined 1 / 2",
    ]


def test_range_is_unknown_without_statistics(cli, tmp_path):
    path = write_one_step(tmp_path / "a.bp", {"v": [5.0, 6.0]}, stats=False)
    assert cli("ls", "-l", path).rows[-1] == "v float64 1 (2) unknown"


def test_long_attributes_are_shortened_unless_long(cli, dataset):
    assert cli("ls", "-a", dataset).rows[-2:] == [
        'E/unit string "V/m"',
        "levels int32 [0, 1, 2, 3, 4, 5, 6, 7, ... 12 more]",
    ]
    assert cli("ls", "-la", dataset).rows[-1] == f"levels int32 {list(range(20))}"


def test_blocks_of_selected_steps_keep_their_step_numbers(cli, dataset):
    assert cli("ls", "-lD", dataset, "E", "debug", "--steps", "1").rows[3:] == [
        "E float64 1 (4, 3) -2.5 / 2",
        "step 1: 2 blocks",
        "block 0: [0:2, 0:3] -2.5 / -2.5",
        "block 1: [2:4, 0:3] 2 / 2",
        "debug uint8 1 (*) local 0 / 4",
        "step 1: 1 block",
        "block 0: (5) 0 / 4",
    ]


@pytest.mark.parametrize(
    ("patterns", "variables", "attributes"),
    [
        (["E*"], ["E"], ["E/unit"]),
        (["?", "t*"], ["E", "time", "x"], []),
        (["B[0]"], ["B[0]"], []),
        (["levels"], [], ["levels"]),
    ],
)
def test_patterns_select_variables_and_attributes(cli, dataset, patterns, variables, attributes):
    found = cli("ls", "-a", "--json", dataset, *patterns).json()
    assert (list(found["variables"]), list(found["attributes"])) == (variables, attributes)


def test_json_holds_what_the_flags_ask_for(cli, dataset):
    plain = {"type": "float64", "kind": "global", "shape": [4, 3], "steps": [2]}
    arguments = ("ls", "--json", "--steps", "2:n", dataset, "E")
    assert cli(*arguments).json() == {
        "path": str(dataset),
        "format": "BP5",
        "step_count": 1,
        "variables": {"E": plain},
    }
    assert cli(*arguments, "-lD").json()["variables"]["E"] == plain | {
        "minmax": [-4, 3],
        "blocks": [
            {"step": 2, "start": [0, 0], "shape": [2, 3], "minmax": [-4, -4]},
            {"step": 2, "start": [2, 0], "shape": [2, 3], "minmax": [3, 3]},
        ],
    }


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([np.nan, np.inf, -np.inf]), ["NaN", "Infinity", "-Infinity"]),
        (np.complex64(complex(1, np.nan)), [1, "NaN"]),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.longdouble(1.5), 1.5),
        (["a", ""], ["a", ""]),
    ],
)
def test_json_is_strict(cli, tmp_path, value, expected):
    path = write_one_step(tmp_path / "a.bp", {}, {"a": value})
    assert cli("ls", "-a", "--json", path).json()["attributes"]["a"]["value"] == expected


def test_names_and_values_cannot_control_the_terminal(cli, tmp_path):
    path = write_one_step(tmp_path / "a.bp", dict.fromkeys(ODD_NAMES, 1), {"a": "\x9b2J\x07"})
    rows = cli("ls", "-a", path).rows
    assert all(row.isprintable() for row in rows)
    shown = [":smile:", "[bold]x[/bold]", r"a\x1b[2Jb", r"two\nlines", r"\u202eright", "温度"]
    assert [row.split()[0] for row in rows[3:9]] == shown
    assert list(cli("ls", "--json", path).json()["variables"]) == sorted(ODD_NAMES)


def test_a_terminal_gets_colour_but_no_markup_from_names(tmp_path):
    path = write_one_step(tmp_path / "a.bp", dict.fromkeys(ODD_NAMES, 1))
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    with open(ours, "rb", 0) as screen, open(theirs, "wb", 0) as terminal:
        subprocess.run([*COMMAND, "ls", path], stdout=terminal, env=environment, check=True)
        terminal.write(b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += screen.read(4096)
    assert b"\x1b[36m[bold]x[/bold]" in shown
    assert b":smile:" in shown
    assert b"\x1b[2J" not in shown


def test_names_outside_the_locale_are_escaped(tmp_path):
    path = write_one_step(tmp_path / "a.bp", {"µ": 1})
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"\xb5" in subprocess.check_output([*COMMAND, "ls", path], env=environment)


@pytest.mark.parametrize("typed", ["{path}/", "{path}/md.idx", "{path.parent}", "~/{path.name}"])
def test_paths_as_people_type_them(cli, dataset, monkeypatch, typed):
    monkeypatch.setenv("HOME", str(dataset.parent))
    assert cli("ls", "--json", typed.format(path=dataset)).json()["path"] == str(dataset)


def test_a_folder_of_several_datasets_names_them(cli, tmp_path):
    for name in ("a.bp", "b.bp"):
        write_one_step(tmp_path / name, {})
    assert_one_line_error(cli("ls", tmp_path), "a.bp, b.bp")


def test_bad_input_gives_one_line(cli, dataset, tmp_path):
    assert_one_line_error(cli("ls", tmp_path / "missing\n.bp"), r"missing\n.bp")
    assert_one_line_error(cli("ls", tmp_path), str(tmp_path))
    assert_one_line_error(cli("ls", ""), "empty")
    assert_one_line_error(cli("ls", dataset, "nothing*"), "no variable matches nothing*")
    assert_one_line_error(cli("ls", dataset, "--steps", "soon"), "soon")


def test_damaged_metadata_gives_one_line(cli, dataset, tmp_path):
    path = shutil.copytree(dataset, tmp_path / "cut.bp")
    os.truncate(path / "md.0", 40)
    assert_one_line_error(cli("ls", path), "md.0")


def test_needs_no_data_files(cli, dataset, tmp_path):
    path = shutil.copytree(dataset, tmp_path / "index.bp", ignore=shutil.ignore_patterns("data.*"))
    assert cli("ls", "-laD", path).rows[1:] == cli("ls", "-laD", dataset).rows[1:]


def test_a_closed_pipe_ends_it_quietly(dataset):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        ended = subprocess.run(
            [*COMMAND, "ls", dataset], stdout=pipe, stderr=subprocess.PIPE, check=False
        )
    assert (ended.returncode, ended.stderr) == (128 + signal.SIGPIPE, b"")


def test_version_and_help(cli):
    assert cli("--version") == (0, f"bp5 {bp5.__version__}\n", "")
    assert "Example: bp5 ls" in cli("ls", "--help").out


@pytest.mark.parametrize("words", [["--help"], ["ls", "-la", "."]], ids=["help", "ls"])
def test_start_up_loads_nothing_heavy(dataset, words):
    """The help loads the module of every command."""
    command = [sys.executable, "-c", LIST_MODULES_AT_EXIT, *words]
    loaded = set(run_process(command, cwd=dataset).splitlines()[-1].split())
    assert "bp5.cli.ls" in loaded
    assert not HEAVY & loaded

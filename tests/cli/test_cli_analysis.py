"""The commands ``bp5 query``, ``bp5 dump`` and ``bp5 plot``."""

import json
import re

import numpy as np
import pytest

import bp5
import bp5.openpmd as io
from support import DATA
from support.analysis import (
    WAKEFIELD,
    metadata_copy,
    write_run,
    write_staggered,
)
from support.arrays import assert_same, counting, write_steps


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("analysis") / "my run.bp")


def image_of(axes):
    return axes.collections[0].get_array().filled(np.nan)


@pytest.mark.parametrize("command", ["query", "dump", "plot"])
def test_help_has_an_example(cli, command):
    assert any(row.startswith(f"Example: bp5 {command} ") for row in cli(command, "-h").rows)


def test_query_and_ls_need_only_metadata(cli, run, tmp_path):
    copy = metadata_copy(run, tmp_path / "toc.bp")
    assert cli("query", f"{copy}/", "T > 120").rows == [
        "step block cells min / max of 'T'",
        "1 1 [2:4, 0:6] 112 / 123",
        "2 0 [0:2, 0:6] 200 / 211",
        "2 1 [2:4, 0:6] 212 / 223",
        "",
        "3 of 6 blocks can match, in 2 of 3 steps",
    ]
    assert "T float64 3 (4, 6) 0 / 223" in cli("ls", "-l", copy).rows
    cli("query", copy, "T > 120", "--count").assert_error("data.0")


def test_query_writes_cells_counts_and_json(cli, run):
    assert cli("query", run, "T > 122 and time < 9", "--cells", "-n", 2).rows == [
        "step,block,i0,i1,T,time",
        "1,1,3,5,123.0,0.5",
        "2,0,0,0,200.0,1.0",
    ]
    assert cli("query", run, "T > 122", "--count", "--steps", "0:1").rows == ["1"]
    assert cli("query", run, "T < 0").rows == ["0 of 6 blocks can match, in 0 of 3 steps"]
    assert json.loads(cli("query", run, "T > 220", "--json").out)["blocks"] == [
        {
            "step": 2,
            "variable": "T",
            "block": 1,
            "start": [2, 0],
            "shape": [2, 6],
            "minmax": [212, 223],
        }
    ]


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        (["time"], ["step 0: time = 0.0", "step 1: time = 0.5", "step 2: time = 1.0"]),
        (["label", "-s", -1], ['step 2: label = "n=2"']),
        (["T[-1, 2]", "--steps", "1:n:5"], ["step 1: T[3, 2] = 120.0"]),
        (
            ["T[::-3, 1:]", "-s", 0, "-n", 3],
            [
                "step 0: T[3::-3, 1:6] float64",
                "[3, 1] 19.0 20.0 21.0",
                "[3, 4] 22.0 23.0",
                "[0, 1] 1.0 2.0 3.0",
                "[0, 4] 4.0 5.0",
            ],
        ),
        (["T[..., 0]", "-s", 0], ["step 0: T[0:4, 0] float64", "[0, 0] 0.0 6.0 12.0 18.0"]),
        (["T[2:2]", "-s", 0], ["step 0: T[2:2, 0:6] float64"]),
        (
            ["gappy[::-1]", "-s", 0, "-n", 5],
            ["step 0: gappy[4::-1] float64", "[4] -- 2.0 1.0 -- --"],
        ),
        (["gappy[1:3]", "-s", 0, "--csv"], ["step,i0,gappy", "0,1,", "0,2,1.0"]),
        (
            ["local[-1]", "-s", 0],
            ["step 0, block 0: local[1] = 7", "step 0, block 1: local[2] = 10"],
        ),
        (["local[0]", "-s", 2, "-b", 0, "--csv"], ["step,block,i0,local", "2,0,0,2"]),
    ],
)
def test_dump_prints_a_selection(cli, run, arguments, rows):
    assert cli("dump", run, *arguments).rows == rows


def test_dump_keeps_names_and_digits(cli, path):
    write_steps(path, {"B[0]": np.float32([0.1]), "id": np.uint64(2**64 - 1), "s": "a\x1b[2Jb"})
    assert cli("dump", path, "B[0]").rows == ["step 0: B[0][0:1] float32", "[0] 0.1"]
    assert cli("dump", path, "B[0][0]").rows == ["step 0: B[0][0] = 0.1"]
    assert cli("dump", path, "id").rows == ["step 0: id = 18446744073709551615"]
    assert "\x1b" not in cli("dump", path, "s").out + cli("dump", path, "s", "--csv").out


def words_for(values, array):
    """How the values of `array`, or of a block of it, must look."""
    if array.dtype == object:
        return [word for text in np.ravel(values) for word in f'"{text}"'.split()]
    words = " ".join(map(str, np.ravel(values))).split()
    if array.name == "late_holes":
        words[:3], words[7:] = ["--"] * 3, ["--"] * 3
    return words


def values_in(rows):
    """What `dump` printed, less the headings and the indices at which its rows begin."""
    bare = (re.sub(r"^(step \d.* = |step \d.*|\[[\d, ]+\] )", "", row) for row in rows)
    return " ".join(bare).split()


@pytest.mark.parametrize("name", ["adios2-2.12.1-1rank-kinds.bp", "adios2-2.12.1-4ranks-struct.bp"])
def test_dump_prints_every_kind_of_variable(cli, name):
    with bp5.open(DATA / name) as run:
        for variable in run:
            wanted = []
            for index in run[variable].steps:
                array = run.steps[index][variable]
                for part in array.blocks if array.kind == "local" else [array]:
                    wanted += words_for(part[...], array)
            assert values_in(cli("dump", DATA / name, variable).rows) == wanted, variable


@pytest.mark.parametrize("typed", ["", "/", "/openpmd_%T.bp5", "/openpmd_000030.bp5"])
def test_a_series_goes_by_folder_pattern_or_member(cli, typed):
    with io.Series(WAKEFIELD / "openpmd_%T.bp5") as series:
        value = series.iterations[30].meshes["E"]["y"][50, 16]
    found = cli("dump", f"{WAKEFIELD}{typed}", "E/y[50, 16]", "--step", 30).rows
    assert found == [f"iteration 30: E/y[50, 16] = {value}"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["query", "T >"], "needs a number"),
        (["query", "T > 1", "--cells", "--json"], "only one of"),
        (["dump", "tim"], "did you mean 'time'"),
        (["dump", "T[4]"], "index 4 is out of bounds"),
        (["dump", "T[0, 0, 0]"], "too many indices"),
        (["dump", "T[1+1]"], "is no index"),
        (["dump", "T[::0]"], "zero"),
        (["dump", "T", "-s", 3], "there is no step 3"),
        (["dump", "T", "--steps", "7:9"], "has no step in 7:9"),
        (["dump", "T", "--steps", "all"], "FIRST"),
        (["dump", "T", "-b", 0], "no local array"),
        (["dump", "local", "-b", 2], "has no block 2"),
        (["plot", "label"], "holds no numbers"),
        (["plot", "local"], "--block"),
        (["plot", "T[2:2]"], "no cells"),
        (["plot", "T[0, :1]", "-s", 0, "--log"], "positive"),
        (["plot", "T", "-o", "nowhere/T.png"], "No such file"),
        (["plot", "T", "-o", "T.doc"], "'doc' is not supported"),
    ],
)
def test_errors_take_one_line(cli, run, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    cli(arguments[0], run, *arguments[1:]).assert_error(words)
    assert not list(tmp_path.iterdir())


def test_plot_saves_a_file_named_after_the_variable(cli, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    write_steps(path, {r"../$\bad{$": counting(3, 4)})
    assert cli("plot", path, r"../$\bad{$").rows == ["Saved bad.png"]
    assert (path.parent / "bad.png").read_bytes().startswith(b"\x89PNG")


def test_plot_draws_lines_slices_and_histories(plot, run):
    axes = plot(run, "T")
    assert (axes.get_title(), axes.figure.axes[1].get_ylabel()) == ("T, step 2", "T (K)")
    assert_same(image_of(axes), 200 + counting(4, 6))
    assert plot(run, "T[1:, 2]", "-s", 0).lines[0].get_xydata().tolist() == [
        [1, 8],
        [2, 14],
        [3, 20],
    ]
    assert plot(run, "T[1, 2]").lines[0].get_xydata().tolist() == [[0, 8], [1, 108], [2, 208]]
    assert plot(run, "time", "--steps", "1:2").lines[0].get_ydata().tolist() == [0.5, 1]
    assert image_of(plot(run, "T[0, :2]", "-t")).tolist() == [[0, 1], [100, 101], [200, 201]]
    assert_same(plot(run, "gappy").lines[0].get_ydata(), np.array([np.nan, np.nan, 1, 2, np.nan]))
    for selection, highs in [("T", [23, 123, 223]), ("T[:2]", [11, 111, 211]), ("x", [1, 2, 3])]:
        assert plot(run, selection, "--history").lines[0].get_ydata().tolist() == highs


def test_plot_cuts_large_selections_down(plot, path):
    line = np.zeros(100_001)
    line[12_345], line[-1] = 7, -3
    write_steps(path, {"cube": counting(5, 2, 3), "wide": counting(2, 4000), "line": line})
    axes = plot(path, "cube")
    assert axes.get_title() == "cube[2, 0:2, 0:3], step 0"
    assert_same(image_of(axes), counting(5, 2, 3)[2])
    axes = plot(path, "wide")
    assert axes.get_title() == "wide[0:2, 0:4000:3], step 0"
    assert_same(image_of(axes), counting(2, 4000)[:, ::3])
    drawn = plot(path, "line").lines[0].get_ydata()
    assert (drawn.min(), drawn.max()) == (-3, 7)
    assert len(drawn) <= 3000


def test_plot_of_a_mesh_is_in_si_units(plot, path):
    write_staggered(path)
    axes = plot(path, "E/x[0]")
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x", "E/x (V/m)")
    np.testing.assert_allclose(
        axes.lines[0].get_xydata().T, [[0.01, 0.012, 0.014], [20e3, 21e3, 22e3]]
    )
    np.testing.assert_allclose(
        plot(path, "E/y[0, 1]").lines[0].get_xydata(), [[1e-14, -11], [2e-14, -21]]
    )


def test_plot_of_azimuthal_modes_shows_their_sum(plot, path):
    with io.Series(path, "w") as series:
        meshes = series.iterations[0].meshes
        meshes["rho"] = counting(3, 2, 4)
        meshes["rho"].geometry, meshes["rho"].axis_labels = "thetaMode", ["r", "z"]
    axes = plot(path, "rho")
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("r", "z")
    assert_same(image_of(axes), counting(3, 2, 4)[:2].sum(axis=0))
    assert_same(image_of(plot(path, "rho[0]")), counting(2, 4))


def test_a_series_may_leave_its_extension_open(cli, tmp_path):
    path = write_staggered(tmp_path / "run.bp5")
    for command, text in [("dump", "E/x"), ("query", "E/x > 21")]:
        assert cli(command, tmp_path / "run.%E", text).rows == cli(command, path, text).rows

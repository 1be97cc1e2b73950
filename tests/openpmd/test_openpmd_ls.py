"""How the commands find a series, and what ``bp5 ls`` shows of it."""

import json

import numpy as np
import pytest

import bp5.openpmd as io
from support import openpmd_sample as sample


@pytest.fixture
def folder(tmp_path):
    sample.write(io, tmp_path)
    return tmp_path


@pytest.fixture
def ls(cli):
    def run(*arguments, status=0):
        result = cli("ls", *arguments)
        assert result.status == status
        return [" ".join(line.split()) for line in result.text.splitlines()]

    return run


@pytest.mark.parametrize("encoding", sample.NAMES)
def test_a_series_is_listed_by_its_name_or_its_folder(folder, ls, encoding):
    rows = ls("-la", sample.place(folder, encoding))
    assert rows == ls("-la", folder / encoding)
    name = io.Iteration_Encoding[encoding].value
    assert rows[0].endswith(f"openPMD 1.1.0, {name}, 3 iterations (0, 10, 25)")
    assert {
        "component type iterations shape min / max",
        "fields/E/x float64 3 (6, 4) 0 / 48",
        "fields/E/y float64 3 (6, 4) constant 2.5 / 27.5",
        "fields/laser complex64 1 (6, 4) unknown",
        "particles/e/position/x float64 3 (*) 0.1 / 6.25",
        '/author string "someone"',
        "time float64 12.5",
    } < set(rows)


def test_json_patterns_and_the_raw_view(folder, ls):
    (line,) = ls(folder / "variable_based", "*/laser", "--json", "-D")
    document = json.loads(line)
    assert document["series"]["iterations"] == [0, 10, 25]
    assert list(document["variables"]) == ["fields/laser"]
    assert document["variables"]["fields/laser"]["blocks"][0]["step"] == 10
    assert "/data/fields/laser complex64 1 (6, 4)" in ls(folder / "variable_based", "--raw")
    assert "pattern of a series" in ls(sample.place(folder, "file_based"), "--raw", status=1)[0]


def test_a_damaged_member_is_a_warning(folder, ls):
    (folder / "file_based" / "run_000000.bp5" / "md.0").write_bytes(b"")
    rows = ls(folder / "file_based")
    assert rows[0].endswith("2 iterations (10, 25)")
    assert rows[-1].startswith("bp5: warning: iteration 0 is skipped")


@pytest.mark.parametrize("command", ["convert", "reorganize"])
@pytest.mark.parametrize("name", ["run", "run_%03T"])
def test_the_source_of_a_copy_may_leave_its_extension_open(cli, tmp_path, command, name):
    with io.Series(tmp_path / f"{name}.bp", "w") as series:
        series.iterations[7].meshes["rho"] = np.arange(4.0)
    assert cli(command, tmp_path / f"{name}.%E", tmp_path / "copy.bp5").status == 0
    with io.Series(tmp_path / "copy.bp5") as copy:
        assert copy.iterations[7].meshes["rho"][...].tolist() == [0, 1, 2, 3]

"""`bp5.compat`."""

import subprocess
import sys

import pytest

from support.processes import run_process

PROGRAM = """
import sys, adios2.bindings, openpmd_api
from adios2.stream import Stream
import bp5.adios2.bindings, bp5.openpmd
assert adios2.bindings is bp5.adios2.bindings and Stream is bp5.adios2.Stream
assert openpmd_api is bp5.openpmd and adios2.__spec__.name == "bp5.adios2"
import neighbour
print(__name__, *sys.argv[1:])
"""


@pytest.mark.parametrize("words", [["folder/program.py"], ["-m", "program"]])
def test_a_program_runs_as_under_python(tmp_path, words):
    (folder := tmp_path / "folder").mkdir()
    (folder / "program.py").write_text(PROGRAM)
    (folder / "neighbour.py").touch()
    command = [sys.executable, "-m", "bp5.compat", *words, "-m", "a b"]
    assert run_process(command, cwd=folder if "-m" in words else tmp_path) == "__main__ -m a b\n"


@pytest.mark.parametrize(
    ("words", "message"), [([], "usage"), (["-m"], "usage"), (["none.py"], "no script none.py")]
)
def test_bad_words(words, message):
    command = [sys.executable, "-m", "bp5.compat", *words]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (ended.returncode, message in ended.stderr) == (1, True)


def test_it_refuses_once_the_real_package_is_loaded(tmp_path):
    (tmp_path / "adios2.py").touch()
    program = "import adios2, bp5.compat, pytest\n"
    program += "print(pytest.raises(RuntimeError, bp5.compat.install).value)"
    assert "adios2 is already loaded" in run_process([sys.executable, "-c", program], cwd=tmp_path)


def test_the_extension_for_notebooks(tmp_path):
    pytest.importorskip("IPython")
    cell = "%load_ext bp5.compat\nimport adios2\nprint(adios2.__name__)"
    command = [sys.executable, "-m", "IPython", "-c", cell]
    assert run_process(command, env={"IPYTHONDIR": str(tmp_path)}).endswith("bp5.adios2\n")

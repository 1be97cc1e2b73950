"""CI cannot pass by skipping."""

import os
import re
import subprocess
import sys

import pytest

TESTS = """
import pytest

@pytest.fixture
def oracle():
    pytest.skip("needs an oracle")

def test_fixture(oracle): ...

@pytest.mark.skipif(True, reason="needs a package")
def test_mark(): ...

@pytest.mark.skipif(True, reason="only on another processor")
def test_platform(): ...

@pytest.mark.gpu
def test_gpu(oracle): ...
"""


@pytest.mark.parametrize(
    ("forbid", "wanted"), [("0", []), ("1", ["test_fixture", "test_mark", "test_module.py"])]
)
def test_what_could_be_installed_may_not_be_skipped(tmp_path, forbid, wanted):
    (tmp_path / "test_kinds.py").write_text(TESTS)
    (tmp_path / "test_module.py").write_text("import pytest; pytest.importorskip('no_such_thing')")
    command = [sys.executable, "-m", "pytest", "-psupport.skips", "--continue-on-collection-errors"]
    variables = {"BP5_TEST_FORBID_SKIPS": forbid, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
    )
    assert sorted(re.findall(r"^ERROR (?:\S+::)?(\S+)", done.stdout, re.MULTILINE)) == wanted
    assert done.returncode == bool(wanted)

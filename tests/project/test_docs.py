"""The code in the README and the manual runs as it stands, page by page."""

import re
import sys

import pytest

import bp5
from support import ROOT
from support.processes import run_process

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_runs(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    run_process([sys.executable, "page.py"], cwd=tmp_path, env={"NUMBA_ENABLE_CUDASIM": "1"})


def test_the_configuration_file_is_taken(tmp_path, path):
    [text] = blocks(ROOT / "docs" / "tuning.md", "toml")
    (tmp_path / "io.toml").write_text(text)
    with pytest.warns(RuntimeWarning, match="Lustre"):
        bp5.open(path, "w", config=tmp_path / "io.toml", group="fields").close()
    assert (path / "profiling.json").exists()


def test_the_core_keeps_to_its_rooms():
    below = {"base": [], "format": ["base"], "storage": ["base"], "comm": ["base"]}
    below["catalog"] = ["base", "format", "storage"]
    below |= {"write": list(below), "read": [*below["catalog"], "catalog"]}
    for file in (ROOT / "cpp" / "bp5").glob("*/*pp"):
        used = set(re.findall(r'#include "bp5/(\w+)/', file.read_text()))
        assert used <= {file.parent.name, *below[file.parent.name]}, file

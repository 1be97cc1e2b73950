"""The notebooks run from top to bottom, and show what is stored with them."""

import os
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from support import ROOT

NOTEBOOKS = ROOT / "notebooks"


def kinds_of_output(notebook):
    return [
        {kind for output in cell.outputs for kind in output.get("data") or [output.name]}
        for cell in notebook.cells
        if cell.cell_type == "code"
    ]


@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("*.ipynb")))
def test_notebook(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shutil.copytree(NOTEBOOKS / "data", tmp_path / "data")
    notebook = nbformat.read(NOTEBOOKS / name, as_version=4)
    stored = kinds_of_output(notebook)
    NotebookClient(notebook, timeout=120).execute(cwd=tmp_path)
    # Matplotlib may report on standard error that it is building its font cache.
    assert [kinds - {"stderr"} for kinds in kinds_of_output(notebook)] == stored

"""The notebooks run from top to bottom, and show what is stored with them."""

import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from support import ROOT

NOTEBOOKS = ROOT / "notebooks"


def comparable(text):
    """Without the last digits, which depend on the processor, and xarray's changing details."""
    if text.startswith("<xarray."):
        return [line.split() for line in text.splitlines() if line.startswith("Dimensions:")]
    return re.sub(r"(\.\d{6})\d+", r"\1", text).split()


def shown_by(cell):
    """The kinds of a cell's outputs, what it prints, and the plain text of what it displays."""
    kinds, printed, displayed = set(), "", []
    for output in cell.outputs:
        if "data" in output:
            kinds.update(output.data)
            displayed.append(output.data["text/plain"])
        elif output.name == "stdout":  # Matplotlib may report on stderr that it builds a cache.
            printed += output.text
    return kinds, comparable(printed), list(map(comparable, displayed))


@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("*.ipynb")))
def test_notebook(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shutil.copytree(NOTEBOOKS / "data", tmp_path / "data")
    notebook = nbformat.read(NOTEBOOKS / name, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    stored = list(map(shown_by, cells))
    NotebookClient(notebook, timeout=120).execute(cwd=tmp_path)
    for cell, wanted in zip(cells, stored, strict=True):
        assert shown_by(cell) == wanted, cell.source

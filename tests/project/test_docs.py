"""The code in the README and the manual runs as it stands, page by page."""

import re
import shlex
import sys

import numpy as np
import pytest
import yaml

import bp5
from bp5._options.options import names_for
from support import ROOT
from support.arrays import assert_same
from support.processes import run_process

PAGES = sorted((ROOT / "docs").rglob("*.md"))
STAGING = ROOT / "docs/staging.md"  # It cannot run on one rank.


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(p, "python") and p != STAGING],
    ids=lambda p: str(p.relative_to(ROOT)),
)
def test_python_runs(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    run_process([sys.executable, "page.py"], cwd=tmp_path, env={"NUMBA_ENABLE_CUDASIM": "1"})


def test_the_staging_guide_runs_on_three_ranks(mpirun, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(STAGING, "python")))
    mpirun(3, "page.py", cwd=tmp_path)
    with bp5.open(tmp_path / "run.bp") as run:
        assert [block.shape for block in run.steps[9]["E"].blocks] == [(16, 64)] * 4


def test_the_readme_writes_on_four_ranks_and_reads_on_one(mpirun, tmp_path):
    writing, *others = blocks(ROOT / "README.md", "python")
    (tmp_path / "write.py").write_text(writing)
    mpirun(4, "write.py", cwd=tmp_path)
    printed = run_process([sys.executable, "-c", "\n".join(others)], cwd=tmp_path)
    assert printed.startswith("(256, 128) float64 ")
    with bp5.open(tmp_path / "run.bp") as run:
        for rank in range(4):
            wanted = np.random.default_rng(rank).normal(size=(64, 128))
            assert_same(run["E"][0, 64 * rank : 64 * (rank + 1)], wanted)
        assert [step["x"].shape for step in run.steps] == [(4 * (1000 + n),) for n in range(10)]


def test_the_configuration_file_is_taken(tmp_path, path):
    [text] = blocks(ROOT / "docs/options.md", "toml")
    (tmp_path / "io.toml").write_text(text)
    with pytest.warns(RuntimeWarning, match="Lustre"):
        bp5.open(path, "w", config=tmp_path / "io.toml", group="fields").close()
    assert (path / "profiling.json").exists()


def test_the_tutorial_can_be_followed(mpirun, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writing, *reading = blocks(page := ROOT / "docs/tutorial.md", "python")
    (tmp_path / "ripple.py").write_text(writing)
    for line in "".join(blocks(page, "console")).splitlines():
        match shlex.split(line):
            case ["$", "mpiexec", "-n", ranks, "python", *words]:
                mpirun(ranks, *words)
            case words:
                assert words[:2] == ["$", "bp5"]
                assert cli(*words[2:]).rows
    assert "'height' (step: 5)" in run_process([sys.executable, "-c", "\n".join(reading)])
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["centre.png", "rings.png"]
    with bp5.open("ripple.bp") as run:
        assert [len(step["height"].blocks) for step in run.steps] == [4] * 10 + [2] * 10


def test_one_page_lists_every_option_and_environment_variable():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/options.md").read_text()))
    sources = "".join(path.read_text() for path in (ROOT / "python").rglob("*.py"))
    variables = set(re.findall(r'"(BP5_[A-Z_]+)"', sources))
    assert (names_for("r") | names_for("w") | variables) - listed == set()


def test_each_guide_opens_with_an_example_and_has_its_edge_cases_last():
    nav = yaml.safe_load((ROOT / "mkdocs.yml").read_text())["nav"]
    parts = {title: pages for part in nav for title, pages in part.items()}
    for name in {*parts["Guides"], *parts["Speed"], *parts["Migrating"]} - {"benchmarks.md"}:
        opening, *sections = (ROOT / "docs" / name).read_text().split("\n## ")
        assert "```python\n" in opening, name
        assert not any(section.startswith("Edge cases") for section in sections[:-1]), name


def test_each_public_module_has_a_page():
    packages = (path.parent.name for path in (ROOT / "python/bp5").glob("[!_]*/__init__.py"))
    pages = {page.stem for page in (ROOT / "docs/api").glob("*.md")}
    assert pages == {"bp5", *packages} - {"cli"}

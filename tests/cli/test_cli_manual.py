"""The examples in the help are valid, and those in the manual print what it shows."""

import re
import shlex
import shutil
from importlib import import_module

import pytest

from bp5.cli import COMMANDS
from support import ROOT
from support.analysis import WAKEFIELD


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_the_help_can_be_pasted(cli, name):
    examples = cli(name, "--help").out.split("Example: ")[1].split("\n\n")[0]
    command = getattr(import_module(f"bp5.cli.{name}"), name)
    for line in examples.replace("\\\n", "").splitlines():
        program, typed, *arguments = shlex.split(line)
        assert (program, typed) == ("bp5", name)
        command.make_context(name, arguments)


def test_the_manual_shows_what_each_command_prints(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(WAKEFIELD, "diags")
    page = (ROOT / "docs/cli.md").read_text()
    [writing] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(writing, {})
    examples = re.findall(r"^\$ bp5 (.*?)\n(.*?)(?=^\$ |^```)", page, re.DOTALL | re.MULTILINE)
    assert {line.split()[0] for line, _ in examples} == set(COMMANDS)
    for line, shown in examples:
        result = cli(*shlex.split(line))
        assert result.err == "", line
        if not line.startswith("profile"):  # Times vary.
            assert result.out.replace(str(tmp_path), "...") == shown, line

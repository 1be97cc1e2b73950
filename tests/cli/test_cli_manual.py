"""The examples in the help are valid."""

import shlex
from importlib import import_module

import pytest

from bp5.cli import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_the_help_can_be_pasted(cli, name):
    examples = cli(name, "--help").out.split("Example: ")[1].split("\n\n")[0]
    command = getattr(import_module(f"bp5.cli.{name}"), name)
    for line in examples.replace("\\\n", "").splitlines():
        program, typed, *arguments = shlex.split(line)
        assert (program, typed) == ("bp5", name)
        command.make_context(name, arguments)

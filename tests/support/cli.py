"""Runs the ``bp5`` command within the test's process. Tests get it as the fixture `cli`."""

import json
from typing import NamedTuple

import pytest

from bp5.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def text(self):
        """All that was printed."""
        return self.out + self.err

    @property
    def rows(self):
        """The lines of a run that had no complaint, with single spaces between their words."""
        assert (self.status, self.err) == (0, "")
        return [" ".join(line.split()) for line in self.out.splitlines()]

    def json(self):
        assert (self.status, self.err) == (0, "")
        return json.loads(self.out, parse_constant=pytest.fail)

    def assert_error(self, words):
        assert self.status == 1
        assert self.err.startswith("bp5: error: ")
        assert self.err.count("\n") == 1
        assert words in self.err


def run_command(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return Result(stopped.value.code, *capsys.readouterr())

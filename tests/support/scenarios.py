"""Runs several scenarios in one launch of mpiexec, and still reports each by itself.

A scenario is a function of a folder of its own and a communicator, and asserts what its rank must
see. A rank that fails ends the launch, since the others may be waiting for it in a collective call.
"""

import sys
from pathlib import Path

import pytest


def run_on_this_rank(scenarios):
    """The body of `mpiexec PROGRAM FOLDER NAME...`. `scenarios` maps names to functions."""
    from mpi4py.MPI import COMM_WORLD as comm

    folder, *names = sys.argv[1:]
    rank = comm.rank  # The last scenario may finalize MPI.
    for name in names:
        comm.Barrier()
        scenarios[name](Path(folder, name), comm)
        Path(folder, f"{name}.passed.{rank}").touch()


def by_name(*functions):
    return {function.__name__: function for function in functions}


class Outcomes:
    """Launches `program` for all of `names`, and after a failure again for those that remain."""

    def __init__(self, mpirun, ranks, program, folder, names):
        self.folder, self._failures = folder, {}
        remaining = list(names)
        for name in remaining:
            (folder / name).mkdir()

        def has_passed(name):
            return len(list(folder.glob(f"{name}.passed.*"))) == ranks

        while remaining:
            try:
                mpirun(ranks, program, folder, *remaining, timeout=90)
            except pytest.fail.Exception as failure:
                culprit = next((name for name in remaining if not has_passed(name)), remaining[-1])
                self._failures[culprit] = failure.msg
                del remaining[: remaining.index(culprit) + 1]
            else:
                break
        self._passed = set(filter(has_passed, names))

    def assert_passed(self, name):
        if name in self._failures:
            pytest.fail(self._failures[name], pytrace=False)
        assert name in self._passed

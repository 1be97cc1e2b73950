"""An installation of ADIOS2, as an oracle."""

import pickle
from pathlib import Path

from support import PROGRAMS
from support.processes import run_process


class Adios2Installation:
    """Calling it calls a function of `adios2_peer.py` under `interpreter`, and gives the result."""

    def __init__(self, interpreter, folder):
        self._interpreter, self._result = Path(interpreter), folder / "result.pickle"

    def __call__(self, function, *arguments):
        run_process([self._interpreter, *self._words(function, arguments)])
        return pickle.loads(self._result.read_bytes())

    def on_ranks(self, ranks, function, *arguments):
        """Call a function without a result on each rank, under the installation's own mpiexec."""
        launcher = [self._interpreter.with_name("mpiexec"), "-n", ranks]
        words = self._words(function, arguments)
        run_process([*launcher, self._interpreter, "-m", "mpi4py", *words])

    def _words(self, function, arguments):
        return [PROGRAMS / "adios2_peer.py", self._result, function, *arguments]

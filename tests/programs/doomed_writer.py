"""A writer that appends counted steps until it is killed, and the means to start and kill it.

`python doomed_writer.py PATH REPORTS RANKS FIRST OPTIONS`. Each rank keeps its process ID and the
number of committed steps in REPORTS/RANK: output through a launcher would be lost in a kill.
"""

import ast
import contextlib
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bp5
from support.counted_steps import add_counted

MOST_STEPS = 40
NOT_OPEN = -1
REPORT = struct.Struct("2q")
PATIENCE = 60


def main(path, reports, ranks, first, options):
    comm = None
    if ranks > 1:
        from mpi4py.MPI import COMM_WORLD as comm
    report = os.open(reports / str(comm.rank if comm else 0), os.O_WRONLY | os.O_CREAT)
    os.pwrite(report, REPORT.pack(os.getpid(), NOT_OPEN), 0)
    out = bp5.open(path, "a", comm=comm, **options)

    def tell(count):
        os.pwrite(report, REPORT.pack(os.getpid(), count), 0)

    def tell_if_published(operation):
        if not operation.cancelled() and operation.exception() is None:
            tell(operation.arguments["index"] + 1)

    tell(out.step_count)
    for n in range(first, first + MOST_STEPS):
        (step,) = add_counted(out, [n], comm)
        if step.operation is None:
            tell(out.step_count)
        else:
            step.operation.add_done_callback(tell_if_published)
    time.sleep(PATIENCE)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.0005)


class Job:
    def __init__(self, process, reports, ranks):
        self._process, self._reports, self._ranks = process, reports, ranks

    def _read_reports(self):
        contents = [file.read_bytes() for file in sorted(self._reports.iterdir())]
        return [REPORT.unpack(content) for content in contents if content]

    def committed(self):
        """The most steps that any rank knows the dataset to have, or `NOT_OPEN`."""
        return max(count for _, count in self._read_reports())

    def await_steps(self, count):
        def has_got_there():
            assert self._process.poll() is None, "the writer ended by itself"
            return len(self._read_reports()) == self._ranks and self.committed() >= count

        wait_until(has_got_there)

    def kill(self, rank=0):
        """Kill one rank, and wait for the launcher to end the others."""
        os.kill(self._read_reports()[rank][0], signal.SIGKILL)
        assert self._process.wait(PATIENCE) != 0


@contextlib.contextmanager
def doomed_job(path, ranks=1, first=0, **options):
    reports = Path(tempfile.mkdtemp(dir=path.parent))
    command = [sys.executable, __file__, path, reports, ranks, first, options]
    if ranks > 1:
        beside = shutil.which("mpiexec", path=Path(sys.executable).parent)
        command = [beside or "mpiexec", "-n", ranks, *command]
    with subprocess.Popen([str(word) for word in command]) as process:
        try:
            yield Job(process, reports, ranks)
        finally:
            process.terminate()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]), *map(ast.literal_eval, sys.argv[3:]))

"""The other end of a stream, on a thread or in a process."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def live(tmp_path):
    """Where a test may put a contact file."""
    return tmp_path / "live.sst"


@pytest.fixture
def beside():
    """`beside(function, *arguments)` calls it on a thread, and returns the future."""
    futures = []
    with ThreadPoolExecutor(4) as threads:

        def submit(*call, **options):
            futures.append(threads.submit(*call, **options))
            return futures[-1]

        yield submit
    for future in futures:
        future.result()


@pytest.fixture
def start():
    """`start(*command, env=)` returns a process with pipes, which does not outlast the test."""
    processes = []

    def launch(*command, env=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words, env = list(map(str, command)), os.environ | (env or {})
        processes.append(
            subprocess.Popen(words, text=True, env=env, start_new_session=True, **pipes)
        )
        return processes[-1]

    yield launch
    for process in processes:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

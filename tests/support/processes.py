"""Runs other processes."""

import os
import shlex
import subprocess
import sys

import pytest


def run_process(command, *, env=None, timeout=120, cwd=None):
    """Run `command` and return its standard output. Fail the test if it fails or hangs."""
    command = [str(word) for word in command]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=cwd,
        env=os.environ | (env or {}),
    ) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.terminate()  # Unlike a kill, this lets mpiexec end its ranks.
            output, errors = process.communicate()
            pytest.fail(f"{command} still ran after {timeout} s\n{output}{errors}")
        except BaseException:  # After pytest's own timeout, leaving the block would wait for ever.
            process.terminate()
            raise
    if process.returncode != 0:
        pytest.fail(f"{command} ended with status {process.returncode}\n{output}{errors}")
    return output


def preloading(source, folder):
    """The environment in which a process loads this C file before all libraries."""
    if sys.platform != "linux":
        pytest.skip("only on Linux")
    compiler, library = shlex.split(os.environ.get("CC", "cc")), folder / "model.so"
    run_process([*compiler, "-O1", "-shared", "-fPIC", source, "-o", library])
    return {"LD_PRELOAD": str(library)}

"""Control over the work in the background."""

import contextlib
import threading

from bp5._tasks import operation


@contextlib.contextmanager
def held_up(path):
    """Nothing that is queued for the dataset runs within the block."""
    gate = threading.Event()
    operation.start(path, "gate", {}, lambda: gate.wait(60))
    try:
        yield gate
    finally:
        gate.set()


def add(out, value):
    with out.step() as step:
        step["a"] = value
    return step.operation

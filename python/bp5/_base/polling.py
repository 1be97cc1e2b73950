"""Waiting for what another process does."""

import time
from collections.abc import Iterator


def pauses(timeout: float | None, *, is_remote: bool = False) -> Iterator[bool]:
    """Sleep before each True, longer and longer, and end when `timeout` seconds are over."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    pause = 0.001
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, 1 if is_remote else 0.1)
        yield True

"""The calls that differ between operating systems. The core's `base/system.cpp` makes them."""

import os
from pathlib import Path

from bp5 import _core
from bp5._core import expect_write, is_lock_held, lock_unless_held, usable_processors

__all__ = [
    "exchange_names",
    "expect_write",
    "is_lock_held",
    "lock_unless_held",
    "sync_folder",
    "usable_processors",
]


def exchange_names(first: Path, second: Path) -> bool:
    """Swap two names in one act, if the file system can."""
    return _core.exchange_names(os.fsencode(first), os.fsencode(second))


def sync_folder(folder: Path) -> None:
    _core.sync_folder(os.fsencode(folder))

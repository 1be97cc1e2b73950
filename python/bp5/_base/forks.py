"""Keeps a forked child from waiting for its parent's locks, and from holding on to them."""

import contextlib
import functools
import os
import sys
import threading
import weakref
from typing import IO, TYPE_CHECKING, Any, TypeVar

File = TypeVar("File", bound=IO[Any])

_locks: "weakref.WeakSet[Any]" = weakref.WeakSet()
_private_files: "weakref.WeakSet[IO[Any]]" = weakref.WeakSet()


def fork_safe_lock() -> "threading.RLock":
    """It is free in a forked child, so what it guards must be usable at every moment."""
    _locks.add(lock := threading.RLock())
    return lock


def keep_from_children(file: File) -> File:
    """For a file that is to be locked. In a forked child it stands for ``/dev/null``."""
    _private_files.add(file)
    return file


def _forget_parent() -> None:
    for file in _private_files:
        if not file.closed:
            with open(os.devnull, "rb") as null:
                os.dup2(null.fileno(), file.fileno(), inheritable=False)
    for lock in _locks:
        lock._at_fork_reinit()


os.register_at_fork(after_in_child=_forget_parent)

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        """Without the lock that all instances share in Python 3.11."""

        def __init__(self, function: Any) -> None:
            super().__init__(function)
            self.lock = contextlib.nullcontext()

"""Locks of the kind that the core takes on ``md.idx``. They end with their file or process."""

import contextlib
import os
from pathlib import Path
from typing import IO, Self

from bp5._base.errors import LockedError
from bp5._base.forks import keep_from_children
from bp5._base.system import is_lock_held, lock_unless_held


def open_locked(path: Path, mode: str, guarded: Path) -> IO[bytes]:
    """Raises `LockedError`, which names `guarded`. A file system without locks refuses nobody."""
    file = keep_from_children(path.open(mode))
    if not lock_unless_held(file.fileno()):
        file.close()
        raise LockedError(f"{guarded} is open in another writer")
    return file


def is_locked(path: Path) -> bool:
    """Takes no lock, so it is in no writer's way."""
    try:
        with path.open("rb") as file:
            return is_lock_held(file.fileno())
    except OSError:
        return False


class LockFile:
    """A file that exists only to be locked, and is deleted on closing."""

    def __init__(self, path: Path, guarded: Path) -> None:
        self._path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = open_locked(path, "a+b", guarded)
        while not self._has_its_name():  # The holder before has deleted it meanwhile.
            self._file.close()
            self._file = open_locked(path, "a+b", guarded)

    def _has_its_name(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        except FileNotFoundError:
            return False

    def close(self) -> None:
        if self._file.closed:
            return
        with self._file, contextlib.suppress(OSError):
            if self._has_its_name():  # Not so in a forked child.
                self._path.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

"""Replacing and removing a dataset, so that a kill at any moment leaves a whole one.

One process does this for all ranks.
"""

import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import IO, Self

from bp5._base.errors import NotADatasetError, tell
from bp5._base.file_locks import LockFile, open_locked
from bp5._base.location import INDEX_FILE, current_place, has_index, hidden
from bp5._base.system import exchange_names, sync_folder

_OWN_FILE = re.compile(r"md\.idx(\.new)?|(md|mmd|data)\.\d+|profiling\.json|\.nfs\w+")
_REMAINS = re.compile(r"\.(.+)\.(?:new|old|new\.lock)")


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def require_replaceable(path: Path) -> None:
    if path.exists() and not has_index(path) and not (path.is_dir() and not any(path.iterdir())):
        raise NotADatasetError(f"{path} is no BP5 dataset, and would be overwritten")


def remains_in(folder: Path) -> set[str]:
    """The names for which a draft has left something."""
    return {match[1] for match in map(_REMAINS.fullmatch, os.listdir(folder)) if match}


def remove(path: Path) -> None:
    require_replaceable(path)
    _delete(doomed := hidden(path, "new"))
    path.rename(doomed)
    _delete(doomed)


class Draft:
    """The sole right to replace `target` with what is written at `path`.

    Making one clears away what a killed writer has left. Closing deletes what is not published.
    """

    def __init__(self, target: Path) -> None:
        self.target, self.path = target, hidden(target, "new")
        self._index: IO[bytes] | None = None
        self._lock: LockFile | None = LockFile(hidden(target, "new.lock"), target)
        try:
            if os.path.lexists(self.path):
                tell(f"{self.path} is deleted: a killed writer has left it")
            self._clear()
            self._keep_writers_out()
        except BaseException:
            self._lock.close()
            raise

    def _keep_writers_out(self) -> None:
        """Those that write in place. Their steps would vanish with the old dataset."""
        if self._index is not None:
            self._index.close()
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            self._index = open_locked(self.target / INDEX_FILE, "r+b", self.target)

    def _clear(self) -> None:
        if (place := current_place(self.target)) != self.target:
            place.rename(self.target)
        for path in (self.path, hidden(self.target, "old")):
            if has_index(path) and self.target.is_dir():
                for name in os.listdir(path):  # The user's own files stay with the dataset.
                    if not _OWN_FILE.fullmatch(name) and not os.path.lexists(self.target / name):
                        (path / name).rename(self.target / name)
            _delete(path)

    def publish(self, new: Path, *, durable: bool) -> None:
        """Put `new`, which is `path` or lies in it, in the place of the target."""
        self._keep_writers_out()
        if not self.target.exists() or (new.is_file() and self.target.is_file()):
            new.replace(self.target)
        elif not exchange_names(new, self.target):
            self.target.rename(hidden(self.target, "old"))
            new.rename(self.target)  # Until this is done, readers find the old one there.
        if durable:
            sync_folder(self.target.parent)

    def close(self) -> None:
        lock, self._lock = self._lock, None
        if lock is None:
            return  # The names may belong to another writer by now.
        with lock, contextlib.suppress(OSError):  # The next draft tries again.
            if self._index is not None:
                self._index.close()  # NFS cannot delete a folder in which a file is open.
            self._clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

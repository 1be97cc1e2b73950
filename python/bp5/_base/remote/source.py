"""The seam to whatever holds remote files, and this machine's files behind it."""

import io
import os
import stat
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

RETRY_PAUSES = (0.1, 0.4, 1.6)
"""In seconds, one before each further try."""
_READ_AHEAD_BYTES = 2**16

transfer_watchers: list[Callable[[int], None]] = []
"""Each is called, on any thread, with the size of each part of a dataset that arrives."""


class Entry(NamedTuple):
    size: int
    version: object = None
    """Changes with the contents. None if the source cannot tell."""
    is_folder: bool = False


FOLDER = Entry(0, is_folder=True)


class Source(Protocol):
    """Thread-safe. A failed request is an `OSError` with a number, and has no secrets in it."""

    def entry(self, path: str) -> Entry:
        """As it is now. Raises `FileNotFoundError`."""

    def read(self, path: str, start: int, stop: int) -> bytes:
        """Fewer bytes at the end of the file, or if the transfer was cut short."""

    def names_in(self, path: str) -> list[str]: ...


class LocalSource:
    def entry(self, path: str) -> Entry:
        found = os.stat(path)
        return Entry(found.st_size, (found.st_ino, found.st_mtime_ns), stat.S_ISDIR(found.st_mode))

    def read(self, path: str, start: int, stop: int) -> bytes:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(stop - start)

    def names_in(self, path: str) -> list[str]:
        return os.listdir(path)


class _SourceFile(io.RawIOBase):
    def __init__(self, source: Source, path: str, size: int) -> None:
        self._source, self._path, self._size, self._position = source, path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError(f"byte {position} lies before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        stop = min(self._position + len(buffer), self._size)
        data = self._source.read(self._path, self._position, stop) if stop > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def open_file(source: Source, path: str, size: int) -> io.BufferedReader:
    """For libraries that read from a file object."""
    return io.BufferedReader(_SourceFile(source, path, size), _READ_AHEAD_BYTES)

"""The files of one dataset at a `Url`, as the core's reader calls for them."""

import errno
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from bp5._base.errors import DamagedError
from bp5._base.location import FORMATS_FILE, INDEX_FILE, STEPS_FILE
from bp5._base.remote.source import RETRY_PAUSES, Entry, transfer_watchers
from bp5._base.remote.url import Url
from bp5._base.remote.waiting import in_background, result_of, side_by_side

_ROUND_TRIP_BYTES = 2**20
"""Fetching this much costs about as much as one more request."""
_MOST_HELD_BYTES = 2**26
_SAMPLE_BYTES = 2**16


class _Sample(NamedTuple):
    start: int
    stop: int
    checksum: int


@dataclass
class _File:
    first_entry: Future[Entry]
    """It is asked for beside the first read."""
    grown_entry: Entry | None = None
    sample: _Sample | None = None
    """Of the first read. It tells a file that has grown from another one."""
    held: bytes | None = None
    """All of it."""
    was_sized: bool = False
    requests: int = 0


class RemoteFiles:
    """A path is the dataset's label with more text behind it. Thread-safe.

    Metadata that are small, or have cost many requests, are held whole.
    """

    def __init__(self, dataset: Url) -> None:
        self._label, self._path, self._source = dataset.label, dataset.path, dataset.source
        self._metadata = [f"{self._label}/{n}" for n in (INDEX_FILE, STEPS_FILE, FORMATS_FILE)]
        self._index, self._steps = self._metadata[:2]
        self._is_archived = dataset.archive is not None
        self._files: dict[str, _File] = {}
        self._large: set[str] = set()
        self._accepted: tuple[str, Entry] | None = None
        """The file of the steps' metadata, in the version that the core has found to be its own."""

    @contextmanager
    def looking(self) -> Iterator[None]:
        """For opening or refreshing: first fetches the metadata as they are, in one round trip."""
        self._accepted = None
        for path in self._metadata:
            self._files.pop(path, None)
        fetching = [in_background(self._hold_if_small, path) for path in self._metadata]
        try:
            result_of(fetching[0])
        except FileNotFoundError:
            pass  # The core says what is there instead.
        except PermissionError:  # A bucket that may not be listed says so of any missing name.
            if not self._is_one_file():
                raise
            self._files[self._index] = missing = _File(Future())
            missing.first_entry.set_exception(OSError(errno.ENOENT, "it is missing"))
        for future in fetching[1:]:
            with suppress(OSError):  # The older formats lack them.
                result_of(future)
        yield
        path = self._label if self._label in self._files else self._steps  # BP3 is one file.
        with suppress(OSError):
            self._accepted = path, self._first_entry(path)

    def _is_one_file(self) -> bool:
        with suppress(OSError):
            return self.kind(self._label) == "file"
        return False

    def _hold_if_small(self, path: str) -> None:
        if self._is_archived:
            self._first_entry(path)  # That renews the table, if the archive has been replaced.
        if path in self._large:
            self._file(path)
        elif len(data := self._fetch(path, 0, _ROUND_TRIP_BYTES)) < _ROUND_TRIP_BYTES:
            self._file(path).held = data
        else:
            self._large.add(path)

    def kind(self, path: str) -> str:
        try:
            return "directory" if self._first_entry(path).is_folder else "file"
        except FileNotFoundError:
            return "missing"

    def size(self, path: str) -> int:
        """The core asks again if a file seems too short for the index, which may be newer."""
        file = self._file(path)
        was_sized, file.was_sized, held = file.was_sized, True, file.held
        if held is not None and (path == self._index or not was_sized):
            return len(held)
        may_have_grown = was_sized and path != self._label
        return (self._entry if may_have_grown else self._first_entry)(path).size

    def read(self, path: str, start: int, stop: int) -> bytes:
        """Fewer bytes only at the end of the file."""
        if (file := self._files.get(path)) and (path in self._metadata or path == self._label):
            file.requests += 1
            if file.held is None:
                size = self._first_entry(path).size
                if 0 < size <= min(file.requests * _ROUND_TRIP_BYTES, _MOST_HELD_BYTES):
                    file.held = self._fetch(path, 0, size)
            if (held := file.held) is not None and stop <= len(held):
                return held[start:stop]
        data = self._fetch(path, start, stop)
        if (file := self._file(path)).sample is None and (sample := data[:_SAMPLE_BYTES]):
            file.sample = _Sample(start, start + len(sample), zlib.crc32(sample))
        return data

    def confirm_unchanged(self, paths: list[str], was_closed: bool) -> bool:
        """As `FileSystem::confirm_unchanged` in the core."""
        accepted = self._accepted
        metadata = in_background(self._entry, accepted[0]) if accepted else None
        side_by_side(lambda path: self._require_same(path, was_closed), paths)
        with suppress(FileNotFoundError):
            if accepted and metadata and result_of(metadata) == accepted[1] and accepted[1].version:
                return True
        for path in (self._steps, self._label):  # The core is about to read the fingerprint.
            if file := self._files.get(path):
                file.held, file.requests = None, 0
        return False

    def _require_same(self, path: str, was_closed: bool) -> None:
        file = self._file(path)
        try:
            before, now = file.grown_entry or self._first_entry(path), self._entry(path)
        except FileNotFoundError:
            return  # Reading it has failed then, or was over before it went.
        if now == before:
            return
        has_grown = now.size > before.size and self._has_sample(path, file.sample)
        # A writer that appends changes the index first.
        if not has_grown or (was_closed and not self._has_index_changed()):
            raise DamagedError(f"{path} was cut back or replaced after it was opened")
        file.grown_entry = now

    def _has_index_changed(self) -> bool:
        with suppress(FileNotFoundError):
            before = self._first_entry(self._index)
            return before.version is None or self._entry(self._index) != before
        return False

    def _has_sample(self, path: str, sample: _Sample | None) -> bool:
        return sample is None or zlib.crc32(self._fetch(path, *sample[:2])) == sample.checksum

    def _fetch(self, path: str, start: int, stop: int) -> bytes:
        is_first = path not in self._files
        self._file(path)
        pauses = iter(RETRY_PAUSES)
        while True:
            failure = OSError(errno.EIO, "the server keeps sending too few bytes", path)
            try:
                data = self._source.read(self._own_path(path), start, stop)
            except OSError as error:
                if error.errno != errno.EINVAL:  # As servers refuse a range beyond the end.
                    raise
                data, failure = b"", error
            for watcher in transfer_watchers:
                watcher(len(data))
            if len(data) == stop - start:
                return data
            if start + len(data) >= (self._first_entry if is_first else self._entry)(path).size:
                return data
            if (pause := next(pauses, None)) is None:
                raise failure
            time.sleep(pause)
            is_first = False

    def _own_path(self, path: str) -> str:
        return self._path + path.removeprefix(self._label)

    def _entry(self, path: str) -> Entry:
        return self._source.entry(self._own_path(path))

    def _file(self, path: str) -> _File:
        if (file := self._files.get(path)) is None:
            file = self._files.setdefault(path, new := _File(Future()))
            if file is new:
                in_background(self._entry, path, future=new.first_entry)
        return file

    def _first_entry(self, path: str) -> Entry:
        try:
            return result_of(self._file(path).first_entry)
        except OSError as error:
            if error.errno != errno.ENOENT or path not in self._metadata:
                self._files.pop(path, None)  # The next call asks again.
            raise

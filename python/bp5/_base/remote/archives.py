"""The files in a tar or zip archive: a table of offsets over the source that holds it."""

import errno
import os
import posixpath
import shutil
import struct
import tarfile
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from bp5._base.errors import DamagedError, UnsupportedError
from bp5._base.remote.source import FOLDER, Entry, Source, open_file

_COMPRESSED_STARTS = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_ZIP_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the two fields that follow.


def _normal(name: str) -> str:
    return posixpath.normpath(f"/{name.lstrip('/')}")[1:]


class _Member(NamedTuple):
    size: int
    info: tarfile.TarInfo | zipfile.ZipInfo


class _Contents:
    """One version of an archive. Subclasses read the table, and find a member's bytes."""

    def __init__(self, source: Source, path: str, entry: Entry, title: str) -> None:
        self.entry = entry
        self._source, self._path, self._title = source, path, title
        self._starts: dict[str, int | None] = {}
        self._unpacked: dict[str, IO[bytes]] = {}
        self._unpacking = threading.Lock()
        self._file = open_file(source, path, entry.size)
        with self._reporting_damage():
            self.members = self._read_table()
        self.folders: dict[str, set[str]] = {"": set()}
        for name in self.members:
            while name:
                name, _, last = name.rpartition("/")
                self.folders.setdefault(name, set()).add(last)

    def _read_table(self) -> dict[str, _Member]:
        raise NotImplementedError

    def _start_of(self, info: object) -> int | None:
        """None unless the bytes lie in the archive as they are."""
        raise NotImplementedError

    def _open(self, info: object) -> IO[bytes]:
        raise NotImplementedError

    def read(self, name: str, start: int, stop: int) -> bytes:
        size, info = self.members[name]
        if start >= (stop := min(stop, size)):
            return b""
        with self._reporting_damage():
            if name not in self._starts:
                self._starts[name] = self._start_of(info)
            if (offset := self._starts[name]) is None:
                return os.pread(self._unpack(name).fileno(), stop - start, start)
        if offset + stop > self.entry.size:
            raise DamagedError(f"{self._title} is cut short within {name}")
        return self._source.read(self._path, offset + start, offset + stop)

    def _unpack(self, name: str) -> IO[bytes]:
        with self._unpacking:
            if name not in self._unpacked:
                copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this object
                weakref.finalize(self, copy.close)
                with self._open(self.members[name].info) as packed:
                    shutil.copyfileobj(packed, copy, 2**22)
                copy.flush()
                self._unpacked[name] = copy
            return self._unpacked[name]

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, struct.error) as error:
            raise DamagedError(f"{self._title} is damaged, or no such archive: {error}") from None
        except (NotImplementedError, RuntimeError) as error:  # Unknown packing, or encryption.
            raise UnsupportedError(f"{self._title}: {error}") from None


class _Tar(_Contents):
    def _read_table(self) -> dict[str, _Member]:
        if self._file.peek().startswith(_COMPRESSED_STARTS):
            raise UnsupportedError(
                f"{self._title} is a compressed tar, which cannot be read in parts: unpack it first"
            )
        self._tar = tarfile.TarFile(fileobj=self._file)
        members: dict[str, _Member] = {}
        links = {}
        for info in self._tar:
            name = _normal(info.name)
            if info.isfile():
                members[name] = _Member(info.size, info)
            elif info.islnk() or info.issym():
                folder = posixpath.dirname(name) if info.issym() else ""
                links[name] = _normal(posixpath.join(folder, info.linkname))
        return members | {name: members[to] for name, to in links.items() if to in members}

    def _start_of(self, info: object) -> int | None:
        assert isinstance(info, tarfile.TarInfo)
        return None if info.issparse() else info.offset_data

    def _open(self, info: object) -> IO[bytes]:
        assert isinstance(info, tarfile.TarInfo)
        return tarfile.ExFileObject(self._tar, info)


class _Zip(_Contents):
    def _read_table(self) -> dict[str, _Member]:
        self._zip = zipfile.ZipFile(self._file)
        files = (info for info in self._zip.infolist() if not info.is_dir())
        return {_normal(info.filename): _Member(info.file_size, info) for info in files}

    def _start_of(self, info: object) -> int | None:
        assert isinstance(info, zipfile.ZipInfo)
        if info.compress_type != zipfile.ZIP_STORED or info.flag_bits & 1:
            return None
        end = info.header_offset + _ZIP_HEADER.size
        with open_file(self._source, self._path, end) as file:  # It reads on after a short body.
            file.seek(info.header_offset)
            lengths = _ZIP_HEADER.unpack(file.read())
        return end + int(sum(lengths))

    def _open(self, info: object) -> IO[bytes]:
        assert isinstance(info, zipfile.ZipInfo)
        return self._zip.open(info)


class ArchiveSource:
    """Its table is read again when `entry` or `names_in` finds that the archive has changed."""

    def __init__(self, kind: str, source: Source, path: str, title: str) -> None:
        self._kind = {"tar": _Tar, "zip": _Zip}[kind]
        self._source, self._path, self._title = source, path, title
        self._known: _Contents | None = None
        self._reading_table = threading.Lock()

    def _current(self) -> _Contents:
        if (entry := self._source.entry(self._path)).is_folder:
            raise IsADirectoryError(errno.EISDIR, "it is a folder, and no archive", self._title)
        with self._reading_table:
            if self._known is None or self._known.entry != entry:
                self._known = self._kind(self._source, self._path, entry, self._title)
            return self._known

    def _missing(self, path: str) -> OSError:
        return OSError(errno.ENOENT, os.strerror(errno.ENOENT), f"{self._title}/{path}")

    def entry(self, path: str) -> Entry:
        contents, name = self._current(), _normal(path)
        if name in contents.folders:
            return FOLDER
        if name not in contents.members:
            raise self._missing(path)
        return Entry(contents.members[name].size, contents.entry.version and contents.entry)

    def read(self, path: str, start: int, stop: int) -> bytes:
        contents = self._known or self._current()
        if (name := _normal(path)) not in contents.members:
            contents = self._current()
        if name not in contents.members:
            raise self._missing(path)
        return contents.read(name, start, stop)

    def names_in(self, path: str) -> list[str]:
        if (names := self._current().folders.get(_normal(path))) is None:
            raise self._missing(path)
        return sorted(names)

    def files(self) -> list[str]:
        return sorted(self._current().members)

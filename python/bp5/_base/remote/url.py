"""A place that is no path of this machine."""

import errno
import io
import os
import re
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

from bp5._base.forks import fork_safe_lock
from bp5._base.remote.secrets import login_of, redacted, without_login
from bp5._base.remote.source import Entry, LocalSource, Source, open_file

ARCHIVES = ("tar", "zip")

_MOST_SOURCES = 16
_sources: OrderedDict[tuple[object, ...], Source] = OrderedDict()
"""They keep connections and the tables of archives, for whoever opens the same place again."""
_connecting = fork_safe_lock()


@dataclass(frozen=True, repr=False)
class Url:
    """A file or folder behind a URL or in an archive, with the part of `Path` that reading needs.

    Its text has no password or token. A pickle has them, so that a worker can open it.
    """

    head: str
    """Up to the path, such as ``simplecache::https://user:password@``."""
    path: str
    """With the host or bucket."""
    query: str = ""
    """It goes with every file below."""
    rest: str = ""
    """The further links of a chain that fsspec resolves, from ``::`` on."""
    archive: "Path | Url | None" = None
    """The one that holds it."""
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def parse(cls, text: str, options: Mapping[str, Any]) -> Self:
        parts = re.fullmatch(r"(.*?://(?:[^/]*@)?)((?:\[[^\]]*\])?.*?)(::.*)?", text, re.DOTALL)
        assert parts is not None
        head, path, rest = parts[1], parts[2], parts[3] or ""
        if re.match(r"[^/\[]*:(?![0-9]*(/|$)).*@", path):
            raise ValueError("a slash in the password of a URL must be written as %2F")
        if not re.search(r"(?i)(^|::)https?://", head):
            return cls(head, path.rstrip("/"), "", rest, None, options)
        path, mark, query = (path + rest).partition("#")[0].partition("?")
        return cls(head, path.rstrip("/"), mark + query, "", None, options)

    def __str__(self) -> str:
        if self.archive is not None:
            return f"{self.head}{self.path}::{self.archive}" if self.path else str(self.archive)
        login, query = "***@" * bool(login_of(self.head)), "?***" * bool(self.query)
        return f"{without_login(self.head)}{login}{self.path}{query}{redacted(self.rest)}"

    def __repr__(self) -> str:
        return f"<bp5 URL {str(self)!r}>"

    @property
    def label(self) -> str:
        """For messages, a text that ends in `name`, so that more names can follow."""
        if self.archive is None:
            return without_login(self.head) + self.path
        holder = self.archive.label if isinstance(self.archive, Url) else self.archive
        return f"{holder}/{self.path}".rstrip("/")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Self:
        return replace(self, path=self.path.rpartition("/")[0])

    def __truediv__(self, name: str) -> Self:
        return replace(self, path="/".join(filter(None, [self.path, name])))

    def with_name(self, name: str) -> Self:
        return self.parent / name

    @property
    def source(self) -> Source:
        top = "" if self.archive else self.path.partition("/")[0]
        key = os.getpid(), replace(self, path=top, options={}), repr(self.options)
        with _connecting:
            source = _sources[key] = _sources.pop(key) if key in _sources else self._connect()
            if len(_sources) > _MOST_SOURCES:
                _sources.popitem(last=False)
        return source

    def _connect(self) -> Source:
        if (archive := self.archive) is None:
            from bp5._base.remote.fsspec_source import connect

            return connect(self.head, self.path, self.query, self.rest, self.options)
        from bp5._base.remote.archives import ArchiveSource

        kind = self.head.removesuffix("://")
        if isinstance(archive, Url):
            return ArchiveSource(kind, archive.source, archive.path, str(archive))
        return ArchiveSource(kind, LocalSource(), str(archive), str(archive))

    def entry(self) -> Entry | None:
        try:
            return self.source.entry(self.path)
        except FileNotFoundError:
            return None

    def exists(self) -> bool:
        return self.entry() is not None

    def is_file(self) -> bool:
        return (entry := self.entry()) is not None and not entry.is_folder

    def is_dir(self) -> bool:
        """False also for a folder that a web server does not list."""
        try:
            return (entry := self.entry()) is not None and entry.is_folder
        except PermissionError:
            return False

    def iterdir(self) -> Iterator[Self]:
        return (self / name for name in self.source.names_in(self.path))

    def open(self, mode: str = "rb") -> io.BufferedReader:
        if mode != "rb":
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(self))
        return open_file(self.source, self.path, self.source.entry(self.path).size)

    def remove(self) -> None:
        """With all that lies below it."""
        from bp5._base.remote.fsspec_source import FsspecSource

        if not isinstance(source := self.source, FsspecSource):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(self))
        with suppress(FileNotFoundError):
            source.request("rm", self.path, recursive=True)

"""Files that fsspec fetches."""

import asyncio
import errno
import os
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from bp5._base.extras import load
from bp5._base.remote.secrets import login_of, redacted, without_login
from bp5._base.remote.source import FOLDER, RETRY_PAUSES, Entry
from bp5._base.remote.waiting import in_background, result_of
from bp5._core import heed_interrupts

_VERSION_KEYS = (
    "ETag", "etag", "generation", "LastModified", "Last-Modified", "last_modified", "mtime",
    "modify", "created",
)  # fmt: skip
_STATUS_CODES = {
    401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 408: errno.EIO, 410: errno.ENOENT,
    429: errno.EIO,
}  # fmt: skip
_CLASS_CODES = {
    FileNotFoundError: errno.ENOENT,
    NotADirectoryError: errno.ENOENT,
    PermissionError: errno.EACCES,
    IsADirectoryError: errno.EISDIR,
    NotImplementedError: errno.ENOTSUP,
    ValueError: errno.EINVAL,
    TypeError: errno.EINVAL,
}
_MOST_UNRANGED_BYTES = 2**24
_CONNECTING_SECONDS, _SILENT_SECONDS = 30, 60


def _code_of(error: BaseException) -> int:
    """``EIO`` stands for whatever may pass."""
    if isinstance(status := getattr(error, "status", None), int) and 400 <= status < 500:
        return _STATUS_CODES.get(status, errno.EINVAL)
    if "Credential" in type(error).__name__:  # botocore's and its like share no class.
        return errno.EACCES
    if getattr(error, "errno", None) == errno.EINVAL:
        return errno.EINVAL
    return next((code for kind, code in _CLASS_CODES.items() if isinstance(error, kind)), errno.EIO)


def _cause_of(error: BaseException) -> BaseException:
    """When it asks a web server for a size, fsspec calls any failure a missing file."""
    cause = error.__cause__
    is_from_web = type(cause).__module__.startswith("aiohttp") or isinstance(cause, TimeoutError)
    return cause if cause and is_from_web and isinstance(error, FileNotFoundError) else error


class FsspecSource:
    """A path's URL is ``prefix + path + query``."""

    def __init__(self, files: Any, prefix: str, query: str, options: Mapping[str, Any]) -> None:
        self.files = files
        self._prefix, self._query, self._options = prefix, query, options
        self._is_asynchronous = issubclass(
            type(files), load("fsspec.asyn", "a URL").AsyncFileSystem
        )
        self._one_at_a_time = threading.Lock()

    def key_of(self, path: str) -> str:
        """What fsspec calls it."""
        return str(self.files._strip_protocol(f"{self._prefix}{path}{self._query}"))

    def entry(self, path: str) -> Entry:
        self.files.invalidate_cache(self.key_of(path))
        found = self.request("info", path)
        if found["type"] == "directory" or found.get("mimetype") == "text/html":
            return FOLDER
        if found.get("size") is None:
            raise self._failure(errno.ENOTSUP, "the server does not tell its size", path)
        return Entry(found["size"], tuple(filter(None, map(found.get, _VERSION_KEYS))) or None)

    def read(self, path: str, start: int, stop: int) -> bytes:
        data: bytes = self.request("cat_file", path, start=start, end=stop)
        return data[start:stop] if len(data) > stop - start else data  # It has sent the whole.

    def names_in(self, path: str) -> list[str]:
        own = self.key_of(path).rstrip("/")
        self.files.invalidate_cache(own)
        found = {key.rstrip("/") for key in self.request("ls", f"{path}/", detail=False)}
        return sorted({key.rpartition("/")[2] for key in found - {own}})

    def request(self, method: str, path: str, *arguments: Any, **options: Any) -> Any:
        """Call a method of the file system, and again after a failure that may pass."""
        pauses = iter(RETRY_PAUSES)
        while True:
            future = self._start(method, self.key_of(path), *arguments, **options)
            try:
                return result_of(future)
            except Exception as error:
                if not future.done():  # The wait was interrupted.
                    raise
                cause = _cause_of(error)
                code, text = _code_of(cause), str(cause) or type(cause).__name__
            finally:
                future.cancel()
            # Out here, the new error does not refer to the old one, which may show a secret.
            if code != errno.EIO:
                raise self._failure(code, text, path)
            if (pause := next(pauses, None)) is None:
                raise self._failure(code, f"{len(RETRY_PAUSES) + 1} tries failed: {text}", path)
            time.sleep(pause)
            heed_interrupts()

    def _start(self, method: str, *arguments: Any, **options: Any) -> Future[Any]:
        if self._is_asynchronous:
            call = getattr(self.files, f"_{method}")(*arguments, **options)
            return asyncio.run_coroutine_threadsafe(call, self.files.loop)

        def alone() -> Any:
            with self._one_at_a_time:  # Such a file system may have one connection or cache.
                return getattr(self.files, method)(*arguments, **options)

        return in_background(alone)

    def _failure(self, code: int, text: str, path: str) -> OSError:
        secrets = self._options, self._query[1:], login_of(self._prefix).split(":")
        text = os.strerror(code) if code == errno.ENOENT else redacted(text, secrets)
        return OSError(code, text, without_login(self._prefix) + path)


class CachedSource(FsspecSource):
    """fsspec's caches would go on giving the bytes of a file that has been replaced."""

    def __init__(self, files: Any, prefix: str, query: str, options: Mapping[str, Any]) -> None:
        super().__init__(files, prefix, query, options)
        self._origin = FsspecSource(files.fs, prefix, query, options)
        self._cached: dict[str, Entry] = {}

    def entry(self, path: str) -> Entry:
        return self._origin.entry(path)

    def read(self, path: str, start: int, stop: int) -> bytes:
        entry = self.entry(path)
        with self._one_at_a_time:
            if self._cached.setdefault(path, entry) != entry:
                self._cached[path] = entry
                if copy := self.files._check_file(self.key_of(path)):
                    os.unlink(copy if isinstance(copy, str) else copy[1])
        return super().read(path, start, stop)


class WebSource(FsspecSource):
    """fsspec takes any answer for the range that it asked for, so this looks at the headers."""

    def read(self, path: str, start: int, stop: int) -> bytes:
        first = start

        async def check(response: Any) -> None:
            nonlocal first
            response.raise_for_status()
            try:
                first = _first_byte(response, start, stop)
            except NotImplementedError:
                response.close()
                raise

        headers = {**self.files.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        data: bytes = self.request(
            "cat_file", path, start=start, end=stop, headers=headers, raise_for_status=check
        )
        return data[start - first : stop - first]


def _first_byte(response: Any, start: int, stop: int) -> int:
    """Where in the file the body begins."""
    if response.status == 206:
        sent = response.headers.get("Content-Range", "")
        if sent.startswith(f"bytes {start}-"):
            return start
        raise NotImplementedError(f"the server sends {sent!r} when asked for bytes from {start}")
    length = response.content_length
    if length is None or length > max(_MOST_UNRANGED_BYTES, stop - start):
        raise NotImplementedError(
            "the server ignores Range, and would send the whole file for each part;"
            " put simplecache:: before the URL to download it once"
        )
    return 0


def connect(
    head: str, path: str, query: str, rest: str, options: Mapping[str, Any]
) -> FsspecSource:
    """The parts are those of a `Url`. Sends no request."""
    fsspec = load("fsspec", "a URL", extra="remote")
    protocol = head.partition("://")[0].lower()
    if protocol in ("http", "https"):
        aiohttp = load("aiohttp", "a web address", extra="remote")
        # By default aiohttp limits a whole transfer, however well it is going.
        patience = aiohttp.ClientTimeout(
            sock_connect=_CONNECTING_SECONDS, sock_read=_SILENT_SECONDS
        )
        own = {"timeout": patience, **options.get(protocol, options)}
        return WebSource(fsspec.filesystem(protocol, **own), head, query, options)
    try:
        files, _ = fsspec.core.url_to_fs(f"{head}{path}{query}{rest}", **options)
        kind = CachedSource if hasattr(type(files), "pop_from_cache") else FsspecSource
        return kind(files, head.rpartition("::")[2], query, options)
    except ImportError:
        raise
    except Exception as error:
        code, text = (
            _code_of(error),
            redacted(f"{without_login(head)}{path}{rest}: {error}", options),
        )
    raise ValueError(text) if code == errno.EINVAL else OSError(code, text)

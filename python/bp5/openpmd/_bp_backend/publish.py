"""Replacing and removing members of a file-based series, so that a kill leaves each one whole."""

import contextlib
import ctypes
import fcntl
import os
import shutil
from pathlib import Path
from typing import IO

import bp5
from bp5._base.forks import keep_from_children
from bp5._base.location import hidden, member_path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _exchange(first: Path, second: Path) -> bool:
    """Swap two names in one act, if the file system can."""
    call = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = _AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE
    return call is not None and call(*arguments) == 0


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _discard(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(path)


def require_replaceable(member: Path) -> None:
    if (
        member.exists()
        and not (member / "md.idx").exists()
        and not (member.is_dir() and not any(member.iterdir()))
    ):
        raise bp5.NotADatasetError(f"{member} is no dataset, and would be overwritten")


def publish(member: Path, *, durable: bool) -> None:
    """Move the finished dataset from its hidden place to `member`."""
    new, old = hidden(member, "new"), hidden(member, "old")
    if not member.exists():
        new.rename(member)
    elif not _exchange(new, member):
        _discard(old)
        member.rename(old)  # Readers find it there until the next line is done.
        new.rename(member)
    if durable:
        _sync(member.parent)
    _discard(new)
    _discard(old)


def publish_converted(member: Path, suffix: str) -> None:
    """The same for what an engine has made of it, which gets another suffix."""
    target = member.with_suffix(suffix)
    if target.is_dir():
        _discard(target)
    hidden(member, "new").replace(target)


def remove(member: Path) -> None:
    require_replaceable(member)
    _discard(hidden(member, "old"))
    _discard(doomed := hidden(member, "new"))
    member.rename(doomed)
    _discard(doomed)


def announce_writer(pattern: Path) -> IO[bytes]:
    """Tells followers that more members may come, until the result is closed."""
    pattern.parent.mkdir(parents=True, exist_ok=True)
    file = keep_from_children(_lock_path(pattern).open("a+b"))
    with contextlib.suppress(OSError):  # Without locks, followers need a timeout.
        fcntl.flock(file, fcntl.LOCK_SH)
    return file


def _lock_path(pattern: Path) -> Path:
    stem = pattern.name.partition("%")[0] or "series"
    return hidden(member_path(pattern, 0).with_stem(stem), "lock")


def has_writer(pattern: Path) -> bool:
    try:
        with _lock_path(pattern).open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False

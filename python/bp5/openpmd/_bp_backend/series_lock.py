"""The lock of a file-based series: it refuses a second writer, and tells followers to wait."""

import contextlib
from pathlib import Path

import bp5
from bp5._base.draft import Draft, remains_in
from bp5._base.file_locks import LockFile, is_locked
from bp5._base.location import Location, hidden
from bp5._base.patterns import around_index, matching
from bp5._options.options import CONVERTING_ENGINES, converted_path


def _lock_path(pattern: Path) -> Path:
    """The same whatever the padding, since ``%T`` matches any."""
    before, after = around_index(pattern)
    name = f"{before or 'series'}{after}" if after == pattern.suffix else f"{before}%T{after}"
    return hidden(pattern.with_name(name), "lock")


def lock_series(pattern: Path) -> LockFile:
    return LockFile(_lock_path(pattern), pattern)


def has_writer(pattern: Location) -> bool:
    return isinstance(pattern, Path) and is_locked(_lock_path(pattern))


def is_released(pattern: Location) -> bool:
    """A writer deletes the lock's file on closing, which also shows where its lock does not."""
    return isinstance(pattern, Path) and not _lock_path(pattern).exists()


def clear_drafts(pattern: Path) -> None:
    """Those that killed writers have left, of members that may never be written again."""
    names = remains_in(pattern.parent)
    for kind in {pattern, *(converted_path(pattern, engine) for engine in CONVERTING_ENGINES)}:
        for name in sorted(matching(kind, names)):
            with contextlib.suppress(bp5.LockedError):
                Draft(pattern.with_name(name)).close()

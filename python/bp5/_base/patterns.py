"""Patterns: names with ``%T`` or ``%06T`` for an iteration, or ``%E`` for a suffix."""

import errno
import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from bp5._base.location import ITERATION, Location, Place, has_index, hidden
from bp5._base.remote.url import Url

_EXTENSIONS = ("bp5", "bp", "bp4")


def is_file_based(path: Location) -> bool:
    """Whether the name stands for one file for each iteration."""
    return ITERATION.search(path.name) is not None


def check_pattern(path: Location) -> None:
    if len(ITERATION.findall(path.name)) > 1 or ITERATION.search(str(path.parent)):
        raise ValueError(f"{path}: %T can stand once, and only in the last part of the path")


def _has_open_extension(path: Location) -> bool:
    # In a URL, %E2 is a quoted byte.
    return bool(re.search("%E(?![0-9A-F])" if isinstance(path, Url) else "%E", path.name))


def is_pattern(path: Location) -> bool:
    """Whether it has ``%T`` or ``%E``, and no file of this machine has that very name."""
    is_candidate = is_file_based(path) or _has_open_extension(path)
    return is_candidate and (isinstance(path, Url) or not path.exists())


def _names_beside(pattern: Location) -> list[str]:
    if not isinstance(pattern, Url):
        return os.listdir(pattern.parent)
    try:
        if names := [child.name for child in pattern.parent.iterdir()]:
            return [*names, *set(map(unquote, names)) - set(names)]  # A web page quotes them.
        cause = "it is empty"
    except (FileNotFoundError, PermissionError) as error:
        cause = str(error.strerror)
    message = f"%T needs a listing of the folder, and there is none ({cause}); name one dataset"
    raise FileNotFoundError(errno.ENOENT, message, str(pattern))


def member_path(pattern: Place, index: int) -> Place:
    return pattern.with_name(
        ITERATION.sub(lambda m: f"{index:{m[1] or ''}d}", pattern.name, count=1)
    )


def around_index(pattern: Location) -> tuple[str, str]:
    """What the name has before and after its ``%T``."""
    before, _, after = ITERATION.split(pattern.name, maxsplit=1)
    return before, after


def padded_like(pattern: Path, members: dict[int, Path]) -> Path:
    """``%T`` also matches padded numbers, but would not write them."""
    for index, path in members.items():
        extra = len(path.name) - len(member_path(pattern, index).name)
        if extra > 0 and not path.name.startswith("."):
            return pattern.with_name(pattern.name.replace("%T", f"%0{len(str(index)) + extra}T"))
    return pattern


def matching(pattern: Location, names: Iterable[str]) -> dict[str, int]:
    """The names that fit, each with its iteration. A bare ``%T`` takes any padding."""
    before, width, after = ITERATION.split(pattern.name, maxsplit=1)
    expression = re.compile(f"{re.escape(before)}([0-9]+){re.escape(after)}")
    matches = filter(None, map(expression.fullmatch, names))
    return {m[0]: int(m[1]) for m in matches if width is None or m[1] == f"{int(m[1]):{width}d}"}


def existing(path: Place) -> list[Place]:
    """`path` if it exists, or whatever its ``%T`` matches."""
    if not is_file_based(path):
        return [path] if (path.exists() if isinstance(path, Url) else os.path.lexists(path)) else []
    return [path.with_name(name) for name in sorted(matching(path, _names_beside(path)))]


def members_of(pattern: Place) -> dict[int, Place]:
    """One dataset for each iteration of a file-based series."""
    names = _names_beside(pattern)
    # A member that a kill caught in mid-replacement is still there under its hidden name.
    found = matching(pattern, names) | matching(hidden(pattern, "old"), names)
    # Of two names for one index, the shorter wins: it is the one that `member_path` gives.
    by_index = {found[name]: name for name in sorted(found, key=len, reverse=True)}
    return {index: pattern.with_name(name) for index, name in sorted(by_index.items())}


def has_dataset(path: Location) -> bool:
    if not is_file_based(path):
        return has_index(path) or path.exists()
    return (isinstance(path, Url) or path.parent.is_dir()) and bool(members_of(path))


def with_extension(path: Place, others: Iterable[str] = ()) -> Place:
    """Settles ``%E``: the extension that exists, of BP's and then `others`, or else bp5."""
    if not _has_open_extension(path):
        return path
    options = [path.with_name(path.name.replace("%E", e)) for e in (*_EXTENSIONS, *others)]
    return next(filter(has_dataset, options), options[0])


def patterns_in(folder: Place, extensions: Iterable[str] = _EXTENSIONS) -> list[Place]:
    """What the numbered datasets in `folder` would be called, if they are file-based series."""
    widths: dict[tuple[str, str], str] = {}
    for name in sorted((child.name for child in folder.iterdir()), reverse=True):
        if match := re.fullmatch(rf"([^.].*?)??([0-9]+)(\.(?:{'|'.join(extensions)}))", name):
            key, digits = (match[1] or "", match[3]), match[2]
            is_padded = digits != str(int(digits))
            widths[key] = f"0{len(digits)}" if is_padded else widths.get(key, "")
    return [folder / f"{stem}%{width}T{suffix}" for (stem, suffix), width in sorted(widths.items())]

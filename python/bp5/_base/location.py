"""Paths, and patterns: names with ``%T`` or ``%06T`` for an iteration, or ``%E`` for a suffix."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

_NUMBER = re.compile(r"%(0[0-9]+)?T")
_EXTENSIONS = ("bp5", "bp", "bp4")


PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]


def absolute(path: PathLike) -> Path:
    """Fixed now, since the working directory may change while a dataset is open."""
    text = os.fsdecode(path)
    if not text or "\0" in text:
        raise ValueError(f"{text!r} is no path")
    return Path(text).absolute()


def is_file_based(path: Path) -> bool:
    """Whether the name stands for one file for each iteration."""
    return _NUMBER.search(path.name) is not None


def check_pattern(path: Path) -> None:
    if len(_NUMBER.findall(path.name)) > 1 or _NUMBER.search(str(path.parent)):
        raise ValueError(f"{path}: %T can stand once, and only in the last part of the path")


def is_pattern(path: Path) -> bool:
    """Whether it has ``%T`` or ``%E``, and no file has that very name."""
    return (is_file_based(path) or "%E" in path.name) and not path.exists()


def is_plain_folder(path: Path) -> bool:
    """No dataset itself, so it may stand for the series that it holds."""
    return path.is_dir() and not (path / "md.idx").exists()


def hidden(path: Path, purpose: str) -> Path:
    """A place beside `path` that no tool takes for a member of the series."""
    return path.with_name(f".{path.name}.{purpose}")


def current_place(path: Path) -> Path:
    """`path`, or where its dataset is if a kill has come between two renames."""
    if os.path.lexists(path) or not path.name:
        return path
    return old if os.path.lexists(old := hidden(path, "old")) else path


def member_path(pattern: Path, index: int) -> Path:
    return pattern.with_name(_NUMBER.sub(lambda m: f"{index:{m[1] or ''}d}", pattern.name, count=1))


def around_index(pattern: Path) -> tuple[str, str]:
    """What the name has before and after its ``%T``."""
    before, _, after = _NUMBER.split(pattern.name, maxsplit=1)
    return before, after


def padded_like(pattern: Path, members: dict[int, Path]) -> Path:
    """``%T`` also matches padded numbers, but would not write them."""
    for index, path in members.items():
        extra = len(path.name) - len(member_path(pattern, index).name)
        if extra > 0 and not path.name.startswith("."):
            return pattern.with_name(pattern.name.replace("%T", f"%0{len(str(index)) + extra}T"))
    return pattern


def matching(pattern: Path, names: Iterable[str]) -> dict[str, int]:
    """The names that fit, each with its iteration. A bare ``%T`` takes any padding."""
    before, width, after = _NUMBER.split(pattern.name, maxsplit=1)
    expression = re.compile(f"{re.escape(before)}([0-9]+){re.escape(after)}")
    matches = filter(None, map(expression.fullmatch, names))
    return {m[0]: int(m[1]) for m in matches if width is None or m[1] == f"{int(m[1]):{width}d}"}


def existing(path: Path) -> list[Path]:
    """`path` if it exists, or whatever its ``%T`` matches."""
    if not is_file_based(path):
        return [path] if os.path.lexists(path) else []
    return [path.with_name(name) for name in sorted(matching(path, os.listdir(path.parent)))]


def members_of(pattern: Path) -> dict[int, Path]:
    """One dataset for each iteration of a file-based series."""
    names = os.listdir(pattern.parent)
    # A member that a kill caught in mid-replacement is still there under its hidden name.
    found = matching(pattern, names) | matching(hidden(pattern, "old"), names)
    # Of two names for one index, the shorter wins: it is the one that `member_path` gives.
    by_index = {found[name]: name for name in sorted(found, key=len, reverse=True)}
    return {index: pattern.with_name(name) for index, name in sorted(by_index.items())}


def has_dataset(path: Path) -> bool:
    return path.parent.is_dir() and bool(members_of(path)) if is_file_based(path) else path.exists()


def with_extension(path: Path) -> Path:
    """Settles ``%E``: the extension that exists, or else bp5."""
    if "%E" not in path.name:
        return path
    options = [path.with_name(path.name.replace("%E", extension)) for extension in _EXTENSIONS]
    return next(filter(has_dataset, options), options[0])


def patterns_in(folder: Path) -> list[Path]:
    """What the numbered datasets in `folder` would be called, if they are file-based series."""
    widths: dict[tuple[str, str], str] = {}
    for name in sorted(os.listdir(folder), reverse=True):
        if match := re.fullmatch(rf"([^.].*?)??([0-9]+)(\.(?:{'|'.join(_EXTENSIONS)}))", name):
            key, digits = (match[1] or "", match[3]), match[2]
            is_padded = digits != str(int(digits))
            widths[key] = f"0{len(digits)}" if is_padded else widths.get(key, "")
    return [folder / f"{stem}%{width}T{suffix}" for (stem, suffix), width in sorted(widths.items())]

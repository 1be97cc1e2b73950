"""Finds the dataset that a typed path means."""

import os
import re
from pathlib import Path

from bp5._base.location import is_pattern, is_plain_folder
from bp5.cli._errors import CommandError

_MEMBER = re.compile(r"md\.idx|(md|mmd|data)\.\d+")
_MOST_SUGGESTIONS = 3


def _expanded(typed: str) -> Path:
    if not typed:
        raise CommandError("the path is empty")
    # Path.expanduser raises for an unknown user.
    return Path(typed if os.path.exists(typed) else os.path.expanduser(typed))


def find_patterns(typed: str) -> list[Path]:
    """The pattern that was typed, or those of the file-based series in a folder."""
    if is_plain_folder(path := _expanded(typed)):
        from bp5.openpmd import series_in

        return series_in(path)
    return [path] if is_pattern(path) else []


def find_dataset(typed: str) -> Path:
    """Resolve ``~``, a file inside a dataset, and a folder that holds just one dataset.

    Any other path is returned as it is, for `bp5.open` to say what is wrong with it.
    """
    if is_pattern(path := _expanded(typed)):
        raise CommandError(f"{path} is the pattern of a series; name one of its datasets")
    if _MEMBER.fullmatch(path.name) and path.is_file():
        return path.parent
    if path.suffix == ".dir" and _is_dataset(path.with_suffix("")):
        return path.with_suffix("")
    if not path.is_dir() or _is_dataset(path):
        return path

    inside = sorted(child for child in path.iterdir() if _is_dataset(child))
    if len(inside) > 1:
        names = ", ".join(child.name for child in inside[:_MOST_SUGGESTIONS])
        more = ", ..." if len(inside) > _MOST_SUGGESTIONS else ""
        raise CommandError(f"{path} holds {len(inside)} datasets; name one of them: {names}{more}")
    return inside[0] if inside else path


def _is_dataset(path: Path) -> bool:
    is_bp3 = os.path.isfile(path) and os.path.isdir(f"{path}.dir")
    return is_bp3 or os.access(path / "md.idx", os.F_OK)

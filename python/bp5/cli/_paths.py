"""Finds the dataset that a typed path means."""

import os
import re
from pathlib import Path

from bp5.cli._errors import CommandError

_MEMBER = re.compile(r"md\.idx|(md|mmd|data)\.\d+")
_MOST_SUGGESTIONS = 3


def is_pattern(path: Path) -> bool:
    """Whether the name stands for the members of a series, or for one of any extension."""
    return re.search(r"%(0\d+)?T|%E", path.name) is not None and not path.exists()


def find_dataset(typed: str) -> Path:
    """Resolve ``~``, a file inside a dataset, and a folder that holds just one dataset.

    Any other path is returned as it is, for `bp5.open` to say what is wrong with it.
    """
    if not typed:
        raise CommandError("the path is empty")
    path = Path(typed)
    if not path.exists():
        path = Path(os.path.expanduser(typed))  # Path.expanduser raises for an unknown user.
    if is_pattern(path):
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

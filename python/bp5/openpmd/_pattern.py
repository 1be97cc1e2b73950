"""From the path that names a series to its datasets."""

import os
import re
from pathlib import Path

import bp5
from bp5._base.location import EXTENSIONS, NUMBER, member_path, with_extension

_OTHER_BACKENDS = {
    ".h5": "HDF5",
    ".hdf5": "HDF5",
    ".json": "JSON",
    ".toml": "TOML",
    ".sst": "SST",
    ".ssc": "SSC",
}


def padded_like(pattern: Path, members: dict[int, Path]) -> Path:
    """``%T`` also matches padded numbers, but would not write them."""
    for index, path in members.items():
        extra = len(path.name) - len(member_path(pattern, index).name)
        if extra > 0 and not path.name.startswith("."):
            return pattern.with_name(pattern.name.replace("%T", f"%0{len(str(index)) + extra}T"))
    return pattern


def parse_pattern(path: str | os.PathLike[str]) -> Path:
    where = Path(path).absolute()
    if backend := _OTHER_BACKENDS.get(where.suffix):
        advice = "; `bp5 convert` turns such a series into BP5 and back"
        advice = advice if backend == "HDF5" else ""
        raise bp5.UnsupportedError(f"{where}: bp5 has no {backend} backend{advice}")
    if len(NUMBER.findall(where.name)) > 1 or NUMBER.search(str(where.parent)):
        raise ValueError(f"{where}: %T can stand once, and only in the last part of the path")
    return with_extension(where)


def patterns_in(folder: Path) -> list[Path]:
    """What the numbered datasets in `folder` would be called, if they are file-based series."""
    widths: dict[tuple[str, str], str] = {}
    for name in sorted(os.listdir(folder), reverse=True):
        if match := re.fullmatch(rf"([^.].*?)??([0-9]+)(\.(?:{'|'.join(EXTENSIONS)}))", name):
            key, digits = (match[1] or "", match[3]), match[2]
            is_padded = digits != str(int(digits))
            widths[key] = f"0{len(digits)}" if is_padded else widths.get(key, "")
    return [folder / f"{stem}%{width}T{suffix}" for (stem, suffix), width in sorted(widths.items())]

"""From the path that names a series to its datasets."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import bp5

_NUMBER = re.compile(r"%(0[0-9]+)?T")
_EXTENSIONS = ("bp5", "bp", "bp4")
_OTHER_BACKENDS = {
    ".h5": "HDF5",
    ".hdf5": "HDF5",
    ".json": "JSON",
    ".toml": "TOML",
    ".sst": "SST",
    ".ssc": "SSC",
}


def hidden(path: Path, purpose: str) -> Path:
    """A place beside `path` that no tool takes for a member of the series."""
    return path.with_name(f".{path.name}.{purpose}")


@dataclass(frozen=True)
class Pattern:
    path: Path
    """Its name may hold ``%T`` or ``%06T``, and may end in ``.%E``."""

    @property
    def is_file_based(self) -> bool:
        return _NUMBER.search(self.path.name) is not None

    def members(self) -> dict[int, Path]:
        """The datasets of a file-based series, by iteration."""
        before, width, after = _NUMBER.split(self.path.name, maxsplit=1)
        after = re.escape(after).replace("%E", f"(?:{'|'.join(_EXTENSIONS)})")
        member = f"{re.escape(before)}([0-9]+){after}"
        # A member that a kill caught in mid-replacement is still there under its hidden name.
        expression = re.compile(rf"{member}|\.{member}\.old")
        found = {}
        # Of two names for one index, the shorter wins: it is the one that `member` gives.
        for name in sorted(os.listdir(self.path.parent), key=len, reverse=True):
            if match := expression.fullmatch(name):
                digits = match[1] or match[2]
                if width is None or digits == f"{int(digits):{width}d}":
                    found[int(digits)] = self.path.with_name(name)
        return dict(sorted(found.items()))

    def member(self, index: int) -> Path:
        return self.path.with_name(
            _NUMBER.sub(lambda m: f"{index:{m[1] or ''}d}", self.path.name, count=1)
        )

    def padded_like(self, members: dict[int, Path]) -> "Pattern":
        """``%T`` also matches padded numbers, but would not write them."""
        for index, path in members.items():
            extra = len(path.name) - len(self.member(index).name)
            if extra > 0 and not path.name.startswith("."):
                name = self.path.name.replace("%T", f"%0{len(str(index)) + extra}T")
                return Pattern(self.path.with_name(name))
        return self

    def with_extension(self) -> "Pattern":
        """Settles ``%E``: the extension that exists, or else bp5."""
        if "%E" not in self.path.name:
            return self
        options = [
            Pattern(self.path.with_name(self.path.name.replace("%E", e))) for e in _EXTENSIONS
        ]
        return next((option for option in options if option.exists()), options[0])

    def exists(self) -> bool:
        if self.is_file_based:
            return self.path.parent.is_dir() and bool(self.members())
        return self.path.exists()


def parse_pattern(path: str | os.PathLike[str]) -> Pattern:
    where = Path(path).absolute()
    if backend := _OTHER_BACKENDS.get(where.suffix):
        advice = (
            "; `bp5 convert` turns such a series into BP5 and back" if backend == "HDF5" else ""
        )
        raise bp5.UnsupportedError(f"{where}: bp5 has no {backend} backend{advice}")
    if len(_NUMBER.findall(where.name)) > 1 or _NUMBER.search(str(where.parent)):
        raise ValueError(f"{where}: %T can stand once, and only in the last part of the path")
    return Pattern(where).with_extension()


def patterns_in(folder: Path) -> list[Pattern]:
    """What the numbered datasets in `folder` would be called, if they are file-based series."""
    widths: dict[tuple[str, str], str] = {}
    for name in sorted(os.listdir(folder), reverse=True):
        if match := re.fullmatch(rf"([^.].*?)??([0-9]+)(\.(?:{'|'.join(_EXTENSIONS)}))", name):
            key, digits = (match[1] or "", match[3]), match[2]
            is_padded = digits != str(int(digits))
            widths[key] = f"0{len(digits)}" if is_padded else widths.get(key, "")
    return [
        Pattern(folder / f"{stem}%{width}T{suffix}")
        for (stem, suffix), width in sorted(widths.items())
    ]

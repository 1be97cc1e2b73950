"""What paths name: a place and a format."""

import errno
import os
from pathlib import Path

from bp5._base.location import existing, is_pattern, with_extension
from bp5._trees.store import is_zarr

FORMATS = {
    ".bp": "bp5",
    ".bp5": "bp5",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".zarr": "zarr",
    ".nc": "netcdf",
    ".nc4": "netcdf",
}
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def absolute(path: str | os.PathLike[str]) -> Path:
    text = os.fsdecode(path)
    if not text or "\0" in text or Path(text).absolute().name in ("", ".."):
        raise ValueError(f"{text!r} is no path of a dataset")
    return Path(text).absolute()


def source_path(path: str | os.PathLike[str]) -> Path:
    return with_extension(place) if is_pattern(place := absolute(path)) else place


def target_format(path: Path, chosen: str | None) -> str:
    if chosen is None and (chosen := FORMATS.get(path.suffix.lower())) is None:
        raise ValueError(f"{path}: name a format, or use one of the suffixes {', '.join(FORMATS)}")
    if (name := str(chosen).lower()) not in FORMATS.values():
        raise ValueError(f"the format must be bp5, hdf5, zarr or netcdf, not {chosen!r}")
    return name


def source_format(path: Path) -> str:
    """By content where that tells, since a target need not have its format's suffix."""
    if is_zarr(path):
        return "zarr"
    if (path / "md.idx").exists():
        return "bp5"
    named = FORMATS.get(path.suffix.lower(), "bp5")
    if named != "netcdf" and path.is_file():
        with path.open("rb") as file:
            return "hdf5" if file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE else named
    return named


def require_existing(path: Path) -> list[Path]:
    if not (found := existing(path)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    return found

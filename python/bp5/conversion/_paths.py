"""What paths name, and how a finished target takes its place."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import bp5
from bp5._base.collective import Team
from bp5._base.location import (
    PART_NAME,
    Location,
    PathLike,
    StorageOptions,
    Url,
    current_place,
    has_index,
    is_dataset,
    is_zarr,
    locate,
    locate_file,
)
from bp5._base.other_formats import other_format, way_to_bp5
from bp5._base.patterns import existing, is_pattern, with_extension

FORMATS = {
    ".bp": "bp5",
    ".bp5": "bp5",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".zarr": "zarr",
    ".nc": "netcdf",
    ".nc4": "netcdf",
    ".json": "json",
}


def _named(place: Location) -> Location:
    if place.name in ("", "..") and not isinstance(place, Url):
        raise ValueError(f"{str(place)!r} is no path of a dataset")
    return place


def target_path(path: PathLike, options: StorageOptions = None) -> Location:
    return _named(locate_file(path, options))


def source_path(path: PathLike, options: StorageOptions = None) -> Location:
    if is_pattern(place := _named(locate(path, options))):
        return with_extension(place)
    return current_place(place) if isinstance(place, Url) else place


def target_format(path: Location, chosen: str | None) -> str:
    if chosen is None and (chosen := FORMATS.get(path.suffix.lower())) is None:
        raise ValueError(f"{path}: name a format, or use one of the suffixes {', '.join(FORMATS)}")
    if (name := str(chosen).lower()) not in FORMATS.values():
        raise ValueError(f"the format must be bp5, hdf5, zarr, netcdf or json, not {chosen!r}")
    return name


def source_format(path: Location) -> str:
    """By content where that tells, since a target need not have its format's suffix."""
    named = FORMATS.get(path.suffix.lower(), "bp5")
    if is_pattern(path):
        return named
    if has_index(path):
        return "bp5"
    if is_zarr(path):
        return "zarr"
    if (named == "bp5" and is_dataset(path)) or not path.is_file():
        return named
    if (found := other_format(path)) == "NetCDF-3":
        way = way_to_bp5(path, found)
        raise bp5.UnsupportedError(f"{path} is NetCDF-3, which bp5 does not read; use: {way}")
    return {"HDF5": "hdf5", "NetCDF-4": "netcdf"}.get(found or "", named)


def require_existing(path: Location) -> list[Location]:
    if not (found := existing(path)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    return found


@contextmanager
def atomic_target(source: Location, target: Path, force: bool, team: Team) -> Iterator[Path]:
    """Gives the path to write in place of `target`. Collective."""

    def prepare() -> Path:
        target.parent.mkdir(parents=True, exist_ok=True)
        _replaceable(source, target, force)
        prefix = target.name.replace("%", "")[:50] + "."
        return Path(tempfile.mkdtemp(".partial", prefix, target.parent))

    def publish() -> None:
        (folder / "old").mkdir()
        new = [(path, target.with_name(path.name)) for path in (folder / "new").iterdir()]
        old = [(path, folder / "old" / path.name) for path in _replaceable(source, target, force)]
        _rename_all(old + new)

    folder = team.from_root("preparing the target", prepare, aborts=True)
    try:
        team.from_root("preparing the target", (folder / "new").mkdir, aborts=True)
        yield folder / "new" / target.name
        team.from_root("publishing the target", publish, aborts=True)
    finally:
        if team.rank == 0:
            shutil.rmtree(folder, ignore_errors=True)


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    """All or none."""
    try:
        for before, after in moves:
            before.rename(after)
    except BaseException:
        for before, after in reversed(moves):
            if not os.path.lexists(before):
                after.rename(before)
        raise


def _replaceable(source: Location, target: Path, force: bool) -> list[Path]:
    """What is in the way. Raises unless it may go."""
    while isinstance(source, Url) and source.archive:
        source = source.archive
    places = []
    if isinstance(source, Path) and source.parent.is_dir():
        places = [path.resolve() for path in existing(source)]
    if any(target.parent.resolve().is_relative_to(place) for place in places):
        raise ValueError(f"the target {target} lies within the source")
    for path in (found := existing(target)):
        if any(place.is_relative_to(path.resolve()) for place in places):
            raise ValueError(f"the target {path} is or holds the source")
        if not force:
            raise FileExistsError(errno.EEXIST, "it exists; force replaces it", str(path))
        if path.is_dir() and not is_zarr(path):
            _require_idle_dataset(path)
    return found


def _require_idle_dataset(path: Path) -> None:
    for name in os.listdir(path):
        if not PART_NAME.fullmatch(name):
            cause = f"force replaces only a dataset, and {name!r} belongs to none"
            raise FileExistsError(errno.EEXIST, cause, str(path))
    state = "closed"
    with suppress(bp5.Error, OSError), bp5.open(path, config=False) as reader:
        state = reader.refresh()
    if state == "alive":
        raise bp5.LockedError(f"{path} is being written")

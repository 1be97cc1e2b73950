"""Where a dataset is, and what shows that one is there."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias, TypeVar
from urllib.parse import unquote

from bp5._base.errors import NotADatasetError, UnsupportedError
from bp5._base.remote.source import LocalSource
from bp5._base.remote.url import ARCHIVES
from bp5._base.remote.url import Url as Url

Location: TypeAlias = Path | Url
"""Absolute, since the working directory may change while a dataset is open."""
Place = TypeVar("Place", Path, Url, Location)
PathLike: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes] | Url
StorageOptions: TypeAlias = Mapping[str, Any] | None
"""fsspec's."""

INDEX_FILE, STEPS_FILE, FORMATS_FILE = "md.idx", "md.0", "mmd.0"
PART_NAME = re.compile(r"md\.idx|(md|mmd|data)\.\d+|profiling\.json")
"""That of a file which belongs to a dataset."""
ITERATION = re.compile(r"%(0[0-9]+)?T")

_URL = re.compile(r"(\w+::)*[A-Za-z][\w+.-]+://")
_URL_AS_PATH = re.compile(r"(https?|s3|gs|gcs|az|abfs|s?ftp|file|tar|zip):(?=/)")
_ARCHIVE_SUFFIX = re.compile(r"(?i)\.(zip|tar(\.(gz|bz2|xz|zst))?|tgz)$")
_MOST_SUGGESTIONS = 3


def locate(path: PathLike, storage_options: StorageOptions = None) -> Location:
    """Sends no request. The name of an archive stands for the top folder in it."""
    place = locate_file(path, storage_options)
    suffix = _ARCHIVE_SUFFIX.search(place.name)
    if suffix is None or (isinstance(place, Path) and not place.is_file()):
        return place
    return Url("zip://" if suffix[1].lower() == "zip" else "tar://", "", archive=place)


def locate_file(path: PathLike, storage_options: StorageOptions = None) -> Location:
    """As `locate`, but an archive stays a file."""
    if not isinstance(storage_options or {}, Mapping):
        raise TypeError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    if isinstance(path, Url):
        return path
    text = os.fsdecode(path)
    if not text or "\0" in text:
        raise ValueError(
            f"{text!r} is no path" if not _URL.match(text) else "a URL cannot hold NUL"
        )
    if text.lower().startswith("file://"):
        return _path_in_url(text)
    if not _URL.match(text):
        if (scheme := _URL_AS_PATH.match(text)) and not os.path.isdir(scheme[0]):
            raise ValueError(f"pathlib has taken a slash out of this {scheme[1]} URL: pass a str")
        is_home = text.startswith("~") and not os.path.lexists(text)
        return Path(os.path.expanduser(text) if is_home else text).absolute()
    kind, _, inside = text.partition("://")
    if kind in ARCHIVES and "::" in inside:
        inside, _, holder = inside.partition("::")
        return Url(f"{kind}://", inside.strip("/"), archive=locate_file(holder, storage_options))
    return Url.parse(text, dict(storage_options or {}))


def _path_in_url(url: str) -> Path:
    host, slash, quoted = url[len("file://") :].partition("/")
    if host not in ("", "localhost") or not slash:
        raise ValueError(f"{url!r} names no file of this machine: write file:///PATH")
    quoted = ITERATION.sub(lambda number: f"%25{number[0][1:]}", quoted)
    return Path("/", unquote(quoted, errors="surrogateescape"))


def writable(path: PathLike) -> Path:
    """Raises unless it is a path of this machine."""
    if isinstance(place := locate_file(path), Url):
        raise UnsupportedError(f"{place} can only be read: write to a path, and upload the result")
    return place


def is_archive_top(place: Location) -> bool:
    return isinstance(place, Url) and place.archive is not None and not place.path


def has_index(folder: Location) -> bool:
    """Whether it is a dataset in BP5 or BP4."""
    index = folder / INDEX_FILE
    return index.exists() if isinstance(index, Url) else os.path.exists(index)


def is_dataset(place: Location) -> bool:
    """BP3 counts only if it has subfiles, since nothing else shows from the outside."""
    if has_index(place):
        return True
    return bool(place.name) and place.is_file() and place.with_name(f"{place.name}.dir").is_dir()


def is_stream(place: Location) -> bool:
    """Whether it names the contact file of a stream, which need not exist yet."""
    return isinstance(place, Path) and place.suffix == ".sst" and not place.is_dir()


def contact_file(path: Location) -> Path:
    """Of the stream that ADIOS2 calls `path`, or that has this very file."""
    if isinstance(path, Url):
        raise UnsupportedError(f"{path}: the contact file of a stream must be a path")
    return path if path.suffix == ".sst" else path.with_name(f"{path.name}.sst")


def is_zarr(place: Location) -> bool:
    return any((place / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def is_plain_folder(place: Location) -> bool:
    """No dataset itself, so it may stand for the series that it holds."""
    return not has_index(place) and place.is_dir()


def dataset_in(folder: Place, candidates: list[Place]) -> Place:
    """The only one, or `folder` if there is none."""
    if len(candidates) > 1:
        names = [str(place.label if isinstance(place, Url) else place) for place in candidates]
        top = folder.label if isinstance(folder, Url) else folder
        first = sorted(names)[:_MOST_SUGGESTIONS]
        shown = [str(PurePosixPath(name).relative_to(top)) for name in first]
        shown += ["..."] * (len(names) > len(shown))
        raise NotADatasetError(
            f"{folder} holds {len(names)} datasets; name one of them: {', '.join(shown)}"
        )
    return candidates[0] if candidates else folder


def current_place(place: Place) -> Place:
    """Where the dataset of that name is: within an archive, or where a kill has left it."""
    if isinstance(place, Url):
        return _archived_dataset(place) if is_archive_top(place) else place
    if os.path.lexists(place) or not place.name:
        return place
    return old if os.path.lexists(old := hidden(place, "old")) else place


def _archived_dataset(top: Url) -> Url:
    from bp5._base.remote.archives import ArchiveSource

    source = top.source
    assert isinstance(source, ArchiveSource)
    files = [top / name for name in source.files()]
    found = [file.parent for file in files if file.name == INDEX_FILE]
    found += [file for file in files if file.suffix == ".bp" and not file.name.startswith("._")]
    if not found and not is_zarr(top):
        raise NotADatasetError(f"{top.archive} holds no dataset")
    return dataset_in(top, found)


def hidden(path: Place, purpose: str) -> Place:
    """A place beside `path` that no tool takes for a member of the series."""
    return path.with_name(f".{path.name}.{purpose}")


def stored_size(dataset: Location, name: str) -> int:
    """Of one of its files. Raises `FileNotFoundError`."""
    if isinstance(file := dataset / name, Path):
        return file.stat().st_size
    return file.source.entry(file.path).size


def version_of(file: Location) -> object:
    """It changes with the file's contents. Raises `FileNotFoundError`."""
    source, path = (file.source, file.path) if isinstance(file, Url) else (LocalSource(), str(file))
    return source.entry(path)

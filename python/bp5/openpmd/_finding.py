"""Telling what is a series, and finding those in a folder."""

import os
from pathlib import Path

import bp5
from bp5._base.location import Location, PathLike, Url, is_dataset, is_plain_folder, locate
from bp5._base.patterns import members_of, patterns_in
from bp5.openpmd._tree_backend.source import BACKENDS, root_attrs

TREE_EXTENSIONS = [suffix[1:] for suffix in BACKENDS]


def is_series_file(path: PathLike) -> bool:
    """Whether it is an HDF5 or JSON file that follows the openPMD standard."""
    return "openPMD" in root_attrs(locate(path))


def is_series(reader: bp5.Reader) -> bool:
    """Whether the dataset follows the openPMD standard."""
    if not reader.steps:
        return "/openPMD" in reader.closing_attrs
    return bool(reader.steps[0].attrs_set("/openPMD")) or "/openPMD" in reader.steps[0]


def series_in(folder: PathLike) -> list[Location]:
    """The patterns of the file-based series in `folder`."""

    def is_member(path: Location) -> bool:
        try:
            with bp5.open(path, config=False) as reader:
                root = reader.steps[0].attrs_set("/iterationEncoding") if reader.steps else {}
        except (bp5.Error, OSError):
            return False
        return str(root.get("/iterationEncoding")) == "fileBased"

    place = locate(folder)
    if isinstance(place, Path) and not isinstance(folder, Url) and os.path.isdir(folder):
        place = Path(os.fsdecode(folder))  # A relative folder gives relative patterns.
    while isinstance(place, Url) and place.archive:
        inside = list(place.iterdir())
        if len(inside) != 1 or not is_plain_folder(inside[0]):
            break
        place = inside[0]  # An archive mostly wraps its contents in a folder.
    found = [p for p in patterns_in(place) if any(map(is_member, members_of(p).values()))]
    if found or not (trees := patterns_in(place, TREE_EXTENSIONS)):
        return found
    children: list[Location] = list(place.iterdir())
    if any(map(is_dataset, children)):  # Those are mostly converted from it.
        return []
    return [p for p in trees if any(map(_is_tree_member, members_of(p).values()))]


def _is_tree_member(path: Location) -> bool:
    return root_attrs(path).get("iterationEncoding") == "fileBased"

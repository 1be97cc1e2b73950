"""Finds the dataset that a typed path or URL means."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from bp5._base.location import (
    PART_NAME,
    Location,
    Url,
    current_place,
    dataset_in,
    is_dataset,
    is_plain_folder,
    locate,
)
from bp5._base.patterns import is_pattern
from bp5.cli._errors import CommandError
from bp5.cli._terminal import progress_bar


def typed_place(typed: str) -> Location:
    """A relative path stays so, for the messages, unless it is just a dot."""
    if not typed:
        raise CommandError("the path is empty")
    place = locate(typed)
    return Path(typed) if Path(typed).name and place == Path(os.getcwd(), typed) else place


def transfer_bar(typed: str) -> AbstractContextManager[object]:
    """Shows how much has arrived, if the dataset has to be fetched."""
    return progress_bar("Reading") if isinstance(typed_place(typed), Url) else nullcontext()


def find_patterns(typed: str) -> list[Location]:
    """The pattern that was typed, or those of the file-based series in a folder."""
    if is_pattern(path := typed_place(typed)):
        return [path]
    if is_plain_folder(path):
        from bp5.openpmd import series_in

        return series_in(path)
    return []


def find_dataset(typed: str) -> Location:
    """Resolve ``~``, a file inside a dataset, and a folder that holds just one dataset.

    Any other path is returned as it is, for `bp5.open` to say what is wrong with it.
    """
    if is_pattern(path := typed_place(typed)):
        raise CommandError(f"{path} is the pattern of a series; name one of its datasets")
    if isinstance(path, Url):
        path = current_place(path)
    if PART_NAME.fullmatch(path.name) and path.suffix != ".json" and path.is_file():
        return path.parent
    if path.suffix == ".dir" and is_dataset(path.with_name(path.stem)):
        return path.with_name(path.stem)
    if not is_plain_folder(path):
        return path
    children: list[Location] = list(path.iterdir())
    return dataset_in(path, list(filter(is_dataset, children)))

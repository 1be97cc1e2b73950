"""Reading Zarr 2 and 3, through zarr."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import zarr

from bp5._base.errors import NotADatasetError
from bp5._base.location import Location
from bp5._trees.store import is_zarr
from bp5._trees.zarr_common import decode_attrs, store_at


@contextmanager
def open_tree(path: Location) -> Iterator[Any]:
    if not is_zarr(path):
        raise NotADatasetError(f"{path} is no Zarr store")
    yield zarr.open(store_at(path, read_only=True), mode="r")


def children(group: Any) -> list[tuple[str, Any]]:
    return sorted(group.members(), key=lambda member: str(member[0]))


def attrs_of(owner: Any) -> dict[str, Any]:
    return decode_attrs(owner.attrs.asdict())


def readable(array: Any) -> tuple[Any, np.dtype[Any]]:
    """Something to index, and the dtype of its values."""
    return array, np.dtype(object) if array.dtype.kind in "UT" else array.dtype

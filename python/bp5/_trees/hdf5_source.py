"""Reading HDF5 and NetCDF-4, through h5py."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py  # type: ignore[import-untyped]
import numpy as np

from bp5._base.errors import NotADatasetError
from bp5._base.location import Location
from bp5._base.values import encode


@contextmanager
def open_tree(path: Location) -> Iterator[Any]:
    if isinstance(path, Path) and not h5py.is_hdf5(path):
        raise NotADatasetError(f"{path} is no HDF5 file")
    with h5py.File(path if isinstance(path, Path) else path.open(), "r", rdcc_nbytes=0) as file:
        yield file


def children(group: Any) -> Iterator[tuple[str, Any]]:
    """None stands for a link to nothing, or to a group that holds it."""
    for name in group:
        child = group.get(name)
        if not isinstance(child, h5py.Datatype):
            is_loop = isinstance(child, h5py.Group) and _leads_upwards(group, name, child)
            yield _decoded(name), None if is_loop else child


def _leads_upwards(group: Any, name: str | bytes, child: Any) -> bool:
    link = group.id.links.get_info(name if isinstance(name, bytes) else encode(name))
    if link.type == h5py.h5l.TYPE_HARD and h5py.h5o.get_info(child.id).rc == 1:
        return False  # The only link to it, which spares most groups a visit to their parents.
    while group != child and group.name != "/":
        group = group.parent
    return bool(group == child)


def attrs_of(owner: Any) -> dict[str, Any]:
    return {_decoded(name): _decoded(value) for name, value in owner.attrs.items()}


def _decoded(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, np.ndarray) and h5py.check_string_dtype(value.dtype):
        return [_decoded(text) for text in value.ravel().tolist()]
    return value


class _ClosedDataset:
    """Opens it for each read. An open one takes some 30 KiB, and a file may have millions."""

    def __init__(self, dataset: Any, is_text: bool) -> None:
        self._file, self._reference, self._is_text = dataset.file.id, dataset.ref, is_text
        self.chunks = dataset.chunks

    def __getitem__(self, index: Any) -> Any:
        dataset = h5py.Dataset(h5py.h5r.dereference(self._reference, self._file), readonly=True)
        return (dataset.asstr("utf-8", "surrogateescape") if self._is_text else dataset)[index]


def readable(dataset: Any) -> tuple[Any, np.dtype[Any]]:
    """Something to index, and the dtype of its values."""
    if h5py.check_string_dtype(dataset.dtype):
        return _ClosedDataset(dataset, is_text=True), np.dtype(object)
    dtype = np.dtype("V1") if dataset.dtype.kind == "O" else dataset.dtype
    return _ClosedDataset(dataset, is_text=False), dtype

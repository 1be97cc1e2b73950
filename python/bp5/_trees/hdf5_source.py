"""Reading HDF5 and NetCDF-4, through h5py."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py  # type: ignore[import-untyped]
import numpy as np

from bp5._base.boxes import Box, whole
from bp5._base.errors import DamagedError, NotADatasetError, UnsupportedError
from bp5._base.location import Location
from bp5._base.values import encode
from bp5._trees import hdf5_layout_source as layout
from bp5._trees import hdf5_scales_source as scales
from bp5._trees.hdf5_scales_source import decoded
from bp5._trees.source import Dimension, Remark, StoredArray

_H5PY_ERRORS = KeyError, OSError, RuntimeError, TypeError, ValueError


@contextmanager
def open_tree(path: Location, remark: Remark) -> Iterator["Hdf5Reader"]:
    if isinstance(path, Path) and not h5py.is_hdf5(path):
        raise NotADatasetError(f"{path} is no HDF5 file")
    with ExitStack() as cleanup:
        stored = path if isinstance(path, Path) else cleanup.enter_context(path.open())
        try:
            file = cleanup.enter_context(h5py.File(stored, "r", rdcc_nbytes=0))
        except OSError as error:
            if error.errno:
                raise
            raise DamagedError(f"{path}: h5py cannot open it: {error}") from error
        if file.userblock_size:
            remark(f"the user block of {file.userblock_size} bytes is left out")
        yield Hdf5Reader(file, path.suffix.lower() in (".nc", ".nc4"), remark)


class Hdf5Reader:
    """A `TreeReader`."""

    def __init__(self, file: Any, is_named_netcdf: bool, remark: Remark) -> None:
        self.root, self._remark = file, remark
        self._is_converted = "bp5_steps" in file.attrs
        self.is_netcdf = is_named_netcdf or "_NCProperties" in file.attrs
        self._files: dict[Any, tuple[Any, scales.Scales]] = {}

    def children(self, group: Any) -> Iterator[tuple[str, Any]]:
        for key in group:
            name, child = decoded(key), _child(group, key)
            if isinstance(child, h5py.Datatype):
                if not self.is_netcdf:
                    self._remark(f"the named type {name!r} in {group.name} is left out")
            elif not scales.is_placeholder(child):
                if self.is_netcdf or self._is_converted:
                    name = name.removeprefix(scales.NOT_A_COORDINATE)
                yield name, child

    def attrs_of(self, owner: Any) -> dict[str, Any]:
        attrs, stored = {}, owner.attrs
        for key in stored:
            if scales.is_bookkeeping(owner, name := decoded(key), self.is_netcdf):
                continue
            try:
                value = _with_texts(stored[key])
            except _H5PY_ERRORS as error:
                cause = f"h5py cannot read it ({error})"
                self._remark(f"attribute {name!r} of {owner.name} is left out: {cause}")
            else:
                attrs[name] = self._as_netcdf_means(value) if self.is_netcdf else value
        return attrs

    def _as_netcdf_means(self, value: Any) -> Any:
        """Its attributes all have one axis."""
        if isinstance(value, h5py.Empty):
            return "" if h5py.check_string_dtype(value.dtype) else np.empty(0, value.dtype)
        if isinstance(value, list):
            return value[0] if len(value) == 1 and not self._is_converted else value
        return value[0] if isinstance(value, np.ndarray) and value.shape == (1,) else value

    def describe(self, dataset: Any) -> StoredArray:
        title = decoded(dataset.name)
        try:
            dtype = dataset.dtype
        except (TypeError, ValueError) as error:
            return StoredArray.refused(title, f"h5py cannot read its type ({error})", dataset.shape)
        shape, chunks, inner = dataset.shape + dtype.shape, dataset.chunks, dtype.shape
        closed = _ClosedDataset(dataset, title, self._file_of(dataset)[0])
        return StoredArray(
            title,
            closed.read,
            dtype.base,
            shape,
            chunks and chunks + inner,
            self._dimensions(dataset, shape),
            _flags(dtype.base),
            closed.fill,
            closed.written,
            layout.lack_of(dataset),
        )

    def _file_of(self, dataset: Any) -> tuple[Any, scales.Scales]:
        """An external link leads to another."""
        if (number := dataset.id.fileno) not in self._files:
            self._files[number] = dataset.file.id, scales.Scales(dataset.file)
        return self._files[number]

    def _dimensions(self, dataset: Any, shape: tuple[int, ...]) -> tuple[Dimension, ...] | None:
        try:
            return self._file_of(dataset)[1].dimensions_of(dataset, shape)
        except (*_H5PY_ERRORS, AttributeError):
            self._remark(f"the dimensions of {dataset.name} stay unnamed: its scales are lost")
            return None


def _child(group: Any, key: str | bytes) -> Any:
    link = group.id.links.get_info(key if isinstance(key, bytes) else encode(key))
    if link.type == h5py.h5l.TYPE_EXTERNAL and group.file.driver == "fileobj":
        return None  # HDF5 would look for its target in this same file.
    try:
        child = group[key]
    except _H5PY_ERRORS as error:
        if link.type != h5py.h5l.TYPE_HARD:
            return None
        if isinstance(error, OSError) and error.errno:
            raise
        raise DamagedError(f"{key!r} in {group.name}: h5py cannot open it: {error}") from error
    if not isinstance(child, h5py.Group):
        return child
    if link.type == h5py.h5l.TYPE_HARD and h5py.h5o.get_info(child.id).rc == 1:
        return child  # The only link to it, which spares most groups a visit to their parents.
    while group != child and group.name != "/":
        group = group.parent
    return None if group == child else child


def _with_texts(value: Any) -> Any:
    if isinstance(value, np.ndarray) and h5py.check_string_dtype(value.dtype):
        return [decoded(text) for text in value.ravel().tolist()]
    return decoded(value)


def _flags(dtype: np.dtype[Any]) -> dict[str, Any]:
    """The members of enumerations, as CF has them."""
    if dtype.names is not None:
        return {f"{key}/{n}": v for key in dtype.names for n, v in _flags(dtype[key].base).items()}
    if not (members := h5py.check_enum_dtype(dtype)):
        return {}
    names = sorted(members, key=members.get)
    return {
        "flag_values": np.array([members[name] for name in names], dtype.name),
        "flag_meanings": " ".join("_".join(decoded(name).split()) for name in names),
    }


class _ClosedDataset:
    """Opens it for each use. An open one takes some 30 KiB, and a file may have millions."""

    def __init__(self, dataset: Any, title: str, file: Any) -> None:
        self._file, self._reference, self._title = file, dataset.ref, title
        self._ndim, self._inner = len(dataset.shape), dataset.dtype.shape
        self._prefix = layout.external_prefix(dataset) if dataset.external else None
        self._missing_filters = layout.missing_filters(dataset) if dataset.chunks else []

    def _open(self) -> Any:
        if self._prefix is None:
            return h5py.Dataset(h5py.h5r.dereference(self._reference, self._file), readonly=True)
        access = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
        access.set_efile_prefix(self._prefix)
        return h5py.Dataset(h5py.h5d.open(self._file, encode(self._title), access), readonly=True)

    def read(self, box: Box) -> Any:
        try:
            values = self._open()[box[: self._ndim]]
        except OSError as error:
            # Not before, since a writer may have skipped a filter that it lacked too.
            if not self._missing_filters:
                raise
            need = f"{self._title} needs the HDF5 filter {' and '.join(self._missing_filters)}"
            advice = "pip install hdf5plugin, set HDF5_PLUGIN_PATH, or leave it out"
            raise UnsupportedError(f"{need}: {advice}") from error
        return values[(..., *box[self._ndim :])] if self._inner else values

    def fill(self) -> Any:
        dataset = self._open()
        origin = dataset.id.get_create_plist().fill_value_defined()
        return dataset.fillvalue if origin == h5py.h5d.FILL_VALUE_USER_DEFINED else None

    def written(self) -> list[Box] | None:
        boxes = layout.written_boxes(self._open())
        return boxes and [box + whole(self._inner) for box in boxes]

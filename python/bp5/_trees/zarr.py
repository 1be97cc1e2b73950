"""Zarr 3, through zarr."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import zarr
from zarr.codecs import BloscCodec, GzipCodec, ZstdCodec
from zarr.storage import FsspecStore, LocalStore

from bp5._base.errors import NotADatasetError, UnsupportedError
from bp5._base.extras import load
from bp5._base.location import Location, Url
from bp5._base.remote.fsspec_source import FsspecSource
from bp5._trees.store import UNFINISHED_ROOT, ArraySpec, Store, is_zarr, plain_part

_TYPES = "bp5_types"


def _store_at(place: Location, *, read_only: bool = False) -> LocalStore | FsspecStore:
    if not isinstance(place, Url):
        return LocalStore(place, read_only=read_only)
    if not isinstance(source := place.source, FsspecSource):
        raise UnsupportedError(f"{place}: unpack the archive to convert its Zarr")
    # zarr runs its own event loop, so it reaches the file system's through threads.
    wrapper = load("fsspec.implementations.asyn_wrapper", "a URL", extra="remote")
    files = wrapper.AsyncFileSystemWrapper(source.files, asynchronous=True)
    return FsspecStore(files, read_only, source.key_of(place.path))


class ZarrStore(Store):
    """Ranks can write different chunks at once, and need not have called `create`."""

    title = "Zarr"
    levels: ClassVar[Mapping[str, range]] = {
        "zstd": range(23),
        "blosc": range(10),
        "gzip": range(10),
    }
    substitutes: ClassVar[Mapping[str, str]] = {"g": "f8"}
    needs_chunks = True

    def __init__(self, path: Location, compression: Any, *, openpmd: bool = False) -> None:
        super().__init__(path, compression, openpmd=openpmd)
        self._made: dict[str, Any] = {}
        """The nodes that still await their attributes. Opening one costs as much as making it."""

    def clean_part(self, part: str) -> str:
        part = plain_part(part, forbidden="/\\")
        part = f"_{part}" if part.startswith(".") or part == "zarr.json" else part
        return f"x{part}" if part.startswith("__") else part

    def create(self) -> None:
        if isinstance(self.path, Url):
            self.path.remove()
        root = UNFINISHED_ROOT if isinstance(self.path, Url) else ""
        self._made = {"": zarr.create_group(self._at(root), zarr_format=3, overwrite=True)}

    # Opening each node by its own folder spares zarr a visit to all its parents.
    def _at(self, path: str) -> LocalStore | FsspecStore:
        return _store_at(self.path / path)

    def add_group(self, path: str) -> None:
        self._made[path] = zarr.create_group(self._at(path), zarr_format=3)

    def add_array(self, path: str, spec: ArraySpec) -> None:
        self._made[path] = zarr.create_array(
            self._at(path),
            shape=spec.shape,
            dtype=str if spec.dtype.kind == "O" else spec.dtype,
            chunks=spec.chunks or tuple(max(1, n) for n in spec.shape),
            compressors=self._compressor(),
            dimension_names=spec.dimensions,
            zarr_format=3,
        )

    def _compressor(self) -> Any:
        level = 1 if self.level is None else self.level
        if self.codec == "blosc":
            return BloscCodec(cname="lz4", clevel=level, shuffle="shuffle")
        return self.codec and {"zstd": ZstdCodec, "gzip": GzipCodec}[self.codec](level=level)

    def grow(self, path: str, length: int) -> None:
        array = self._made[path]
        array.resize((length, *array.shape[1:]))

    def array(self, path: str) -> Any:
        if (array := self._made.get(path)) is None:
            array = zarr.open_array(self._at(path), mode="r+", zarr_format=3)
        # Looking for chunks of zeros costs a pass over the values.
        return array.with_config({"write_empty_chunks": True})

    def set_attrs(self, path: str, attrs: Mapping[str, Any]) -> None:
        self._made.pop(path).update_attributes(encode_attrs(attrs))

    def close(self) -> None:
        self._made = {}


def encode_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Strict JSON, with the dtypes of the numbers beside it."""
    types = {n: v.dtype.name for n, v in attrs.items() if not isinstance(v, str | list)}
    encoded = {n: _encode(v.tolist()) if n in types else v for n, v in attrs.items()}
    return encoded | {_TYPES: types} if types else encoded


def decode_attrs(encoded: Mapping[str, Any]) -> dict[str, Any]:
    attrs = dict(encoded)
    types = attrs.pop(_TYPES, {})
    return {name: _decode(value, types.get(name)) for name, value in attrs.items()}


def _encode(value: Any) -> Any:
    if isinstance(value, complex):
        value = [value.real, value.imag]
    if isinstance(value, list):
        return [_encode(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _decode(value: Any, type_name: str | None) -> Any:
    """What is neither text nor numbers becomes its JSON text."""
    if type_name is not None:
        dtype = np.dtype(type_name)
        if dtype.kind == "c":
            return np.array(value, np.finfo(dtype).dtype).view(dtype)[..., 0][()]
        return np.array(value, dtype)[()]
    items = value if isinstance(value, list) else [value]
    if items and all(isinstance(item, str) for item in items):
        return value
    is_numbers = all(isinstance(item, int | float) for item in items)
    return np.array(value)[()] if is_numbers else json.dumps(value)


@contextmanager
def open_tree(path: Location) -> Iterator[Any]:
    if not is_zarr(path):
        raise NotADatasetError(f"{path} is no Zarr store")
    yield zarr.open(_store_at(path, read_only=True), mode="r")


def children(group: Any) -> list[tuple[str, Any]]:
    return sorted(group.members(), key=lambda member: str(member[0]))


def attrs_of(owner: Any) -> dict[str, Any]:
    return decode_attrs(owner.attrs.asdict())


def readable(array: Any) -> tuple[Any, np.dtype[Any]]:
    """Something to index, and the dtype of its values."""
    return array, np.dtype(object) if array.dtype.kind in "UT" else array.dtype

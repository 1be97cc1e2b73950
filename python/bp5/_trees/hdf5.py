"""Writing HDF5, through h5py."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import h5py  # type: ignore[import-untyped]
import numpy as np

from bp5._base.boxes import Shape
from bp5._base.location import writable
from bp5._trees.hdf5_direct import LARGE_BYTES, Descriptor, DirectArray, suits
from bp5._trees.hdf5_objects import OpenArray, create_contiguous, set_attribute
from bp5._trees.hdf5_scales import Scales
from bp5._trees.store import ArraySpec, Store

# Before 1.8, an attribute cannot exceed 64 KiB. Later formats would shut out older readers.
_VERSIONS = ("v108", "v108")
_ALIGNMENT = 2**20
"""Of large arrays. It lets the page cache use large pages, and suits a striped file system."""


def _use_plain_file(access: Any) -> None:
    """HDF5 crashes after a write that fails while it closes a dataset, so it must hold none back.

    And whatever HDF5_DRIVER says, a `DirectArray` needs a plain file.
    """
    access.set_fapl_sec2()
    access.set_sieve_buf_size(0)


h5py.register_driver("bp5", _use_plain_file)
FILE_OPTIONS = {"driver": "bp5", "rdcc_nbytes": 0}
"""Whole chunks are written, so a cache would only take memory, and hold writes back."""


SCALE_ATTRIBUTES = ("CLASS", "DIMENSION_LIST", "NAME", "REFERENCE_LIST")
_TEXT = h5py.string_dtype()


class Hdf5Store(Store):
    """Raises the system's refusal of a write as `open` would, not in HDF5's many words."""

    title = "HDF5"
    levels: ClassVar[Mapping[str, range]] = {"gzip": range(10), "lzf": range(0)}
    holds_structs: ClassVar[bool] = True
    is_netcdf: ClassVar[bool] = False

    _file: Any = None
    _descriptor: Descriptor | None = None

    def clean_attribute_name(self, name: str) -> str:
        name = super().clean_attribute_name(name)
        is_reserved = name in (*SCALE_ATTRIBUTES, "DIMENSION_LABELS", "_Netcdf4Dimid")
        return f"x{name}" if is_reserved and self.is_labelled else name

    def create(self) -> None:
        self._open("w")

    def _open(self, mode: str) -> None:
        self.close()
        self._file = h5py.File(
            self.path,
            mode,
            libver=_VERSIONS,
            alignment_threshold=LARGE_BYTES,
            alignment_interval=_ALIGNMENT,
            track_order=self.is_netcdf,  # NetCDF's library changes no file that lacks it.
            **FILE_OPTIONS,
        )
        self._scales = Scales(self._file, self.specs, self._opened, self.is_netcdf)
        self._unmade: set[str] = set()
        """Arrays that are made when they are first used, which spares opening them."""

    def add_group(self, path: str) -> None:
        self._file.create_group(path, track_order=self.is_netcdf)

    def add_array(self, path: str, spec: ArraySpec) -> None:
        shape, dtype = spec.shape, _stored_dtype(spec)
        # In NetCDF, a dimension without items is an unlimited one.
        most = [
            None if axis == spec.growing_axis or (self.is_netcdf and not length) else length
            for axis, length in enumerate(shape)
        ]
        if spec.chunks is not None or None in most:
            options = _chunk_options(self, spec.chunks or tuple(max(1, n) for n in shape), dtype)
            options |= {"fillvalue": spec.fill_value, "track_order": self.is_netcdf}
            self._file.create_dataset(path, shape, dtype, maxshape=tuple(most), **options)
        elif suits(shape, dtype) and not self.is_netcdf:
            self._descriptor = self._descriptor or Descriptor(writable(self.path))
            self.direct[path] = DirectArray.create(self._file, self._descriptor, path, shape, dtype)
        else:
            self._unmade.add(path)

    def _opened(self, path: str) -> Any:
        if path in self._unmade:
            self._unmade.remove(path)
            spec = self.specs[path]
            layout = spec.shape, _stored_dtype(spec), spec.fill_value
            return create_contiguous(self._file.id, path, *layout, is_ordered=self.is_netcdf)
        open_it = h5py.h5d.open if path in self.specs else h5py.h5g.open
        return open_it(self._file.id, (path or "/").encode())

    def grow(self, path: str, length: int) -> None:
        self._file[path].resize(length, axis=0)

    def array(self, path: str) -> Any:
        return self.direct.get(path) or OpenArray(self._opened(path), self.specs[path].shape)

    def set_attrs(self, path: str, attrs: Mapping[str, Any]) -> None:
        owner = self._opened(path)
        for name, value in attrs.items():
            is_bool = not isinstance(value, str | list) and value.dtype.kind == "b"
            if is_bool and self.openpmd:
                _set_openpmd_bool(owner, name, value)
            else:
                set_attribute(owner, name, self._stored_attribute(name, value))
        if path in self.specs and (self.is_netcdf or self.is_labelled):
            self._scales.attach(path, owner)

    def _stored_attribute(self, name: str, value: Any) -> Any:
        if not isinstance(value, str | list):
            return value
        if not self.openpmd or self.is_netcdf:
            return np.array(value, _TEXT)
        # openPMD's tools need strings of a fixed length.
        return np.array(value.encode() if isinstance(value, str) else [t.encode() for t in value])

    def finish(self) -> None:
        for path in sorted(self._unmade):
            self._opened(path)
        if self.is_netcdf or self.is_labelled:
            self._scales.finish()

    def close(self) -> None:
        self.direct.clear()
        file, self._file, self._descriptor = self._file, None, None
        if file is not None:
            close_file(file)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            super().__exit__(kind, error, trace)
        except Exception as failure:
            self._raise_if_refused(failure)
            raise
        self._raise_if_refused(error)

    def _raise_if_refused(self, error: BaseException | None) -> None:
        pattern = r"file write failed: .*?, errno = (\d+),|extend file properly, errno = (\d+),"
        if found := re.search(pattern, str(error), re.DOTALL):
            code = int(found[1] or found[2])
            raise OSError(code, os.strerror(code), str(self.path)) from error


def _stored_dtype(spec: ArraySpec) -> Any:
    return _TEXT if spec.dtype.kind == "O" else spec.dtype


def close_file(file: Any) -> None:
    """An `h5py.File` that fails to close stays half open, and any use of it crashes."""
    try:
        file.close()
    except Exception:
        if file.id.valid:
            with suppress(Exception):
                h5py.h5i.dec_ref(file.id)
        raise


def _chunk_options(store: Store, chunks: Shape, dtype: np.dtype[Any]) -> dict[str, Any]:
    if store.codec is None or dtype.kind == "O":
        return {"chunks": chunks}
    codec = {"compression": store.codec, "compression_opts": store.level, "shuffle": True}
    return {"chunks": chunks} | codec


def _set_openpmd_bool(owner: Any, name: str, value: Any) -> None:
    """openPMD-api knows the enumeration only with its members in this order, unlike h5py's."""
    kind = h5py.h5t.enum_create(h5py.h5t.NATIVE_INT8)
    kind.enum_insert(b"TRUE", 1)
    kind.enum_insert(b"FALSE", 0)
    flags = np.array(value, "i1")
    space = h5py.h5s.create_simple(flags.shape)
    h5py.h5a.create(owner, name.encode(), kind, space).write(flags, mtype=kind)

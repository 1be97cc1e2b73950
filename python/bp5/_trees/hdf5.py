"""Writing HDF5, through h5py."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import h5py  # type: ignore[import-untyped]
import numpy as np

from bp5._base.location import writable
from bp5._trees.hdf5_direct import LARGE_BYTES, Descriptor, DirectArray, suits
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


class Hdf5BasedStore(Store):
    """Raises the system's refusal of a write as `open` would, not in HDF5's many words."""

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


class Hdf5Store(Hdf5BasedStore):
    title = "HDF5"
    levels: ClassVar[Mapping[str, range]] = {"gzip": range(10), "lzf": range(0)}
    holds_structs = True

    _file: Any = None
    _descriptor: Descriptor | None = None

    def create(self) -> None:
        self.close()
        self._file = h5py.File(
            self.path,
            "w",
            libver=_VERSIONS,
            alignment_threshold=LARGE_BYTES,
            alignment_interval=_ALIGNMENT,
            **FILE_OPTIONS,
        )

    def add_group(self, path: str) -> None:
        self._file.create_group(path)

    def add_array(self, path: str, spec: ArraySpec) -> None:
        shape, dtype = spec.shape, h5py.string_dtype() if spec.dtype.kind == "O" else spec.dtype
        if spec.chunks is None and suits(shape, dtype):
            self._descriptor = self._descriptor or Descriptor(writable(self.path))
            self.direct[path] = DirectArray.create(self._file, self._descriptor, path, shape, dtype)
        else:
            most = (None, *shape[1:]) if spec.grows else None
            self._file.create_dataset(
                path, shape, dtype, maxshape=most, **chunk_options(self, spec)
            )

    def grow(self, path: str, length: int) -> None:
        self._file[path].resize(length, axis=0)

    def array(self, path: str) -> Any:
        return self.direct.get(path) or self._file[path]

    def set_attrs(self, path: str, attrs: Mapping[str, Any]) -> None:
        owner = self._file[path or "/"]
        for name, value in attrs.items():
            if isinstance(value, str | list):
                owner.attrs[name] = self._text(value)
            elif self.openpmd and value.dtype.kind == "b":
                _set_openpmd_bool(owner, name, value)
            else:
                owner.attrs[name] = value

    def _text(self, value: str | list[str]) -> Any:
        """openPMD's tools need strings of a fixed length."""
        if not self.openpmd:
            return np.array(value, h5py.string_dtype())
        return np.array(value.encode() if isinstance(value, str) else [t.encode() for t in value])

    def close(self) -> None:
        self.direct.clear()
        file, self._file, self._descriptor = self._file, None, None
        if file is not None:
            close_file(file)


def close_file(file: Any) -> None:
    """An `h5py.File` that fails to close stays half open, and any use of it crashes."""
    try:
        file.close()
    except Exception:
        if file.id.valid:
            with suppress(Exception):
                h5py.h5i.dec_ref(file.id)
        raise


def chunk_options(store: Store, spec: ArraySpec) -> dict[str, Any]:
    if spec.chunks is None:
        return {}
    if store.codec is None or spec.dtype.kind == "O":
        return {"chunks": spec.chunks}
    codec = {"compression": store.codec, "compression_opts": store.level, "shuffle": True}
    return {"chunks": spec.chunks} | codec


def _set_openpmd_bool(owner: Any, name: str, value: Any) -> None:
    """openPMD-api knows the enumeration only with its members in this order, unlike h5py's."""
    kind = h5py.h5t.enum_create(h5py.h5t.NATIVE_INT8)
    kind.enum_insert(b"TRUE", 1)
    kind.enum_insert(b"FALSE", 0)
    flags = np.array(value, "i1")
    space = h5py.h5s.create_simple(flags.shape)
    h5py.h5a.create(owner.id, name.encode(), kind, space).write(flags, mtype=kind)

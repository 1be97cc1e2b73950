"""NetCDF-4, through h5netcdf."""

import unicodedata
from collections.abc import Mapping
from typing import Any, ClassVar

import h5netcdf  # type: ignore[import-untyped]
import h5py  # type: ignore[import-untyped]
import numpy as np

from bp5._trees.hdf5 import FILE_OPTIONS, Hdf5BasedStore, chunk_options, close_file
from bp5._trees.store import ArraySpec, plain_part

_DIMENSION_SCALE_NAMES = ("CLASS", "DIMENSION_LIST", "NAME", "REFERENCE_LIST")


class _File(h5netcdf.File):  # type: ignore[misc]
    def close(self) -> None:
        try:
            self.flush()
        finally:
            close_file(self._h5file)

    def __del__(self) -> None:
        """h5netcdf would try again to close a file that has failed to."""


class NetcdfStore(Hdf5BasedStore):
    title = "NetCDF-4"
    levels: ClassVar[Mapping[str, range]] = {"gzip": range(10)}
    substitutes: ClassVar[Mapping[str, str]] = {"?": "i1", "e": "f4", "g": "f8"}

    _file: Any = None

    def clean_part(self, part: str) -> str:
        part = plain_part(unicodedata.normalize("NFC", part))
        part = part if part[0].isalnum() or part[0] == "_" else f"_{part}"
        return f"{part}_" if part.endswith(" ") else part

    def clean_attribute_name(self, name: str) -> str:
        """NetCDF keeps those that begin with an underscore for itself."""
        name = self.clean_part(name)
        return f"x{name}" if name.startswith("_") or name in _DIMENSION_SCALE_NAMES else name

    def create(self) -> None:
        self.close()
        self._file = _File(self.path, "w", **FILE_OPTIONS)

    def _at(self, path: str) -> Any:
        return self._file[path] if path else self._file

    def add_group(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        self._at(parent).create_group(name)

    def add_array(self, path: str, spec: ArraySpec) -> None:
        parent, _, name = path.rpartition("/")
        group = self._at(parent)
        for axis, dimension in enumerate(spec.dimensions):
            if dimension not in group.dimensions:
                is_unlimited = spec.grows and axis == 0
                group.dimensions[dimension] = None if is_unlimited else spec.shape[axis]
        dtype = h5py.string_dtype() if spec.dtype.kind == "O" else spec.dtype
        group.create_variable(name, spec.dimensions, dtype, **chunk_options(self, spec))
        if spec.grows:
            self.grow(path, spec.shape[0])

    def grow(self, path: str, length: int) -> None:
        group = self._at(path.rpartition("/")[0])
        dimension = self._file[path].dimensions[0]
        if self._file[path].shape[0] != length:
            group.resize_dimension(dimension, length)

    def array(self, path: str) -> Any:
        return self._file[path]

    def set_attrs(self, path: str, attrs: Mapping[str, Any]) -> None:
        owner = self._at(path)
        for name, value in attrs.items():
            if not isinstance(value, str | list) and value.dtype.kind == "c":
                value = np.stack([value.real, value.imag], axis=-1).ravel()
            owner.attrs[name] = value

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()

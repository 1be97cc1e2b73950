"""Writing NetCDF-4, which is HDF5 with dimension scales and a few conventions."""

import unicodedata
from collections.abc import Mapping
from typing import Any, ClassVar

import h5py  # type: ignore[import-untyped]
import numpy as np

from bp5._base.dimensions import FILL_VALUE
from bp5._trees.hdf5 import SCALE_ATTRIBUTES, Hdf5Store
from bp5._trees.hdf5_objects import set_attribute
from bp5._trees.store import ArraySpec, plain_part

_CONVENTIONS = (FILL_VALUE, "_Unsigned", "_Encoding")
"""The attributes with an underscore that are for a file's author to set."""
_COMPLEX_NAMES = {"F": "_PFNC_FLOAT_COMPLEX_TYPE", "D": "_PFNC_DOUBLE_COMPLEX_TYPE"}
_DEFAULT_FILLS = {
    "i1": -127, "i2": -32767, "i4": -(2**31) + 1, "i8": -(2**63) + 2,
    "u1": 255, "u2": 65535, "u4": 2**32 - 1, "u8": 2**64 - 2,
    "f4": 15 * 2.0**119, "f8": 15 * 2.0**119,
}  # fmt: skip
DEFAULT_FILLS = {np.dtype(code): np.dtype(code).type(n) for code, n in _DEFAULT_FILLS.items()}
"""What NetCDF's library gives for an unwritten cell of a variable without a fill value."""


class NetcdfStore(Hdf5Store):
    title = "NetCDF-4"
    levels: ClassVar[Mapping[str, range]] = {"gzip": range(10)}
    substitutes: ClassVar[Mapping[str, str]] = {"?": "i1", "e": "f4", "g": "f8", "G": "c16"}
    holds_structs = False
    has_unlimited_dimensions = True
    # netCDF4 does not mask bytes unless they have a fill value.
    default_fills: ClassVar[Mapping[np.dtype[Any], Any]] = {
        dtype: fill for dtype, fill in DEFAULT_FILLS.items() if dtype.itemsize > 1
    }
    is_netcdf = True

    def clean_part(self, part: str) -> str:
        part = plain_part(unicodedata.normalize("NFC", part))
        part = part if part[0].isalnum() or part[0] == "_" else f"_{part}"
        return f"{part}_" if part.endswith(" ") else part

    def clean_attribute_name(self, name: str) -> str:
        """NetCDF keeps those that begin with an underscore for itself."""
        name = self.clean_part(name)
        is_reserved = name.startswith("_") or name in SCALE_ATTRIBUTES
        return f"x{name}" if is_reserved and name not in _CONVENTIONS else name

    def create(self) -> None:
        super().create()
        origin = f"version=2,hdf5={h5py.version.hdf5_version},h5py={h5py.__version__}"
        set_attribute(self._opened(""), "_NCProperties", np.bytes_(origin))

    def add_array(self, path: str, spec: ArraySpec) -> None:
        if (name := _COMPLEX_NAMES.get(spec.dtype.char)) and name not in self._file:
            self._file[name] = spec.dtype  # NetCDF knows only the compounds that have a name.
        super().add_array(path, spec)

    def _stored_attribute(self, name: str, value: Any) -> Any:
        if isinstance(value, str | list):
            return super()._stored_attribute(name, value)
        if value.dtype.kind == "c" and name != FILL_VALUE:
            value = np.stack([value.real, value.imag], axis=-1)
        return np.ravel(value)

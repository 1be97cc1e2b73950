"""Tells what a file is that holds no BP dataset."""

import shlex
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from bp5._base.errors import Error
from bp5._base.location import Location, is_zarr

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_NETCDF3_SIGNATURES = b"CDF\x01", b"CDF\x02", b"CDF\x05"


def other_format(path: Location) -> str | None:
    """``"Zarr"``, ``"NetCDF-3"``, ``"NetCDF-4"``, ``"HDF5"`` or None. It may load h5py."""
    if not path.is_file():
        return "Zarr" if is_zarr(path) else None
    with path.open("rb") as file:
        start = file.read(len(_HDF5_SIGNATURE))
        if start.startswith(_NETCDF3_SIGNATURES):
            return "NetCDF-3"
        is_hdf5, is_netcdf = start == _HDF5_SIGNATURE, path.suffix.lower() in (".nc", ".nc4")
        # The signature serves where h5py is missing, or the file too damaged for it.
        with suppress(ImportError, OSError):
            h5py = import_module("h5py")
            if not isinstance(path, Path) or h5py.is_hdf5(path):
                with h5py.File(file, "r") as tree:
                    is_hdf5, is_netcdf = True, is_netcdf or "_NCProperties" in tree.attrs
    return None if not is_hdf5 else "NetCDF-4" if is_netcdf else "HDF5"


def way_to_bp5(path: Location, kind: str) -> str:
    """The commands that convert it."""
    stem = path.stem or "converted"
    target = shlex.quote(f"{stem}-converted.bp" if path.suffix == ".bp" else f"{stem}.bp")
    source = shlex.quote(str(path))
    if kind != "NetCDF-3":
        return f"bp5 convert {source} {target}"
    newer = shlex.quote(f"{stem}-4.nc")
    return f"nccopy -4 {source} {newer} && bp5 convert {newer} {target}"


def told_as_other(path: Location) -> str | None:
    """The message for one that is of another format."""
    with suppress(OSError, Error):
        if kind := other_format(path):
            return f"{path} is {kind}, not BP; convert it with: {way_to_bp5(path, kind)}"
    return None

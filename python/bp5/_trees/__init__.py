"""HDF5, Zarr and NetCDF-4: *trees* of groups and arrays. A module loads its format's library."""

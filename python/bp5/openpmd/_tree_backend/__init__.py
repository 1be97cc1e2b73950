"""Reads and writes series in HDF5 and JSON, and reads those in Zarr."""

"""Reads series in HDF5 and JSON."""

"""Finished runs on disk, and the netCDF file that is a view of them. No JAX."""

"""Spreading trials over local cores or a Dask cluster."""

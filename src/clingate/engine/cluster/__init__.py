"""Computing runs on a Dask cluster."""

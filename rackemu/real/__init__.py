"""Work on a real Dask cluster: a scenario's trials, a calibration, and products that are really wanted."""

"""Finding the best scheme and parameters for a cluster, a job and its stragglers."""

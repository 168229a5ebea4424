"""SimPy processes for the master, submasters and workers, which run any Plan."""

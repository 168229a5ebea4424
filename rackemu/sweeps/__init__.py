"""Running every combination of some keys, and resuming after a kill."""

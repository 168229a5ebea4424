"""What counts as a straggler. It stands apart so that a run with no trace need not load polars."""

STRAGGLER = 1.5
"""A task that takes this many times the usual is a straggler, as in Spark's rule."""

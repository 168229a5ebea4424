"""How many attempts ran at once."""

import polars as pl

from rackemu.traces.model import END_S


def most_at_once(attempts: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """The `by` columns, and for each of their values `at_once`."""
    # An end sorts before a start at the same moment, up to the rounding of their sum.
    ends = attempts.select(*by, at_s=END_S - 1e-6, step=-1)
    steps = pl.concat([attempts.select(*by, at_s="start_s", step=1), ends]).drop_nulls("at_s")
    return steps.sort("at_s").group_by(by).agg(at_once=pl.col("step").cum_sum().max().clip(1))

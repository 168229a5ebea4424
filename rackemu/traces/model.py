"""A trace in the one shape that every reader produces."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, NamedTuple, get_args

import polars as pl

from rackemu.traces.hints import Outcome

COLUMNS: dict[str, Any] = {
    "duration_s": pl.Float64,
    "outcome": pl.Enum(get_args(Outcome)),
    "status": pl.Categorical,  # the format's own word for the outcome
    "start_s": pl.Float64,
    "group": pl.Categorical,
    "host": pl.Categorical,
    "rack": pl.Categorical,
    "executor": pl.Categorical,
    "size": pl.Float64,
    "records": pl.Float64,
    "task": pl.Int64,  # the same for all of a group's attempts at one piece of work
    "launch_s": pl.Float32,  # what of the duration went on starting it and on handing in its result
    "deserialize_s": pl.Float32,
    "gc_s": pl.Float32,
}
ALL, UNNAMED = "all", "(none)"
SUCCEEDED = pl.col("outcome") == "ok"
FAILED = pl.col("outcome") == "failed"
CENSORED = pl.col("outcome").is_in(["killed", "unfinished"])
END_S = pl.col("start_s") + pl.col("duration_s")


class Executor(NamedTuple):
    host: str | None = None
    added_s: float = -inf
    removed_s: float = inf


@dataclass(eq=False)
class Trace:
    format: str
    attempts: pl.DataFrame = field(default_factory=pl.DataFrame)
    """A row for each task attempt, with `duration_s`, `outcome`, `group` and any others of COLUMNS."""
    not_counted: Counter[str] = field(default_factory=Counter)
    """Attempts that neither succeeded nor failed, by reason. Only the `unfinished` are in `attempts`."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Lines that are not attempts, by reason."""
    notes: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    """Where a file has a choice of columns: the one that plays each role."""
    group_noun: str = "group"
    """What a group is called. The groups called "round" repeat one piece of work; others are unrelated."""
    titles: dict[str, str] = field(default_factory=dict)
    """A description for each group that has one."""
    slots: dict[str, int] = field(default_factory=dict)
    """How many tasks each executor can run at once."""
    executors: dict[str, Executor] = field(default_factory=dict)
    speculation: tuple[float, float, float] | None = None
    """If it was on: the quantile, the multiplier and the least run time in seconds."""
    input_ready_s: dict[str, float] = field(default_factory=dict)
    """By group: a time before which its tasks could only wait, as reduces do for the last map."""
    application_s: float | None = None
    nodes: pl.DataFrame | None = None
    """Where one attempt spans machines: a row (host, node) for each machine that `host` lists."""
    name: str = ""
    size_bytes: int = 0

    def add(self, rows: pl.DataFrame) -> None:
        """Keep the rows whose `reason` is null, and count the others under theirs."""
        if "reason" in rows.columns:
            self.not_counted.update(tally(rows["reason"]))
            rows = rows.filter(pl.col("reason").is_null())
        self.not_counted["unfinished"] += int((rows["outcome"] == "unfinished").sum())
        rows = rows.select(pl.col(name).cast(kind) for name, kind in COLUMNS.items() if name in rows.columns)
        self.attempts = pl.concat([self.attempts, rows], how="diagonal") if self.attempts.width else rows

    def bound_unfinished(self) -> None:
        """An attempt with no end ran at least until the last moment that its group records."""
        if self.has("duration_s") and self.attempts["duration_s"].has_nulls():
            last_s = END_S.fill_null(pl.col("start_s")).max()
            last_s = last_s.over("group") if self.has("group") else last_s
            bound_s = pl.col("duration_s").fill_null(last_s - pl.col("start_s"))
            self.attempts = self.attempts.with_columns(bound_s)

    def has(self, column: str) -> bool:
        return column in self.attempts.columns

    @property
    def place(self) -> list[str]:
        """The columns that tell machines apart: each rack may number its own from 0."""
        return [column for column in ("rack", "host") if self.has(column)]

    @property
    def executor_place(self) -> list[str]:
        return [*self.place, "executor"] if self.has("executor") else self.place

    @property
    def has_one_clock(self) -> bool:
        """The workers of a round need not share one."""
        return self.has("start_s") and self.group_noun != "round"

    @cached_property
    def executors_first_start_s(self) -> dict[str, float]:
        return dict(self.attempts.group_by("executor").agg(pl.col("start_s").min()).drop_nulls().iter_rows())

    def by_machine(self, attempts: pl.DataFrame) -> pl.DataFrame:
        """The attempts, each once for every machine that it ran on."""
        if self.nodes is None or not self.has("host"):
            return attempts
        spread = attempts.join(self.nodes, on="host", how="left", maintain_order="left_right")
        return spread.with_columns(host="node").drop("node")


def first_reason(**conditions: pl.Expr) -> pl.Expr:
    """The name of the first condition that holds for a row, as a `reason` column."""
    kind = pl.Enum(list(conditions))
    named = [pl.when(condition).then(pl.lit(name, kind)) for name, condition in conditions.items()]
    return pl.coalesce(named).alias("reason")


def tally(labels: pl.Series) -> dict[str, int]:
    counts = labels.drop_nulls().value_counts(name="rows").iter_rows()
    return dict(sorted(counts, key=lambda count: (-count[1], count[0])))


def by_reason(counts: Mapping[str, int]) -> str:
    """Such as "3 never started, 1 NODE_FAIL"."""
    return ", ".join(f"{count:,} {_in_words(why)}" for why, count in counts.items())


def _in_words(reason: str) -> str:
    if reason.lstrip("-").isdigit():
        return f"with code {reason}"
    return reason if reason.isupper() else reason.replace("_", " ")


def quoted(words: Iterable[object], most: int = 8) -> str:
    """A few of the user's words, for a message."""
    texts = [str(word).replace("\n", " ") for word in words]
    shown = ", ".join(f'"{text[:60]}{"..." if text[60:] else ""}"' for text in texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if len(texts) > most else shown

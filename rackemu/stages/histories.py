"""Which recorded attempts were at the same task, and what that task is made of."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from rackemu.arrays import Floats
from rackemu.stages.seating import ROUNDING_S
from rackemu.stages.stage import Failure
from rackemu.traces.model import FAILED, SUCCEEDED


class History(NamedTuple):
    """Of one task, as rows of the attempts. If it never succeeded, `main` and `winner` are its last."""

    failed: list[int]
    main: int
    """The first attempt that was still running when the winner began, or else the winner."""
    winner: int
    succeeds: bool = True

    @property
    def first(self) -> int:
        return self.failed[0] if self.failed else self.main


def histories_of(attempts: pl.DataFrame, starts_s: Floats, ends_s: Floats) -> list[History]:
    """Each success is a task, with the attempts at it that came before. In the order of launch."""
    names = (
        attempts["task"].to_list()
        if "task" in attempts.columns
        else _likely_tasks(attempts, starts_s, ends_s)
    )
    has_clock = "start_s" in attempts.columns
    open_rows: defaultdict[int | None, list[int]] = defaultdict(list)
    done_s: dict[int | None, float] = {}
    histories, nameless = [], []
    for row, (name, is_done) in enumerate(zip(names, attempts.select(SUCCEEDED).to_series())):
        if is_done:
            earlier = open_rows.pop(name, [])
            running = (one for one in earlier if has_clock and ends_s[one] > starts_s[row] + ROUNDING_S)
            main = next(running, row)
            histories.append(History([one for one in earlier if one < main], main, row))
            done_s[name] = ends_s[row]
        elif name is None:
            nameless.append([row])
        elif not has_clock or starts_s[row] >= done_s.get(name, 0.0):  # else it is a copy that lost
            open_rows[name].append(row)
    histories += (History(rows, rows[-1], rows[-1], False) for rows in [*nameless, *open_rows.values()])
    return sorted(histories, key=lambda history: history.first)


def _likely_tasks(attempts: pl.DataFrame, starts_s: Floats, ends_s: Floats) -> list[int | None]:
    """With no task numbers: the next launch retries a failure, and a kill comes as its rival succeeds."""
    names: list[int | None] = [None] * len(attempts)
    if "start_s" not in attempts.columns:
        return names
    done, failed = (attempts.select(flag).to_series().to_numpy() for flag in (SUCCEEDED, FAILED))
    task_s, retry = np.median((ends_s - starts_s)[done]), -1
    for row in sorted(np.flatnonzero(failed).tolist(), key=ends_s.item):
        following = max(int(np.searchsorted(starts_s, ends_s[row] - ROUNDING_S)), retry + 1, row + 1)
        if following < len(names) and starts_s[following] - ends_s[row] <= task_s:
            names[row] = row if names[row] is None else names[row]
            names[retry := following] = names[row]
    winners = np.flatnonzero(done)[np.argsort(ends_s[done])]
    killed = np.flatnonzero(~done & ~failed)
    latest = np.searchsorted(ends_s[winners], ends_s[killed] + ROUNDING_S) - 1
    for row, winner in zip(killed.tolist(), winners[latest].tolist()):
        if (
            -ROUNDING_S <= ends_s[row] - ends_s[winner] <= task_s / 100
            and names[row] is names[winner] is None
        ):
            names[row] = names[winner] = row
    return names


def failures_of(histories: Sequence[History], starts_s: Floats, ends_s: Floats) -> dict[int, list[Failure]]:
    return {
        task: [
            Failure(ends_s[row] - starts_s[row], max(starts_s[retry] - ends_s[row], 0.0))
            for row, retry in zip(history.failed, [*history.failed[1:], history.main])
        ]
        for task, history in enumerate(histories)
        if history.failed
    }


def work_of(attempts: pl.DataFrame, healthy_s: Floats, expected_s: Floats) -> Floats:
    """What a size suggests, or more if every attempt at the task took longer, but no more than it took."""
    if "task" in attempts.columns:
        taken_s, task = pl.col("healthy_s"), pl.col("task")
        timed = attempts.with_columns(healthy_s=pl.when(~FAILED).then(pl.Series(healthy_s)))
        least_s = pl.when(task.is_not_null(), taken_s.count().over(task) > 1).then(taken_s.min().over(task))
        expected_s = np.maximum(expected_s, timed.select(least_s.fill_null(0)).to_series().to_numpy())
    return np.minimum(expected_s, healthy_s)

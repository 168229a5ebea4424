"""Replays every recorded stage of at least 8 tasks and 1 s, and sets its time beside the recorded one.

Give it traces: python benchmarks/back_test.py ../shared/traces/spark/* ../shared/traces/rumen/*
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

from rackemu.errors import InputError
from rackemu.replay.planning import plan_replay
from rackemu.runs.parallel.pool import WorkerPool
from rackemu.runs.running import run_experiment
from rackemu.traces.model import END_S, SUCCEEDED
from rackemu.traces.reading import read_trace


def stages_of(path):
    try:
        attempts = read_trace(path).attempts
    except InputError:  # such as a topology beside the traces
        return {}
    groups = attempts.group_by("group", maintain_order=True).agg(
        tasks=SUCCEEDED.sum(), span_s=END_S.filter(SUCCEEDED).max() - pl.col("start_s").min()
    )
    return dict(groups.filter(pl.col("tasks") >= 8, pl.col("span_s") >= 1).select("group", "span_s").rows())


def main(paths):
    misses, advice = [], Counter()
    print(f"{'stage':34}{'tasks':>6}{'recorded':>10}{'miss':>8}{'floor':>8}{'no code':>8}{'code':>8}  advice")
    for path in paths:
        for group in stages_of(path):
            replay = plan_replay({"trace": path, "group": group})
            result, found = replay.judged(run_experiment(replay.experiment, WorkerPool(jobs=1)))
            misses.append(found.emulated_s / found.observed.span_s - 1)
            advice[found.advice] += 1
            best_s = (
                min(s.total_s.mean for s in result.schemes if s.is_coded == coded) for coded in (False, True)
            )
            shares = "".join(
                f"{time_s / found.emulated_s:8.0%}" for time_s in (found.no_stragglers_s, *best_s)
            )
            recorded = f"{found.observed.tasks:6.0f}{found.observed.span_s:8.1f} s"
            print(f"{group:34}{recorded}{misses[-1]:+8.1%}{shares}  {found.advice}")
    errors = np.abs(misses)
    print(f"{(errors <= 0.05).sum()} of {len(errors)} within 5%;", end=" ")
    print(f"median miss {np.median(errors):.2%}, worst {errors.max():.1%}; advice: {dict(advice)}")


if __name__ == "__main__":
    main(sys.argv[1:])

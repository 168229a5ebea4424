"""Replays synthetic Spark stages that have every cause, with all remedies, as whole commands."""

import runpy
import tempfile
from pathlib import Path

import numpy as np
from workloads import RACKEMU, process, report

SYNTHETIC = runpy.run_path(Path(__file__).parents[1] / "traces/make/synthetic_spark.py")
FAULTS = {"warm_up_ms": 5000, "strays": 0.01, "failures": 0.002, "slow_host": 1}

with tempfile.TemporaryDirectory() as folder:
    for tasks, hosts in [(200, 4), (10_000, 50), (100_000, 125), (100_000, 1250), (100_000, 12_500)]:
        random, path = np.random.default_rng(0), Path(folder, "log")
        sizes = random.lognormal(0, 0.3, tasks)
        events = SYNTHETIC["stage"](0, SYNTHETIC["EPOCH_MS"], sizes, random, hosts, 8, **FAULTS)
        path.write_text(SYNTHETIC["text_of"](events))
        seconds, megabytes, _ = process(*RACKEMU, "replay", path)
        target = ("60 s, 1000 MB", seconds < 60 and megabytes < 1000) if tasks == 100_000 else ()
        report(f"{tasks:,} tasks on {hosts * 8:,} slots", f"{seconds:.1f} s, {megabytes:.0f} MB", *target)

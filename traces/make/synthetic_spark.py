"""Writes a synthetic Spark event log whose three stages each have one main fault."""

import gzip
import heapq
import json
import sys
from pathlib import Path

import numpy as np

EPOCH_MS = 1_700_000_000_000


def stage(
    number, start_ms, sizes, random, hosts, cores, warm_up_ms=0, strays=0.0, failures=0.0, slow_host=None
):
    """Its events. A task of size 1 takes 4 s, and a stray one 8 times as long."""
    free, task, attempt = [(start_ms, slot, warm_up_ms) for slot in range(hosts * cores)], 0, 0
    while task < len(sizes):
        launch_ms, slot, cold_ms = heapq.heappop(free)
        host, fails = slot % hosts, random.random() < failures
        slowdown = random.lognormal(0, 0.05) * (8 if random.random() < strays else 1)
        run_ms = cold_ms + round(4000 * sizes[task] * slowdown * (3 if host == slow_host else 1))
        finish_ms = launch_ms + 150 + run_ms
        info = {
            "Task ID": number * 10**7 + attempt,
            "Index": task,
            "Host": f"host-{host}",
            "Executor ID": str(host),
        }
        yield {
            "Event": "SparkListenerTaskEnd",
            "Stage ID": number,
            "Task End Reason": {"Reason": "ExceptionFailure" if fails else "Success"},
            "Task Info": info | {"Launch Time": launch_ms, "Finish Time": finish_ms},
            "Task Metrics": {
                "Executor Run Time": run_ms,
                "Input Metrics": {"Bytes Read": round(1e8 * sizes[task])},
            },
        }
        heapq.heappush(free, (finish_ms + 2, slot, 0))
        task, attempt = task + (not fails), attempt + 1


def application(random):
    skewed = random.lognormal(0, 0.1, 64)
    skewed[[20, 45]] = 6, 9
    stages = [
        (random.lognormal(0, 0.1, 96), {"warm_up_ms": 9000}),
        (skewed, {}),
        (random.lognormal(0.7, 0.1, 128), {"strays": 0.03}),
    ]
    events, start_ms = [{"Event": "SparkListenerApplicationStart", "App ID": "synthetic"}], EPOCH_MS
    for number, (sizes, faults) in enumerate(stages):
        events += stage(number, start_ms, sizes, random, 8, 4, **faults)
        start_ms = max(event["Task Info"]["Finish Time"] for event in events[1:]) + 500
    return events


def text_of(events):
    return "".join(json.dumps(event) + "\n" for event in events)


if __name__ == "__main__":
    text = text_of(application(np.random.default_rng(1)))
    Path(sys.argv[1], "synthetic-spark.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))

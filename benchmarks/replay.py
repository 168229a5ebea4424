"""Replays synthetic Spark stages with all remedies, as whole commands."""

import heapq
import json
import tempfile
from pathlib import Path

import numpy as np
from workloads import RACKEMU, process

EPOCH_MS = 1_700_000_000_000


def write_log(path, tasks, hosts, cores):
    """With every cause: uneven sizes, warm-up, a slow host, failed attempts and stray slow tasks."""
    random = np.random.default_rng(0)
    free = [(0, slot, 5000) for slot in range(hosts * cores)]
    with path.open("w") as file:
        print(json.dumps({"Event": "SparkListenerLogStart", "Spark Version": "3.5.1"}), file=file)
        task = number = 0
        while task < tasks:
            start_ms, slot, cold_ms = heapq.heappop(free)
            size, fails, host = random.lognormal(0, 0.3), random.random() < 0.002, slot % hosts
            noise = random.lognormal(0, 0.1) * (8 if random.random() < 0.01 else 1)
            end_ms = start_ms + cold_ms + round(4000 * size * noise * (3 if host == 1 else 1))
            info = {"Task ID": number, "Index": task, "Host": f"h{host}", "Executor ID": str(host)}
            event = {
                "Event": "SparkListenerTaskEnd",
                "Stage ID": 0,
                "Task End Reason": {"Reason": "ExceptionFailure" if fails else "Success"},
                "Task Info": info | {"Launch Time": EPOCH_MS + start_ms, "Finish Time": EPOCH_MS + end_ms},
                "Task Metrics": {"Input Metrics": {"Bytes Read": round(1e8 * size)}},
            }
            print(json.dumps(event), file=file)
            heapq.heappush(free, (end_ms + 2, slot, 0))
            task, number = task + (not fails), number + 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for tasks, hosts, cores in [(200, 8, 4), (10_000, 50, 8), (100_000, 125, 8), (100_000, 1250, 8)]:
            write_log(path := Path(folder, "log"), tasks, hosts, cores)
            print(
                f"{tasks:,} tasks on {hosts * cores:,} slots: {process(*RACKEMU, 'replay', path)}", flush=True
            )
    print("The target for 100,000 tasks is 60 s and 1,000 MB.")

"""Synthetic Spark logs with known causes. The scheduling here shares no code with the emulator's."""

import heapq
import json

EPOCH_MS = 1_700_000_000_000


def attempt(number, task, host, start, end, reason="Success", size=None, stage=0, **metrics):
    times = {"Launch Time": EPOCH_MS + round(1000 * start), "Finish Time": EPOCH_MS + round(1000 * end)}
    info = {"Task ID": number, "Index": task, "Host": f"h{host}", "Executor ID": str(host), **times}
    metrics = {"Input Metrics": {"Bytes Read": size or 0}} | metrics
    return {
        "Event": "SparkListenerTaskEnd",
        "Stage ID": stage,
        "Task End Reason": {"Reason": reason},
        "Task Info": info,
        "Task Metrics": metrics,
    }


def log(attempts, hosts, cores, properties=None):
    events = [{"Event": "SparkListenerEnvironmentUpdate", "Spark Properties": properties or {}}]
    for host in range(hosts):
        added = {"Event": "SparkListenerExecutorAdded", "Timestamp": EPOCH_MS - 1, "Executor ID": str(host)}
        events.append(added | {"Executor Info": {"Host": f"h{host}", "Total Cores": cores}})
    return "".join(json.dumps(event) + "\n" for event in [*events, *attempts])


def scheduled(work, hosts=4, cores=4, warm_up=0, slow=None, noise=None, overhead=0, sized=True):
    """Each task goes to the earliest free slot. Gives the attempts, and when the last ends."""
    free, attempts, last = [(0.0, slot, warm_up) for slot in range(hosts * cores)], [], 0.0
    for task, seconds in enumerate(work):
        start, slot, cold = heapq.heappop(free)
        host = slot % hosts
        end = start + cold + seconds * (slow or {}).get(host, 1) * (noise or {}).get(task, 1)
        run_time = {"Executor Run Time": round(1000 * (end - start - overhead))}
        attempts.append(attempt(task, task, host, start, end, size=sized * round(1e6 * seconds), **run_time))
        heapq.heappush(free, (end, slot, 0))
        last = max(last, end)
    return attempts, last


def planted(work, hosts=4, cores=4, **causes):
    return log(scheduled(work, hosts, cores, **causes)[0], hosts, cores)

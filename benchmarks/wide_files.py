"""Every reader, view and export at two sizes, as whole commands. The traces are synthetic."""

import json
import random
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import tomli_w
from workloads import RACKEMU, process, report, scenario

ATTEMPTS = (10_000, 300_000)
CLUSTERS = ((12, 75), (36, 225))


def attempts(count):
    """Task, job, host, start and end."""
    pick = random.Random(0)
    for task in range(count):
        start_s = 1000 + task // 100
        yield task, task // 1000, pick.randrange(500), start_s, start_s + round(10 * pick.paretovariate(3))


def table(count):
    yield "group,host,start,end"
    yield from (f"{job},h{host},{start},{end}" for _, job, host, start, end in attempts(count))


def spark(count):
    yield json.dumps({"Event": "SparkListenerLogStart", "Spark Version": "3.5.0"})
    for task, job, host, start, end in attempts(count):
        info = {"Task ID": task, "Host": f"h{host}", "Launch Time": start * 1000, "Finish Time": end * 1000}
        event = {"Event": "SparkListenerTaskEnd", "Stage ID": job, "Task End Reason": {"Reason": "Success"}}
        yield json.dumps(event | {"Task Info": info})


def rumen(count):
    jobs = {}
    for _, job, host, start, end in attempts(count):
        times = {"startTime": start * 1000, "finishTime": end * 1000}
        attempt = {"result": "SUCCESS", "hostName": f"/r{host // 20}/h{host}", **times}
        jobs.setdefault(job, []).append({"taskType": "MAP", "attempts": [attempt]})
    for job, tasks in jobs.items():
        yield json.dumps({"jobID": f"job_{job}", "mapTasks": tasks, "reduceTasks": []}, indent=2)


def google(count):
    for task, job, host, start, end in attempts(count):
        for event, at_s in ((1, start), (4, end)):
            yield f"{at_s * 10**6},,{6_000_000 + job},{task},{host},{event},u,0,1,0.1,0.1,0.1,0"


def alibaba(count):
    for _, job, host, start, end in attempts(count):
        yield f"{start},{end},{job},1,{host},Terminated,1,1,1.0,0.5,0.1,0.1"


def slurm(count):
    yield "JobID|JobName|State|Start|End|NodeList"
    for task, job, host, *times_s in attempts(count):
        start, end = ((datetime(2026, 1, 1) + timedelta(seconds=at_s)).isoformat() for at_s in times_s)
        yield f"{job + 1}_{task}|job{job}|COMPLETED|{start}|{end}|n{host}"


def spark_rest(count):
    stages = {}
    for task, job, host, start, end in attempts(count):
        launch = (datetime(2026, 1, 1) + timedelta(seconds=start)).isoformat() + ".000GMT"
        names = {
            "taskId": task,
            "index": task,
            "executorId": str(host),
            "host": f"h{host}",
            "status": "SUCCESS",
        }
        metrics = {"executorRunTime": 1000 * (end - start), "inputMetrics": {"bytesRead": task}}
        times = {"launchTime": launch, "duration": 1000 * (end - start), "taskMetrics": metrics}
        stages.setdefault(job, {})[task] = names | times
    yield json.dumps(
        [
            {"stageId": job, "attemptId": 0, "numTasks": len(tasks), "tasks": tasks}
            for job, tasks in stages.items()
        ]
    )


def dask(count):
    records = []
    for task, job, host, start, end in attempts(count):
        steps = [{"action": action, "start": start, "stop": end} for action in ("transfer", "compute")]
        records.append(
            {"key": [f"f{job}-a1", task], "worker": f"h{host}", "status": "OK", "startstops": steps}
        )
    yield json.dumps(records)


def ray(count):
    yield json.dumps(
        [
            {
                "cat": cat,
                "ph": "X",
                "pid": f"h{host}",
                "tid": "w",
                "ts": start * 1e6,
                "dur": (end - start) * 1e6,
            }
            for _, job, host, start, end in attempts(count)
            for cat in (f"task::f{job}", "task:execute")
        ]
    )


def sacct_json(count):
    jobs = []
    for task, job, host, start, end in attempts(count):
        names = {
            "job_id": task,
            "name": f"job{job}",
            "nodes": f"n{host}",
            "state": {"current": ["COMPLETED"]},
        }
        jobs.append(names | {"time": {"start": start, "end": end, "elapsed": end - start}})
    yield json.dumps({"jobs": jobs})


def wfformat(count):
    tasks = [
        {"id": f"f{job}_{task}", "runtimeInSeconds": end - start, "machines": [f"h{host}"]}
        for task, job, host, start, end in attempts(count)
    ]
    yield json.dumps({"schemaVersion": "1.5", "workflow": {"execution": {"tasks": tasks}}})


def nextflow(count):
    yield "task_id\tname\tstatus\thostname\trealtime"
    for task, job, host, start, end in attempts(count):
        yield f"{task}\tf{job} ({task})\tCOMPLETED\th{host}\t{(end - start) // 60}m {(end - start) % 60}s"


def parallel(count):
    yield "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand"
    for task, _, host, start, end in attempts(count):
        yield f"{task}\th{host}\t{start}.000\t{end - start:10.3f}\t0\t0\t0\t0\t./mul {task}"


def swf(count):
    for task, job, _, start, end in attempts(count):
        yield f"{task:7} {start:7} 0 {end - start:5} 1 -1 -1 1 99 -1 1 1 1 {job} -1 -1 -1 -1"


def row(name, runs):
    report(name, "   ".join(f"{run.seconds:5.1f} s {run.megabytes:5.0f} MB" for run in runs))


def readers(folder):
    report("", f"{ATTEMPTS[0]:,} and {ATTEMPTS[1]:,} attempts")
    documents = spark_rest, dask, ray, sacct_json, wfformat
    for writer in (table, nextflow, parallel, swf, *documents, spark, rumen, google, alibaba, slurm):
        paths = [folder / f"{writer.__name__}-{count}" for count in ATTEMPTS]
        for path, count in zip(paths, ATTEMPTS):
            path.write_text("\n".join(writer(count)) + "\n")
        row(f"trace, {writer.__name__}", [process(*RACKEMU, "trace", path) for path in paths])
    row("replay, 5 trials", [process(*RACKEMU, "replay", path, "--trials", 5) for path in paths])


def views(folder):
    report("", "900 and 8,100 workers, 3 trials")
    runs = [folder / f"run-{racks}" for racks, _ in CLUSTERS]
    for run, (racks, workers) in zip(runs, CLUSTERS):
        scheme = {"kind": "hierarchical", "inner": workers * 4 // 5, "outer": racks - 2}
        tables = scenario(racks, workers, {"a": [30_000, 9000], "b": [30_000, 7000]}, scheme, trials=3)
        run.with_suffix(".toml").write_text(tomli_w.dumps(tables))
    row("run", [process(*RACKEMU, "run", run.with_suffix(".toml")) for run in runs])
    row("run --save", [process(*RACKEMU, "run", run.with_suffix(".toml"), "--save", run) for run in runs])
    row("multicast", [process(*RACKEMU, "multicast", run.with_suffix(".toml")) for run in runs])
    row("view, in a pipe", [process(*RACKEMU, "view", run) for run in runs])
    for option, suffix in (("html", "html"), ("svg", "svg"), ("perfetto", "json"), ("spans-csv", "csv")):
        exports = [process(*RACKEMU, "export", run, f"--{option}", f"{run}.{suffix}") for run in runs]
        row(f"export --{option}", exports)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        readers(Path(scratch))
        views(Path(scratch))

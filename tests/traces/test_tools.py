"""Other tools' formats, in small synthetic files, and rackemu's own exports."""

import json
import time

import numpy as np
import pytest

from rackemu.errors import InputError
from rackemu.timeline import Phase
from rackemu.traces.reading import read_trace


def attempts(trace, *columns):
    return trace.attempts.select("duration_s", "outcome", *columns).rows()


def test_nextflow_reads_realtime_raw_or_not(read):
    header = "task_id\tname\tstatus\texit\tduration\trealtime\n"
    rows = "1\tmul (a)\tCACHED\t0\t9m\t{}\n2\tadd (b)\tABORTED\t-\t-\t-\n3\tmul (c)\tFAILED\t1\t9m\t{}\n"
    for times in (("1m 2s", "350ms"), ("62000", "350")):
        assert attempts(read(header + rows.format(*times)), "group") == [
            (62, "ok", "mul"),
            (0, "killed", "add"),
            (pytest.approx(0.35), "failed", "mul"),
        ]


def test_gnu_parallel(read):
    text = "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand\n" + "".join(
        f'{at}\t:\t1700000000.5\t  {at}.000\t0\t0\t{codes}\techo "a\tb\n'
        for at, codes in enumerate(["0\t0", "1\t0", "0\t9", "-1\t15"], 1)
    )
    assert attempts(read(text)) == [(1, "ok"), (2, "failed"), (3, "killed"), (4, "killed")]


def test_snakemake(read):
    assert attempts(read("s\th:m:s\tmax_rss\n61.25\t0:01:01\t-\n")) == [(61.25, "ok")]


def test_swf(read):
    rows = [(60, 1, 7), (5, 0, 7), (30, 2, 7), (9, 5, -1), (-1, 1, 7), (70, -1, 7)]
    text = "; Note: a, b\n" + "".join(
        f"  {at} 0 0   {run} 1 -1 -1 1 99 -1 {status} 1 1 {program} -1 -1 -1 -1\n"
        for at, (run, status, program) in enumerate(rows)
    )
    assert attempts(read(text), "group") == [
        (60, "ok", "7"),
        (5, "failed", "7"),
        (9, "killed", "(none)"),
        (70, "ok", "7"),
    ]


def rest_task(number, status="SUCCESS"):
    names = {"taskId": number, "index": number % 2, "executorId": "1", "host": "a", "status": status}
    return names | {"launchTime": "1970-01-01T00:00:02.500GMT", "duration": 1500}


def test_sparks_rest_api(read, saved):
    stage = {"stageId": 4, "attemptId": 0, "numTasks": 2, "executorRunTime": 99_000}
    tasks = {"0": rest_task(0), "1": rest_task(1, "KILLED")}
    assert attempts(read(json.dumps([stage | {"tasks": tasks}])), "group", "start_s") == [
        (1.5, "ok", "4", 2.5),
        (1.5, "killed", "4", 2.5),
    ]
    with pytest.raises(InputError, match="details=true"):
        read(json.dumps([stage]))
    pages, stages = ([saved(json.dumps([rest_task(n)])) for n in numbers] for numbers in ((0, 1), (0, 2)))
    groups = [read_trace(files).attempts["group"].n_unique() for files in (pages, stages)]
    assert groups == [1, 2]


def test_two_spark_applications_are_not_taken_for_repeats(saved):
    same, again, other = (saved(json.dumps([rest_task(0) | {"duration": ms}])) for ms in (400, 400, 9000))
    assert attempts(read_trace([same, again])) == [(0.4, "ok")]
    with pytest.raises(InputError, match="several applications"):
        read_trace([same, other])


def test_hyperfine(read):
    result = {"command": "sort", "mean": 1.5, "times": [1, 2], "exit_codes": [0, 1]}
    assert attempts(read(json.dumps({"results": [result]})), "group") == [
        (1, "ok", "sort"),
        (2, "failed", "sort"),
    ]


def test_sacct_json_old_and_new(read):
    def job(state, start, elapsed):
        times = {"start": start, "end": start + elapsed, "elapsed": elapsed}
        return {"job_id": 1, "name": "fit", "nodes": "n[1-2]", "state": {"current": state}, "time": times}

    trace = read(
        json.dumps({"jobs": [job("COMPLETED", 9, 60), job(["TIMEOUT"], 9, 90), job(["PENDING"], 0, 0)]})
    )
    assert (attempts(trace), len(trace.nodes)) == ([(60, "ok"), (90, "killed")], 2)


def test_wfformat_old_and_new(read):
    new = {"execution": {"tasks": [{"id": "mul_ID01", "runtimeInSeconds": 2, "machines": ["a"]}]}}
    old = {"jobs": [{"name": "mul_7", "runtime": 2, "machine": "a"}, {"name": "cp", "type": "transfer"}]}
    for workflow in (new, old):
        trace = read(json.dumps({"schemaVersion": "1", "workflow": workflow}))
        assert attempts(trace, "group", "host") == [(2, "ok", "mul", "a")]


def test_wfformat_groups_by_the_specified_name_without_its_tag(read):
    names = {"ID1": "split", "ID2": "A:sort__chr1_5-9__ID02"}
    workflow = {
        "specification": {"tasks": [{"id": key, "name": name} for key, name in names.items()]},
        "execution": {"tasks": [{"id": key, "runtimeInSeconds": 2} for key in names]},
    }
    trace = read(json.dumps({"schemaVersion": "1.5", "workflow": workflow}))
    assert trace.attempts["group"].to_list() == ["split", "A:sort"]


def test_a_chosen_chrome_event_keeps_its_status(read):
    events = [
        {"ph": "X", "cat": "c", "pid": 1, "ts": 0, "dur": 1e6, "args": {"status": word}}
        for word in ("OK", "failed", "LATE")
    ]
    with pytest.raises(InputError, match=r"LATE.*--status"):
        read(json.dumps(events), where={"cat": "c"})
    trace = read(json.dumps(events), where={"cat": "c"}, statuses={"LATE": "killed"})
    assert attempts(trace) == [(1, "ok"), (1, "failed"), (1, "killed")]


def test_where_chooses_among_rays_tasks(read):
    def span(category, name, ts, **args):
        return {
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": "a",
            "tid": "w",
            "ts": ts,
            "dur": 1e6,
            "args": args,
        }

    events = [span("task", "f", 0), span("task", "g", 2e6), span("task", "f", 4e6)]
    events.append(span("task:execute", "task:execute", 4e6, traceback="boom"))
    assert attempts(read(json.dumps(events), where={"name": "f"}), "group") == [
        (1, "ok", "f"),
        (1, "failed", "f"),
    ]


def test_a_chrome_trace_needs_its_category_and_may_break_off(read):
    def event(phase, ts, category="work", **more):
        return json.dumps({"ph": phase, "cat": category, "name": "n", "pid": 1, "tid": 1, "ts": ts, **more})

    events = [event("B", 0), event("B", 1, "io"), event("E", 2), event("E", 3e6), event("X", 0, dur=2e6)]
    text = "[\n" + ",\n".join(events) + ",\n"
    with pytest.raises(InputError, match="--where cat=work"):
        read(text)
    assert attempts(read(text, where={"cat": "work"})) == [(2, "ok"), (3, "ok")]


def test_a_ray_task_fails_with_the_step_inside_it(read):
    def span(category, ts, dur, **args):
        return {"ph": "X", "cat": category, "pid": "a", "tid": "w", "ts": ts, "dur": dur, "args": args}

    events = [span("task::mul", 0, 1e6), span("task:execute", 5, 9e5)]
    events += [span("task::mul", 2e6, 2e6), span("task:execute", 3e6, 9e5, traceback="boom")]
    assert attempts(read(json.dumps(events)), "group") == [(1, "ok", "mul"), (2, "failed", "mul")]


def test_a_task_stream_of_a_real_dask_cluster_replays(cli, saved):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.Client(**options) as client, distributed.get_task_stream() as stream:
        sleeps = client.map(time.sleep, [0.02] * 6, pure=False)
        distributed.wait([client.submit(len, sleeps), client.submit(int, "no number")])
    path = saved(json.dumps(stream.data, default=str))
    found = json.loads(cli("trace", path, "--json")[1])
    assert (found["successful"], found["failed_or_killed"], found["hosts"]) == (7, 1, 2)
    observed = json.loads(cli("replay", path, "--json", "--group", "sleep")[1])["replay"]["observed"]
    assert (observed["tasks"], observed["slots"]) == (6, 2)


@pytest.mark.parametrize("option", ["--spans-csv", "--perfetto"])
def test_an_exported_run_replays_with_its_workers_racks_and_times(cli, race, tmp_path, option):
    race.save(tmp_path / "run")
    assert cli("export", tmp_path / "run", option, tmp_path / "out")[0] == 0
    result = json.loads(cli("replay", tmp_path / "out", "--json", "--group", "uncoded")[1])
    assert result["scenario"]["cluster"]["racks"] == result["scenario"]["cluster"]["workers"] == 3
    assert result["replay"]["emulated_s"] == pytest.approx(race.timeline("uncoded").end_s)
    spans = race.timeline("uncoded").spans
    tasks = spans[spans["phase"] == Phase.COMPUTE]
    found = read_trace(tmp_path / "out").attempts.filter(group="uncoded")
    assert np.sort(found["duration_s"]) == pytest.approx(np.sort(tasks["end_s"] - tasks["start_s"]))


@pytest.mark.parametrize(
    ("text", "way_out"),
    [
        ("Avro-Binary\n{}\n\0\1\2", "Rumen"),
        ("<!DOCTYPE html><title>Dask Performance Report", "get_task_stream"),
    ],
)
def test_formats_that_are_named_and_refused(read, text, way_out):
    with pytest.raises(InputError, match=way_out):
        read(text)

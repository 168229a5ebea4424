"""Columns and files that look like one thing and are another."""

import json

import pytest

from rackemu.errors import InputError
from rackemu.traces.hints import Hints
from rackemu.traces.reading import read_trace


def column(trace, name):
    return trace.attempts[name].to_list()


def lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "task_id,hash,host,duration\n1,ab,h,15\n",
        "process,duration,realtime\n0,15,true\n",
        '[{"taskId": 1, "launchTime": "2024-03-01T10:00:00", "executorId": "1", "duration": 15}]',
        "name,status,exit,duration,realtime\nmul (1),COMPLETED,0,1m 2s,15s\n",
        "@duration,@billedDuration,@memorySize\n15000.0,15000,128\n",
        "durationms\n15000\n",
        "duration,unit\n15000,ms/op\n",
        "duration_s,unit\n15,h\n",
        '{"unit": "ms", "tasks": [{"duration": 15000}]}',
        '{"unit": "ms", "tasks": [{"start": 0, "end": 15000}]}',
        '{"meta": {"time_unit": "ms"}, "tasks": [{"duration": 15000}]}',
        '{"limit": {"unit": "min"}, "tasks": [{"duration": 15}]}',
    ],
)
def test_fifteen_seconds(read, text):
    assert column(read(text), "duration_s") == [15]


@pytest.mark.parametrize(
    ("text", "unit", "seconds"),
    [
        ("timestamp,latency\n1700000000123,250.5\n", "ms", 0.2505),
        ("duration,billed_duration_ms\n250.5,251\n", "ms", 0.2505),
        ("launchTime,duration\n2015-02-03T16:43:05.829GMT,20\n", "ms", 0.02),
        ("duration\n2500000.5\n", "us", 2.5000005),
        ("task_id,name,realtime\n1,mul,2.5\n", "s", 2.5),
        ("start,end,duration\n1700000000,1700000061,1.1\n", "s", 1.1),
        ("start,end,duration\n1700000000,1700000061,1\n", "min", 60),
        ("start,end,duration\n1700000000123,1700000006123,200\n", "ms", 0.2),
    ],
)
def test_a_doubtful_unit_is_asked_for(read, text, unit, seconds):
    with pytest.raises(InputError, match=f"--unit {unit}"):
        read(text)
    assert column(read(text, unit=unit), "duration_s") == [pytest.approx(seconds)]


def test_fractions_of_seconds_beside_finer_columns(read):
    text = "created,duration,gc_ms\n2024-03-01 10:00:00.125,250.5,7\n"
    assert column(read(text), "duration_s") == [250.5]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("status,conclusion", "completed,success", "completed,failure"),
        ("phase", "Succeeded", "Failed"),
        ("end_reason", "Success", "Error"),
        ("response_code", 304, 503),
        ("http_code", 200, 404),
        ("passed", True, False),
        ("completed", 1, 0),
        ("oom", False, True),
        ("error", 0, 110),
    ],
)
def test_failures_under_other_names(read, header, good, bad):
    trace = read(lines(f"duration,{header}", [(1, good), (2, good), (3, bad)]))
    assert column(trace, "outcome") == ["ok", "ok", "failed"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("error", [0, 3, 5]),
        ("signal", [0, 2, 4]),
        ("signal", ["buy", "sell", "buy"]),
        ("test_error", ["1.5%", "2.5%", "2%"]),
        ("on_error", ["retry", "", "retry"]),
        ("error", ["log/1.err", "log/2.err", "log/3.err"]),
        ("timeout", [1, 1, 1]),
        ("container_state", ["active", "cold", "active"]),
        ("phase", ["map", "sort", "finish"]),
    ],
)
def test_columns_that_are_not_statuses(read, name, values):
    assert column(read(lines(f"duration,{name}", ((1, value) for value in values))), "outcome") == ["ok"] * 3


def test_failures_anywhere_in_json(read):
    late = '{"duration": 1}\n' * 1001 + '{"duration": 1, "error": "boom"}\n'
    assert column(read(late), "outcome") == ["ok"] * 1001 + ["failed"]
    inner = '{"duration": 1}\n{"duration": 1, "response": {"status": "failed"}}\n'
    assert column(read(inner), "outcome") == ["ok", "failed"]
    jobs = [{"status": status, "tasks": [{"duration": 1}]} for status in ("ok", "failed")]
    jobs.append({"status": "failed", "tasks": [{"duration": 1, "status": "ok"}]})
    assert column(read(json.dumps({"jobs": jobs})), "outcome") == ["ok", "failed", "ok"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("duration,http_status\n1,500\n2,500\n", "2 with code 500"),
        ("duration,unit\n100,cycles\n", "no fixed length"),
        (lines("time", ([30 * (i % 12 + 1)] for i in range(24))), "clock"),
        (lines("elapsed", ([3000 + 30 * i] for i in range(8))), "clock"),
        (lines("time", ([7 * i // 10] for i in range(60))), "clock"),
        (lines("total_duration", ([30.5 * i] for i in range(1, 9))), "clock"),
        (lines("task_id,duration", [("extract", 1), ("load", 20)] * 3), "--where task_id=load"),
        (lines("mode,duration", [("upload", 1), ("compute", 20)] * 3), "--where mode=compute"),
        (lines("host,phase,duration", [("a", "send", 1), ("b", "work", 9)] * 3), "--where phase=work"),
    ],
    ids=range(9),
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_sorted_durations_are_no_clock(read):
    seconds = [10, 12, 12, 13, 13, 13, 14, 14, 16, 19, 27, 60]
    assert column(read(lines("time", zip(seconds))), "duration_s") == seconds


@pytest.mark.parametrize(
    ("name", "slow", "fast"), [("task", 0, 1), ("name", "w0", "w1"), ("label", "straggler", "normal")]
)
def test_a_slow_worker_is_not_a_kind_of_work(read, name, slow, fast):
    rows = [(turn, who, seconds) for turn in range(3) for who, seconds in ((slow, 9), (fast, 1))]
    assert column(read(lines(f"round,{name},duration", rows)), "duration_s") == [9, 1] * 3


def test_where_leaves_other_kinds_to_check_and_lists_the_values(read):
    text = lines("op,phase,duration", [("mul", "train", 1), ("mul", "eval", 3), ("read", "eval", 9)] * 2)
    with pytest.raises(InputError, match="--where phase=eval"):
        read(text, where={"op": "mul"})
    assert column(read(text, where={"op": "mul", "phase": "eval"}), "duration_s") == [3, 3]
    with pytest.raises(InputError, match='"phase" is "train", "eval"'):
        read(text, where={"phase": "test"})


def test_the_rank_of_a_matrix_is_no_host(read):
    assert not read("rank,duration\n4,1\n8,2\n16,3\n").has("host")
    assert column(read("rank,duration\n1,1\n2,2\n"), "host") == ["1", "2"]


TASKS = [{"duration": 1}]
NAMED = [{"name": name, "tasks": TASKS} for name in "ab"]


@pytest.mark.parametrize(
    ("document", "role", "names"),
    [
        (NAMED, "group", ["a", "b"]),
        ({"stages": NAMED}, "group", ["a", "b"]),
        ({"stages": {"a": {"tasks": TASKS}, "b": {"tasks": TASKS}}}, "group", ["a", "b"]),
        ([{"id": name, "attempts": TASKS} for name in "ab"], "group", ["all", "all"]),
        ({"workers": NAMED}, "host", ["a", "b"]),
        ({"hosts": {"a": TASKS, "b": TASKS}}, "host", ["a", "b"]),
        ({"node0": TASKS, "node1": TASKS}, "host", ["node0", "node1"]),
        ([one | {"host": one["name"]} for one in NAMED], "group", ["all", "all"]),
    ],
)
def test_nested_tasks_keep_the_names_around_them(read, document, role, names):
    assert column(read(json.dumps(document)), role) == names


def test_snakemakes_rules_are_not_pooled(saved):
    files = [saved("s\th:m:s\n2\t0:00:02\n", name) for name in ("a/s1.tsv", "a/s2.tsv", "b/s1.tsv")]
    assert len(read_trace(files[:2]).attempts) == 2
    with pytest.raises(InputError, match="several rules"):
        read_trace(files)
    assert len(read_trace(files, Hints({"group": ""})).attempts) == 3

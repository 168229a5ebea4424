"""Tables that could be misread: each is read right, or refused with an option that leads to the truth."""

import json
import re
import shlex

import pytest

MS = [1200, 1310, 1250, 1480, 1190, 4100, 1330, 1270, 1420, 1360, 1225, 2900]
MEDIAN_S, EPOCH_MS = 1.32, 1_709_287_200_000


def table(header, row):
    return "\n".join([header, *(row(i, ms) for i, ms in enumerate(MS))]) + "\n"


@pytest.fixture
def trace(cli, saved):
    def run(text, *words):
        status, out, err = cli("trace", saved(text), "--json", *words)
        return json.loads(out) if status == 0 else err

    return run


REFUSED = {
    "a start in ms": table("start,duration", lambda i, ms: f"{EPOCH_MS + i},{ms}"),
    "a timestamp in ms": table("timeStamp,elapsed", lambda i, ms: f"{EPOCH_MS + i},{ms}"),
    "dates with ms": table("launchTime,duration", lambda i, ms: f"2024-03-01 10:00:{i:02}.125,{ms}"),
    "a neighbour in ms": table("duration,gc_ms", lambda i, ms: f"{ms},{i}"),
    "days": table("duration", lambda i, ms: f"{ms * 1000}"),
    "a clock from boot": table("start,end", lambda i, ms: f"{7 * 10**10},{7 * 10**10 + ms * 1000}"),
    "a clock beside the time": table("time,batch_time", lambda i, ms: f"{i * 10},{ms / 1000}"),
    "transfers": table("phase,duration", lambda i, ms: f"send,0.01\ncompute,{ms / 1000}"),
    "named work": table("name,duration", lambda i, ms: f"load data,0.1\nmultiply,{ms / 1000}"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_the_refusals_option_gives_the_right_values(trace, name):
    option = re.search(r"as in (--\w+ ('.*?'|\S+))", trace(REFUSED[name]))[1]
    found = trace(REFUSED[name], *shlex.split(option))
    assert (found["successful"], found["duration_s"]["median"]) == (12, pytest.approx(MEDIAN_S))


READ = {
    "coarse starts and ends": table("start,end,duration", lambda i, ms: f"{i},{i + round(ms / 1000)},{ms}"),
    "a wait in the queue": table("start,end,duration", lambda i, ms: f"{i},{i + ms / 400},{ms / 1000}"),
    "a clock in ms": table("start,end,duration_s", lambda i, ms: f"{i},{i + ms},{ms / 1000}"),
    "an error beside a code": table(
        "duration,StatusCode,FunctionError", lambda i, ms: f"{ms / 1000},200,\n0.1,200,Unhandled"
    ),
    "an error of accuracy": table("duration,max_error", lambda i, ms: f"{ms / 1000},1e-{i + 3}"),
    "a prefixed status": table("duration,call_status", lambda i, ms: f"{ms / 1000},SUCCEED\n0,FAILED"),
    "a flag": table("duration,timed_out", lambda i, ms: f"{ms / 1000},False\n9,True"),
    "an exit code": table("duration,exit", lambda i, ms: f"{ms / 1000},0\n9,137"),
    "another state": table("duration,cache_status", lambda i, ms: f"{ms / 1000},{['HIT', 'MISS'][i % 2]}"),
    "kinds alike": table("type,duration", lambda i, ms: f"{'ab'[i % 2]},{ms / 1000}"),
    "nested in a stage": json.dumps(
        {"duration": 20, "tasks": {i: {"duration": ms / 1000} for i, ms in enumerate(MS)}}
    ),
    "nested deep": json.dumps({"data": {"run": {"items": [{"duration_ms": ms} for ms in MS]}}}),
    "phases in each task": json.dumps([{"duration_ms": ms, "phases": [{"duration_ms": 1}] * 2} for ms in MS]),
}


@pytest.mark.parametrize("name", READ)
def test_what_is_certain_is_read(trace, name):
    found = trace(READ[name])
    assert (found["successful"], found["duration_s"]["median"]) == (12, pytest.approx(MEDIAN_S))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("start,end,duration", lambda i, ms: f"0,{ms / 5000},{ms / 1000}"), "about 0.2 times"),
        (table("epoch,elapsed", lambda i, ms: f"{i},{sum(MS[: i + 1]) / 1000}"), "could be a clock"),
        ("duration,status,error\n1,ok,\n2,ok,boom\n", 'row 3 has "ok" under "status", but "boom"'),
        ("duration,task_status_code\n1,0\n2,3\n", "could mean success or failure"),
    ],
    ids=range(4),
)
def test_other_doubts_are_named(trace, text, message):
    assert message in trace(text)


@pytest.mark.parametrize(
    ("text", "is_assumed"),
    [
        (table("duration", lambda i, ms: f"{ms}"), True),
        (table("start,end", lambda i, ms: f"{i},{i + ms}"), True),
        (table("start,end,duration", lambda i, ms: f"{i},{i + ms},{ms}"), True),
        (table("duration_ms", lambda i, ms: f"{ms}"), False),
        (table("duration", lambda i, ms: f"{ms} ms"), False),
        (table("start,end", lambda i, ms: f"{EPOCH_MS},{EPOCH_MS + ms}"), False),
        (table("start,end", lambda i, ms: f"10:00:00,10:00:0{ms / 1000}"), False),
    ],
    ids=range(7),
)
def test_seconds_are_never_assumed_silently(trace, text, is_assumed):
    assert ("read as seconds" in " ".join(trace(text)["notes"])) == is_assumed
    found = trace(text, "--unit", "ms")
    assert found["duration_s"]["median"] == pytest.approx(MEDIAN_S)
    assert "read as seconds" not in " ".join(found["notes"])


def test_ranks_steps_and_placeholders(trace):
    found = trace("stage,rank,step,duration\n0,0,1,1\n0,1,1,2\n0,0,2,3\n0,-,2,4\n0,1,2,-\n")
    assert (found["hosts"], found["groups"], found["group_noun"]) == (2, 2, "round")
    assert found["not_counted"] == {"no_duration": 1}
    assert trace("step,duration\n1,1\n2,3\n")["groups"] == 1
    assert trace("step,duration\nmap,1\nmap,3\nsort,9\n")["group_noun"] == "group"


def test_nested_tasks_keep_their_stage(trace):
    stages = [{"stage": name, "tasks": [{"duration": 1}, {"duration": 2}]} for name in "ab"]
    assert trace(json.dumps(stages))["groups"] == 2


def test_a_task_column_ties_a_retry_to_its_failure(cli, saved):
    text = "task_id,start,end,status\n0,0,2,ok\n1,0,3,failed\n1,3,5,ok\n"
    found = json.loads(cli("replay", saved(text), "--json")[1])["replay"]
    assert found["causes_s"]["retries"] == pytest.approx(3)

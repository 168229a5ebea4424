import json

import numpy as np
import pytest
from traces.samples import RUMEN, spark_log, spark_task

from rackemu.replay.fitting import schemes_for
from rackemu.replay.planning import plan_replay

ROUNDS = "round,host,duration\n" + "".join(
    f"{number},{host},{20 if (number, host) == (1, 4) else 2 + (host == 0)}\n"
    for number in range(2)
    for host in range(9)
)
# Two hosts of two cores. Each task is logged as ending just after the next one starts, as Spark does.
WAVES = spark_log(*(spark_task(i, i // 4 * 10, i // 4 * 10 + 10.5, host="ab"[i % 2]) for i in range(16)))


@pytest.fixture
def replay(cli, saved):
    def run(text, *words):
        status, out, err = cli("replay", saved(text), "--json", *words)
        assert status == 0, err
        return json.loads(out)

    return run


def test_uncoded_takes_as_long_as_each_recorded_round(replay):
    result = replay(ROUNDS)
    schemes = {scheme["kind"]: scheme for scheme in result["schemes"]}
    assert list(schemes) == [
        "uncoded",
        "speculative",
        "dynamic",
        "replication",
        "mds",
        "rateless",
        "product",
    ]
    assert schemes["uncoded"]["samples_s"] == pytest.approx([3, 20], rel=1e-3)
    # Fitted to round 0, it needs 8 of 9, with tasks 9/8 as large. In round 1 it waits for host 0.
    assert schemes["mds"]["samples_s"] == pytest.approx([2 * 9 / 8, 3 * 9 / 8], rel=1e-3)
    assert all(scheme["max_error"] < 1e-9 for scheme in schemes.values())
    assert result["replay"]["observed"]["slowest_task_s"] == 11.5


def test_codes_are_fitted_to_some_rounds_and_judged_on_the_others(replay):
    """Round 0 has one slow host of ten, and round 1 has three, which a code for one does not survive."""
    text = "round,host,duration\n" + "".join(
        f"{number},{host},{10 if host < 1 + 2 * number else 1}\n" for number in range(2) for host in range(10)
    )
    schemes = "scheme.dynamic.tasks=1", "scheme.rateless.tasks=1", "scheme.rateless.redundancy=1"
    result = replay(text, *(word for setting in schemes for word in ("--set", setting)))
    [mds] = (scheme for scheme in result["schemes"] if scheme["kind"] == "mds")
    assert mds["samples_s"] == pytest.approx([10 / 9, 100 / 9], rel=1e-3)
    assert "the 1 round that no code was fitted to" in result["verdict"]
    assert result["replay"]["advice"] != "code"


def test_a_worker_is_a_core_and_the_waves_are_shown(cli, saved):
    assert "took 40.5 s, for 16 tasks on 4 slots. The replay takes 40.5 s" in cli("replay", saved(WAVES))[1]
    text = " ".join(cli("replay", saved(WAVES), "--trials", 2, "--sample", "pooled", "--details")[1].split())
    assert all(words in text for words in ("4.0 waves", "takes 10.5 s", "one wave", "Work is linear"))


def test_advice_to_use_small_tasks_says_when_launching_them_was_free(replay):
    text = "round,host,duration_s\n" + "".join(f"0,{host},{10 if host else 100}\n" for host in range(3))
    free, charged = replay(text), replay(text, "--set", "job.task_overhead=1 ms")
    assert free["replay"]["advice"] == charged["replay"]["advice"] == "smaller_tasks"
    assert "job.task_overhead" in free["verdict"] and "job.task_overhead" not in charged["verdict"]


@pytest.mark.parametrize("words", [[], ["--sample", "pooled"]])
def test_what_the_reader_assumed_is_shown_without_details(cli, saved, words):
    out = cli("replay", saved("duration,status\n1200,ok\n1300,ok\n,failed\n"), "--trials", 2, *words)[1]
    assert all(note in " ".join(out.split()) for note in ("read as seconds", "no known length"))


def test_the_traces_own_racks(saved):
    text = "rack,host,duration\nr10,a,1\nr2,b,1\nr2,c,2\n"
    assert plan_replay({"trace": saved(text)}).experiment.scenario.racks.rack_sizes == (2, 1)
    assert plan_replay({"trace": saved(RUMEN)}).experiment.scenario.racks.rack_sizes == (2, 1)


def test_a_saved_scenario_gives_the_same_result(replay, cli, tmp_path):
    text = "host,took,status\n" + "".join(
        f"{i % 6},{1 + i % 7},{['ok', 'ok', 'failed', 'killed'][i % 4]}\n" for i in range(30)
    )
    words = ["--column", "duration=took", "--trials", 4, "--seed", 3, "--set", "cluster.nic=1 Gbit/s"]
    first = replay(text, *words, "--save-scenario", tmp_path / "s.toml")
    again = json.loads(cli("run", tmp_path / "s.toml", "--json")[1])
    assert (again["scenario"], again["schemes"]) == (first["scenario"], first["schemes"])


def test_the_trace_is_never_overwritten(cli, saved):
    path = saved(ROUNDS)
    assert cli("replay", path, "--save-scenario", path)[0] == 2
    assert path.read_text() == ROUNDS


@pytest.mark.parametrize(
    ("settings", "workers"),
    [({"cluster.racks": 5}, 45), ({"cluster.workers": 2}, 2), ({"cluster.workers": [4, 8]}, 12)],
)
def test_the_job_and_the_codes_follow_a_changed_cluster(saved, settings, workers):
    scenario = plan_replay({"trace": saved(ROUNDS)}, settings).experiment.scenario
    assert (scenario.racks.workers, scenario.job.work) == (workers, 2 * workers)


def test_a_setting_beats_the_fitted_parameter(saved):
    scenario = plan_replay({"trace": saved(ROUNDS)}, {"scheme.mds.k": 3}).experiment.scenario
    assert [scheme.k for scheme in scenario.scheme if scheme.kind == "mds"] == [3]


def test_parameters_by_hand():
    slowdowns = np.ones((1, 16))
    slowdowns[0, 4:8] = 10  # one whole rack, which is one line of the grid
    *_, mds, _, product, hierarchical = schemes_for(slowdowns, [4] * 4)
    assert (mds["k"], product["k"], hierarchical["inner"], hierarchical["outer"]) == (12, [3, 3], 4, 3)


@pytest.mark.parametrize(
    "text",
    [
        "duration\n1\n2\n",
        "duration\n0\n0\n0\n",
        "start,end\n0,1\n1,2\n2,4\n",
        "duration,status\n1,ok\n2,failed\n",
    ],
)
def test_the_smallest_traces(replay, text):
    assert replay(text, "--trials", 2)["schemes"][0]["trials"] == 2
    assert replay(text, "--trials", 2, "--failures", "lost")["schemes"][0]["trials"] == 2


def test_one_attempt_is_refused(cli, saved):
    status, _, err = cli("replay", saved("duration\n1\n"))
    assert status == 2
    assert "single attempt" in err

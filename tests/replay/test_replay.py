import json

import numpy as np
import pytest
from traces.samples import RUMEN, spark_log, spark_task

from rackemu.replay.fitting import schemes_for
from rackemu.replay.scenario import plan_replay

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
        "hierarchical",
    ]
    assert schemes["uncoded"]["samples_s"] == pytest.approx([3, 20], rel=1e-3)
    # Any 7 of 9 avoid both slow hosts, with tasks 9/7 as large.
    assert schemes["mds"]["samples_s"] == pytest.approx([2 * 9 / 7] * 2, rel=1e-3)
    assert all(scheme["max_error"] < 1e-9 for scheme in schemes.values())
    assert result["replay"]["observed"]["slowest_task_s"] == 11.5


def test_a_worker_is_a_core_and_the_observed_time_is_shown(cli, saved):
    status, out, _ = cli("replay", saved(WAVES), "--trials", 2)
    text = " ".join(out.split())
    assert status == 0
    assert "2 racks of 2 workers" in text
    assert "it took 40.5 s" in text
    assert "4.0 waves" in text
    assert "Emulated, uncoded: 10.5 s" in text
    assert all(words in text for words in ("One wave", "Work is linear", "not data skew"))


def test_the_traces_own_racks(saved):
    text = "rack,host,duration\nr10,a,1\nr2,b,1\nr2,c,2\n"
    assert plan_replay({"trace": saved(text)}).scenario.racks.rack_sizes == (2, 1)
    assert plan_replay({"trace": saved(RUMEN)}).scenario.racks.rack_sizes == (2, 1)


def test_data_skew_is_pointed_out(saved):
    path = saved("duration,size\n" + "".join(f"{size},{size}\n" for size in range(1, 13)))
    assert any("--normalize" in line for line in plan_replay({"trace": path}).assumptions)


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
    [({"cluster.racks": 5}, 15), ({"cluster.workers": 2}, 6), ({"cluster.workers": [4, 8]}, 12)],
)
def test_the_job_and_the_codes_follow_a_changed_cluster(saved, settings, workers):
    scenario = plan_replay({"trace": saved(ROUNDS)}, settings).scenario
    assert (scenario.racks.workers, scenario.job.work) == (workers, 2 * workers)


def test_a_setting_beats_the_fitted_parameter(saved):
    scenario = plan_replay({"trace": saved(ROUNDS)}, {"scheme.mds.k": 3}).scenario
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
    assert replay(text, "--trials", 2, "--failures", "lost")["schemes"][0]["trials"] == 2


def test_one_attempt_is_refused(cli, saved):
    status, _, err = cli("replay", saved("duration\n1\n"))
    assert status == 2
    assert "single attempt" in err


def test_a_real_stage_of_one_wave_is_matched(shared, cli):
    result = json.loads(
        cli("replay", shared / "traces/spark/nds_q72_dataproc.zstd", "--json", "--trials", 4)[1]
    )
    uncoded = result["schemes"][0]
    assert uncoded["workers"] == 128
    assert uncoded["total_s"]["mean"] == pytest.approx(result["replay"]["observed"]["span_s"], rel=0.03)

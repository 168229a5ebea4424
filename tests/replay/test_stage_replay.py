import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from stages.planted import attempt, log, planted

import rackemu
from rackemu.runs.stage_experiment import what_if_of
from rackemu.scenario import parse_scenario

JITTER = dict(enumerate(np.random.default_rng(0).uniform(0.97, 1.03, 200)))
PLANTED = {
    "none": planted([10] * 64, noise=JITTER),
    "repartition": planted([10] * 20 + [120] + [10] * 43, noise=JITTER),
    "warm_up": planted([2] * 64, warm_up=8, noise=JITTER),
    "avoid_hosts": planted([10] * 32, 8, 2, slow={3: 6}, noise=JITTER),
    "speculate": planted([10] * 64, noise=JITTER | {55: 12, 60: 9}, overhead=2),
    "smaller_tasks": planted([10] * 17, noise=JITTER),
    # Tasks are mostly overhead, and one wave leaves a copy no time.
    "code": planted([10] * 128, 32, 4, noise=JITTER | {5: 2.5, 70: 2.4, 99: 2.6}, overhead=8),
}


@pytest.fixture
def replay(cli, saved):
    def run(trace, *words):
        status, out, err = cli("replay", trace if isinstance(trace, Path) else saved(trace), "--json", *words)
        assert status == 0, err
        return json.loads(out)

    return run


def means(result):
    return {scheme["name"]: scheme["total_s"]["mean"] for scheme in result["schemes"]}


@pytest.mark.parametrize("advice", PLANTED)
def test_each_planted_cause_gets_its_advice(replay, advice):
    result = replay(PLANTED[advice])
    assert result["replay"]["advice"] == advice
    assert result["replay"]["emulated_s"] == pytest.approx(result["replay"]["observed"]["span_s"], rel=0.01)
    assert ("linear" in result["verdict"]) >= (advice == "code")
    assert "upper limit" not in result["verdict"]


@pytest.mark.parametrize(
    ("text", "cause", "seconds"),
    [
        (planted([2] * 64, warm_up=8), "warm_up", 8),
        (planted([1] * 15 + [17]), "skew", 17 - 2),
        (planted([10] * 16, slow={1: 3}), "slow_hosts", 20),
        (planted([10] * 16, noise={7: 3}), "noise", 20),
    ],
    ids=lambda value: str(value)[:10],
)
def test_the_whole_loss_goes_to_its_cause(replay, text, cause, seconds):
    none = dict.fromkeys(["skew", "warm_up", "slow_hosts", "retries", "noise"], 0)
    assert replay(text)["replay"]["causes_s"] == pytest.approx(none | {cause: seconds}, abs=0.01)


def test_large_partitions_that_come_first_are_not_warm_up(replay):
    causes_s = replay(planted([9] * 16 + [1] * 48))["replay"]["causes_s"]
    assert causes_s["warm_up"] == pytest.approx(0, abs=0.01)


def test_records_show_skew_where_bytes_do_not(replay):
    counts = [1] * 7 + [9]
    rows = [attempt(i, i, i, 0, n, **{"Input Metrics": {"Records Read": n}}) for i, n in enumerate(counts)]
    assert replay(log(rows, 8, 1))["replay"]["advice"] == "repartition"


def test_deserialisation_and_garbage_collection_are_told_from_noise(replay):
    cold = [attempt(i, i, i, 0, 5, **{"Executor Deserialize Time": 4000}) for i in range(8)]
    assert replay(log(cold, 8, 1))["replay"]["causes_s"]["warm_up"] == pytest.approx(4)
    paused = [attempt(i, i, i, 0, 1 + 9 * (i == 0), **{"JVM GC Time": 9000 * (i == 0)}) for i in range(8)]
    assert "Garbage collection" in replay(log(paused, 8, 1))["verdict"]


def test_without_sizes_the_verdict_says_that_the_gain_is_an_upper_limit(replay):
    verdict = replay(planted([10] * 16, noise={7: 9}, sized=False))["verdict"]
    assert "no task sizes" in verdict and "upper limit" in verdict


@pytest.mark.parametrize("words", [[], ["--sample", "pooled"]])
def test_tasks_that_took_no_time_make_no_worker_fast(replay, words):
    result = replay("duration\n" + "0\n" * 12 + "10\n" * 20, "--trials", 3, *words)
    assert min(scheme["total_s"]["mean"] for scheme in result["schemes"] if scheme["is_coded"]) >= 9.99


def test_the_answer_comes_first_with_settings_to_paste(cli, saved):
    out = cli("replay", saved(PLANTED["speculate"]))[1]
    assert out.startswith("Turn on speculation, to save")
    assert "Stage 0 really took 150 s, for 64 tasks on 16 slots. The replay takes 150 s." in out
    assert "\n  --conf spark.speculation=true\n  --conf spark.speculation.quantile=" in out
    assert "What the replay assumed" not in out and "rack" not in out
    assert "What the replay assumed" in cli("replay", saved(PLANTED["speculate"]), "--details")[1]


def test_the_timeline_has_the_recording_and_the_advised_remedy(cli, saved):
    timeline = cli("replay", saved(PLANTED["warm_up"]), "--live")[1].partition("Use executors")[0]
    assert "uncoded" in timeline and "warm_up" in timeline and "mds" not in timeline


def test_other_stages_and_the_share_of_the_application(replay, cli, saved):
    rows = [attempt(i, i, i, 0, 50, size=1) for i in range(4)]
    rows += [attempt(4 + i, i, i, 50, 51 + 49 * (i == 0), size=1 + 49 * (i == 0), stage=1) for i in range(4)]
    found = replay(log(rows, 4, 1))["replay"]
    assert found["other_stages"] == [
        {
            "group": "1",
            "emulated_s": pytest.approx(50),
            "saves_s": pytest.approx(50 - 53 / 4),
            "cause": "skew",
        }
    ]
    out = cli("replay", saved(log(rows, 4, 1)), "--group", 1)[1]
    assert "36.8 s 74% 37%" in " ".join(out.split()) and "Other slow stages" not in out


def test_a_sweep_names_no_winner_where_the_remedies_tie(replay, cli, tmp_path):
    path = tmp_path / "stage.toml"
    replay("duration_s\n" + "10\n" * 4, "--save-scenario", path)
    out = cli("sweep", path, "--vary", "seed=1,2")[1]
    assert out.startswith("The best schemes are too close to call at 2 points.")


@pytest.mark.parametrize("advice", ["speculate", "warm_up", "code"])
def test_run_sweep_and_tune_agree_with_the_replay(replay, cli, tmp_path, advice):
    path = tmp_path / "stage.toml"
    first = replay(PLANTED[advice], "--save-scenario", path, "--save", tmp_path / "kept")
    run, tuned = (json.loads(cli(command, path, "--json")[1]) for command in ("run", "tune"))
    [point] = json.loads(cli("sweep", path, "--vary", "seed=0", "--json")[1])["points"]
    for other in (run, tuned, point):
        assert (means(other), other["verdict"]) == (means(first), first["verdict"])
    assert tuned["schemes"][0]["name"] == first["replay"]["advised_scheme"]
    assert tuned["coding_helps"] == (advice == "code")
    assert rackemu.load(tmp_path / "kept").timeline("uncoded").end_s == pytest.approx(means(first)["uncoded"])
    assert cli("export", tmp_path / "kept", "--html", tmp_path / "report.html")[0] == 0


def test_no_racks_are_invented(replay):
    for words in ([], ["--sample", "hosts", "--trials", 2]):
        assert replay(planted([1] * 32), *words)["scenario"]["cluster"]["racks"] == 1


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("warm-up.jsonl.gz", "warm_up"),
        ("skew.jsonl.gz", "repartition"),
        ("no-stragglers.jsonl.gz", "warm_up"),
    ],
)
def test_real_stages_where_a_code_gains_nothing(shared, replay, name, advice):
    result = replay(shared / "cases/replay" / name)
    assert result["replay"]["advice"] == advice
    assert means(result)["mds"] > 0.97 * means(result)["uncoded"]


def test_real_stages_replay_within_five_percent(shared):
    stages_of = runpy.run_path(Path(__file__).parents[2] / "benchmarks/back_test.py")["stages_of"]
    misses = []
    for path in [*shared.glob("traces/spark/*"), *shared.glob("traces/rumen/*")]:
        for group, span_s in stages_of(path).items():
            what_if = what_if_of(parse_scenario({"stage": {"trace": path, "group": group}}))
            misses.append(abs(what_if.recorded_s / span_s - 1))
    assert len(misses) == 38 and np.mean(np.array(misses) <= 0.05) >= 0.95


def test_a_stage_that_takes_turns_with_another_has_no_cause(replay):
    ends, rows = [0.0] * 4, []
    for number in range(64):
        slot, start = number % 4, ends[number % 4]
        ends[slot] += 10 * JITTER[number]
        rows.append(attempt(number, number, slot, start, ends[slot], size=1, stage=number // 4 % 2))
    found = replay(log(rows, 4, 1), "--group", 0)["replay"]
    assert found["advice"] == "none" and found["no_stragglers_s"] > 0.97 * found["emulated_s"]


def test_a_table_with_no_task_numbers_still_shows_its_retries_and_copies(replay):
    healthy = "start,end,status\n" + "0,10,ok\n" * 7
    retried = replay(healthy + "0,9,failed\n9,18,failed\n18,28,ok\n")["replay"]
    assert retried["causes_s"]["retries"] == pytest.approx(18)
    assert replay(healthy + "0,30,killed\n20,30,ok\n")["replay"]["causes_s"]["noise"] == pytest.approx(20)


def test_a_slow_host_is_replaced_only_where_doing_without_it_would_not_pay(replay):
    """Without it, one wave of 10 s becomes two."""
    mild, severe = (replay(planted([10] * 16, slow={1: factor})) for factor in (1.8, 9))
    assert (means(mild)["avoid_hosts"], means(severe)["avoid_hosts"]) == pytest.approx((10, 20))
    assert "from h1 (1.8x as slow) to as many healthy hosts" in mild["verdict"]
    assert "Avoid h1 (9x as slow)" in severe["verdict"]


def test_a_stage_that_is_too_large_to_screen_is_named(replay, monkeypatch):
    monkeypatch.setattr("rackemu.replay.stage._SCREENED_ATTEMPTS", 2)
    assert replay("stage,duration\na,9\na,9\nb,1\nb,1\nb,5\n")["replay"]["unscreened_stages"] == ["b"]

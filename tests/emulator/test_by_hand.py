"""Small jobs whose every time is derived by hand."""

import asyncio
from collections import Counter

import numpy as np
import pytest
from builders import delays, experiment, outcome

import rackemu
from rackemu.runs.experiment import Experiment

UNCODED = {"kind": "uncoded"}
# One worker with its data in place: a task of 2 s, then 1 MB of result over 1 MB/s.
LONE = {
    "racks": 1,
    "workers": 1,
    "job": {"kind": "matvec", "a": [125_000, 1], "preloaded": "all", "work": "2 s"},
    "cluster__nic": "1 MB/s",
}


def test_the_job_of_the_model_page():
    scenario = rackemu.load_scenario("scenarios/by-hand.toml")
    decode_s = (2 * 3 * 125**2 + 2 / 3) / 0.75e6
    result = rackemu.run(scenario).schemes[0]
    assert result.total_s.mean == pytest.approx(5.125 + decode_s, rel=1e-12)
    assert list(result.phases_s.values()) == pytest.approx([0, 4, 1, 0.125, decode_s], rel=1e-12)
    assert (result.results_needed, result.first_decodable_s) == pytest.approx((3, 5.125))
    assert result.cross_rack_bytes == pytest.approx(6.375e6)
    assert result.wasted_work == pytest.approx(1.25 / 4.25, rel=1e-5)
    assert result.max_error < 1e-14

    timeline = Experiment(scenario).timeline(0, 0)
    spans = [timeline.span(index) for index in range(len(timeline.spans))]
    assert Counter((s.node, s.peer, round(s.start_s, 3), round(s.end_s, 3)) for s in spans) == Counter(
        [
            ("master", None, 0, 1),
            ("master", "worker 0", 0, 2),
            ("master", "worker 1", 0, 2),
            ("master", "submaster 0", 0, 2),
            ("master", "worker 2", 0, 1.5),
            ("master", "submaster 1", 0, 1.5),
            ("master", "worker 3", 1, 3),
            ("submaster 1", "worker 2", 1.5, 3.5),
            ("submaster 1", "worker 3", 1.5, 3.5),
            ("submaster 0", "worker 0", 2, 4),
            ("submaster 0", "worker 1", 2, 4),
            ("worker 2", None, 3.5, 4.5),
            ("worker 3", None, 3.5, 4.5),
            ("worker 0", None, 4, 5),
            ("worker 1", None, 4, 5.25),
            ("worker 2", "master", 4.5, 4.667),
            ("worker 3", "master", 4.5, 4.667),
            ("worker 0", "master", 5, 5.125),
            ("master", None, 5.125, 5.25),
        ]
    )
    assert [s.node for s in spans if s.critical] == [
        "master",
        "submaster 0",
        "worker 0",
        "worker 0",
        "master",
    ]
    assert [s.node for s in spans if s.status == "cancelled"] == ["worker 1"]


@pytest.mark.parametrize(
    ("settings", "total_s"),
    [
        ({}, 3),
        ({"cluster__latency": "10 ms"}, 3.03),
        ({"stragglers": {"slowdown": [2, 3], "delay": ["1 s", "500 ms"]}}, 2 * 6 + 1.5 + 1),
        ({"stragglers": {"uplink_delay": "4 s"}}, 7),
        ({"cluster__uplink": "2 MB/s", "stragglers": {"uplink_slowdown": 8}}, 2 + 4),
        (
            {"cluster__racks_per_pod": 1, "cluster__pod_uplink": "0.25 MB/s", "cluster__latency": "1 s"},
            2 + 4 + 4,
        ),
        ({"job__work": None, "cluster__speed": "50 kFLOP/s"}, 250_000 / 50e3 + 1),
        (
            {"job__work": None, "cluster__speed": "50 kFLOP/s", "cluster__memory": "80 kB/s"},
            250_001 / 1e4 + 1,
        ),
        ({"job__preloaded": "a"}, 8e-6 + 3),
        ({"job__preloaded": "none"}, 1 + 8e-6 + 3),
        ({"job__work": "0 s", "cluster__nic": "unlimited"}, 0),
    ],
)
def test_one_worker(settings, total_s):
    assert outcome(UNCODED, **LONE | settings).total_s == pytest.approx(total_s, rel=1e-12)


@pytest.mark.parametrize(
    ("faults", "total_s"),
    [
        ([{"kind": "pause", "worker": 0, "at": "1 s", "duration": "5 s"}], 8),
        ([{"kind": "pause", "worker": 0, "at": "2.5 s", "duration": "5 s"}], 8),  # while it sends
        ([{"kind": "pause", "rack": 0, "at": f"{at} s", "duration": "5 s"} for at in (0, 3)], 11),
        ([{"kind": "cut", "rack": 0, "at": "1 s", "duration": "5 s"}], 7),  # the task goes on meanwhile
        ([{"kind": "slow", "worker": 0, "at": "2.5 s", "duration": "1 s", "slowdown": 4}], 3.75),
        ([{"kind": "slow", "worker": 0, "duration": "99 s", "slowdown": 2}] * 2, 6),
        ([{"kind": "crash", "rack": 0, "submaster": True}], 3),
        ([{"kind": "crash", "worker": 0, "at": "3.1 s"}], 3),
        ([{"kind": "crash", "worker": 0, "probability": 0}], 3),
        ([{"kind": "crash", "worker": 0}], None),
        ([{"kind": "crash", "worker": 0, "at": "1 s"}] * 2, None),
        ([{"kind": "crash", "rack": 0, "at": "2.9 s"}], None),
    ],
)
def test_faults_on_one_worker(faults, total_s):
    got = outcome(UNCODED, **LONE, fault=faults)
    assert got.total_s == (total_s and pytest.approx(total_s, rel=1e-12))
    assert got.failure == (None if total_s else "master lacks 1 result (it has 0)")


def test_parities_share_one_pass_over_the_data():
    # Two chunks of 50 entries are read and four parities written: 6 x 400 bytes. Only the last two arrive.
    settings = {"racks": 1, "workers": 6, "job": {"kind": "matvec", "a": [100, 1], "work": "0 s"}}
    fault = [{"kind": "crash", "worker": [0, 1, 2, 3]}]
    got = outcome({"kind": "mds", "k": 2}, **settings, cluster__memory="100 B/s", fault=fault)
    assert got.phases_s[0] == pytest.approx(24)


def test_coded_chunks_of_a_and_b_take_turns():
    # A parity of either takes 0.5 s. The first parity worker has both at 1 s, and then fills in for worker 0.
    settings = {
        "racks": 1,
        "workers": 12,
        "job": {"a": [1, 2], "b": [1, 2]},
        "cluster__master_speed": "8 FLOP/s",
    }
    got = outcome({"kind": "mds", "split": [2, 2]}, **settings, fault=[{"kind": "crash", "worker": 0}])
    assert got.first_decodable_s == 1


def test_racks_of_different_speeds_share_the_stated_work():
    settings = LONE | {"racks": 2, "cluster__nic": "unlimited", "cluster__speed": ["3 GFLOP/s", "1 GFLOP/s"]}
    assert outcome(UNCODED, **settings).total_s == pytest.approx(3)


def test_submasters_decode_in_parallel_and_cancel_their_stragglers(tmp_path):
    # Each rack's first worker is late, so it solves for 1 of 2 blocks of 100 entries: 400 + 2/3 flops.
    run = experiment(
        {"kind": "hierarchical", "inner": 2, "outer": 2},
        racks=2,
        workers=3,
        job={"kind": "matvec", "a": [400, 5], "preloaded": "all"},
        cluster__submaster_speed="100 FLOP/s",
        stragglers=delays(tmp_path, [50, 1, 2, 50, 3, 1]),
    )
    got, decode_s = run.trial(0, 0).run(), (400 + 2 / 3) / 100
    assert got.total_s == pytest.approx(3 + decode_s)
    assert got.wasted_share == pytest.approx(1 - 7 / (7 + 5 + 2 * decode_s))


def test_a_submaster_that_dies_while_decoding_loses_its_rack(tmp_path):
    got = outcome(
        {"kind": "hierarchical", "inner": 1, "outer": 2},
        racks=2,
        workers=2,
        job={"kind": "matvec", "a": [200, 5], "preloaded": "all"},
        cluster__submaster_speed="100 FLOP/s",
        stragglers=delays(tmp_path, [50, 1, 50, 1]),
        fault=[{"kind": "crash", "rack": 1, "submaster": True, "at": "2 s"}],
    )
    assert got.failure == "master lacks 1 result (it has 1); submaster 1 crashed"


def test_cancelling_a_losing_copy_frees_bandwidth_at_once(tmp_path):
    # Task 0's copies start sending at 0 and 0.5 s, and the first is in at 1.5 s. Task 1 then sends alone.
    settings = LONE | {"racks": 2, "workers": 2, "job__work": "0 s", "job__a": [250_000, 1]}
    got = outcome({"kind": "replication"}, **settings, stragglers=delays(tmp_path, [0, 1.5, 0.5, 99]))
    assert got.total_s == pytest.approx(2.5)


def test_stream_gives_spans_as_they_end_and_run_works_inside_a_loop():
    async def watch():
        return [span async for span in rackemu.stream("scenarios/by-hand.toml")], rackemu.run(
            "scenarios/by-hand.toml"
        )

    spans, result = asyncio.run(watch())
    assert len(spans) == 19 and (np.diff([span.end_s for span in spans]) >= 0).all()
    assert spans[-1].end_s == result.schemes[0].total_s.mean


def test_a_decode_waits_only_for_the_encoding_that_is_under_way():
    """A parity takes 4 s. Both data results are in at 5 s, and the second parity holds them up to 8 s."""
    job = {"kind": "matvec", "a": [2, 1], "work": "10 s"}
    ended = outcome({"kind": "mds", "k": 2}, racks=1, workers=5, job=job, cluster__master_speed="1 FLOP/s")
    assert ended.phases_s == (3, 0, 5, 0, 0)

"""Random clusters, schemes and faults, under the checks that must hold whatever happens."""

import os
import random
from collections import Counter

import numpy as np
import pytest
from builders import experiment
from emulator.policies import Pieces, Restless

from rackemu.timeline import Phase, Status

SEEDS = range(int(os.environ.get("RACKEMU_SEEDS", "300")))


def random_scheme(pick, sizes):
    workers = sum(sizes)
    d = pick.choice([d for d in (1, 2, 2, 3) if 2**d <= workers] or [1])
    n = [pick.randint(min(2, workers), int(workers ** (1 / d) + 1e-9)) for _ in range(d)]
    product = {"kind": "product", "n": n, "k": [pick.randint(max(1, side - 3), side) for side in n], "d": d}
    return pick.choice(
        [
            {"kind": "uncoded"},
            {"kind": "replication", "copies": pick.randint(1, min(3, workers))},
            {"kind": "speculative", "quantile": pick.random(), "multiplier": 1.1, "detect_after": "0.5 s"},
            {
                "kind": "speculative",
                "tasks": pick.randint(2, 4),
                "locality_wait": "0.2 s",
                "detect_after": "0.5 s",
            },
            *[{"kind": "dynamic", "tasks": pick.randint(1, 6)}] * 2,
            {"kind": "rateless", "tasks": pick.randint(1, 6), "redundancy": 1 + pick.random()},
            {"kind": "rateless", "tasks": pick.randint(3, 9), "redundancy": 3, "code": "lt"},
            {"kind": "mds", "k": pick.randint(1, workers)},
            {"kind": "polynomial", "k": pick.randint(1, workers), "cost": pick.choice(["real", "ideal"])},
            {
                "kind": "hierarchical",
                "inner": [pick.randint(1, n) for n in sizes],
                "outer": pick.randint(1, len(sizes)),
            },
            product,
            product | {"decode": "workers", "encode": pick.choice(["master", "workers"])},
            Pieces(pieces=pick.randint(1, 4)),
            *[Restless(pieces=pick.randint(1, 4))] * 2,
        ]
    )


def random_fault(pick, sizes, host_sizes):
    rack = pick.randrange(len(sizes))
    fault = {"kind": pick.choice(["crash", "crash", "pause", "slow", "cut"]), "rack": rack}
    host, worker = pick.randrange(sizes[rack] // host_sizes[rack]), pick.randrange(sizes[rack])
    some = {"worker": "each", "probability": 0.5}
    fault |= pick.choice([{}, {"submaster": True}, {"host": host}, {"worker": worker}, some])
    fault["at"] = f"{pick.choice([0, pick.random(), 5 * pick.random()])} s"
    if pick.random() < 0.3:
        fault["at"] = {"dist": "exponential", "mean": "1 s"}
    if fault["kind"] != "crash" or pick.random() < 0.5:
        fault["duration"] = f"{2 * pick.random()} s"
    return fault | ({"slowdown": 7} if fault["kind"] == "slow" else {})


def random_stragglers(pick):
    def lifetime(*pers):
        per = pick.choice(pers)
        return {"per": per} | (
            {"lasts": pick.choice(["70 ms", "1 s"])} if per != "task" and pick.random() < 0.4 else {}
        )

    workers = ("worker", "host", "rack", "task")
    return {
        "slowdown": {"dist": "pareto", "shape": 1.5} | lifetime(*workers),
        "delay": {"dist": "share", "p": 0.3, "value": "1 s"} | lifetime(*workers),
        "uplink_delay": {"dist": "exponential", "mean": pick.choice(["0 s", "0.1 s"])}
        | lifetime("rack", "result"),
        "uplink_slowdown": pick.choice([1, {"dist": "pareto", "shape": 2} | lifetime("rack")]),
    }


def random_experiment(seed, **changes):
    pick = random.Random(seed)
    sizes = [pick.randint(1, 7) for _ in range(pick.randint(1, 5))]
    host_sizes = [pick.choice([n for n in (1, 1, 2, 3, size) if size % n == 0]) for size in sizes]
    depth, rows = pick.randint(1, 12), pick.randint(1, 40)
    job = pick.choice(
        [{"kind": "matvec", "a": [rows, depth]}, {"a": [depth, rows], "b": [depth, pick.randint(1, 30)]}]
    )
    settings = {
        "seed": seed,
        "job__preloaded": pick.choice(["none", "none", "a", "all"]),
        "job__task_overhead": pick.choice(["0 s", "20 ms"]),
        "cluster__workers_per_host": host_sizes,
        "cluster__nic": [f"{pick.choice([1, 3, 10])} kB/s" for _ in sizes],
        "cluster__uplink": [pick.choice(["1 kB/s", "7 kB/s", "unlimited"]) for _ in sizes],
        "cluster__latency": pick.choice(["0 s", "10 ms"]),
        "cluster__speed": [f"{pick.randint(1, 4)} kFLOP/s" for _ in sizes],
        "cluster__multicast": pick.choice(["unicast", "relay", "tree", "chain", "switch", "log"]),
        "cluster__send_window": pick.choice([None, None, 1, 3]),
        "stragglers": random_stragglers(pick),
        "fault": [random_fault(pick, sizes, host_sizes) for _ in range(pick.choice([0, 1, 1, 2, 4]))],
    }
    if settings["job__preloaded"] != "none":
        settings["job__replicas"] = pick.randint(1, min(3, len(sizes)))
    if pick.random() < 0.3:
        settings |= {"cluster__racks_per_pod": 2, "cluster__pod_uplink": "2 kB/s"}
    return experiment(
        random_scheme(pick, sizes), racks=len(sizes), workers=sizes, job=job, **settings | changes
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_invariants(seed):
    run = random_experiment(seed)
    scenario, cluster = run.scenario, run.scenario.racks
    trial = run.trial(0, 0)
    outcome, timeline = trial.run(), run.timeline(0, 0)
    spans = timeline.spans
    transfers, operations = spans[spans["peer"] >= 0], spans[spans["peer"] < 0]

    if outcome.total_s is None:
        is_aborted = "failed 4 times" in outcome.failure
        assert is_aborted or any(fault.kind == "crash" for fault in scenario.fault), outcome.failure
        assert "lacks" in outcome.failure
        if scenario.scheme[0].kind in ("restless", "dynamic", "speculative") and not is_aborted:
            dead = timeline.outages["node"][np.isinf(timeline.outages["end_s"])]
            assert set(range(cluster.workers)) <= set(dead.tolist())
    else:
        a, b = (run.programs[0].arithmetic.value(block, {}) for block in (0, 1))
        assert np.linalg.norm(trial.answer - a @ b.T) <= 1e-9 * np.linalg.norm(a @ b.T)
        assert sum(outcome.phases_s) == pytest.approx(outcome.total_s, rel=1e-12)
        assert min(outcome.phases_s) >= 0
        assert timeline.end_s == outcome.total_s  # watching changes nothing
        assert outcome.busiest_link is None or outcome.busiest_link[1] <= 1 + 1e-9
    assert 0 <= outcome.wasted_share <= 1
    assert (timeline.uplink_use <= 1 + 1e-6).all()
    assert (spans["start_s"] <= spans["end_s"]).all() and np.isfinite(spans["end_s"]).all()

    for node in np.unique(operations["node"]):  # one operation at a time
        own = operations[operations["node"] == node]
        assert (own["start_s"][1:] >= own["end_s"][:-1]).all()
    down = [*timeline.outages[np.isinf(timeline.outages["end_s"])].tolist(), *timeline.restarts.tolist()]
    for node, died_s, back_s in down:  # the dead do nothing
        own = operations[operations["node"] == node]
        if len(cluster.host_nodes(cluster.host_of[node])) == 1:
            own = spans[(spans["node"] == node) | (spans["peer"] == node)]
        assert ((own["end_s"] <= died_s) | (own["start_s"] >= back_s * (1 - 1e-12))).all()
    tasks = operations[operations["phase"] == Phase.COMPUTE]
    done = tasks[tasks["status"] == Status.DONE]  # no straggler here is faster than a healthy worker
    assert (done["end_s"] - done["start_s"] >= done["nominal_s"] * (1 - 1e-9)).all()

    delivered, host_of = transfers[transfers["status"] == Status.DONE], cluster.host_of
    assert (host_of[transfers["node"]] != host_of[transfers["peer"]]).all()
    if scenario.job.preloaded == "none":  # no task precedes its inputs, and no result its task
        inputs = delivered[delivered["phase"] == Phase.DISTRIBUTE]
        for task in tasks:
            arrived_s = inputs["end_s"][host_of[inputs["peer"]] == host_of[task["node"]]]
            is_alone = len(cluster.host_nodes(host_of[task["node"]])) == 1
            lost_s = [
                died_s
                for node, died_s, _ in down
                if is_alone and node == task["node"] and died_s < task["start_s"]
            ]
            assert ((max(lost_s, default=0) <= arrived_s) & (arrived_s <= task["start_s"])).sum() >= 2
    for result in transfers[(transfers["phase"] == Phase.COLLECT) & (transfers["node"] < cluster.workers)]:
        done = operations[(operations["node"] == result["node"]) & (operations["status"] == Status.DONE)]
        assert done["end_s"].min() <= result["start_s"]

    if scenario.cluster.multicast in ("unicast", "relay", "tree"):  # bytes are conserved, and take their time
        crossing = Counter()
        for span in transfers:
            if cluster.rack_of[span["node"]] != cluster.rack_of[span["peer"]]:
                crossing[span["status"] == Status.DONE] += span["size_bytes"]
        assert crossing[True] * (1 - 1e-9) <= outcome.cross_rack_bytes <= crossing.total() * (1 + 1e-9)
        nics = cluster.capacities[[2 * host_of[delivered["node"]], 2 * host_of[delivered["peer"]]]].min(
            axis=0
        )
        assert (
            delivered["end_s"] - delivered["start_s"] >= delivered["size_bytes"] / nics * (1 - 1e-9)
        ).all()


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
def test_a_shared_opening_changes_no_trial(seed):
    """A recorded trial is emulated from the start."""
    steady = {"slowdown": {"dist": "pareto", "shape": 1.5}, "delay": "3 s"}
    run = random_experiment(seed, stragglers=steady, job__preloaded="none", job__replicas=1)
    resumed, whole = run.trial(0, 1).run(), run.trial(0, 1, record=True).run()
    assert resumed.failure == whole.failure
    assert (resumed.total_s or 0) == pytest.approx(whole.total_s or 0, rel=1e-9)
    for figure in ("phases_s", "cross_rack_bytes", "wasted_share"):
        assert getattr(resumed, figure) == pytest.approx(getattr(whole, figure), rel=1e-9)

import random

import numpy as np
import pytest
from builders import delays, experiment, tables

import rackemu
from rackemu.plan import Phase, Status

RANDOM = np.random.default_rng(3)
SQUARE, START = RANDOM.random((30, 30)), RANDOM.normal(size=30)
TALL, TARGETS = RANDOM.normal(size=(70, 9)), RANDOM.normal(size=70)
SCHEMES = [
    {"kind": "uncoded"},
    {"kind": "replication"},
    {"kind": "speculative"},
    {"kind": "dynamic", "tasks": 2},
    {"kind": "mds", "k": 4},
    {"kind": "polynomial", "k": 4},
    {"kind": "matdot", "parts": 2},
    {"kind": "rateless", "tasks": 3},
    {"kind": "hierarchical", "inner": 2, "outer": 2},
    {"kind": "product", "n": [2, 3], "k": [1, 2]},
    {"kind": "product", "n": [2, 3], "k": [1, 2], "decode": "workers", "name": "masterless"},
]
GRADIENTS = [
    {"kind": "dynamic", "tasks": 2, "rounds": 2, "name": "two rounds"},
    {"kind": "gradient", "tolerate": 0, "name": "plain"},
    {"kind": "gradient", "tolerate": 3, "name": "fractional"},
    {"kind": "gradient", "tolerate": 2, "code": "cyclic"},
]
WIRED = {
    "racks": 2,
    "workers": 3,
    "cluster__nic": "1 Mbit/s",
    "cluster__uplink": "1 Mbit/s",
    "cluster__speed": "10 kFLOP/s",
    "stragglers": {"slowdown": {"dist": "exponential", "shift": 1, "mean": 3, "lasts": "100 ms"}},
}


def power(iterations, **keys):
    return {"kind": "power", "a": [12, 12], "iterations": iterations, **keys}


def test_the_power_method_is_numpys():
    x = START
    for _ in range(6):
        x = SQUARE @ x / np.linalg.norm(SQUARE @ x)
    result = rackemu.run(tables(*SCHEMES, job=power(6, a=SQUARE, b=START), **WIRED))
    assert len(result.answers) == len(SCHEMES)
    for scheme in result.schemes:
        assert np.allclose(result.answers[scheme.name], x, rtol=0, atol=1e-10) and scheme.max_error < 1e-9
        assert sum(scheme.phases_s.values()) == pytest.approx(scheme.total_s.mean)


@pytest.mark.parametrize("step", [None, 1e-3])
def test_gradient_descent_is_numpys(step):
    x = np.zeros(9)
    for _ in range(4):
        x -= (step or np.linalg.svd(TALL)[1][0] ** -2) * TALL.T @ (TALL @ x - TARGETS)
    job = {"kind": "least_squares", "a": TALL, "b": TARGETS, "iterations": 4} | (
        {"step": step} if step else {}
    )
    answers = rackemu.run(tables(*SCHEMES, *GRADIENTS, job=job, **WIRED)).answers
    assert len(answers) == len(SCHEMES) + len(GRADIENTS)
    assert all(np.allclose(answer, x, rtol=1e-9, atol=0) for answer in answers.values())


@pytest.mark.parametrize("targets", [TARGETS, TALL @ np.arange(9.0)], ids=["noisy", "exact"])
def test_codes_go_on_once_the_gradient_has_vanished(targets):
    job = {"kind": "least_squares", "a": TALL, "b": targets, "iterations": 150}
    result = rackemu.run(tables(*SCHEMES[4:7], GRADIENTS[-1], job=job, **WIRED))
    assert len(result.answers) == 4
    assert all(np.allclose(answer, np.linalg.lstsq(TALL, targets)[0]) for answer in result.answers.values())


def test_encoding_and_distribution_are_paid_once_and_then_repaid():
    """By hand. The master's link carries 96 bytes, a row or an x, each second. Worker 0 is 40x slower.

    uncoded  12 rows and 3 x take 15 s, then 4 rows take 40 x 0.4 s on worker 0, and its result 1/3 s
    mds      18 rows and 3 x take 21 s, then 6 rows take 0.6 s, and two results 1 s together
    """
    keys = {"cluster__master_nic": "96 B/s", "cluster__multicast": "unicast", "racks": 1, "workers": 3}
    slow = {"slowdown": np.array([[40.0, 1, 1]])}
    job = power(5, work="1.2 s", interrupt=True)
    uncoded, mds = rackemu.run(
        tables(SCHEMES[0], {"kind": "mds", "k": 2}, job=job, stragglers=slow, **keys)
    ).schemes
    assert (uncoded.first_iteration_s, uncoded.iteration_s) == pytest.approx(
        (15 + 16 + 1 / 3, 3 + 16 + 1 / 3)
    )
    assert (mds.first_iteration_s, mds.iteration_s) == pytest.approx((21 + 0.6 + 1, 3 + 0.6 + 1))
    assert (uncoded.repaid_after, mds.repaid_after) == (None, 1)
    slow = {"slowdown": np.array([[5.0, 1, 1]])}
    uncoded, mds = rackemu.run(
        tables(SCHEMES[0], {"kind": "mds", "k": 2}, job=job, stragglers=slow, **keys)
    ).schemes
    # 22.6 + 4.6 (n - 1) first falls under 17.33 + 5.33 (n - 1) at n = 9.
    assert mds.repaid_after == 9


@pytest.mark.parametrize(("interrupt", "total_s"), [(True, 11), (False, 12)])
def test_unfinished_work_and_faults_carry_over(interrupt, total_s):
    """Either of two workers will do. Worker 1 takes 6 s, and is needed once worker 0 has died at 5.5 s.

    Interrupted in each round, it began the sixth at 5 s. Otherwise it is at the first until 6 s.
    """
    found = experiment(
        {"kind": "mds", "k": 1},
        job=power(6, work="1 s", interrupt=interrupt),
        racks=1,
        workers=2,
        stragglers={"slowdown": np.array([[1.0, 6.0]])},
        fault=[{"kind": "crash", "worker": 0, "at": "5.5 s"}],
    )
    assert found.trial(0, 0).run().total_s == pytest.approx(total_s)


def test_a_delay_is_paid_once(tmp_path):
    slow = delays(tmp_path, [3, 0])
    found = experiment(SCHEMES[0], job=power(4, work="2 s"), racks=1, workers=2, stragglers=slow)
    assert found.trial(0, 0).run().total_s == pytest.approx(3 + 4)


def test_a_worker_that_comes_back_has_lost_its_chunk():
    fault = [{"kind": "crash", "worker": 0, "at": "1.5 s", "duration": "0.1 s"}]
    found = experiment(SCHEMES[0], SCHEMES[3], job=power(4, work="2 s"), racks=1, workers=2, fault=fault)
    assert found.trial(0, 0).run().failure.startswith("in iteration 2, master lacks 1 result")
    assert found.trial(1, 0).run().error < 1e-12


def test_a_stolen_chunk_is_fetched_once():
    slow = {"slowdown": np.array([[1e6, 1.0]])}
    job = power(5, work="2 s", preloaded="a", interrupt=True)
    found = experiment(SCHEMES[3], job=job, racks=1, workers=2, stragglers=slow, cluster__nic="1 GB/s")
    spans = found.timeline(0, 0).spans
    assert ((spans["phase"] == Phase.DISTRIBUTE) & (spans["size_bytes"] == 3 * 12 * 8)).sum() == 2


@pytest.mark.parametrize("seed", range(40))
def test_no_faults_make_a_wrong_answer_or_an_impossible_timeline(seed):
    pick = random.Random(seed)
    faults = [
        {"kind": kind, "at": f"{pick.uniform(0, 1.5)} s", "duration": f"{pick.uniform(0.01, 0.5)} s"}
        | pick.choice([{"worker": pick.randrange(6)}, {"rack": 1}, {"rack": 0, "submaster": True}])
        for kind in pick.choices(["crash", "pause", "cut"], k=2)
    ]
    if faults[0]["kind"] == "crash" and seed % 2:
        del faults[0]["duration"]
    job = {"kind": "least_squares", "a": [24, 12], "iterations": 5, "preloaded": pick.choice(["none", "a"])}
    multicast = pick.choice(["relay", "tree", "chain", "unicast"])
    scheme = pick.choice(SCHEMES + GRADIENTS)
    found = experiment(scheme, job=job, fault=faults, cluster__multicast=multicast, seed=seed, **WIRED)
    outcome, timeline = found.trial(0, 0).run(), found.timeline(0, 0)
    assert outcome.failure or (outcome.error < 1e-9 and timeline.end_s == pytest.approx(outcome.total_s))
    assert not outcome.failure or scheme["kind"] not in ("dynamic", "speculative")
    operations = timeline.spans[(timeline.spans["peer"] < 0) & (timeline.spans["status"] != Status.RUNNING)]
    for node in set(operations["node"]):
        own = operations[operations["node"] == node]
        assert (own["start_s"][1:] >= own["end_s"][:-1] - 1e-12).all()


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"kind": "power", "a": [3, 3]}, "iterations is missing"),
        (power(2, a=[3, 4]), "square"),
        (power(2, step=0.1), "step is for"),
        (power(10**6), "100,?000"),
        ({"kind": "matvec", "a": [3, 3], "iterations": 2}, "iterations is for"),
        ({"kind": "least_squares", "a": [5, 3], "b": [3], "iterations": 2}, r"b = \[m\]"),
        ({"kind": "least_squares", "a": [5, 3], "iterations": 99, "step": 1e4}, "diverges"),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_refusals(job, message):
    with pytest.raises(rackemu.InputError, match=message):
        rackemu.run(tables(SCHEMES[0], job=job, racks=1, workers=2))

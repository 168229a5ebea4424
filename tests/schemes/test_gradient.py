from itertools import combinations

import numpy as np
import pytest
from builders import experiment, tables

import rackemu
from rackemu.codes.gradient import CyclicCode

JOB = {"kind": "least_squares", "a": [120, 7], "iterations": 1}


def test_mean_rounds_are_the_reference_values():
    """Tandon's model with 12 workers, of which 2 may straggle. A share takes 1 s and an exponential 1 s."""
    schemes = [
        {"kind": "gradient", "tolerate": 2, "code": code, "name": code} for code in ("fractional", "cyclic")
    ]
    slowdown = {"dist": "exponential", "shift": 1, "mean": 1}
    job = JOB | {"work": "12 s", "arithmetic": "none"}
    found = tables({"kind": "gradient", "tolerate": 0}, *schemes, racks=3, job=job, trials=400)
    result = rackemu.run(found | {"stragglers": {"slowdown": slowdown}}, jobs=1)
    for scheme, mean_s, work in zip(result.schemes, (4.103, 5.083, 7.810), (1, 3, 3)):
        assert scheme.total_s.ci95[0] < mean_s < scheme.total_s.ci95[1]
        assert (scheme.redundancy, scheme.is_coded) == (work, work > 1)


def test_any_workers_but_two_give_the_sum():
    code, parts = CyclicCode(7, 2), np.random.default_rng(0).normal(size=(7, 3, 1))
    replies = np.array([np.tensordot(code.weights[at], parts[code.parts[at]], 1) for at in range(7)])
    for arrived in combinations(range(7), 5):
        recipe = code.recipe(arrived, 3)
        assert np.allclose(recipe.solve(replies[recipe.reads])[0], parts.sum(axis=0), rtol=1e-10)


@pytest.mark.parametrize(
    ("keys", "survives"),
    [
        ({"tolerate": 1}, True),
        ({"tolerate": 0}, False),
        ({"code": "cyclic", "tolerate": 3}, False),
        ({"code": "cyclic", "tolerate": 4}, True),
    ],
)
def test_it_survives_a_rack_when_it_says_so(keys, survives):
    for rack in range(4):
        found = experiment({"kind": "gradient"} | keys, job=JOB, fault=[{"kind": "crash", "rack": rack}])
        assert found.scenario.scheme[0].survives(found.plans[0], 1) == survives
        assert (found.trial(0, 0).run().failure is None) == survives


def test_it_is_for_least_squares_only():
    with pytest.raises(rackemu.InputError, match=r"needs job\.kind"):
        experiment({"kind": "gradient"})


def test_the_tuner_finds_that_one_round_beats_two_when_tasks_have_an_overhead():
    job = JOB | {"iterations": 3, "work": "1 ms", "task_overhead": "1 s"}
    tuning = rackemu.tune(tables(racks=2, workers=2, job=job), effort=0.02, jobs=1)
    best = tuning.result.best
    assert (best.is_coded, round(best.total_s.mean)) == (False, 3)


@pytest.mark.parametrize(
    ("rival", "is_noted"), [({"kind": "uncoded", "rounds": 2}, True), ({"kind": "uncoded"}, False)]
)
def test_a_code_that_alone_needs_one_round_is_noted(rival, is_noted):
    slow = {"slowdown": np.array([[100.0] + [1.0] * 15])}
    code = {"kind": "gradient", "name": "coded"}
    result = rackemu.run(tables(rival, code, job=JOB | {"work": "1 s"}, stragglers=slow))
    assert result.best.name == "coded"
    assert any("coded needs one round" in note for note in result.notes) is is_noted


@pytest.mark.parametrize("kind", ["uncoded", "replication", "speculative", "dynamic"])
@pytest.mark.parametrize(("shape", "rounds"), [([120, 8], 1), ([8, 200_000], 2)])
def test_with_no_code_an_iteration_is_one_round_unless_the_matrix_is_wide(kind, shape, rounds):
    """Four wide gradients would take the master 6.4 s to receive. The tall ones take it 0.3 ms."""
    job = JOB | {"a": shape, "iterations": 3, "task_overhead": "1 s", "preloaded": "a", "step": 1e-6}
    result = rackemu.run(tables({"kind": kind}, racks=2, workers=2, job=job, cluster__master_nic="1 MB/s"))
    assert result.scenario["scheme"][0]["rounds"] == rounds and result.best.max_error < 1e-9
    if rounds == 1:
        assert result.best.total_s.mean == pytest.approx(3, abs=0.01)


def test_the_default_tasks_do_not_flood_the_master_with_gradients():
    """A share takes 1 s. The master receives 16 gradients in 1.6 s, and more would take longer."""
    job = JOB | {"a": [9600, 125], "work": "16 s", "arithmetic": "none"}
    found = experiment({"kind": "dynamic", "rounds": 1}, job=job, cluster__master_nic="10 kB/s")
    assert found.scenario.scheme[0].tasks == 1


@pytest.mark.parametrize("scheme", [{"kind": "dynamic", "rounds": 2}, {"kind": "rateless", "redundancy": 2}])
def test_the_default_tasks_do_not_pad_the_short_round(scheme):
    """A^T has 64 rows, which are 4 for each of 16 workers. Both A and A^T are stored."""
    job = JOB | {"a": [25_600, 64], "work": "16 s", "arithmetic": "none"}
    stored = rackemu.run(tables(scheme, job=job)).best.storage
    assert stored == pytest.approx(2 * scheme.get("redundancy", 1), rel=0.02)


def test_work_stealing_moves_gradients_off_a_slow_worker():
    """16 tasks of 1 s. The three healthy workers take 6 s for them all, while a code does twice the work."""
    job, slow = JOB | {"a": [160, 7], "work": "16 s"}, {"slowdown": np.array([[100.0, 1, 1, 1]])}
    schemes = {"kind": "dynamic", "tasks": 4}, {"kind": "gradient"}
    stealing, coded = rackemu.run(tables(*schemes, racks=1, workers=4, job=job, stragglers=slow)).schemes
    assert 6 <= stealing.total_s.mean < coded.total_s.mean == pytest.approx(8)


@pytest.mark.parametrize(
    ("job", "keys", "message"),
    [(JOB, {"inner_parts": 2}, "needs rounds = 2"), ({"kind": "matvec", "a": [9, 9]}, {}, "rounds is for")],
)
def test_one_round_is_refused_where_it_means_nothing(job, keys, message):
    with pytest.raises(rackemu.InputError, match=message):
        experiment({"kind": "uncoded", "rounds": 1} | keys, job=job)

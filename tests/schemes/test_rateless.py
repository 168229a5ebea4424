import json

import numpy as np
import pytest
from builders import JITTER, MATMUL, MATVEC, delays, experiment, outcome, tables
from pytest import approx

import rackemu
from rackemu.codes.lt import LT, robust_soliton

JOB = {"kind": "matvec", "a": [8, 10], "preloaded": "all", "work": "8 s"}


@pytest.fixture(scope="module")
def codes(shared):
    return json.loads((shared / "reference" / "codes.json").read_text())


def test_a_slow_worker_s_finished_tasks_count(tmp_path):
    """Eight tasks of 1 s are needed. By 3 s the workers have done 3, 3, 2 and 0."""
    scheme = {"kind": "rateless", "tasks": 4, "redundancy": 2}
    got = outcome(scheme, racks=1, job=JOB, stragglers=delays(tmp_path, [0, 0, 0.5, 100]))
    assert (got.total_s, got.results_needed) == (3, 8) and got.error < 1e-12


def test_without_stragglers_nothing_is_decoded():
    got = outcome({"kind": "rateless", "tasks": 4}, racks=1, job=JOB, cluster__speed="1 kFLOP/s")
    assert (got.total_s, got.phases_s[4]) == (2, 0)


@pytest.mark.parametrize("job", [MATMUL, MATVEC], ids=["matmul", "matvec"])
@pytest.mark.parametrize("code", ["gaussian", "lt"])
def test_the_answer_is_numpy_s(job, code):
    scheme = {"kind": "rateless", "code": code, "tasks": 6, "redundancy": 3}
    run = experiment(scheme, job=job, stragglers=JITTER, cluster__speed="10 kFLOP/s")
    a, b = (run.programs[0].arithmetic.value(block, {}) for block in (0, 1))
    for number in range(5):
        trial = run.trial(0, number)
        trial.run()
        assert trial.answer == approx(a @ b.T, abs=1e-9)


def test_a_long_gaussian_code_is_cut_into_groups_that_each_survive_a_lost_rack():
    scheme, job = {"kind": "rateless", "tasks": 300, "redundancy": 1.5}, {"kind": "matvec", "a": [3200, 3]}
    got = outcome(scheme, job=job, fault=[{"kind": "crash", "rack": 1}], cluster__speed="1 kFLOP/s")
    assert got.failure is None and got.error < 1e-9


def test_an_lt_code_that_cannot_be_peeled_is_refused():
    with pytest.raises(rackemu.InputError, match="raise redundancy"):
        outcome({"kind": "rateless", "code": "lt", "tasks": 50, "redundancy": 1}, job=MATVEC)


def test_the_degrees_are_the_robust_soliton_s(codes):
    for row in (row for row in codes["lt"] if row["c"] == 0.03):
        chances = robust_soliton(row["m"])
        assert chances @ np.arange(1, row["m"] + 1) == approx(row["mean_degree"], rel=1e-6)


def test_least_variance_peeling_passes_the_check_at_10_000_blocks(codes):
    """Plain peeling's median error is nine times that of this, and one run in eight fails."""
    reference = next(row for row in codes["lt"] if (row["m"], row["c"]) == (10_000, 0.03))
    code, random, errors = LT(20_000, 10_000), np.random.default_rng(0), []
    data = random.standard_normal((10_000, 4))
    results = code.encode(data)
    for _ in range(9):
        decoder, order = code.decoder(), random.permutation(20_000).tolist()
        needed = next(count for count, index in enumerate(order, 1) if decoder.add(index))
        recipe = decoder.recipe(order[:needed], 4)
        errors.append(np.linalg.norm(recipe.solve(results[recipe.reads]) - data) / np.linalg.norm(data))
    assert max(errors) < 1e-9 and np.median(errors) < reference["error_plain_peeling"]["median"] / 2


def mallick(scheme, trials):
    """10,000 rows of 1 ms on 10 workers, each of which starts after Exp(1 s)."""
    job = {"kind": "matvec", "a": [10_000, 1], "preloaded": "all", "work": "10 s", "arithmetic": "none"}
    result = rackemu.run(
        tables(scheme, racks=10, workers=1, job=job, stragglers=JITTER), trials=trials, jobs=1
    )
    return np.array(result.best.samples_s)


def reference_s(codes, name, **parameters):
    row = next(
        row
        for row in codes["latency"]
        if row["name"] == name and parameters.items() <= row["parameters"].items()
    )
    return row["expected"] or row["monte_carlo"]


@pytest.mark.parametrize(
    ("scheme", "name", "parameters", "trials"),
    [
        ({"kind": "uncoded"}, "uncoded", {}, 2000),
        ({"kind": "replication"}, "replication", {}, 2000),
        ({"kind": "mds", "k": 8}, "mds", {"k": 8}, 2000),
        ({"kind": "mds", "k": 5}, "mds", {"k": 5}, 2000),
        ({"kind": "rateless", "redundancy": 1.25, "tasks": 125}, "subtask_mds", {"alpha": 1.25}, 200),
        ({"kind": "rateless", "redundancy": 2, "tasks": 200}, "subtask_mds", {"alpha": 2}, 200),
        ({"kind": "rateless", "code": "lt", "tasks": 2000}, "lt_fixed_threshold", {}, 20),
    ],
)
def test_mallick_s_means(codes, scheme, name, parameters, trials):
    totals_s = mallick(scheme, trials)
    error_s = totals_s.std() / np.sqrt(trials)
    assert totals_s.mean() == approx(reference_s(codes, name, **parameters), abs=3 * error_s)


@pytest.mark.parametrize("kind", ["dynamic", "rateless"])
def test_the_defaults_are_within_five_percent_of_ideal_balancing(codes, kind):
    assert mallick({"kind": kind}, 400).mean() == approx(reference_s(codes, "ideal"), rel=0.05)

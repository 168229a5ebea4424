"""Full, scaled and no arithmetic; measured speed; the result check; the memory limit."""

import gc
import weakref

import numpy as np
import pytest
from builders import JITTER, delays, experiment, outcome, tables

import rackemu
from rackemu.codes import mds
from rackemu.codes.check import Check, true_error
from rackemu.emulator import stopwatch

SCHEMES = [{"kind": "uncoded"}, {"kind": "mds", "k": 12}, {"kind": "hierarchical", "inner": 3, "outer": 3}]
STATED = {"cluster__speed": "1 MFLOP/s", "cluster__nic": "1 MB/s", "stragglers": JITTER, "trials": 3}


def test_the_three_kinds_of_arithmetic_keep_the_same_time():
    full, scaled, none = (
        rackemu.run(
            tables(*SCHEMES, **STATED, job={"a": [300, 200], "b": [300, 90], "arithmetic": kind})
        ).schemes
        for kind in ("full", "scaled", "none")
    )
    for with_full, with_scaled, without in zip(full, scaled, none):
        assert with_full.samples_s == with_scaled.samples_s == without.samples_s
        assert with_scaled.max_error < 1e-12 and without.max_error is None


def test_a_job_too_big_for_memory_is_refused_and_runs_scaled():
    job = {"a": [10**7, 10**6], "b": [10**7, 10**6]}
    with pytest.raises(rackemu.InputError, match=r'memory.*"scaled"'):
        rackemu.run(tables(*SCHEMES, job=job))
    assert rackemu.run(tables(*SCHEMES, job=job | {"arithmetic": "scaled"})).best.max_error < 1e-12


def test_a_measured_task_is_timed_once_and_recorded(monkeypatch):
    calls = []
    monkeypatch.setattr(stopwatch, "cpu_seconds", lambda call: calls.append(call().shape) or 0.25)
    scenario = tables({"kind": "uncoded"}, {"kind": "speculative"}, cluster__speed="measured", trials=3)
    result = rackemu.run(scenario)
    assert calls == [(10, 8), (37, 29)]  # one task, and the whole job on one node
    assert result.best.samples_s == [0.25] * 3
    assert {"call": "product 10x23x8", "flops": 3680, "seconds": 0.25} in result.measured["calls"]


def test_without_full_arithmetic_calibrated_rates_stand_in(monkeypatch):
    monkeypatch.setattr(stopwatch, "machine_rates", lambda: (1000.0, 1e9))
    result = rackemu.run(tables({"kind": "uncoded"}, cluster__speed="measured", job__arithmetic="none"))
    assert result.best.total_s.mean == pytest.approx(2 * 10 * 23 * 8 / 1000)
    assert result.measured["flops_per_s"] == 1000


@pytest.mark.parametrize("error", [1e-3, 1e-8, 1e-12])
def test_the_check_estimates_the_error(error):
    random = np.random.default_rng(1)
    left, right = random.standard_normal((2, 60, 30))
    claimed = left @ right.T
    claimed[7, 3] += error * np.linalg.norm(claimed)
    check = Check(left, right)
    assert check.passes(claimed, 4 * error) and not check.passes(claimed, error / 4)
    assert true_error(claimed, left @ right.T, np.linalg.norm(left @ right.T)) == pytest.approx(
        error, rel=0.01
    )


def test_a_failed_check_is_charged_and_the_collector_waits(monkeypatch, tmp_path):
    # The first parity barely depends on block 0, so solving from it magnifies rounding 1e12 times.
    monkeypatch.setattr(mds, "random_weights", lambda *_, **__: np.array([[1e-12, 1.0], [1.0, 2.0]]))
    settings = {"racks": 1, "job": {"kind": "matvec", "a": [100, 3], "preloaded": "all"}}
    settings |= {"cluster__master_speed": "200 FLOP/s", "stragglers": delays(tmp_path, [99, 1, 2, 2.5])}
    got = outcome({"kind": "mds", "k": 2}, **settings)
    assert got.first_decodable_s == 2 and got.error < 1e-12
    assert got.total_s == pytest.approx(2 + (200 + 2 / 3) / 200 + (400 + 4 / 3) / 200)

    got = outcome({"kind": "mds", "k": 2}, **settings, fault=[{"kind": "crash", "worker": [0, 3]}])
    assert got.total_s is None and "failed the result check" in got.failure


@pytest.mark.parametrize(
    "scheme", [*SCHEMES, {"kind": "polynomial", "k": 12}], ids=lambda scheme: scheme["kind"]
)
@pytest.mark.parametrize("case", ["zeros", "integers", "mixed units", "fortran float32"])
def test_awkward_matrices(tmp_path, scheme, case):
    random = np.random.default_rng(2)
    a, x = random.standard_normal((50, 9)), random.standard_normal(9)
    units = np.logspace(-12, 12, 9)
    a, x = {
        "zeros": (0 * a, x),
        "integers": (np.rint(9 * a).astype(np.int16), np.arange(9)),
        "mixed units": (a * units, x / units),
        "fortran float32": (np.asfortranarray(a, np.float32), x),
    }[case]
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "x.npy", x)
    job = {"kind": "matvec", "a": str(tmp_path / "a.npy"), "b": str(tmp_path / "x.npy")}
    answer = rackemu.run(tables(scheme, job=job, stragglers=JITTER)).answers[scheme["kind"]]
    assert answer.shape == (50,) and np.linalg.norm(answer - a @ x) <= 1e-9 * np.linalg.norm(a @ x)


def test_columns_in_different_units_do_not_blind_the_check():
    random, units = np.random.default_rng(3), np.logspace(-5, 5, 20)
    a, x = random.standard_normal((500, 20)) * units, random.standard_normal((1, 20)) / units
    assert not Check(a, x).passes(a @ x.T * (1 + 1e-9), 1e-10)


@pytest.mark.parametrize(
    "scheme", [*SCHEMES, {"kind": "polynomial", "k": 12}], ids=lambda scheme: scheme["kind"]
)
def test_a_product_that_cancels_to_nothing_still_completes(tmp_path, scheme):
    b = np.sort(np.random.default_rng(4).standard_normal((50_000, 4)), axis=0)
    np.save(tmp_path / "a.npy", np.ones((50_000, 4)))
    np.save(tmp_path / "b.npy", b - b.mean(axis=0))
    job = {"a": str(tmp_path / "a.npy"), "b": str(tmp_path / "b.npy")}
    answer = rackemu.run(tables(scheme, job=job, stragglers=JITTER)).answers[scheme["kind"]]
    assert np.abs(answer).max() < 1e-9  # of sums whose terms add up to 40,000 in size


def test_the_error_of_a_product_that_nearly_cancels_is_reported_as_it_is():
    """Terms of size 1 add up to 1e-7, so rounding of about 3e-14 is a relative error of about 3e-7."""
    a, b = np.random.default_rng(5).standard_normal((2, 1000, 12))
    basis = np.linalg.qr(a)[0]
    b = b - basis @ (basis.T @ b) + 1e-7 * np.linalg.pinv(a.T) @ np.ones((12, 12))
    result = rackemu.run(tables({"kind": "mds", "k": 12}, job={"a": a, "b": b}, stragglers=JITTER))
    error = np.linalg.norm(result.answers["mds"] - a.T @ b) / np.linalg.norm(a.T @ b)
    assert 1e-7 < error < 1e-6 and result.best.max_error == pytest.approx(error, rel=0.2)
    (note,) = (note for note in result.best.notes if "numpy's own product loses" in note)
    assert f"by {result.best.max_error:.0e}" in note


def test_only_the_products_that_a_decode_reads_are_computed_and_only_once(monkeypatch, tmp_path):
    from rackemu.codes import blocks

    products = []
    monkeypatch.setattr(blocks, "multiply", lambda left, right: products.append(1) or left @ right.T)
    run = experiment(
        {"kind": "mds", "k": 2}, racks=1, stragglers=delays(tmp_path, [9, 1, 2, 9], [9, 2, 1, 9])
    )
    assert [run.trial(0, number).run().total_s for number in (0, 1)] == [2, 2]
    assert len(products) == 2


@pytest.mark.parametrize(
    "scheme", [*SCHEMES, {"kind": "speculative"}, {"kind": "product", "n": 4, "k": 3, "decode": "workers"}]
)
def test_a_finished_trial_frees_its_matrices_without_the_garbage_collector(scheme):
    late = [{"kind": "crash", "rack": 0, "at": "1 h"}]
    gc.disable()
    try:
        run = experiment(scheme, **STATED, fault=late)
        trial = run.finished(0, 0)
        matrices = [weakref.ref(trial.answer), weakref.ref(run.programs[0].arithmetic.value(0, {}))]
        del run, trial
        assert [matrix() for matrix in matrices] == [None, None]
    finally:
        gc.enable()

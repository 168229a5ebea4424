import numpy as np
import pytest
from builders import JITTER, MATMUL, MATVEC, outcome, tables

import rackemu
from rackemu.codes import modular


def test_products_modulo_a_prime_are_exact_at_the_largest_residues():
    prime = modular.PRIMES[0]
    left = np.random.default_rng(0).choice([prime // 2, prime // 2 - 1], (3, 2345))
    expected = left.astype(object) @ left.T.astype(object) % prime
    assert (modular.matmul(left.astype(float), left.T.astype(float), prime) % prime == expected).all()


@pytest.mark.parametrize("value", [0, -1, 12345678901234567, -(2**90), 2**90 - 1])
def test_a_number_comes_back_from_its_residues(value):
    residues = [modular.centred(np.array([float(value % prime)]), prime) for prime in modular.PRIMES]
    assert modular.from_residues(residues)[0] == pytest.approx(value, rel=1e-15)


def test_the_papers_threshold_of_6561():
    job = {"a": [5, 81], "b": [5, 81], "preloaded": "all"}
    got = outcome(
        {"kind": "polynomial", "split": [81, 81]}, racks=100, workers=100, job=job, stragglers=JITTER
    )
    assert got.results_needed == 6561 and got.error < 1e-12


@pytest.mark.parametrize(
    ("keys", "flops", "size"), [({"primes": 4}, 4, 2), ({"primes": 4, "cost": "ideal"}, 1, 1), ({}, 1, 1)]
)
def test_the_extra_work_and_bytes_are_charged(keys, flops, size):
    job = {"a": [10, 20], "b": [10, 30], "preloaded": "all"}
    got = outcome(
        {"kind": "polynomial", "split": [2, 2]} | keys, racks=1, job=job, cluster__speed="1 kFLOP/s"
    )
    assert got.phases_s[2] == pytest.approx(flops * 2 * 10 * 10 * 15 / 1000)
    assert got.cross_rack_bytes == pytest.approx(size * 4 * 10 * 15 * 8)
    assert got.error < 1e-12


@pytest.mark.parametrize("job", [MATMUL, MATVEC], ids=["matmul", "matvec"])
@pytest.mark.parametrize(("workers", "k", "primes"), [(4, 12, None), (9, 24, 4)])
def test_floating_point_is_used_where_it_passes_the_check(job, workers, k, primes):
    scenario = tables({"kind": "polynomial", "k": k}, workers=workers, job=job, stragglers=JITTER)
    result = rackemu.run(scenario, trials=30)
    assert result.scenario["scheme"][0].get("primes") == primes
    assert (result.best.completed, result.best.results_needed) == (30, k) and result.best.max_error < 1e-9

"""The engine against the papers' exact means, peeling counts and sizes."""

import json

import numpy as np
import pytest
from builders import JITTER, tables

import rackemu

TIMING = {"kind": "matvec", "a": [10_000, 1], "preloaded": "all", "arithmetic": "none"}


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference" / "papers.json").read_text())


def hierarchical(groups, k2, mu1=10, mu2=1, **settings):
    sizes, inner = map(list, zip(*groups))
    stragglers = {
        "delay": {"dist": "exponential", "mean": f"{1 / mu1} s"},
        "uplink_delay": {"dist": "exponential", "mean": f"{1 / mu2} s"},
    }
    scheme = {"kind": "hierarchical", "inner": inner, "outer": k2}
    return rackemu.run(
        tables(scheme, racks=len(sizes), workers=sizes, stragglers=stragglers, **settings)
    ).schemes[0]


@pytest.mark.parametrize(
    ("family", "index"),
    [("toy", 1), ("fig6a", 2), ("heterogeneous", 1), ("theorem2_not_a_bound", 1), ("edge", 0)],
)
def test_the_mean_is_the_exact_expected_time(reference, family, index):
    case = reference["hierarchical"]["cases"][family][index]
    groups = case.get("groups") or [(case["n1"], case["k1"])] * case["n2"]
    result = hierarchical(groups, case["k2"], case["mu1"], case["mu2"], job=TIMING, trials=400)
    assert abs(result.total_s.mean - case["expected_time"]) <= 4 * np.std(result.samples_s) / 400**0.5


@pytest.mark.parametrize(("index", "trials"), [(0, 3), (1, 3), (2, 3), (4, 300), (5, 1000)])
def test_peeling_needs_as_many_results_as_the_reference(reference, index, trials):
    case = reference["product"]["peeling"]["cases"][index]
    scheme = {"kind": "product", **{key: case[key] for key in "nkd"}}
    scenario = tables(scheme, racks=case["n"], workers=case["N"] // case["n"], job=TIMING, stragglers=JITTER)
    needed = rackemu.run(scenario, trials=trials).schemes[0].results_needed
    assert abs(needed - case["mean"]) <= 4 * (case["std"] ** 2 / trials + case["mean_se"] ** 2) ** 0.5


def test_the_hierarchical_papers_size_with_real_arithmetic():
    result = hierarchical([(800, 400)] * 40, 20, job={"kind": "matvec", "a": [16_001, 4]})
    assert result.completed == 1 and 0 < result.max_error < 1e-9


@pytest.mark.parametrize(("n", "k", "d"), [(10, 9, 4), (100, 81, 2), (22, 19, 3)])
def test_the_product_papers_sizes_with_real_arithmetic(n, k, d):
    job = {"a": [6, 2 * k ** ((d + 1) // 2)], "b": [6, 2 * k ** (d // 2)], "preloaded": "all"}
    scheme = {"kind": "product", "n": n, "k": k, "d": d}
    result = rackemu.run(tables(scheme, racks=n, workers=n ** (d - 1), job=job, stragglers=JITTER)).schemes[0]
    assert result.completed == 1 and 0 < result.max_error < 1e-9
    if d == 3:  # the first decodable set is too inaccurate
        assert result.total_s.mean > result.first_decodable_s


def test_256_real_workers_with_full_arithmetic(shared, tmp_path):
    random = np.random.default_rng(5)
    a, b = random.standard_normal((50, 250)), random.standard_normal((50, 211))
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    scenario = tables(
        {"kind": "uncoded"},
        {"kind": "hierarchical", "inner": 13, "outer": 14},
        {"kind": "product", "n": 16, "k": 14, "d": 2},
        racks=16,
        workers=16,
        trials=None,
        job={"a": str(tmp_path / "a.npy"), "b": str(tmp_path / "b.npy"), "work": "256 s"},
        stragglers={
            "slowdown": {
                "trace": str(shared / "traces/lambda_rounds/cnn_256x10_load0.csv"),
                "sample": "rounds",
            }
        },
    )
    result = rackemu.run(scenario)
    for scheme in result.schemes:
        assert scheme.completed == scheme.trials == 10 and scheme.max_error < 1e-9
        assert np.linalg.norm(result.answers[scheme.name] - a.T @ b) < 1e-9 * np.linalg.norm(a.T @ b)
    # The slowest call over the median, on a task of 16 x 14 entries where 250 x 211 take 256 s.
    assert result["uncoded"].total_s.max == pytest.approx(
        38.201891 / 1.012512 * 256 * 16 * 14 / (250 * 211), rel=1e-5
    )

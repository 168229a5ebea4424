"""Each scheme decodes up to its tolerance, and past it says who lacks what."""

import numpy as np
import pytest
from builders import JITTER, MATMUL, MATVEC, experiment

PRODUCT = {"kind": "product", "n": 6, "k": 5, "d": 2}
# On 6 racks of 6: the scheme, the lost workers and the lost racks that it always survives.
TOLERANCES = {
    "replication": ({"kind": "replication", "copies": 3}, 2, 2),
    "speculative": ({"kind": "speculative"}, 35, 5),
    "speculative, in waves": ({"kind": "speculative", "tasks": 3}, 35, 5),
    "dynamic": ({"kind": "dynamic", "tasks": 3}, 35, 5),
    "rateless": ({"kind": "rateless", "tasks": 3, "split": [36, 1], "redundancy": 1.5}, 12, 2),
    "mds": ({"kind": "mds", "k": 24}, 12, 2),
    "polynomial": ({"kind": "polynomial", "k": 24}, 12, 2),
    "hierarchical": ({"kind": "hierarchical", "inner": 4, "outer": 4}, 3 * 3 - 1, 2),
    "product": (PRODUCT, 2 * 2 - 1, 1),
    "product, uneven": (PRODUCT | {"n": [3, 4, 3], "k": [2, 2, 2], "d": 3}, 2 * 3 * 2 - 1, 1),
    "masterless": (PRODUCT | {"k": 4, "encode": "workers", "decode": "workers"}, 3 * 3 - 1, 1),
}


def lose(scheme, job, seed=0, at_s=0, **victims):
    fault = [{"kind": "crash", "at": f"{at_s} s", **victims}]
    links = {"cluster__nic": "10 kB/s", "stragglers": JITTER}
    run = experiment(scheme, racks=6, workers=6, job=job, fault=fault, seed=seed, **links)
    trial = run.trial(0, 0)
    a, b = (run.programs[0].arithmetic.value(block, {}) for block in (0, 1))
    return trial.run(), trial.answer, a @ b.T


@pytest.mark.parametrize("job", [MATMUL, MATVEC], ids=["matmul", "matvec"])
@pytest.mark.parametrize("name", TOLERANCES)
def test_losses_within_the_tolerance(name, job):
    scheme, workers, racks = TOLERANCES[name]
    random = np.random.default_rng(0)
    for seed, at_s in enumerate([0, 0.5, 2, 4]):
        for victims in (
            {"worker": random.permutation(36)[:workers].tolist()},
            {"rack": random.permutation(6)[:racks].tolist()},
        ):
            outcome, answer, expected = lose(scheme, job, seed, at_s, **victims)
            assert outcome.failure is None, victims
            assert np.linalg.norm(answer - expected) < 1e-9 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("name", "victims", "failure"),
    [
        ("replication", {"rack": [0, 2, 4]}, "master lacks 6 results (it has 6)"),
        ("speculative", {"rack": "each"}, "master lacks 36 results (it has 0)"),
        ("dynamic", {"rack": "each"}, "master lacks 108 results (it has 0)"),
        ("rateless", {"rack": [1, 2, 3]}, "master lacks 18 results (it has 54)"),
        ("mds", {"worker": list(range(13))}, "master lacks 1 result (it has 23)"),
        ("polynomial", {"rack": [1, 2, 3]}, "master lacks 6 results (it has 18)"),
        ("product", {"rack": [0, 1]}, "master lacks 5 results (it has 24)"),
        ("masterless", {"rack": [0, 1, 2, 3]}, "data blocks that the workers could not peel"),
        (
            "hierarchical",
            {"rack": [0, 4, 5], "worker": [1, 2, 3]},
            "master lacks 1 result (it has 3); submaster 0 lacks 1 result (it has 3); submaster 4 lacks 1",
        ),
    ],
)
def test_losses_past_the_tolerance(name, victims, failure):
    outcome, answer, _ = lose(TOLERANCES[name][0], MATMUL, **victims)
    assert outcome.total_s is None and answer is None and failure in outcome.failure

import numpy as np
import pytest
from builders import experiment

from rackemu.tuning.screen import Screen, without_luck

JOB = {"kind": "matvec", "a": [27720, 2], "work": "1 s", "preloaded": "all", "arithmetic": "none"}
STRAGGLERS = {"slowdown": {"dist": "pareto", "shape": 2}, "delay": {"dist": "exponential", "mean": "20 ms"}}


def screened(scheme, **settings):
    run = experiment(scheme, job=JOB, job__task_overhead="1 ms", **{"stragglers": STRAGGLERS} | settings)
    return run, Screen(run).compute_s(run, 0)


@pytest.mark.parametrize(
    "scheme",
    [
        {"kind": "uncoded"},
        {"kind": "replication"},
        {"kind": "mds", "k": 11},
        {"kind": "polynomial", "k": 11},
        {"kind": "hierarchical", "inner": [2, 3, 3, 4], "outer": 3},
        {"kind": "product", "n": [4, 4], "k": [3, 2]},
        {"kind": "rateless", "tasks": 4, "redundancy": 1.5},
    ],
    ids=lambda scheme: scheme["kind"],
)
def test_with_free_links_it_is_what_the_emulator_finds(scheme):
    run, compute_s = screened(scheme)
    assert len(compute_s) == 4000
    assert compute_s[:8] == pytest.approx([run.finished(0, trial).run().total_s for trial in range(8)])


def test_what_does_not_follow_from_one_draw_is_not_screened():
    redrawn = {"slowdown": STRAGGLERS["slowdown"] | {"lasts": "10 ms"}}
    assert screened({"kind": "dynamic"})[1] is screened({"kind": "uncoded"}, stragglers=redrawn)[1] is None


def test_the_rare_draw_that_no_trial_met_is_counted():
    """Each trial is its compute time and 10 s. The draws average 3 s."""
    assert without_luck(np.array([11.0, 11.0]), np.array([1.0, 1.0, 1.0, 9.0])).mean() == 13

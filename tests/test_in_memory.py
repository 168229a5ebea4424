import json
import pickle
import tracemalloc

import numpy as np
import pytest
from builders import JITTER, experiment, tables

import rackemu
from rackemu.runs.parallel.pool import WorkerPool
from rackemu.runs.running import as_scenario
from rackemu.scenario import load_scenario, save_scenario
from rackemu.sweeps.grid import grid_of
from rackemu.sweeps.sweeper import run_grid

MDS, UNCODED = {"kind": "mds", "k": 12}, {"kind": "uncoded"}
A, B = np.random.default_rng(0).normal(size=(2, 300, 24))


def test_arrays_are_multiplied_and_saved_by_name(tmp_path):
    result = rackemu.run(tables(MDS, stragglers=JITTER), {"job.a": A, "job.b": B.astype(int)}, jobs=1)
    assert result.answers["mds"] == pytest.approx(A.T @ B.astype(int))
    assert json.loads(json.dumps(result.to_json()))["scenario"]["job"]["a"].startswith(
        "<array 300 x 24 float64 "
    )
    result.save(tmp_path / "run")
    loaded = rackemu.load(tmp_path / "run")
    assert loaded.scenario == result.scenario
    assert np.array_equal(rackemu.run(result.scenario, jobs=1).answers["mds"], result.answers["mds"])
    with pytest.raises(rackemu.InputError, match=r"job\.a = .*give the array again"):
        rackemu.run(loaded.scenario)


def test_a_large_array_is_neither_read_nor_copied_on_the_way_in():
    vast = np.broadcast_to(1.0, (10**6, 10**6))
    assert as_scenario(tables(MDS), {"job.a": vast, "job.b": vast}).job.depth == 10**6


def test_an_array_of_float_rows_is_used_in_place():
    a, scenario = np.ones((2000, 1000)), tables(UNCODED, job={"kind": "matvec", "a": [16, 16]})
    rackemu.run(scenario, jobs=1)  # so that imports do not count
    tracemalloc.start()
    rackemu.run(scenario, {"job.a": a}, jobs=1)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < a.nbytes / 4 and a.flags.writeable


def test_a_trial_is_not_run_again_on_a_changed_array():
    a = A.copy()
    result = rackemu.run(tables(MDS, job={"kind": "matvec", "a": a}), jobs=1)
    a *= 2
    with pytest.raises(rackemu.InputError, match=r"job\.a has changed"):
        result.timeline("mds")


@pytest.mark.parametrize(("arithmetic", "copies"), [("full", 1), ("scaled", 0)])
def test_another_process_gets_the_entries_once_and_only_if_it_needs_them(arithmetic, copies):
    run = experiment(MDS, job={"a": A, "b": B, "arithmetic": arithmetic})
    sent = pickle.dumps(run)
    assert len(sent) // (A.nbytes + B.nbytes) == copies
    there = pickle.loads(sent)
    assert there.scenario.tables() == run.scenario.tables()
    assert np.array_equal(there.finished(0, 0).answer, run.finished(0, 0).answer)
    assert len(pickle.dumps(run.scenario.tables())) < A.nbytes / 10


def test_a_sweep_reuses_points_only_for_the_same_contents(tmp_path):
    a, samples = A.copy(), np.linspace(1, 2, 200)

    def reused(a):
        scenario = tables(MDS, job={"a": a, "b": B}, stragglers={"delay": samples})
        return run_grid(grid_of(scenario, {"seed": [1]}, {}), WorkerPool(jobs=1), tmp_path / "points").reused

    assert (reused(a), reused(np.asfortranarray(a))) == (0, 1)
    a[150, 12] += 1
    assert reused(a) == 0
    samples[100] = 5
    assert reused(a) == 0


def test_arrays_can_be_swept():
    values = {"job.a": [A, A[:, :12]], "stragglers.delay": [np.full(3, 2.0)]}
    swept = rackemu.sweep(tables(UNCODED, job={"b": B}), values, jobs=1)
    assert [point.result.best.total_s.mean for point in swept.points] == [2, 2]
    assert json.loads(json.dumps(swept.to_json()))["points"][1]["settings"]["job.a"].startswith(
        "<array 300 x 12"
    )


def test_the_polynomial_code_takes_an_array_for_data_that_may_cancel():
    scenario = as_scenario(tables({"kind": "polynomial", "k": 4}, job={"a": A, "b": [300, 5]}))
    assert scenario.scheme[0].primes == 5


def test_a_written_scenario_loads_without_the_arrays(tmp_path):
    stragglers = {"delay": np.arange(200.0), "uplink_delay": np.arange(30_000.0)}
    save_scenario(
        as_scenario(tables(MDS, job={"a": A, "b": B}, stragglers=stragglers)), tmp_path / "s.toml", ""
    )
    loaded = load_scenario(tmp_path / "s.toml")
    assert loaded.job.a == (300, 24) and "# job.a was an array" in (tmp_path / "s.toml").read_text()
    delays_s, uplinks_s = (held.array for held in loaded.stragglers.arrays)
    assert delays_s.tolist() == list(range(200)) and uplinks_s.tolist() == list(range(1, 30_000, 3))


def test_samples_are_drawn_at_random():
    sampler = experiment(UNCODED, workers=250, stragglers={"delay": np.array([0, 0, 0, 4])}).samplers[0]
    delays_s = sampler.conditions(0).start_delay_s
    assert set(delays_s) == {0, 4} and delays_s.mean() == pytest.approx(1, abs=0.17)  # three standard errors


@pytest.mark.parametrize(
    ("delay", "totals_s"),
    [
        (np.array([[1, 2, 3, 4], [8, 7, 6, 5]]), [3, 7]),
        (np.array([[1, 2, 3, 4], [8, 7, 6, 5]], "timedelta64[ms]"), [0.003, 0.007]),
        ({"samples": [[1, 2], [4, 3]], "per": "rack"}, [2, 4]),
    ],
)
def test_rows_of_samples_are_replayed(delay, totals_s):
    scenario = tables({"kind": "mds", "k": 3}, racks=2, workers=2, trials=None, stragglers={"delay": delay})
    assert rackemu.run(scenario, jobs=1).best.samples_s == pytest.approx(totals_s)


@pytest.mark.parametrize(
    ("key", "array", "message"),
    [
        ("job.a", A + 0j, "^job.a: expected a real matrix or vector, but it holds complex128"),
        ("job.a", A[None], r"of shape \(1, 300, 24\)"),
        ("job.a", A * np.nan, "job.a holds nan"),
        ("job.a", np.ma.masked_less(A, 0), "masked"),
        ("job.a", A.T, "the same s"),
        ("stragglers.slowdown", np.array([1, 0]), "above zero and finite, but it holds 0"),
        ("stragglers.delay", np.array([1, np.nan]), "holds nan"),
        ("stragglers.delay", np.array([]), "array of seconds"),
        ("stragglers.delay", np.ones((2, 3)), "3 columns, but a trial takes 16"),
        ("stragglers.delay", {"samples": [[1], [1, 2]]}, "differ in length"),
        ("stragglers.delay", {"samples": [2, 3], "lasts": "1 s"}, "every worker would stall"),
    ],
)
def test_bad_arrays_are_refused(key, array, message):
    with pytest.raises(rackemu.InputError, match=message):
        rackemu.run(tables(MDS, job={"a": A, "b": B}), {key: array}, jobs=1)

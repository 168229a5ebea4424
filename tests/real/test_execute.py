import json

import numpy as np
import pytest
import tomli_w
from builders import MATVEC, delays, tables

import rackemu
from rackemu.traces.hints import Hints
from rackemu.traces.reading import read_trace

UNCODED, MDS = {"kind": "uncoded"}, {"kind": "mds", "k": 4}


@pytest.fixture
def scenario(tmp_path):
    def write(*schemes, **settings):
        path = tmp_path / "scenario.toml"
        path.write_text(tomli_w.dumps(tables(*schemes, **{"racks": 2, "workers": 3} | settings)))
        return path

    return write


def test_injected_stragglers_give_a_result_that_every_view_opens(dask, cli, scenario, tmp_path):
    np.save(tmp_path / "a.npy", a := np.arange(60.0).reshape(12, 5))
    np.save(tmp_path / "x.npy", x := np.arange(5.0))
    stragglers = delays(tmp_path, [0.01, 0.02, 0.4, 0.03, 0.04, 0.05], [0.3, 0.02, 0.01, 0.03, 0.06, 0.05])
    job = {"kind": "matvec", "a": "a.npy", "b": "x.npy", "preloaded": "a"}
    path, run, trace = (
        scenario(UNCODED, MDS, job=job, trials=2, stragglers=stragglers),
        tmp_path / "run",
        tmp_path / "t.csv",
    )
    words = "--inject", "--json", "--save", run, "--save-trace", trace
    status, out, _ = cli("execute", path, "--scheduler", dask.address, *words)
    uncoded, mds = json.loads(out)["schemes"]
    assert status == 0
    assert (uncoded["predicted_s"], mds["predicted_s"]) == pytest.approx((0.35, 0.045))
    # Sleeping never ends early, however busy the machine is.
    assert np.greater_equal([*uncoded["samples_s"], *mds["samples_s"]], [0.4, 0.3, 0.04, 0.05]).all()
    assert sum(mds["phases_s"].values()) == pytest.approx(mds["total_s"]["mean"]) and mds["max_error"] < 1e-9
    assert np.allclose(rackemu.load(run).answers["mds"], a @ x)
    assert "real / predicted" in cli("view", run)[1]
    assert cli("export", run, "--html", tmp_path / "r.html", "--perfetto", tmp_path / "p.json")[0] == 0
    assert "predicted" in (tmp_path / "r.html").read_text()
    assert json.loads(cli("trace", trace, "--json")[1]) and read_trace(trace, Hints())
    assert cli("replay", trace, "--group", "uncoded", "--trials", 2)[0] == 0


def test_an_injected_crash_fails_only_the_scheme_that_cannot_bear_it(dask, cli, scenario):
    path = scenario(UNCODED, MDS, {"kind": "dynamic"}, job=MATVEC, fault=[{"kind": "crash", "worker": 5}])
    _, out, _ = cli("execute", path, "--scheduler", dask.address, "--inject", "--json")
    assert [scheme["completed"] for scheme in json.loads(out)["schemes"]] == [0, 1, 1]
    _, out, _ = cli("execute", path, "--scheduler", dask.address, "--live")
    assert "--inject adds them" in " ".join(out.split()) and "did not complete" not in out


def test_every_code_decodes_around_a_slow_worker(dask, cli, scenario, tmp_path):
    product = {"kind": "product", "n": [2, 3], "k": [2, 2]}
    schemes = [
        MDS,
        {"kind": "polynomial", "k": 4},
        {"kind": "matdot", "parts": 3},
        {"kind": "hierarchical", "inner": 2, "outer": 2},
        {"kind": "rateless", "tasks": 4, "split": [6, 1]},
        product,
        product | {"decode": "workers", "name": "masterless"},
        {"kind": "dynamic"},
        {"kind": "speculative", "min_runtime": "0 s"},
    ]
    np.save(tmp_path / "a.npy", a := np.random.default_rng(0).random((9, 25)))
    job = {"a": "a.npy", "b": "a.npy", "work": "6 ms"}
    path = scenario(*schemes, job=job, stragglers=delays(tmp_path, [3600, 0, 0, 0, 0, 0]))
    assert cli("execute", path, "--scheduler", dask.address, "--inject", "--save", tmp_path / "run")[0] == 0
    answers = rackemu.load(tmp_path / "run").answers
    assert len(answers) == 9 and all(np.allclose(answer, a.T @ a, rtol=1e-9) for answer in answers.values())


@pytest.mark.parametrize(("kind", "preloaded"), [("power", "a"), ("least_squares", "none")])
def test_iterations_are_numpys(dask, cli, scenario, tmp_path, kind, preloaded):
    a, b = np.random.default_rng(0).random((20, 20)), np.arange(20.0)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    x = b if kind == "power" else np.zeros(20)
    for _ in range(4):
        x = a @ x / np.linalg.norm(a @ x) if kind == "power" else x - 0.01 * a.T @ (a @ x - b)
    job = {"kind": kind, "a": "a.npy", "b": "b.npy", "iterations": 4, "preloaded": preloaded, "work": "6 ms"}
    schemes = [MDS, {"kind": "hierarchical", "inner": 2, "outer": 2}, {"kind": "dynamic", "tasks": 2}]
    if kind == "least_squares":
        job["step"] = 0.01
        schemes += [{"kind": "gradient"}, {"kind": "gradient", "code": "cyclic", "name": "cyclic"}]
    path = scenario(*schemes, job=job, trials=2, stragglers=delays(tmp_path, [3600, 0, 0, 0, 0, 0]))
    assert cli("execute", path, "--scheduler", dask.address, "--inject", "--save", tmp_path / "run")[0] == 0
    result = rackemu.load(tmp_path / "run")
    for scheme in result.schemes:
        assert np.allclose(result.answers[scheme.name], x, rtol=1e-9) and scheme.completed == 2
        assert scheme.iteration_s > 0 and scheme.max_error < 1e-9


def test_a_local_cluster_plays_the_scenario(cli, scenario):
    status, out, _ = cli("execute", scenario(UNCODED, racks=1, workers=1), "--json")
    assert status == 0 and json.loads(out)["execution"] == {"dask_workers": 3, "local": True, "inject": False}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"workers": 4}, "the scenario has 8 workers, but Dask has 6"),
        ({"cluster__multicast": "switch"}, '"switch" needs switch hardware'),
        (
            {"job": {"a": [10**6, 10**6], "b": [10**6, 9], "arithmetic": "scaled"}},
            "multiplies the full matrices",
        ),
    ],
)
def test_refusals(dask, cli, scenario, settings, message):
    status, _, error = cli("execute", scenario(UNCODED, **settings), "--scheduler", dask.address)
    assert status == 2 and message in error


def test_a_calibrated_scenario_runs(dask, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("rackemu.executor.gauges._LONG_ENOUGH_S", 0.02)
    path = tmp_path / "ours.toml"
    status, out, _ = cli("calibrate", "--scheduler", dask.address, "--racks", 2, "--save-scenario", path)
    scenario = rackemu.load_scenario(path, {"job.a": [20, 20], "job.b": [20, 20]})
    assert status == 0 and "uplink" in out and scenario.racks.rack_sizes == (3, 3)
    assert (
        np.isfinite([*scenario.racks.capacities, *scenario.racks.speeds]).all() and scenario.job.task_overhead
    )
    assert rackemu.run(scenario, trials=1).best.completed == 1
    assert "do not fit the 6 Dask workers" in cli("calibrate", "--scheduler", dask.address, "--racks", 7)[2]

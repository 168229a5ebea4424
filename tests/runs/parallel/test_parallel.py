"""The same numbers here, in local processes and on a Dask cluster that the test starts on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from builders import JITTER, delays, tables

import rackemu
from rackemu.codes import blocks
from rackemu.runs.experiment import Experiment
from rackemu.runs.parallel import batches, executors
from rackemu.runs.parallel import pool as pools
from rackemu.runs.parallel.pool import Call, SharedInput, WorkerPool
from rackemu.runs.running import run_experiment
from rackemu.scenario import parse_scenario

SCENARIOS = Path(__file__).parents[3] / "scenarios"
SCHEMES = {"kind": "speculative"}, {"kind": "product", "n": 4, "k": 3}


@pytest.fixture(scope="module")
def pair():
    with WorkerPool(jobs=2) as pool:
        pool.takes(0)
        yield pool


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A scheduler's address, and its two workers' processes."""
    distributed = pytest.importorskip("distributed")
    folder, processes = tmp_path_factory.mktemp("dask"), []

    def start(module, *words):
        words = [*words, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.{module}", *words, "--scheduler-file", "dask.json"]
        processes.append(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("dask_scheduler", "--port", "0")
        for threads in "12":
            start("dask_worker", "--no-nanny", "--nthreads", threads, "--local-directory", ".")
        with distributed.Client(scheduler_file=folder / "dask.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_two_jobs_give_the_serial_result_and_answers(pair):
    scenario = tables(*SCHEMES, stragglers=JITTER, trials="mean within 6%", cluster__nic="1 Mbit/s")
    serial = rackemu.run(scenario, jobs=1)
    shared = run_experiment(Experiment(parse_scenario(scenario)), pair)
    assert shared.to_json() == serial.to_json() and serial.schemes[0].trials > 50
    assert np.array_equal(shared.answers["product"], serial.answers["product"])


def test_a_killed_process_loses_no_trial():
    scenario, killed = tables(*SCHEMES, stragglers=JITTER, trials=60), []

    def kill_one(done, _):
        if done > 5 and not killed:
            killed.append(next(pool.completed([Call(0, SharedInput(0), lambda _: os.getpid())]))[1])
            psutil.Process(killed[0]).kill()

    with WorkerPool(2) as pool:
        shared = run_experiment(Experiment(parse_scenario(scenario)), pool, kill_one)
        assert killed and shared.to_json() == rackemu.run(scenario, jobs=1).to_json()
        with pytest.raises(rackemu.InputError, match="killed 3 times"):
            list(pool.completed([Call(0, SharedInput(1), os._exit)]))


def test_tasks_leave_this_process_unless_they_would_not_fit(pair):
    def pid(memory_bytes):
        return next(pair.completed([Call(0, SharedInput(0, memory_bytes), lambda _: os.getpid())]))[1]

    assert pid(0) != os.getpid() == pid(1e18)


def test_measured_timings_are_taken_once_and_shared(pair):
    scenario = parse_scenario(tables(*SCHEMES, trials=8, cluster__speed="measured"))
    experiment = Experiment(scenario)
    shared = run_experiment(experiment, pair)
    assert len(set(shared["speculative"].samples_s)) == 1 and shared.measured["calls"]
    assert run_experiment(Experiment(scenario, experiment.stopwatch), WorkerPool(1)) == shared


@pytest.mark.parametrize(("memory_bytes", "processes"), [(0, [16]), (2e9, [3]), (5e9, [])])
def test_those_that_fit_start_after_a_second_of_work_here(monkeypatch, memory_bytes, processes):
    monkeypatch.setattr(pools, "available_bytes", lambda: 10e9)
    monkeypatch.setattr(pools, "_timed", lambda function, value: (function(value), 0.6))
    monkeypatch.setattr(WorkerPool, "jobs_wanted", 16)
    started, pool = [], WorkerPool()
    monkeypatch.setattr(executors, "LocalExecutor", started.append)
    assert len(list(pool.completed([Call(0, SharedInput(0, memory_bytes), abs)] * 2))) == 2 and not started
    pool.takes(memory_bytes)
    assert started == processes


def test_a_process_computes_all_its_products_before_its_first_trial(monkeypatch):
    """loky would replace a process whose memory grew later, and the products would be lost with it."""
    products = []
    monkeypatch.setattr(blocks, "multiply", lambda left, right: products.append(1) or left @ right.T)
    run = Experiment(parse_scenario(tables({"kind": "mds", "k": 3}, stragglers=JITTER)))
    for number in (0, 1):
        batches._run_batch(0, range(number, number + 1), False, True, run)
        assert len(products) == 16


def test_ctrl_c_keeps_the_first_trials(pair):
    def interrupt(done, _):
        if done >= 5:
            raise KeyboardInterrupt

    scenario = tables(*SCHEMES, stragglers=JITTER, trials=10_000)
    cut = run_experiment(Experiment(parse_scenario(scenario)), pair, interrupt)
    assert cut.interrupted and 5 <= cut.schemes[0].trials < 10_000
    assert cut.schemes == rackemu.run(scenario, trials=cut.schemes[0].trials, jobs=1).schemes


def test_bad_options(cli, monkeypatch):
    monkeypatch.setattr("rackemu.executor.clients.CONNECT_S", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        for options, message in [
            (["--jobs", 0], "jobs = 0"),
            (["--jobs", 2, "--scheduler", address], "not both"),
            (["--scheduler", address], "Dask"),
        ]:
            status, _, err = cli("run", SCENARIOS / "sweep.toml", *options)
            assert status == 2 and message in err


@pytest.mark.parametrize("words", [["run", "--scheduler", "tcp://127.0.0.1:1"], ["execute"]])
def test_without_dask_it_says_how_to_install_it(words):
    program = (
        "import sys; sys.modules['distributed'] = None; from rackemu.cli import script; sys.exit(script())"
    )
    command = [sys.executable, "-c", program, *words, SCENARIOS / "sweep.toml"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 2 and "[dask]" in ended.stderr and "Traceback" not in ended.stderr


def test_on_dask(dask, tmp_path, cli):
    """One test, because its last step costs the cluster a worker."""
    address, workers = dask
    words = "sweep", SCENARIOS / "sweep.toml", "--json", "--trials", 3
    assert cli(*words, "--scheduler", address)[1] == cli(*words, "--jobs", 1)[1]

    trace = tmp_path / "dask.csv"
    out = cli("record", trace, "--scheduler", address, "--rounds", 2, "--shape", 50, "--json")[1]
    assert (json.loads(out)["workers"], json.loads(out)["tasks"]) == (2, 4)

    # Every kind of file that a scenario can name, and all of them gone before a worker could read them.
    folder, random = tmp_path / "inputs", np.random.default_rng(0)
    folder.mkdir()
    np.save(folder / "a.npy", a := random.standard_normal((400, 30)))
    np.save(folder / "x.npy", x := random.standard_normal(30))
    (folder / "mine.py").write_text(
        "from rackemu.schemes.uncoded import Uncoded\nclass Mine(Uncoded):\n    kind: str = 'mine'\n"
    )
    scenario = {
        "trials": 60,
        "cluster": {"topology": shutil.copy(SCENARIOS / "leaf-spine.json", folder), "speed": "1 GFLOP/s"},
        "job": {"kind": "matvec", "a": str(folder / "a.npy"), "b": str(folder / "x.npy")},
        "stragglers": delays(folder, *random.exponential(size=(60, 5)).tolist()),
        "scheme": [{"file": str(folder / "mine.py")}, {"kind": "mds", "k": 3}],
    }
    scenario["cluster"]["nic"] = "1 Gbit/s"
    serial, experiment = rackemu.run(scenario, jobs=1), Experiment(parse_scenario(scenario))
    experiment.finished(0, 0)
    shutil.rmtree(folder)

    def kill_a_worker(done, total):
        if 4 <= done < total and workers[0].poll() is None:
            workers[0].kill()
            time.sleep(0.05)

    with WorkerPool(scheduler=address) as pool:
        remote = run_experiment(experiment, pool, kill_a_worker)
    assert workers[0].poll() is not None
    assert remote.to_json() == serial.to_json()
    assert remote.answers["mds"] == pytest.approx(a @ x)

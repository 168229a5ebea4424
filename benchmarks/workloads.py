"""The benchmarks' scenarios, and how they are timed."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import tomli_w

from rackemu.runs.experiment import Experiment
from rackemu.scenario import parse_scenario, with_settings

MB = 125_000  # float64 entries
RACKEMU = [str(Path(sys.executable).with_name("rackemu"))]


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def scenario(racks, workers, job, scheme, **settings):
    """In a setting's name, __ stands for a dot."""
    links = {"nic": "10 Gbit/s", "uplink": "10 Gbit/s", "master_nic": "40 Gbit/s"}
    tables = {
        "trials": 1,
        "cluster": {"racks": racks, "workers": workers, "speed": "unlimited", **links},
        "job": {"arithmetic": "none", **job},
        "stragglers": {"delay": {"dist": "exponential", "shift": "1 s", "mean": "0.5 s"}},
        "scheme": [scheme],
    }
    return with_settings(tables, {key.replace("__", "."): value for key, value in settings.items()})


def flat(racks, workers, **settings):
    """Each worker sends 10 MB to the master, which needs 80% of them."""
    k = racks * workers * 4 // 5
    job = {"kind": "matvec", "a": [10 * MB * k, 1], "preloaded": "all"}
    return scenario(racks, workers, job, {"kind": "mds", "k": k}, **settings)


def hierarchical(racks, workers, **settings):
    """1 MB is relayed to each worker and 1 MB comes back. Half of each of half the racks is needed."""
    inner, outer = workers // 2, racks // 2
    job = {"kind": "matvec", "a": [MB * inner * outer, MB], "preloaded": "a"}
    return scenario(racks, workers, job, {"kind": "hierarchical", "inner": inner, "outer": outer}, **settings)


def drawn_delays(tables):
    """Each worker's, in the first trial."""
    return Experiment(parse_scenario(tables)).samplers[0].conditions(0).task(0)[1]


def with_trace(tables, folder):
    """The same scenario, reading those delays from a CSV file."""
    rows = (f"0,w{worker},{delay_s!r}\n" for worker, delay_s in enumerate(drawn_delays(tables).tolist()))
    (path := Path(folder, "delays.csv")).write_text("round,host,duration_s\n" + "".join(rows))
    return tables | {"stragglers": {"delay": {"trace": str(path)}}}


def one_trial(tables, repeats=3):
    """The least seconds from a loaded scenario to a trial's end, planning included; and its total."""
    loaded, times_s = parse_scenario(tables), []
    for _ in range(repeats):
        start_s = time.perf_counter()
        outcome = Experiment(loaded).trial(0, 0).run()
        times_s.append(time.perf_counter() - start_s)
    return min(times_s), outcome.total_s


def process(*command, repeats=1):
    """The fastest of these runs of a whole process, with its peak resident memory."""
    runs = []
    for _ in range(repeats):
        # A small launcher stands between, as a child's peak would otherwise start from this process's own.
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed: {done.stderr[-500:]}")
        runs.append(Finished(*map(float, done.stderr.split()[-2:]), done.stdout))
    return min(runs)


def command(tables, *words, repeats=1):
    """`rackemu run --json` on a scenario, in one process."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scenario.toml")
        path.write_text(tomli_w.dumps(tables))
        return process(*RACKEMU, "run", path, "--json", "--jobs", 1, *words, repeats=repeats)


def report(measure, got, target="", met=None):
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"{measure:<62} {got:<44} {target:<14} {verdict}".rstrip(), flush=True)


_LAUNCHER = """
import os, sys, time
start_s = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - start_s, usage.ru_maxrss * 1024 / 1e6, file=sys.stderr)
sys.exit(status != 0)
"""

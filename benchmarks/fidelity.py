"""The emulator against real transfers: `execute --inject` beside `run`, on racks with shaped links.

Usage: fidelity.py [JOB ...] [--trials N] [--tcp NAME] [--window N].
The machine must be otherwise idle.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import tomli_w
from shaped_racks import enter_own_namespace, shaped_cluster

from rackemu import units

RACKS, WORKERS, GOAL = 4, 4, 0.10
JOBS = {  # a side of the matrices, the depth, seconds for an uncoded task, and Mbit/s: NIC, uplink, master
    "compute": (240, 120, 1.0, (100, 100, 100)),
    "network": (600, 1200, 0.25, (100, 400, 100)),
    "uplink": (480, 600, 0.25, (100, 20, 400)),
}
SCHEMES = [
    {"kind": "uncoded"},
    {"kind": "replication"},
    {"kind": "speculative"},
    {"kind": "dynamic"},
    {"kind": "mds", "k": 12},
    {"kind": "rateless", "tasks": 6, "redundancy": 1.5},
    {"kind": "hierarchical", "inner": 3, "outer": 3},
    {"kind": "product", "n": 4, "k": 3},
]


def scenario(job, trials, window):
    side, depth, task_s, rates = JOBS[job]
    links = {key: f"{mbit} Mbit/s" for key, mbit in zip(("nic", "uplink", "master_nic"), rates)}
    speed = f"{2 * side * side * depth / (RACKS * WORKERS) / task_s} FLOP/s"
    roles = {"master_speed": "2 GFLOP/s", "submaster_speed": "2 GFLOP/s"}
    if window:
        links["send_window"] = window
    return {
        "trials": trials,
        "cluster": {"racks": RACKS, "workers": WORKERS, "speed": speed, **links, **roles},
        "job": {"a": [depth, side], "b": [depth, side], "task_overhead": "2 ms"},
        "stragglers": {"slowdown": {"dist": "share", "p": 0.15, "value": 4}},
        "scheme": SCHEMES,
    }


def rackemu(*words):
    command = [sys.executable, "-m", "rackemu", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(job, path, address):
    emulated = {one["name"]: one["total_s"]["mean"] for one in rackemu("run", path)["schemes"]}
    executed = rackemu("execute", path, "--inject", "--scheduler", address)["schemes"]
    real = {one["name"]: one["total_s"]["mean"] for one in executed}
    print(f"\n{job}-bound{'':4}emulated      real   ratio")
    for name, mean_s in emulated.items():
        ratio = real[name] / mean_s
        print(
            f"{name:14}{mean_s:8.2f} s{real[name]:8.2f} s{ratio:8.2f}{'  MISSED' * (abs(ratio - 1) > GOAL)}"
        )
    clear = [
        (a, b)
        for a, b in combinations(real, 2)
        if any(max(means[a] / means[b], means[b] / means[a]) > 1 + GOAL for means in (emulated, real))
    ]
    swapped = [f"{a} and {b}" for a, b in clear if (emulated[a] < emulated[b]) != (real[a] < real[b])]
    print(f"Of {len(clear)} pairs over 10% apart, these rank differently: {', '.join(swapped) or 'none'}")


def check_calibration(job, address):
    calibration = rackemu("calibrate", "--scheduler", address, "--racks", RACKS)
    cluster = calibration["scenario"]["cluster"]
    for key, mbit in zip(("nic", "uplink", "master_nic"), JOBS[job][3]):
        found = cluster[key] if isinstance(cluster[key], list) else [cluster[key]]
        ratios = ", ".join(f"{units.RATE.parse(rate) * 8e-6 / mbit:.2f}" for rate in found)
        print(f"calibrate: {key} is {ratios} of the shaped {mbit} Mbit/s")
    print(f"calibrate: task_overhead is {calibration['scenario']['job']['task_overhead']}")
    print(*calibration["notes"], flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("--tcp", default="cubic", help="the congestion control, such as bbr")
    parser.add_argument("--window", type=int, help="the cluster's send_window")
    args = parser.parse_args()
    enter_own_namespace()
    for job in args.jobs:
        with (
            tempfile.TemporaryDirectory() as folder,
            shaped_cluster(RACKS, WORKERS, *JOBS[job][3], args.tcp) as address,
        ):
            path = Path(folder, f"{job}.toml")
            path.write_text(tomli_w.dumps(scenario(job, args.trials, args.window)))
            compare(job, path, address)
            check_calibration(job, address)


if __name__ == "__main__":
    main()

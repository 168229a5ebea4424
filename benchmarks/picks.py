"""Whether `tune` finds the best scheme on every seed, and how long it takes. The targets are 3% and 30 s.

python benchmarks/picks.py [SCENARIO ...]      # by default the two clusters below; each takes about 5 minutes

The best known scheme is the best of every seed's leading finalists, on a long run with one more seed.
"""

import json
import sys
import time
from pathlib import Path

from workloads import report

import rackemu

SEEDS, LEADERS, JUDGING_SEED = range(10), 3, 1000
TRIALS = {"dynamic": 200, "speculative": 400, "rateless": 400}
"""These vary little, and cost much."""
STATIC_TRIALS = 3000
DEAR_TASKS = {
    "cluster": {
        **{"racks": 8, "workers": 12, "nic": "25 Gbit/s", "uplink": "40 Gbit/s", "latency": "10 us"},
        **{"master_nic": "100 Gbit/s", "speed": "5 GFLOP/s", "master_speed": "200 GFLOP/s"},
    },
    "job": {"a": [20_000, 4000], "b": [20_000, 3000], "task_overhead": "0.7 s", "arithmetic": "none"},
    "stragglers": {
        "slowdown": [{"dist": "lognormal", "sigma": 0.1}, {"dist": "share", "p": 0.03, "value": 20}],
    },
}
CLUSTERS = {
    "96 workers, dear tasks": DEAR_TASKS,
    "stored.toml": Path(__file__).parents[1] / "scenarios" / "stored.toml",
}


def long_run_s(scenario, keys):
    settings = {"scheme": [keys], "job.arithmetic": "none"}
    trials = TRIALS.get(keys["kind"], STATIC_TRIALS)
    return rackemu.run(scenario, settings, trials=trials, seed=JUDGING_SEED).best.total_s.mean


def judge(name, scenario):
    picks, known, times_s = [], set(), []
    for seed in SEEDS:
        start_s = time.perf_counter()
        tuning = rackemu.tune(scenario, {"seed": seed})
        times_s.append(time.perf_counter() - start_s)
        leaders = [
            json.dumps(one.keys | {"name": "it"}, sort_keys=True) for one in tuning.finalists[:LEADERS]
        ]
        picks.append(leaders[0])
        known.update(leaders)
    means_s = {keys: long_run_s(scenario, json.loads(keys)) for keys in sorted(known)}
    best = min(means_s, key=means_s.get)
    excess = [means_s[pick] / means_s[best] - 1 for pick in picks]
    report(f"{name}: the worst pick", f"{max(excess):.1%} slower than the best", "3%", max(excess) <= 0.03)
    report("  time", f"{min(times_s):.0f} to {max(times_s):.0f} s", "30 s", max(times_s) <= 30)
    print(f"  by seed: {' '.join(f'{one:.1%}' for one in excess)}\n  best: {means_s[best]:.4g} s, {best}")


if __name__ == "__main__":
    for name, scenario in ({path: path for path in sys.argv[1:]} or CLUSTERS).items():
        judge(name, scenario)

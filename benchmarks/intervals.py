"""How often a 95% interval holds the truth, with default settings and with a precision. The target is 90%.

python benchmarks/intervals.py [exact] [bundled]      # by default both

Emulating a thousand trials for each of hundreds of seeds would take days. So the totals come from a cheaper
source of the same distribution, and the intervals and the stopping rule are those of a real run.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import integrate, stats
from workloads import report

import rackemu
from rackemu.runs.experiment import Experiment
from rackemu.runs.precision import trials_wanted
from rackemu.scenario import load_scenario, parse_scenario

SEEDS, PRECISE_SEEDS, PRECISION = 400, 200, "mean within 2%"
WORKERS, THRESHOLDS = 36, (36, 34, 30)
POOL = 4000
SLOWDOWNS = {
    "1 in 20 is 8x": ({"dist": "share", "p": 0.05, "value": 8}, None),
    "1 in 200 is 20x": ({"dist": "share", "p": 0.005, "value": 20}, None),
    "1 in 20,000 is 50x": ({"dist": "share", "p": 5e-5, "value": 50}, None),
    "lognormal, sigma 0.5": ({"dist": "lognormal", "sigma": 0.5}, stats.lognorm(0.5)),
    "lognormal, sigma 1": ({"dist": "lognormal", "sigma": 1}, stats.lognorm(1)),
    "Pareto, shape 3": ({"dist": "pareto", "shape": 3}, stats.pareto(3)),
}


class Totals:
    """Stands for a tally."""

    def __init__(self, samples_s):
        self.samples_s = samples_s

    def __len__(self):
        return len(self.samples_s)


def held(experiment, draw, truths_s):
    """For one seed, whether each mean's and each speed-up's interval holds. nan where none is given."""
    totals_s = draw(experiment.trials)
    while (wanted := trials_wanted(experiment, list(map(Totals, totals_s)))) > totals_s.shape[1]:
        totals_s = np.hstack([totals_s, draw(wanted - totals_s.shape[1])])
    evidence = [experiment.evidence(index, samples_s) for index, samples_s in enumerate(totals_s)]
    intervals = [one.interval for one in evidence]
    intervals += [(speedup := one.over(evidence[0])) and speedup.ci95 for one in evidence[1:]]
    return [
        interval[0] <= truth * (1 + 1e-9) and truth * (1 - 1e-9) <= interval[1] if interval else np.nan
        for interval, truth in zip(intervals, truths_s)
    ]


def measure(name, scenario, draw, truths_s):
    for trials, seeds in ((None, SEEDS), (PRECISION, PRECISE_SEEDS)):
        experiment = Experiment(scenario.model_copy(update={"trials": trials}), arithmetic="none")
        holds = np.array([held(experiment, draw, truths_s) for _ in range(seeds)], float)
        shares = [np.nanmean(column) for column in holds.T if not np.isnan(column).all()]
        text = (
            f"{min(shares):.1%} to {max(shares):.1%}, of {len(shares)} figures" if shares else "no interval"
        )
        report(f"{name}, {trials or 'default'}", text, "90%", min(shares, default=1) >= 0.9)


def exact_mean(table, distribution, k):
    """Of the k-th of the workers' slowdowns: it is above x if more than n - k of them are."""
    if not distribution:
        return 1 + (table["value"] - 1) * stats.binom.sf(WORKERS - k, WORKERS, table["p"])
    return integrate.quad(lambda x: stats.binom.sf(WORKERS - k, WORKERS, distribution.sf(x)), 0, np.inf)[0]


def exact():
    """MDS codes on free links, whose total is the k-th slowdown over k. With k = n it is no code."""
    random, ks = np.random.default_rng(0), np.array(THRESHOLDS)
    for name, (table, distribution) in SLOWDOWNS.items():
        scenario = parse_scenario(
            {
                "cluster": {
                    "racks": 1,
                    "workers": WORKERS,
                    "nic": "unlimited",
                    "uplink": "unlimited",
                    "speed": "unlimited",
                },
                "job": {
                    "kind": "matvec",
                    "a": [3060, 1],
                    "work": "1 s",
                    "preloaded": "all",
                    "arithmetic": "none",
                },
                "stragglers": {"slowdown": table},
                "scheme": [{"kind": "mds", "name": str(k), "k": k} for k in THRESHOLDS],
            }
        )

        def draw(trials, source=scenario.stragglers.slowdown[0]):
            return (
                np.sort(source.values(random, trials * WORKERS, True).reshape(trials, -1))[:, ks - 1] / ks
            ).T

        means_s = np.array([exact_mean(table, distribution, k) / k for k in THRESHOLDS])
        measure(name, scenario, draw, [*means_s, *means_s[0] / means_s[1:]])


def bundled():
    """Each seed's trials are drawn from a pool of emulated ones, whose own figures are the truth."""
    random = np.random.default_rng(0)
    for path in sorted((Path(__file__).parents[1] / "scenarios").glob("*.toml")):
        scenario = load_scenario(path, {"job.arithmetic": "none"})
        if not scenario.scheme or scenario.trials or not Experiment(scenario).samplers[0].risks.is_random:
            continue
        pool_s = np.array([one.samples_s for one in rackemu.run(scenario, trials=POOL).schemes], float)
        means_s = [np.nansum(one) / max((~np.isnan(one)).sum(), 1) for one in pool_s]
        pairs = (pool_s[[0, index]] for index in range(1, len(pool_s)))
        sums_s = (pair[:, ~np.isnan(pair).any(axis=0)].sum(axis=1) for pair in pairs)
        ratios = [first / other if other else np.nan for first, other in sums_s]
        measure(
            path.name,
            scenario,
            lambda n, pool_s=pool_s: pool_s[:, random.integers(POOL, size=n)],
            means_s + ratios,
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("exact", "bundled"):
        {"exact": exact, "bundled": bundled}[part]()

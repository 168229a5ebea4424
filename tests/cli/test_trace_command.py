import json
import tomllib

import numpy as np
import pytest
from traces.samples import SPARK

from rackemu.traces.fits import fit_all
from rackemu.traces.survival import Survival
from rackemu.units import TIME

SHARES = (np.arange(4000) + 0.5) / 4000


def test_json(cli, saved):
    summary = json.loads(cli("trace", saved(SPARK), "--json")[1])
    assert (summary["successful"], summary["hosts"], summary["racks"], summary["groups"]) == (4, 2, None, 2)
    assert summary["failed_by_status"] == {"ExceptionFailure": 1, "TaskKilled": 1}
    assert summary["duration_s"] == {"min": 1, "median": 2, "p99": 3, "max": 3}
    assert [(group["id"], group["total_s"]) for group in summary["ranked_groups"]] == [("0", 6), ("1", 2)]
    assert summary["selected"]["slowdown"]["max"] == 4  # the unfinished task ran for 8 s


def test_a_slow_host_and_rack_stand_out_but_one_slow_task_does_not(cli, saved):
    rng = np.random.default_rng(0)
    rows = [
        (host // 2, host, rng.uniform(1, 1.5) * (2 if host < 2 else 1))
        for host in range(20)
        for _ in range(20)
    ]
    text = "rack,host,duration\n" + "".join(
        f"r{rack},h{host},{time}\n" for rack, host, time in [*rows, (50, 99, 100)]
    )
    selected = json.loads(cli("trace", saved(text), "--json")[1])["selected"]
    assert {place["host"] for place in selected["slow_hosts"]} == {"h0", "h1"}
    assert [place["rack"] for place in selected["slow_racks"]] == ["r0"]
    assert sum(one["successful"] for one in selected["histogram"]) == 401


@pytest.mark.parametrize(
    ("keys", "times"),
    [
        ({"dist": "exponential", "shift": 0.7, "mean": 0.5}, 0.7 - 0.5 * np.log(1 - SHARES)),
        ({"dist": "pareto", "shape": 2, "scale": 0.7}, 0.7 * (1 - SHARES) ** -0.5),
        ({"dist": "weibull", "shape": 3, "scale": 1.1}, 1.1 * (-np.log(1 - SHARES)) ** (1 / 3)),
        ({"dist": "lognormal", "median": 1, "sigma": 0.5}, np.random.default_rng(0).lognormal(0, 0.5, 10**6)),
        ({"dist": "share", "p": 0.05, "value": 8}, np.where(SHARES < 0.95, 1.0, 8.0)),
        ({"dist": "constant", "value": 1}, np.ones(20)),
    ],
)
def test_the_best_fit_is_the_distribution_that_made_the_times(keys, times):
    best = fit_all(Survival.estimate(times, np.zeros(len(times), bool)), 1.0)[0]["slowdown"]
    assert best["dist"] == keys["dist"]
    assert all(best[key] == pytest.approx(keys[key], rel=0.03) for key in keys if key != "dist")


def test_fits_see_through_censoring():
    rng = np.random.default_rng(0)
    times, killed_at = 1 + rng.exponential(1, 10**5), 1 + rng.exponential(3, 10**5)
    fits = fit_all(Survival.estimate(np.minimum(times, killed_at), killed_at < times), 2.0)
    fit = next(fit for fit in fits if fit["slowdown"]["dist"] == "exponential")
    assert fit["slowdown"]["mean"] == pytest.approx(1, rel=0.03)  # dropping the killed would give 0.75
    assert TIME.parse(fit["delay"]["shift"]) == pytest.approx(2, rel=0.03)


def test_the_report_keeps_names_as_text_and_prints_fits_as_toml(cli, saved):
    text = "stage,duration\n" + "".join(f"[/x]\x1b[2J,{1 + i * i / 100}\nother,0.1\n" for i in range(30))
    status, out, _ = cli("trace", saved(text))
    assert status == 0
    assert "[/x]\\x1b[2J" in out
    fits = [tomllib.loads(line)["slowdown"] for line in out.splitlines() if line.startswith("slowdown =")]
    assert len(fits) >= 4


@pytest.mark.parametrize(
    "words",
    [
        ["--column", "duration"],
        ["--column", "durtion=x"],
        ["--column", "host=x"],
        ["--unit", "mm"],
        ["--group", "7"],
    ],
)
def test_bad_options(cli, saved, words):
    status, out, err = cli("trace", saved("duration\n1\n"), *words)
    assert (status, out, err.count("\n")) == (2, "", 1)

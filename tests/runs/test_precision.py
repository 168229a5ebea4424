"""One worker with an Exp(1 s) delay has a mean and a deviation of 1 s, and a p99 of ln 100."""

import math

import numpy as np
import pytest
from builders import JITTER, delays, tables

import rackemu
from rackemu.runs import statistics
from rackemu.scenario import parse_scenario


def lone_worker(**settings):
    settings = {"stragglers": JITTER, "job__arithmetic": "none"} | settings
    return tables({"kind": "uncoded"}, racks=1, workers=1, **settings)


def test_a_mean_stops_near_the_count_that_theory_gives():
    result = rackemu.run(lone_worker(), trials="mean within 5%", jobs=1)
    scheme, needed = result.schemes[0], (1.96 / 0.05) ** 2
    assert 0.7 * needed < scheme.trials < 1.4 * needed
    assert 1.96 * np.std(scheme.samples_s) / math.sqrt(scheme.trials) <= 0.05 * scheme.total_s.mean
    assert rackemu.run(result.scenario, jobs=1).schemes == result.schemes
    assert any("was reached" in note for note in result.notes)


def test_a_p99_lands_within_its_precision():
    scheme = rackemu.run(lone_worker(), trials="p99 within 15%", jobs=1).schemes[0]
    assert scheme.trials > 380  # fewer leave no order statistic above the interval
    assert scheme.total_s.p99 == pytest.approx(math.log(100), rel=0.15)


def test_replayed_rounds_are_not_repeated_to_reach_it(tmp_path):
    result = rackemu.run(lone_worker(stragglers=delays(tmp_path, [1], [2], [9])), trials="1%")
    assert result.schemes[0].trials == 3
    assert any("not reached" in note and "only 3 rounds" in note for note in result.notes)


def test_a_scheme_that_never_completes_does_not_hold_it_up():
    result = rackemu.run(lone_worker(fault=[{"kind": "crash", "rack": 0}]), trials="1%")
    assert (result.schemes[0].trials, result.schemes[0].completed) == (300, 0)


@pytest.mark.parametrize("text", ["0.5%", " Mean within 0.5 % ", "within .5%", "±0.50%", "+/-0.5 percent"])
def test_spellings(text):
    assert parse_scenario(lone_worker(trials=text)).tables()["trials"] == "mean within 0.5%"


@pytest.mark.parametrize("value", ["0%", "100%", "median within 1%", "1,5%", "20", 0.01, 0, True, 10**8])
def test_refusals(value):
    with pytest.raises(rackemu.InputError, match="trials = "):
        parse_scenario(lone_worker(trials=value))


def test_the_interval_of_a_p99_ratio_is_paired():
    samples = np.random.default_rng(1).exponential(size=500)
    ratio, interval = statistics.p99_speedup(3 * samples, samples, np.arange(500))
    assert [ratio, *interval] == pytest.approx([3, 3, 3])

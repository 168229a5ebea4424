"""Park, Lee, Sohn, Suh and Moon: Hierarchical Coding for Distributed Computing."""

from functools import cache
from typing import Any

import numpy as np

from rackemu import theory
from rackemu.figure import Plot, Series
from rackemu.papers.exhibit import Cell, Estimate, Exhibit, points
from rackemu.papers.runs import Runs, mean_time
from rackemu.papers.wall_clock import weighed, who_leads
from rackemu.runs.experiment import Experiment

MU1, MU2 = 10, 1
_RACKS = 10
_N1, _K1, _N2, _K2 = 800, 400, 40, 20
_SETTING = f"({_N1},{_K1}) x ({_N2},{_K2})"
_TABLE_1_FILE = "hierarchical-table1.toml"
_SAMPLES, _PEELS = 200_000, 400


def figure_6a(runs: Runs) -> Exhibit:
    """E[T] and its bounds against k2, 10 workers a rack."""
    return _figure_6(runs, "6a", 10, 5, {})


def figure_6b(runs: Runs) -> Exhibit:
    """E[T] and its bounds against k2, 600 workers a rack."""
    return _figure_6(runs, "6b", 600, 300, {"trials": 60})


def _figure_6(runs: Runs, number: str, n1: int, k1: int, settings: dict[str, Any]) -> Exhibit:
    outers = range(1, _RACKS + 1)
    models = [([(n1, k1)] * _RACKS, k2, MU1, MU2) for k2 in outers]
    lower, exact, theorem, lemma = (
        np.array([formula(*model) for model in models])
        for formula in (theory.lower_bound, theory.expected_time, theory.asymptotic_bound, theory.upper_bound)
    )
    rows: list[dict[str, Cell]] = []
    emulated, gaps = [], []
    for at, k2 in enumerate(outers):
        # A seed for each point, or they would all err to the same side.
        point = {"seed": k2, "cluster.workers": n1, "scheme.0.inner": k1, "scheme.0.outer": k2}
        experiment = runs.experiment("hierarchical-fig6.toml", settings | point)
        (outcomes,) = runs.outcomes(experiment, at, len(outers)).values()
        emulated.append(mean_time(outcomes))
        for trial, outcome in enumerate(outcomes):
            gaps.append(abs((outcome.total_s or np.inf) - _equation_1(experiment, trial, k1, k2)))
        rows.append(
            {
                "k2": k2,
                "lower bound": lower[at],
                "exact": exact[at],
                "Monte Carlo": float(theory.sample_hierarchical(*models[at], _SAMPLES, seed=k2).mean()),
                "emulated": emulated[at],
                "Theorem 2": theorem[at],
                "Lemma 2": lemma[at],
            }
        )
    series = [
        Series("upper bound (Lemma 2)", outers, lemma, "dashed"),
        Series("upper bound (Theorem 2)", outers, theorem, "dotted"),
        Series("exact", outers, exact),
        Series("lower bound", outers, lower, "dashed"),
        points("emulated, with 95% interval", outers, emulated, colour=6),
    ]
    title = f"Hierarchical paper, Fig. {number}: ({n1},{k1}) x ({_RACKS},k2), μ1 = {MU1}, μ2 = {MU2}"
    shortfall = 1 - lower / exact
    covered = sum(abs(mean - true) <= (margin or 0) for (mean, margin), true in zip(emulated, exact))
    findings = [
        f"The lower bound is {shortfall.min():.0%} to {shortfall.max():.0%} below E[T].",
        f"Theorem 2 without its o(1) is {(theorem - exact).min():.2g} to {(theorem - exact).max():.2g} above "
        f"E[T], and {(lemma - theorem).mean():.2f} below Lemma 2.",
        f"{covered} of the {len(emulated)} emulated 95% intervals hold the exact value.",
        f"In {len(gaps):,} trials the emulator is within {max(gaps):.1g} s of eq. (1) on the same draws.",
    ]
    return Exhibit(title, rows, [Plot(title, "k2", "expected total computation time (s)", series)], findings)


def _equation_1(experiment: Experiment, trial: int, k1: int, k2: int) -> float:
    cluster, conditions = experiment.scenario.racks, experiment.samplers[0].conditions(trial)
    racks_done_s = np.sort(conditions.task(0)[1].reshape(cluster.racks, -1))[:, k1 - 1]
    links_s = conditions.uplink_delay_s[cluster.submaster(0) : cluster.master]
    return float(np.sort(racks_done_s + links_s)[k2 - 1])


def table_1(runs: Runs) -> Exhibit:
    """Computing times and decoding costs on 32,000 workers."""
    table, sampled, emulated = _formulas(), _sampled(), runs.mean_times(_TABLE_1_FILE)
    rows: list[dict[str, Cell]] = [
        {
            "scheme": name,
            "formula": scheme.time,
            "Monte Carlo": sampled[name],
            "emulated": emulated[name],
            "decoding cost": scheme.cost,
        }
        for name, scheme in table.items()
    ]
    places = np.arange(len(table))
    series = [
        Series("Table I", places - 0.12, [scheme.time for scheme in table.values()], "points"),
        points("Monte Carlo", places, [sampled[name] for name in table]),
        points("emulated, with 95% interval", places + 0.12, [emulated[name] for name in table]),
    ]
    title = f"Hierarchical paper, Table I: {_SETTING}, μ1 = {MU1}, μ2 = {MU2}, β = 2"
    formula, peeled = table["product"].time, sampled["product"].mean
    finding = (
        f"The product code's formula is {formula / peeled:.1f} times what peeling takes, {peeled:.3f} s; "
        f"the hierarchical code takes {table['hierarchical'].time:.3f} s."
    )
    return Exhibit(
        title, rows, [Plot(title, "", "computing time (s)", series, x_ticks=list(table))], [finding]
    )


def figure_7(runs: Runs) -> Exhibit:
    """Execution time against λ, the weight of the decoding cost."""
    printed, emulated = _formulas(), runs.mean_times(_TABLE_1_FILE)
    peeled = printed["product"]._replace(time=_sampled()["product"].mean)
    emulated["peeled product"] = emulated.pop("product")
    title = f"Hierarchical paper, Fig. 7: {_SETTING}, μ1 = {MU1}, μ2 = {MU2}, β = 2"
    findings = [
        f"Fastest by Table I: {who_leads(printed, 'λ')}.",
        f"With the product code really peeled: {who_leads(printed | {'product': peeled}, 'λ')}.",
    ]
    return weighed(
        title,
        "λ",
        "computing time + λ x decoding cost",
        printed | {"peeled product": peeled},
        emulated,
        findings,
    )


def _formulas() -> dict[str, theory.Tradeoff]:
    return theory.decoding_table(_N1, _K1, _N2, _K2, MU1, MU2)


@cache
def _sampled() -> dict[str, Estimate]:
    n, k = _N1 * _N2, _K1 * _K2
    times = {
        "replication": theory.sample_kth(k, k, MU2 * n / k, _SAMPLES),
        "hierarchical": theory.sample_hierarchical([(_N1, _K1)] * _N2, _K2, MU1, MU2, _SAMPLES),
        "product": theory.sample_product([_N1, _N2], [_K1, _K2], MU2, _PEELS).times,
        "polynomial": theory.sample_kth(n, k, MU2, _SAMPLES),
    }
    return {name: Estimate.of(samples) for name, samples in times.items()}

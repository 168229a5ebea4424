"""Park, Lee, Sohn, Suh and Moon: Hierarchical Coding for Distributed Computing."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from rackemu import theory
from rackemu.figure import Plot, Series
from rackemu.papers.exhibit import SOURCES, Cell, Estimate, Exhibit, points
from rackemu.papers.runs import Runs, mean_time
from rackemu.papers.wall_clock import weighed, who_leads
from rackemu.runs.experiment import Experiment

MU1, MU2 = 10, 1
_RACKS = 10
_OUTERS = range(1, _RACKS + 1)
_N1, _K1, _N2, _K2 = 800, 400, 40, 20
_SETTING = f"({_N1},{_K1}) x ({_N2},{_K2})"
_TABLE_1_FILE = "hierarchical-table1.toml"
_SAMPLES, _PEELS = 200_000, 400
_RATES = (
    f"A worker's time is exponential with rate μ1 = {MU1}, and the time to send a result to the master "
    f"with rate μ2 = {MU2}."
)
_TABLE_1_NOTES = (
    f"There are {_N2} racks of {_N1} workers. The hierarchical code needs {_K1} workers in each of {_K2} "
    f"racks. {_RATES} As in the paper, the other schemes pay only the time to send.",
    "The decoding cost is the paper's count of operations, with k^β to decode k results. Peeling decodes "
    "the product code one row or column at a time.",
)


def figure_6a(runs: Runs) -> Exhibit:
    """Mean time and its bounds, with 10 workers in a rack."""
    return _figure_6(runs, "6a", 10, 5, {}, _OUTERS)


def figure_6b(runs: Runs, outers: Sequence[int] = _OUTERS) -> Exhibit:
    """Mean time and its bounds, with 600 workers in a rack."""
    return _figure_6(runs, "6b", 600, 300, {"trials": 60}, outers)


def _figure_6(
    runs: Runs, number: str, n1: int, k1: int, settings: dict[str, Any], outers: Sequence[int]
) -> Exhibit:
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
        f"The paper's lower bound is {shortfall.min():.0%} to {shortfall.max():.0%} below the exact mean.",
        f"Its upper bound in Theorem 2 is {(theorem - exact).min():.2g} s to {(theorem - exact).max():.2g} s "
        f"above the exact mean. The one in Lemma 2 is {(lemma - theorem).mean():.2f} s higher still.",
        f"In {len(gaps):,} trials the emulator is within {max(gaps):.1g} s of eq. (1), the paper's formula "
        "for one trial's time, given the same random draws.",
        f"The emulated 95% interval contains the exact mean at {covered} of the {len(emulated)} points.",
    ]
    notes = [
        f"The table has the job's mean time in seconds. There are {_RACKS} racks of {n1} workers. A rack is "
        f"done when {k1} of its workers are, and the job when k2 racks have sent their results.",
        _RATES,
        f'"exact" is from numerical integration. {SOURCES}',
        "Theorem 2 is shown without its o(1) term, whose size the paper does not give.",
    ]
    plot = Plot(title, "racks needed, k2", "mean total time (s)", series)
    return Exhibit(title, rows, [plot], findings, notes)


def _equation_1(experiment: Experiment, trial: int, k1: int, k2: int) -> float:
    cluster, conditions = experiment.scenario.racks, experiment.samplers[0].conditions(trial)
    racks_done_s = np.sort(conditions.task(0)[1].reshape(cluster.racks, -1))[:, k1 - 1]
    links_s = conditions.uplink_delay_s[cluster.submaster(0) : cluster.master]
    return float(np.sort(racks_done_s + links_s)[k2 - 1])


def table_1(runs: Runs) -> Exhibit:
    """Four schemes' times and decoding costs on 32,000 workers."""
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
    findings = [
        f"The paper's formula for the product code gives {formula:.3f} s, which is {formula / peeled:.1f} "
        f"times the {peeled:.3f} s that it takes to get enough results for peeling.",
        f"The hierarchical code takes {table['hierarchical'].time:.3f} s, so before decoding is counted, "
        "the product code is the faster of the two.",
    ]
    notes = [
        f'Times are means, in seconds, and leave out decoding. "formula" is the paper\'s. {SOURCES}',
        *_TABLE_1_NOTES,
    ]
    plot = Plot(title, "", "computing time (s)", series, x_ticks=list(table))
    return Exhibit(title, rows, [plot], findings, notes)


def figure_7(runs: Runs) -> Exhibit:
    """Which scheme is fastest as decoding gets more costly."""
    printed, emulated = _formulas(), runs.mean_times(_TABLE_1_FILE)
    peeled = printed["product"]._replace(time=_sampled()["product"].mean)
    emulated["peeled product"] = emulated.pop("product")
    title = f"Hierarchical paper, Fig. 7: {_SETTING}, μ1 = {MU1}, μ2 = {MU2}, β = 2"
    findings = [
        "The paper says that the hierarchical code always beats the product code. It does so only above "
        f"λ = {theory.crossover(peeled, printed['hierarchical']):.2g}, because the paper's formula "
        "overstates the product code's time.",
        f"By the paper's formulas, {who_leads(printed, 'λ')}.",
        f"With the time that peeling really needs, {who_leads(printed | {'product': peeled}, 'λ')}.",
    ]
    notes = [
        "λ is the time of one decoding operation. The table has each scheme's mean computing time plus λ "
        "times its decoding cost, in seconds.",
        '"product" uses the paper\'s formula, and "peeled product" the time from random samples.',
        *_TABLE_1_NOTES,
    ]
    return weighed(
        title,
        "λ",
        "computing time + λ x decoding cost",
        printed | {"peeled product": peeled},
        emulated,
        findings,
        notes,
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

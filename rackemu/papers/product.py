"""Baharav, Lee, Ocal and Ramchandran: Straggler-proofing massive-scale distributed matrix multiplication
with d-dimensional product codes."""

import numpy as np

from rackemu import theory
from rackemu.figure import Plot, Series
from rackemu.papers.exhibit import SOURCES, Cell, Estimate, Exhibit
from rackemu.papers.runs import Runs
from rackemu.papers.wall_clock import weighed, who_leads, with_times
from rackemu.theory import Costs, ProductCode

_N, _K, _SIDE = 10**4, 9**4, 1e8
_CODES = ProductCode(100, 81, 2), ProductCode(10, 9, 4)
_SETTING = f"N = {_N:,}, K = {_K:,}"
_FILE = "product-fig5.toml"
_PEELS = 2000
_CODE = (
    "An (n,k,d) code is a grid with d axes. Each line of the grid has n workers: k with data, and "
    "r = n - k with parities. So there are N = n^d workers, of which K = k^d have data."
)
_K_PRIME = (
    "K' is the paper's estimate of how many results are needed for peeling, which decodes the grid one "
    "line at a time."
)

_PRINTED_ETA = {
    3: (1.2218, 1.2880, 1.3797, 1.4564, 1.5202, 1.5741),
    4: (1.2949, 1.4998, 1.6568, 1.7781, 1.8760, 1.9575),
    5: (1.4250, 1.7275, 1.9409, 2.1031, 2.2327, 2.3406),
    6: (1.5697, 1.9577, 2.2244, 2.4256, 2.5864, 2.7199),
    7: (1.7189, 2.1869, 2.5051, 2.7446, 2.9361, 3.0953),
}
_PRINTED_ORDERS = {
    "product": ("d l s", "l s γ(n^(d/2))", "(c + log(n)/μ) / N", "d l^2"),
    "reed-solomon": (
        "d l s n^(d-1)",
        "l s γ(k^(1/2)) + d n^(d/2-1)",
        "(c + log(n)/μ) / N",
        "l^2 d^2 n^(2d-2)",
    ),
    "uncoded": ("l s", "l s γ(N^(1/2))", "(c + log(N)/μ) / N", "l^2"),
}


def figure_4(runs: Runs) -> Exhibit:
    """The best number of dimensions for a product code."""
    curve = theory.operating_curve(_N, _K)
    rows: list[dict[str, Cell]] = [
        {
            "d": d,
            "r": r,
            "whole code": code and str(code),
            "N": code and code.workers,
            "K": code and code.data_workers,
            "K'": code and theory.k_prime(*code),
            "stragglers left behind": code and code.workers - theory.k_prime(*code),
        }
        for d, r, code in curve
    ]
    codes = [point.code for point in curve if point.code]
    series = [
        Series("r = N^(1/d) - K^(1/d)", [point.d for point in curve], [point.r for point in curve], "joined"),
        Series("codes with whole n and k", [code.d for code in codes], [code.r for code in codes], "points"),
    ]
    title = f"Product-code paper, Fig. 4: {_SETTING}"
    best = theory.best_code(_N, _K)
    finding = (
        f"The best code is {best}, with d = {best.d} dimensions. By the paper's estimate it can decode "
        f"without {best.workers - theory.k_prime(*best):,.0f} of its {best.workers:,} workers."
    )
    notes = [
        _CODE,
        f'The column r would give exactly {_SETTING}. "whole code" has whole n and k, with no more workers '
        "and no less data. A dash means that there is none.",
        f"{_K_PRIME} The stragglers left behind are N - K'.",
    ]
    plot = Plot(title, "dimension d", "parities in a line, r", series)
    return Exhibit(title, rows, [plot], [finding], notes)


def figure_5(runs: Runs) -> Exhibit:
    """How many results a product code needs to decode."""
    outcomes = runs.as_written(_FILE)
    rows: list[dict[str, Cell]] = []
    series = [Series("MDS", [_K - 100, _K, _K + 1100], [0, 1, 1], "steps", colour=7)]
    findings = []
    for colour, code in enumerate(_CODES):
        needed = np.sort(theory.sample_product([code.n] * code.d, [code.k] * code.d, 1, _PEELS).needed)
        emulated = np.sort([outcome.results_needed or 0 for outcome in outcomes[str(code)]])
        estimate, finite = theory.k_prime(*code), theory.k_prime_finite(*code)
        rows.append(
            {
                "code": str(code),
                "K'": estimate,
                "finite n": finite,
                "Monte Carlo": Estimate.of(needed),
                "1%": int(needed[_PEELS // 100]),
                "99%": int(needed[-_PEELS // 100]),
                "emulated": Estimate.of(emulated),
            }
        )
        series += [
            Series(f"{code}, Monte Carlo", needed, np.arange(1, _PEELS + 1) / _PEELS, "steps", colour=colour),
            Series(
                f"{code}, emulated",
                emulated,
                (np.arange(len(emulated)) + 0.5) / len(emulated),
                "points",
                colour=colour,
            ),
            Series(f"{code}, K'", [estimate] * 2, [0, 1], "dotted", colour=colour),
        ]
        findings.append(
            f"The {code} code needs {needed.mean():,.0f} results on average. The paper's estimate K' is "
            f"{estimate / needed.mean() - 1:.1%} higher, and was too few in "
            f"{(needed > np.ceil(estimate)).sum()} of {_PEELS:,} trials."
        )
    notes = [
        f"{_CODE} An MDS code would need exactly K results.",
        f'{_K_PRIME} "finite n" is our estimate, which allows for the length of a line.',
        f'{SOURCES} "1%" and "99%" are percentiles of the samples.',
    ]
    title = f"Product-code paper, Fig. 5: {_SETTING}"
    plot = Plot(title, "results received", "share of trials that can decode", series)
    return Exhibit(title, rows, [plot], findings, notes)


def figure_6(runs: Runs) -> Exhibit:
    """Which scheme is fastest as coding gets more costly."""
    costs = _costs()
    schemes = {name: row.alpha_model for name, row in costs.items()}
    as_printed = costs["reed-solomon"]._replace(decode=costs["reed-solomon"].decode * _K).alpha_model
    notes = [
        "α is the time of one operation of encoding or decoding. The table has each scheme's mean wait for "
        "its tasks plus α times its operations, in seconds.",
        "The paper prints a decoding cost for Reed-Solomon that is K times too high, and the table corrects "
        f"it. With the printed cost, {who_leads(schemes | {'reed-solomon': as_printed}, 'α')}.",
    ]
    return _wall_clock(runs, 6, "α", "task time + α x (encode + decode)", schemes, notes)


def figure_7(runs: Runs) -> Exhibit:
    """Which scheme is fastest as sending gets more costly."""
    schemes = {name: row.beta_model for name, row in _costs().items()}
    notes = [
        "β is the time to send one matrix entry. The table has each scheme's mean wait for its tasks plus β "
        "times the entries that it sends, in seconds.",
        "Sending a chunk to m workers is taken to cost 1 + log2 m times as much as sending it to one (γ).",
    ]
    return _wall_clock(runs, 7, "β", "task time + β x communicate", schemes, notes)


def _wall_clock(
    runs: Runs, number: int, weight: str, y_label: str, schemes: dict[str, theory.Tradeoff], notes: list[str]
) -> Exhibit:
    emulated = runs.mean_times(_FILE)
    title = f"Product-code paper, Fig. {number}: {_SETTING}, l = s = 10^8, c = μ = 1"
    findings = [
        f"By the paper's formulas, {who_leads(schemes, weight)}.",
        f"With emulated task times, {who_leads(with_times(schemes, emulated), weight)}.",
    ]
    setting = "Each matrix is s x l. A task takes its share of the job times c + Exp(μ)."
    return weighed(title, weight, y_label, schemes, emulated, findings, [*notes, _CODE, setting])


def _costs() -> dict[str, Costs]:
    tables = {str(code): theory.cost_table(*code, rows=_SIDE, columns=_SIDE) for code in _CODES}
    rivals = tables[str(_CODES[0])]
    products = {name: table["product"] for name, table in tables.items()}
    return products | {name: rivals[name] for name in ("reed-solomon", "uncoded")}


def table_2(runs: Runs) -> Exhibit:
    """The thresholds η at which peeling succeeds."""
    parities = range(1, 7)
    etas = {d: [theory.eta(d, r) for r in parities] for d in range(2, 8)}
    rows: list[dict[str, Cell]] = [
        {"d": d, **{f"r = {r}": eta for r, eta in zip(parities, row)}} for d, row in etas.items()
    ]
    series = [Series(f"d = {d}", parities, row) for d, row in etas.items()]
    printed = np.array(list(_PRINTED_ETA.values()))
    series.append(Series("as printed", np.tile(parities, len(printed)), printed.ravel(), "points", colour=6))
    gap = np.abs(printed - [etas[d] for d in _PRINTED_ETA]).max()
    title = "Product-code paper, Table II: η(d, r)"
    finding = f"The paper's {printed.size} values, for d = 3 to 7, are all within {gap:.1e} of ours."
    notes = [
        "The table has our η for a product code with d axes and r parities in each line. It is the number of "
        "parity workers that the code needs for each straggler that it tolerates. An MDS code has η = 1.",
        "The values are from density evolution, which follows the decoding of a very large grid.",
    ]
    plot = Plot(title, "parities in a line, r", "parities for each straggler, η", series)
    return Exhibit(title, rows, [plot], [finding], notes, digits=5)


def table_3(runs: Runs) -> Exhibit:
    """Costs of the product code, Reed-Solomon and no code."""
    code, sides = _CODES[1], np.arange(3, 32)
    table = theory.cost_table(*code, rows=_SIDE, columns=_SIDE)
    growing = [theory.cost_table(n, n - 1, code.d, rows=_SIDE, columns=_SIDE) for n in sides.tolist()]
    rows: list[dict[str, Cell]] = []
    panels = []
    for at, (cost, unit) in enumerate(zip(Costs._fields, ("operations", "entries", "s", "operations"))):
        rows += [
            {
                "cost": f"{cost} ({unit})",
                "scheme": name,
                "printed order": orders[at],
                "count": table[name][at],
            }
            for name, orders in _PRINTED_ORDERS.items()
        ]
        series = [Series(name, sides**code.d, [each[name][at] for each in growing]) for name in table]
        panels.append(Plot(f"Table III: {cost}, d = {code.d}, r = 1", "workers N", unit, series, True, True))
    product, rival = table["product"], table["reed-solomon"]
    findings = [
        f"Against the {code} product code, Reed-Solomon takes {rival.encode / product.encode:,.0f} times the "
        f"operations to encode and {rival.decode / product.decode:,.0f} times to decode. It sends "
        f"{rival.communicate / product.communicate:,.0f} times as many entries.",
        "The counts correct two misprints. The paper's order for Reed-Solomon's decoding is K times too "
        "high, because there is only one interpolation for each entry of a block. Its order for "
        "Reed-Solomon's traffic should read l s (γ(k^(d/2)) + d n^(d/2-1)).",
    ]
    notes = [
        '"printed order" is how the paper says that the cost grows, and "count" is our value for this code.',
        _CODE,
        "Each matrix is s x l. A task takes its share of the job times c + Exp(μ), with c = μ = 1. Sending a "
        "chunk to m workers costs γ(m) times as much as sending it to one.",
    ]
    title = f"Product-code paper, Table III: counted at {code}, l = s = 10^8, γ(m) = 1 + log2 m"
    return Exhibit(title, rows, panels, findings, notes)

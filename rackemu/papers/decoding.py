"""The hierarchical code's parallel decoding, measured, and the paper's guideline k1 = k2^p."""

from typing import Any

import numpy as np

from rackemu import theory
from rackemu.emulator.outcome import Outcome
from rackemu.figure import Plot, Series
from rackemu.papers.exhibit import Cell, Exhibit
from rackemu.papers.runs import Runs
from rackemu.runs.experiment import Experiment
from rackemu.timeline import Phase, Status

IN_TURN = "hierarchical, in turn"
"""The same decodes, as if one core did them all."""

_FILE = "guideline.toml"
_K2 = 9
_POWERS = (1.0, 1.5, 2.0, 2.5)
_BLOCK_ROWS = 256
_RIVALS = {"product": "product", "flat": "polynomial"}
"""Each scheme's row in Table I."""


def decoding_s(outcomes: list[Outcome]) -> float:
    """On the critical path, where racks that decode side by side count once."""
    return float(np.mean([outcome.phases_s[Phase.DECODE] for outcome in outcomes]))


def decoding_in_turn_s(experiment: Experiment, scheme: int) -> float:
    """All the nodes' finished decodes added up."""
    totals_s = []
    for trial in range(experiment.trials):
        spans = experiment.timeline(scheme, trial, total_s=0.0).spans
        decodes = spans[(spans["phase"] == Phase.DECODE) & (spans["status"] == Status.DONE)]
        totals_s.append((decodes["end_s"] - decodes["start_s"]).sum())
    return float(np.mean(totals_s))


def guideline(runs: Runs, k2: int = _K2, powers: tuple[float, ...] = _POWERS) -> Exhibit:
    """Measured decoding of three codes as k1 = k2^p grows."""
    rows: list[dict[str, Cell]] = []
    for part, p in enumerate(powers):
        k1 = round(k2**p)
        times_ms = {name: 1000 * time_s for name, time_s in _measure(runs, k1, k2, part, len(powers)).items()}
        costs = theory.decoding_table(2 * k1, k1, 2 * k2, k2, mu1=1, mu2=1)
        row: dict[str, Cell] = {"p": p, "k1": k1, "workers": 4 * k1 * k2}
        row |= {f"{name} ms": time_ms for name, time_ms in times_ms.items()}
        for rival, counted in _RIVALS.items():
            row[f"gain over {rival}"] = times_ms[rival] / times_ms["hierarchical"]
            row[f"Table I, {rival}"] = costs[counted].cost / costs["hierarchical"].cost
        rows.append(row)

    def column(heading: str) -> Any:
        return [row[heading] for row in rows]

    times = [Series(name, powers, column(f"{name} ms"), "joined") for name in (*_RIVALS, "hierarchical")]
    times.append(Series(IN_TURN, powers, column(f"{IN_TURN} ms"), "dotted", colour=len(_RIVALS)))
    gains = []
    for colour, rival in enumerate(_RIVALS):
        gains += [
            Series(f"over {rival}, measured", powers, column(f"gain over {rival}"), "joined", colour=colour),
            Series(f"over {rival}, Table I", powers, column(f"Table I, {rival}"), "dashed", colour=colour),
        ]
    measured = column("gain over product")
    in_parallel, in_turn, product = (
        column(f"{name} ms")[-1] for name in ("hierarchical", IN_TURN, "product")
    )
    trend = "rises at every step" if (np.diff(measured) > 0).all() else "does not rise at every step"
    findings = [
        f"The gain in decoding time over the product code {trend} of p: "
        f"it is {measured[0]:.3g} at p = {powers[0]:g} and {measured[-1]:.3g} at p = {powers[-1]:g}. "
        "The paper's guideline is that it rises.",
        f"At p = {powers[-1]:g} the hierarchical code decodes in {in_parallel:.3g} ms, and in "
        f"{in_turn:.3g} ms if the racks and the master take turns on one core. So decoding side by side "
        f"gains {in_turn / in_parallel:.3g} times, which is the gain that Table I counts. The other "
        f"{product / in_turn:.3g} times come from how the product code is peeled here.",
        "Times are numpy calls timed on one core here. Table I counts k^2 for a decode, as with β = 2.",
        "The flat code is the mds scheme, in the polynomial code's place.",
    ]
    return Exhibit(
        f"Past the papers: decoding (2 k1, k1) x ({2 * k2}, {k2}) codes, with k1 = {k2}^p",
        rows,
        [
            Plot(f"Time to decode, k2 = {k2}", "p", "ms", times, log_y=True),
            Plot("The hierarchical code's gain", "p", "rival's decoding over its own", gains, log_y=True),
        ],
        findings,
        digits=3,
        unshown=["workers", f"{IN_TURN} ms", "gain over flat", "Table I, flat"],
    )


def _measure(runs: Runs, k1: int, k2: int, part: int, parts: int) -> dict[str, float]:
    """Seconds to decode, by scheme. A result keeps its size, as Table I counts operations on results."""
    settings: dict[str, Any] = {
        "cluster.racks": 2 * k2,
        "cluster.workers": 2 * k1,
        "job.a": [k1 * k2 * _BLOCK_ROWS, 2],
        "scheme.product.n": [2 * k2, 2 * k1],
    }
    experiment = runs.experiment(_FILE, settings)
    times_s = {
        name: decoding_s(outcomes) for name, outcomes in runs.outcomes(experiment, part, parts).items()
    }
    return times_s | {IN_TURN: decoding_in_turn_s(experiment, list(times_s).index("hierarchical"))}

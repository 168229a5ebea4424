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
_X_LABEL = "p, where k1 = k2^p"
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
    """How much the hierarchical code gains in decoding time."""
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
        f"The hierarchical code decodes {measured[0]:.3g} times as fast as the product code at "
        f"p = {powers[0]:g}, and {measured[-1]:.3g} times at p = {powers[-1]:g}. The paper expects this gain "
        f"to rise with p. Here it {trend}.",
        f"At p = {powers[-1]:g}, a factor of {in_turn / in_parallel:.3g} comes from the racks decoding in "
        f"parallel: {in_parallel:.3g} ms, against {in_turn:.3g} ms on one core. That is the gain which the "
        f"paper counts. The remaining factor of {product / in_turn:.3g} is there even on one core, and "
        "comes from how rackemu implements the two decoders.",
    ]
    notes = [
        f"The hierarchical code needs k2 = {k2} of {2 * k2} racks, and half of the workers in each. That "
        "half is k1 = k2^p, so racks grow with p. The product code has the same grid of workers.",
        '"flat" is one MDS code over all the workers. It stands for the paper\'s polynomial code.',
        "The times are of numpy calls, on one core of this machine.",
        '"Table I, product" is the gain that the hierarchical paper predicts, with k^2 operations to decode '
        "k results (β = 2).",
    ]
    return Exhibit(
        "Beyond the papers: the hierarchical code's decoding time as its racks grow",
        rows,
        [
            Plot(f"Time to decode, k2 = {k2}", _X_LABEL, "time (ms)", times, log_y=True),
            Plot("The hierarchical code's gain", _X_LABEL, "speed-up in decoding", gains, log_y=True),
        ],
        findings,
        notes,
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

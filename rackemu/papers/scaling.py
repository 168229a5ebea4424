"""Measured encode, communicate and decode times against N, beside the growth that Table III claims."""

from typing import Any

import numpy as np

from rackemu import theory
from rackemu.arrays import Floats
from rackemu.figure import Plot, Series
from rackemu.papers.exhibit import Cell, Exhibit
from rackemu.papers.runs import Runs
from rackemu.timeline import Phase

_FILE = "scaling.toml"
_D = 4
_SIDES = (3, 4, 5, 6, 8, 10)
_COSTS = ("encode", "communicate", "decode")


def scaling(runs: Runs, sides: tuple[int, ...] = _SIDES) -> Exhibit:
    """Measured encode, communicate and decode times against N."""
    workers = np.array(sides) ** _D
    measured = [_measure(runs, n, part, len(sides)) for part, n in enumerate(sides)]
    counted = [theory.cost_table(n, n - 1, _D, rows=1, columns=1) for n in sides]
    rows: list[dict[str, Cell]] = []
    panels, by_size = [], [f"ms at {count}" for count in workers]
    for at, cost in enumerate(_COSTS):
        series = []
        for colour, name in enumerate(measured[0]):
            times_ms = 1000 * np.array([times_s[name][at] for times_s in measured])
            if not times_ms.all():
                continue
            counts = np.array([getattr(table[name], cost) for table in counted])
            growth = {"growth": _power(workers, times_ms), "Table III": _power(workers, counts)}
            rows.append({"cost": cost, "scheme": name, **dict(zip(by_size, times_ms)), **growth})
            scaled = counts * np.exp(np.log(times_ms / counts).mean())
            series += [
                Series(f"{name}, measured", workers, times_ms, "joined", colour=colour),
                Series(f"{name}, Table III (scaled to fit)", workers, scaled, "dashed", colour=colour),
            ]
        panels.append(Plot(f"Time to {cost}, d = {_D}, r = 1", "workers N", "ms", series, True, True))
    findings = [
        "Growth is the power of N that fits best. Beside it is the growth of Table III's corrected counts.",
        "Encoding and decoding are numpy calls timed on one core here; with no code they take no time.",
        "Reed-Solomon is played by the mds scheme, which solves a dense system where the paper interpolates.",
        "Communication is emulated, with tree multicast, until the last worker has its chunks.",
    ]
    return Exhibit(
        f"Past the papers: coding and traffic against N, d = {_D}, r = 1",
        rows,
        panels,
        findings,
        digits=3,
        unshown=by_size[1:-1],
    )


def _measure(runs: Runs, n: int, part: int, parts: int) -> dict[str, tuple[float, float, float]]:
    """Seconds for each of `_COSTS`, by scheme."""
    settings: dict[str, Any] = {
        "cluster.racks": n**2,
        "cluster.workers": n**2,
        "scheme.product.n": n,
        "scheme.product.k": n - 1,
        "scheme.reed-solomon.split": [(n - 1) ** 2] * 2,
    }
    real = runs.experiment(_FILE, settings)
    # Chunks leave as they are encoded, so the network is timed apart, with encoding free.
    network = runs.experiment(_FILE, settings | {"cluster.speed": "unlimited", "job.arithmetic": "none"})
    times_s = {}
    for index, (name, outcomes) in enumerate(runs.outcomes(real, part, parts).items()):
        program, spans = real.programs[index], network.timeline(index, 0, total_s=0.0).spans
        times_s[name] = (
            float(np.sum(program.nominal_s, where=np.equal(program.wiring.phase, Phase.ENCODE))),
            float(spans["end_s"][spans["phase"] == Phase.DISTRIBUTE].max()),
            float(np.mean([outcome.phases_s[Phase.DECODE] for outcome in outcomes])),
        )
    return times_s


def _power(workers: Floats, values: Floats) -> float:
    return round(float(np.polyfit(np.log(workers), np.log(values), 1)[0]), 2) + 0.0

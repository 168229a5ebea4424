"""Measured encode, communicate and decode times against N, beside the growth that Table III claims."""

from typing import Any

import numpy as np

from rackemu import theory
from rackemu.arrays import Floats
from rackemu.emulator.program import Program
from rackemu.figure import Plot, Series
from rackemu.papers.decoding import IN_TURN, decoding_in_turn_s, decoding_s
from rackemu.papers.exhibit import Cell, Exhibit
from rackemu.papers.runs import Runs
from rackemu.runs.verdict import listed
from rackemu.timeline import Phase
from rackemu.units import show_time

_FILE = "scaling.toml"
_D = 4
_SIDES = (3, 4, 5, 6, 8, 10)
_COSTS = ("encode", "communicate", "decode")


def scaling(runs: Runs, sides: tuple[int, ...] = _SIDES) -> Exhibit:
    """How the measured costs grow with the number of workers."""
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
            growth: dict[str, Cell] = {"growth": _power(workers, times_ms), "Table III": None}
            series.append(Series(f"{name}, measured", workers, times_ms, "joined", colour=colour))
            if name in counted[0]:
                counts = np.array([getattr(table[name], cost) for table in counted])
                growth["Table III"] = _power(workers, counts)
                scaled = counts * np.exp(np.log(times_ms / counts).mean())
                series.append(
                    Series(f"{name}, Table III (scaled to fit)", workers, scaled, "dashed", colour=colour)
                )
            rows.append({"cost": cost, "scheme": name, **dict(zip(by_size, times_ms)), **growth})
        panels.append(Plot(f"Time to {cost}, d = {_D}, r = 1", "workers N", "time (ms)", series, True, True))
    largest = {name: dict(zip(_COSTS, times_s)) for name, times_s in measured[-1].items()}

    def times_at_largest(cost: str) -> str:
        names = "product", "hierarchical", "reed-solomon"
        return listed([f"{show_time(largest[name][cost])} for {name}" for name in names], "and")

    growths = [f"N^{row['growth']:g} to {row['cost']}" for row in rows if row["scheme"] == "product"]
    findings = [
        "The product-code paper says that its code's costs do not grow with the number of workers, N. "
        f"Here the times grow as {listed(growths, 'and')}.",
        f"On {workers[-1]:,} workers, decoding takes {times_at_largest('decode')}.",
        f"Encoding takes {times_at_largest('encode')}.",
        f"Sending the chunks takes {times_at_largest('communicate')}.",
    ]
    notes = [
        f"The matrices keep their size while the workers grow from N = {workers[0]:,} to {workers[-1]:,}. "
        f"The product code has {_D} axes and one parity in each line. The other codes have as many parities.",
        '"growth" is the power of N that fits the times best: 0 is constant, and 1 is in proportion to N. '
        '"Table III" is the same for the product-code paper\'s counts, with their misprints corrected.',
        "Encoding and decoding are numpy calls, timed on one core of this machine. Communication is "
        "emulated with tree multicast, until the last worker has its chunks.",
        f'The hierarchical code\'s racks encode and decode in parallel. "{IN_TURN}" is the time if one core '
        "did all the decoding.",
        "reed-solomon is run as the mds scheme, which solves a dense system where the paper interpolates.",
    ]
    return Exhibit(
        "Beyond the papers: how the costs of coding grow with the number of workers",
        rows,
        panels,
        findings,
        notes,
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
        "scheme.hierarchical.inner": (n - 1) ** 2,
        "scheme.hierarchical.outer": (n - 1) ** 2,
    }
    real = runs.experiment(_FILE, settings)
    # Chunks leave as they are encoded, so the network is timed apart, with encoding free.
    network = runs.experiment(_FILE, settings | {"cluster.speed": "unlimited", "job.arithmetic": "none"})
    times_s = {}
    for index, (name, outcomes) in enumerate(runs.outcomes(real, part, parts).items()):
        program, spans = real.programs[index], network.timeline(index, 0, total_s=0.0).spans
        times_s[name] = (
            _encoding_s(program),
            float(spans["end_s"][spans["phase"] == Phase.DISTRIBUTE].max()),
            decoding_s(outcomes),
        )
    return times_s | {IN_TURN: (0.0, 0.0, decoding_in_turn_s(real, list(times_s).index("hierarchical")))}


def _encoding_s(program: Program) -> float:
    """The master's, and then that of the busiest other node."""
    encoding_s = np.where(np.equal(program.wiring.phase, Phase.ENCODE), program.nominal_s, 0.0)
    by_node_s, master = np.bincount(program.wiring.node, encoding_s), program.cluster.master
    return float(by_node_s[master] + np.delete(by_node_s, master).max())


def _power(workers: Floats, values: Floats) -> float:
    return round(float(np.polyfit(np.log(workers), np.log(values), 1)[0]), 2) + 0.0

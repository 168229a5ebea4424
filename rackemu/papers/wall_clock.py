"""The figure that both papers draw: time + weight x cost, against the weight."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from rackemu.figure import Plot, Series
from rackemu.papers.exhibit import Cell, Estimate, Exhibit, points
from rackemu.theory import Tradeoff, leaders


def weighed(
    title: str,
    weight: str,
    y_label: str,
    schemes: Mapping[str, Tradeoff],
    emulated: Mapping[str, Estimate],
    findings: Sequence[str],
    notes: Sequence[str],
) -> Exhibit:
    """Lines from the formulas, and points from the emulated times with the same costs added."""
    leads = leaders(schemes)
    first, last = math.floor(math.log10(leads[0].high)) - 1, math.ceil(math.log10(leads[-1].low)) + 1
    decades, fine = [float(f"1e{power}") for power in range(first, last + 1)], np.logspace(first, last, 200)
    columns: dict[str, Sequence[Cell]] = {weight: decades}
    series, unshown = [], ["fastest"]
    for colour, (name, scheme) in enumerate(schemes.items()):
        series.append(Series(name, fine, list(map(scheme.total, fine)), colour=colour))
        columns[name] = list(map(scheme.total, decades))
        if name in emulated:
            unshown.append(f"{name} emulated")
            columns[unshown[-1]] = marks = [emulated[name].plus(at * scheme.cost) for at in decades]
            series.append(points("", decades, marks, colour))
    columns["fastest"] = [next(lead.scheme for lead in leads if at < lead.high) for at in decades]
    times = [scheme.time for scheme in schemes.values()]
    y_range = 0.7 * min(times), 4 * max(times)
    plot = Plot(title, weight, f"{y_label} (points: emulated)", series, True, True, y_range=y_range)
    rows = [dict(zip(columns, cells)) for cells in zip(*columns.values())]
    return Exhibit(title, rows, [plot], findings, notes, unshown=unshown)


def who_leads(schemes: Mapping[str, Tradeoff], weight: str) -> str:
    first, *later = leaders(schemes)
    turns = (f" up to {weight} = {lead.low:.4g}, then {lead.scheme}" for lead in later)
    return f"{first.scheme} is fastest{''.join(turns)}"


def with_times(schemes: Mapping[str, Tradeoff], times: Mapping[str, Estimate]) -> dict[str, Tradeoff]:
    return {name: scheme._replace(time=times[name].mean) for name, scheme in schemes.items()}

"""Which scheme wins once links are shared and coding is timed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rackemu.figure import HeatMap
from rackemu.papers.exhibit import Cell, Exhibit
from rackemu.papers.runs import Outcomes, Runs
from rackemu.runs.statistics import speedup
from rackemu.runs.verdict import listed

_FILE = "winners.toml"


class _Race:
    """The schemes at one setting. A kind of scheme is as good as its best code rate."""

    def __init__(self, outcomes: Outcomes, kind_of: dict[str, str], codes: set[str]) -> None:
        times_s = {name: np.array([o.total_s for o in trials], float) for name, trials in outcomes.items()}
        means_ms = {name: 1000 * float(times.mean()) for name, times in times_s.items()}
        self.fastest, *others = ranked = sorted(means_ms, key=means_ms.__getitem__)
        self.kind = kind_of[self.fastest]
        self.is_coded = self.fastest in codes
        self.rival = next(name for name in others if (name in codes) != self.is_coded)
        self.best_ms = {kind_of[name]: means_ms[name] for name in reversed(ranked)}
        trials = np.arange(len(times_s[self.fastest]))
        ratio, interval = speedup(times_s[self.rival], times_s[self.fastest], trials) or (np.nan, None)
        self.lead = f"{ratio:.2f}x{'' if interval and interval[0] > 1 else '?'}"
        self.errors = [outcome.error or 0.0 for done in outcomes.values() for outcome in done]


def winners(runs: Runs, settings: dict[str, Any] | None = None) -> Exhibit:
    """Which scheme wins with shared links and real coding costs."""
    scenario = runs.experiment(_FILE, settings).scenario
    uplinks, severities = scenario.sweep["cluster.uplink"], scenario.sweep["stragglers.slowdown.mean"]
    kind_of = {scheme.name: scheme.kind for scheme in scenario.scheme}
    codes = {scheme.name for scheme in scenario.scheme if scheme.is_code}
    kinds = list(dict.fromkeys(kind_of.values()))

    def races_at(column: int) -> Iterator[_Race]:
        programs = None
        for part, severity in enumerate(severities, column * len(severities)):
            point = {"cluster.uplink": uplinks[column], "stragglers.slowdown.mean": severity}
            experiment = runs.experiment(_FILE, (settings or {}) | point)
            # Stragglers change no plan, so the coded chunks and their products are made once.
            experiment.programs = programs = programs or experiment.programs
            yield _Race(runs.outcomes(experiment, part, len(uplinks) * len(severities)), kind_of, codes)

    grid = list(zip(*(list(races_at(column)) for column in range(len(uplinks)))))
    rows: list[dict[str, Cell]] = [
        {
            "uplink": uplink,
            "severity": severity,
            "fastest": race.fastest,
            "mean (ms)": race.best_ms[race.kind],
            "lead": race.lead,
            "over": race.rival,
            **{f"{kind} (ms)": race.best_ms[kind] for kind in kinds},
        }
        for severity, races in zip(severities, grid)
        for uplink, race in zip(uplinks, races)
    ]
    fastest = [[kinds.index(race.kind) for race in races] for races in grid]
    labels = [[f"{race.fastest}\n{race.lead} over\n{race.rival}" for race in races] for races in grid]
    ratios = np.array(
        [[race.best_ms["hierarchical"] / race.best_ms["product"] for race in races] for races in grid]
    )
    ratio_labels = [[f"{ratio:.2f}" for ratio in row] for row in ratios]
    axes = "uplink rate", "severity of the stragglers", uplinks, list(map(str, severities))
    panels = [
        HeatMap("The fastest scheme (? marks a lead within the noise)", *axes, fastest, "", kinds, labels),
        HeatMap(
            "The hierarchical code's time, divided by the product code's",
            *axes,
            ratios,
            "ratio of means",
            (),
            ratio_labels,
        ),
    ]
    wins = np.bincount(np.ravel(fastest), minlength=len(kinds))
    errors = [error for races in grid for race in races for error in race.errors]
    won = (f"{kinds[at]} in {wins[at]}" for at in np.argsort(-wins, kind="stable") if wins[at])
    coded = sum(race.is_coded for races in grid for race in races)
    findings = [
        f"A code is fastest in {coded or 'none'} of the {len(rows)} settings. "
        f"The fastest scheme is {listed(list(won), 'and')}.",
        f"The hierarchical code takes {ratios.min():.2f} to {ratios.max():.2f} times as long as the product "
        "code.",
    ]
    notes = [
        "Each worker is slowed by a factor of 1 plus an exponential, whose mean is the severity. "
        "dynamic is work stealing, with no code.",
        '"lead" is the fastest scheme\'s speed-up over its rival, which is named under "over". A code\'s '
        "rival is the best scheme without a code, and any other scheme's is the best code. A ? marks a lead "
        "that is within the noise.",
        f"All {len(errors):,} trials used real arithmetic. The largest relative error was {max(errors):.0e}.",
    ]
    title = "Beyond the papers: the fastest scheme with shared links and measured coding"
    return Exhibit(title, rows, panels, findings, notes, digits=3, unshown=[f"{kind} (ms)" for kind in kinds])

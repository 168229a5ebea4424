"""A sweep's plots: a measure against a key or against another measure, and the map of the fastest."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from rackemu.errors import InputError, suggestion
from rackemu.figure import HeatMap, Plot
from rackemu.sweeps.sweeper import Sweep
from rackemu.view.export.measures import (
    MEASURES,
    Entry,
    Line,
    Measure,
    Scale,
    measure_named,
    measure_plots,
    usual_y,
)
from rackemu.view.sweep.axis import numeric_scale, quantity, spelled
from rackemu.view.sweep.curves import Curves, curves, in_words, main_key, scheme_names

MOST_PANELS = 12


def axis_named(name: str, keys: Iterable[str]) -> str:
    """A measure, or a swept key in any case."""
    return _known(name, [*keys, *MEASURES], "cannot plot against")


def sweep_plots(sweep: Sweep, x: str | None = None, y: str | None = None, merged: bool = False) -> list[Plot]:
    """A plot for each combination of the keys that do not move along x, or one with their lines `merged`."""
    x = main_key(sweep) if x is None else axis_named(x, sweep.axes)
    measure = measure_named(y or usual_y(x))
    scale, panels = (
        _against_key(sweep, x) if x in sweep.axes else _against_measure(sweep, MEASURES[x], measure)
    )
    if len(panels) == 1:
        panels = {"": next(iter(panels.values()))}
    elif merged:
        lines = [(held, line) for held, some in panels.items() for line in some]
        panels = {
            "": [
                line._replace(label=f"{line.label}, {held}", number=number)
                for number, (held, line) in enumerate(lines)
            ]
        }
    return measure_plots(panels, scale, measure)


def narrowed(sweep: Sweep, where: Mapping[str, Any]) -> Sweep:
    """Only the points with these values. Quantities match by amount."""
    wanted = {_known(key, sweep.axes, "the sweep does not vary"): value for key, value in where.items()}

    def matches(settings: Mapping[str, Any], keys: Iterable[str]) -> bool:
        return all(_identity(settings.get(key)) == _identity(wanted[key]) for key in keys)

    points = [point for point in sweep.points if matches(point.settings, wanted)]
    if not any(point.result for point in points):
        raise InputError(f"no valid point has {in_words(wanted)}")
    axes = {
        key: [value for value in values if key not in wanted or matches({key: value}, [key])]
        for key, values in sweep.axes.items()
    }
    listed_keys = {key for point in sweep.listed for key in point}
    listed = [point for point in sweep.listed if matches(point, listed_keys & wanted.keys())]
    return replace(sweep, axes=axes, points=points, listed=listed)


def winners(sweep: Sweep) -> HeatMap | None:
    """None if the points lie along one curve."""
    panels, names = curves(sweep), scheme_names(sweep.points)
    if len(panels) < 2:
        return None

    def winner(entries: tuple[Entry | None, ...]) -> float:
        done = (entry.scheme for entry in entries if entry and entry.scheme.completed)
        best = min(done, key=lambda scheme: scheme.rank, default=None)
        return names.index(best.name) if best else math.nan

    values = [list(map(winner, zip(*panel.schemes.values()))) for panel in panels]
    ticks, held = list(panels[0].axis.places), [panel.held for panel in panels]
    return HeatMap("The fastest scheme", panels[0].key, "", ticks, held, values, categories=names)


def _against_key(sweep: Sweep, key: str) -> tuple[Scale, dict[str, list[Line]]]:
    panels = curves(sweep, key)
    axis = panels[0].axis
    return axis.scale, {
        panel.held: [
            Line(name, number, list(axis.places.values()), entries)
            for number, (name, entries) in enumerate(panel.schemes.items())
        ]
        for panel in panels
    }


def _against_measure(sweep: Sweep, x: Measure, y: Measure) -> tuple[Scale, dict[str, list[Line]]]:
    """The lines follow the key that moves x most, or failing that y."""
    choices = sorted((curves(sweep, key) for key in sweep.axes), key=len)
    panels = max(choices, key=lambda panels: (_reach(panels, x), _reach(panels, y)))
    every = x.values(entry for panel in panels for entries in panel.schemes.values() for entry in entries)
    label, size = x.scaled_for(every)
    return numeric_scale(label, (value / size for value in every)), {
        panel.held: [
            Line(name, number, [value / size for value in x.values(entries)], entries)
            for number, (name, entries) in enumerate(panel.schemes.items())
        ]
        for panel in panels
    }


def _reach(panels: list[Curves], measure: Measure) -> float:
    """The largest change along one line, to the nearest percent."""
    lines = (measure.values(entries) for panel in panels for entries in panel.schemes.values())
    known = ([value for value in values if value >= 0] for values in lines)
    return max((round(1 - min(values) / max(values), 2) for values in known if any(values)), default=0.0)


def _identity(value: Any) -> object:
    value = value.tolist() if hasattr(value, "tolist") else value
    return quantity(value) or spelled(value)


def _known(name: str, known: Iterable[str], refusal: str) -> str:
    folded = {one.lower(): one for one in known}
    if (wanted := str(name).strip().lower()) not in folded:
        raise InputError(f'{refusal} "{name}"; {suggestion(wanted, folded.values())}')
    return folded[wanted]

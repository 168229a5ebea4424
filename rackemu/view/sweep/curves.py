"""A sweep's points as curves along one key, for the terminal and for plots."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rackemu.runs.result import SchemeResult
from rackemu.sweeps.sweeper import Point, Sweep


class Curves(NamedTuple):
    held: str
    """The other keys' values, in words."""
    key: str
    ticks: list[str]
    schemes: dict[str, list[SchemeResult | None]]
    """By name, one for each tick."""


def spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def in_words(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {spelled(value)}" for key, value in settings.items())


def scheme_names(points: Sequence[Point]) -> list[str]:
    return list(dict.fromkeys(s.name for point in points if point.result for s in point.result.schemes))


def curves(sweep: Sweep, key: str | None = None) -> list[Curves]:
    """One set for each combination of the other keys. By default the key is the one with the most values."""
    key = key or max(sweep.axes, key=lambda name: len(sweep.axes[name]))
    ticks = list(dict.fromkeys(map(spelled, sweep.axes[key])))
    place = {tick: position for position, tick in enumerate(ticks)}
    names, found = scheme_names(sweep.points), dict[str, Curves]()
    for point in sweep.points:
        if point.result:
            held = in_words({name: value for name, value in point.settings.items() if name != key})
            if held not in found:
                found[held] = Curves(held, key, ticks, {name: [None] * len(ticks) for name in names})
            for scheme in point.result.schemes:
                found[held].schemes[scheme.name][place[spelled(point.settings[key])]] = scheme
    return list(found.values())

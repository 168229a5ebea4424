"""A sweep's points as curves along one key, for the terminal and for plots."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rackemu.sweeps.sweeper import Point, Sweep
from rackemu.view.export.measures import Entry
from rackemu.view.sweep.axis import Axis, axis_of, spelled


class Curves(NamedTuple):
    held: str
    """The other keys' values, in words."""
    key: str
    axis: Axis
    schemes: dict[str, list[Entry | None]]
    """By name, one for each of the axis' places."""


def in_words(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key} = {spelled(value)}" for key, value in settings.items())


def scheme_names(points: Sequence[Point]) -> list[str]:
    return list(dict.fromkeys(s.name for point in points if point.result for s in point.result.schemes))


def main_key(sweep: Sweep) -> str:
    return max(sweep.axes, key=lambda name: len(sweep.axes[name]))


def curves(sweep: Sweep, key: str | None = None) -> list[Curves]:
    """One set for each combination of the other keys. By default the key is the one with the most values."""
    key = key or main_key(sweep)
    axis, others = axis_of(key, sweep.axes[key]), held_keys(sweep, key)
    position = {name: number for number, name in enumerate(axis.places)}
    names, found = scheme_names(sweep.points), dict[str, Curves]()
    for point in sweep.points:
        if point.result:
            held = in_words({name: point.settings.get(name) for name in others})
            if held not in found:
                found[held] = Curves(held, key, axis, {name: [None] * len(position) for name in names})
            place = position[spelled(point.settings.get(key))]
            for scheme in point.result.schemes:
                found[held].schemes[scheme.name][place] = Entry(scheme, point.result)
    return list(found.values())


def held_keys(sweep: Sweep, key: str) -> list[str]:
    """Listed points change several keys at once, so of those only enough to tell them apart are held."""
    listed = {name for point in sweep.listed for name in point}
    if key not in listed:
        return [name for name in sweep.axes if name != key]

    def distinct(names: list[str]) -> int:
        return len({tuple(spelled(point.get(name)) for name in names) for point in sweep.listed})

    telling = [key]
    for name in sorted((name for name in sweep.axes if name in listed), key=lambda n: len(sweep.axes[n])):
        if distinct([*telling, name]) > distinct(telling):
            telling.append(name)
    return [name for name in sweep.axes if name not in listed or name in telling[1:]]

"""Which nodes go on which row. What does not fit is folded: into groups, then racks, then many racks."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from rackemu.arrays import Ints
from rackemu.timeline import Timeline


class Lane(NamedTuple):
    label: str
    kind: Literal["master", "nodes", "uplink"]
    workers: range = range(0)
    racks: range = range(0)
    """Those whose submasters, or uplinks, it shows."""

    def nodes(self, timeline: Timeline) -> list[int]:
        if self.kind == "nodes":
            return [*self.workers, *(timeline.workers + rack for rack in self.racks)]
        return [timeline.master] if self.kind == "master" else []


@dataclass(frozen=True)
class Layout:
    lanes: list[Lane]
    lane_of: Ints
    """By node. A node out of sight has the number after the last lane, and so has -1, which is no node."""


@lru_cache(maxsize=16)
def lay_out(
    rack_sizes: tuple[int, ...], height: int, scope: range | None = None, has_network: bool = True
) -> Layout:
    """At most `height` lanes, for the master and the workers in `scope`: by default, all."""
    firsts = [0, *accumulate(rack_sizes)]
    scope = scope or range(firsts[-1])
    racks = range(bisect_right(firsts, scope.start) - 1, bisect_left(firsts, scope.stop))
    members = {
        rack: range(max(firsts[rack], scope.start), min(firsts[rack + 1], scope.stop)) for rack in racks
    }
    master = [Lane("master", "master")] if height >= 2 else []
    uplinks = [Lane("uplinks" if len(racks) > 1 else "uplink", "uplink", racks=racks)] if height >= 3 else []
    if not has_network:
        room = height - len(master)
        lanes = [*master, *(_slots(scope, room) if len(racks) == 1 else _folded_racks(members, room))]
    elif 1 + len(scope) + 2 * len(racks) <= height:
        lanes = [*master, *_open_racks(members, 1, with_uplinks=True)]
    else:
        room = height - len(master) - len(uplinks)
        group = _smallest_group(members, room)
        lanes = [*master, *(_open_racks(members, group) if group else _folded_racks(members, room)), *uplinks]

    workers = firsts[-1]
    lane_of = np.full(workers + len(rack_sizes) + 2, len(lanes))
    for number, lane in enumerate(lanes):
        if lane.kind == "nodes":
            lane_of[lane.workers.start : lane.workers.stop] = number
            lane_of[workers + lane.racks.start : workers + lane.racks.stop] = number
    lane_of[-2] = 0  # with one lane, the master shares it
    return Layout(lanes, lane_of)


def racks_label(racks: range) -> str:
    return f"{'racks' if len(racks) > 1 else 'rack'} {_numbers(racks)}"


def _smallest_group(members: dict[int, range], room: int) -> int | None:
    """The fewest workers a lane with which every rack fits, and has a lane for its submaster too."""
    sizes = np.array([len(workers) for workers in members.values()])
    groups = range(1, -(-sizes.max() // 2) + 1)
    at = bisect_left(groups, True, key=lambda group: (1 - -sizes // group).sum() <= room)
    return groups[at] if at < len(groups) else None


def _open_racks(members: dict[int, range], group: int, with_uplinks: bool = False) -> Iterator[Lane]:
    width = len(f"rack {max(members)}")
    for rack, workers in members.items():
        alone = range(rack, rack + 1)
        yield Lane(f"{f'rack {rack}':{width}} ┬ submaster", "nodes", racks=alone)
        for first in range(0, len(workers), group):
            part = workers[first : first + group]
            branch = "└" if part.stop == workers.stop and not with_uplinks else "├"
            yield Lane(
                f"{'':{width}} {branch} {'worker ' if group == 1 else ''}{_numbers(part)}", "nodes", part
            )
        if with_uplinks:
            yield Lane(f"{'':{width}} └ uplink", "uplink", racks=alone)


def _slots(workers: range, room: int) -> Iterator[Lane]:
    group = -(-len(workers) // room)
    for part in (workers[first : first + group] for first in range(0, len(workers), group)):
        yield Lane(f"{'workers' if len(part) > 1 else 'worker'} {_numbers(part)}", "nodes", part)


def _folded_racks(members: dict[int, range], room: int) -> Iterator[Lane]:
    racks = range(min(members), max(members) + 1)
    group = -(-len(racks) // room)
    for first in range(0, len(racks), group):
        part = racks[first : first + group]
        workers = range(members[part[0]].start, members[part[-1]].stop)
        yield Lane(racks_label(part), "nodes", workers, part)


def _numbers(part: range) -> str:
    return f"{part[0]}-{part[-1]}" if len(part) > 1 else str(part[0])

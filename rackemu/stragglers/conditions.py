"""Everything random in a trial, drawn apart from any scheme so that all schemes meet the same."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.stragglers.distributions import Distribution
from rackemu.stragglers.faults import Fault, Strike
from rackemu.stragglers.keys import Stragglers
from rackemu.stragglers.periods import Periodic
from rackemu.stragglers.recorded import TraceSource
from rackemu.stragglers.risks import Risks
from rackemu.stragglers.source import Sampler, Streams


@dataclass(frozen=True)
class Conditions:
    task: Callable[[int], tuple[Floats, Floats]]
    """From the number of attempts that a worker has already started to each worker's slowdown and delay."""
    start_delay_s: Floats
    """By worker: the part of its first attempt's delay that is its own, and outlives that attempt."""
    uplink_delay_s: Floats
    """By node."""
    uplink_slowdown: Floats
    """By rack."""
    periodic: dict[str, list[Periodic]]
    """By key of `[stragglers]`: the sources with `lasts`, which the fields above leave out."""
    strikes: Sequence[Strike]

    def at_start(self, key: str) -> Floats:
        """All the sources of a key together, as the job begins."""
        first = [source.values(0) for source in self.periodic[key]]
        if key == "slowdown":
            return math.prod(first, start=self.task(0)[0])
        return sum(first, start=self.task(0)[1] if key == "delay" else self.uplink_delay_s)


class ConditionSampler:
    """The conditions of any trial, by its number."""

    def __init__(self, stragglers: Stragglers, faults: Sequence[Fault], cluster: Cluster, seed: int) -> None:
        self._cluster, self._fault_streams = cluster, Streams(seed, "fault")
        self._faults = [(fault, fault.victims(cluster)) for fault in faults]
        self._sources: dict[str, list[tuple[Distribution | TraceSource, Sampler]]] = {
            key: [] for key in Stragglers.model_fields
        }
        self.burst = 1
        """Trials this close together may share draws."""
        for key, position, source in stragglers.sources():
            streams = Streams(seed, f"{key} {position}")
            sampler = source.sampler(_sizes(cluster, key, source.per), streams, key.endswith("slowdown"))
            self._sources[key].append((source, sampler))
            if isinstance(source, Distribution):
                self.burst = max(self.burst, source.burst)
        samplers = [sampler for sources in self._sources.values() for _, sampler in sources]
        self.rounds = min((sampler.rounds for sampler in samplers if sampler.rounds), default=None)
        """Replayed rounds repeat after this many trials."""
        self.notes = [note for sampler in samplers for note in sampler.notes]
        self.risks = Risks(self._sources, [(fault, len(victims)) for fault, victims in self._faults])
        self._all_rounds = self.rounds or 0
        self._replayed = range(self._all_rounds)
        self._differs_by_task = any(source.per == "task" for *_, source in stragglers.sources())

    def halves(self) -> tuple["ConditionSampler", "ConditionSampler"]:
        """One with the first half of the replayed rounds, and one with the rest, if there are several."""
        first, second = copy(self), copy(self)
        if middle := len(self._replayed) // 2:
            first._replayed, second._replayed = self._replayed[:middle], self._replayed[middle:]
            first.rounds, second.rounds = len(first._replayed), len(second._replayed)
        return first, second

    def conditions(self, trial: int) -> Conditions:
        cluster = self._cluster
        if self._replayed:
            lap, place = divmod(trial, len(self._replayed))
            trial = lap * self._all_rounds + self._replayed[place]
        held: dict[str, list[_Held]] = {key: [] for key in self._sources}
        periodic: dict[str, list[Periodic]] = {key: [] for key in self._sources}
        for key, sources in self._sources.items():
            for source, sampler in sources:
                draw = partial(sampler.draw, trial)
                if key == "uplink_delay" and source.per != "result":
                    draw = partial(_by_node, cluster, draw)
                if source.lasts:
                    periodic[key].append(Periodic(key, source.lasts, draw))
                else:
                    held[key].append(_Held(draw(0), draw if source.per == "task" else None))

        @cache
        def task(attempt: int) -> tuple[Floats, Floats]:
            factors = (source.at(attempt) for source in held["slowdown"])
            delays_s = (source.at(attempt) for source in held["delay"] if source.again or not attempt)
            return math.prod(factors, start=np.ones(cluster.workers)), sum(
                delays_s, np.zeros(cluster.workers)
            )

        return Conditions(
            task if self._differs_by_task else lambda attempt: task(min(attempt, 1)),
            sum((source.first for source in held["delay"] if not source.again), np.zeros(cluster.workers)),
            sum((source.first for source in held["uplink_delay"]), np.zeros(cluster.nodes)),
            math.prod((source.first for source in held["uplink_slowdown"]), start=np.ones(cluster.racks)),
            periodic,
            list(self._strikes(trial)),
        )

    def _strikes(self, trial: int) -> Iterator[Strike]:
        for position, (fault, victims) in enumerate(self._faults):
            yield from fault.strikes(self._cluster, victims, self._fault_streams.at(trial, position))


class _Held(NamedTuple):
    """A source with no `lasts`, in one trial."""

    first: Floats
    again: Callable[[int], Floats] | None
    """Its draw for a later attempt, if it has one for each."""

    def at(self, attempt: int) -> Floats:
        return self.again(attempt) if self.again and attempt else self.first


def _sizes(cluster: Cluster, key: str, per: str | None) -> Sequence[int]:
    if key.startswith("uplink"):
        return [cluster.nodes] if per == "result" else [1] * cluster.racks
    if per == "host":
        return [size for size, hosts in zip(cluster.host_sizes, cluster.rack_hosts) for _ in range(hosts)]
    return cluster.rack_sizes


def _by_node(cluster: Cluster, by_rack: Callable[[int], Floats], number: int) -> Floats:
    return np.append(by_rack(number), 0.0)[cluster.rack_of]

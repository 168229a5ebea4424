"""Everything random in a trial, drawn apart from any scheme so that all schemes meet the same."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.stragglers.distributions import Distribution
from rackemu.stragglers.faults import Fault, Strike
from rackemu.stragglers.keys import Stragglers
from rackemu.stragglers.source import Sampler, Streams


@dataclass(frozen=True)
class Conditions:
    task: Callable[[int], tuple[Floats, Floats]]
    """From the number of tasks a worker has already started to each worker's slowdown and delay."""
    uplink_delay_s: Floats
    """By node."""
    uplink_slowdown: Floats
    """By rack."""
    strikes: Sequence[Strike]


class ConditionSampler:
    """The conditions of any trial, by its number."""

    def __init__(self, stragglers: Stragglers, faults: Sequence[Fault], cluster: Cluster, seed: int) -> None:
        self._cluster, self._fault_streams = cluster, Streams(seed, "fault")
        self._faults = [(fault, fault.victims(cluster)) for fault in faults]
        self._samplers: dict[str, list[Sampler]] = {key: [] for key in Stragglers.model_fields}
        self.burst = 1
        """Trials this close together may share draws."""
        for key, position, source in stragglers.sources():
            sizes: Sequence[int] = cluster.rack_sizes
            if key.startswith("uplink"):
                sizes = [cluster.nodes] if getattr(source, "per", None) == "result" else [1] * cluster.racks
            sampler = source.sampler(sizes, Streams(seed, f"{key} {position}"), key.endswith("slowdown"))
            self._samplers[key].append(sampler)
            if isinstance(source, Distribution):
                self.burst = max(self.burst, source.burst)
        samplers = [sampler for group in self._samplers.values() for sampler in group]
        self.rounds = min((sampler.rounds for sampler in samplers if sampler.rounds), default=None)
        """Replayed rounds repeat after this many trials."""
        self.notes = [note for sampler in samplers for note in sampler.notes]

    def conditions(self, trial: int) -> Conditions:
        cluster = self._cluster
        delay_s = np.zeros(cluster.nodes)
        for drawn in self._draws("uplink_delay", trial):
            delay_s += drawn if len(drawn) == cluster.nodes else np.append(drawn, 0.0)[cluster.rack_of]
        slowdown = math.prod(self._draws("uplink_slowdown", trial), start=np.ones(cluster.racks))
        strikes = []
        for position, (fault, victims) in enumerate(self._faults):
            hit = self._fault_streams.at(trial, position).random(len(victims)) < fault.probability
            if hit.any():
                strikes.append(fault.strike(cluster, victims[hit].tolist()))
        return Conditions(cache(partial(self._task, trial)), delay_s, slowdown, strikes)

    def _task(self, trial: int, attempt: int) -> tuple[Floats, Floats]:
        slowdown = math.prod(self._draws("slowdown", trial, attempt), start=np.ones(self._cluster.workers))
        return slowdown, sum(self._draws("delay", trial, attempt), start=np.zeros(self._cluster.workers))

    def _draws(self, key: str, trial: int, attempt: int = 0) -> list[Floats]:
        return [sampler.draw(trial, attempt) for sampler in self._samplers[key]]

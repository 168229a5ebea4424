"""One trial's network, with the rates that faults and other jobs' traffic leave to it."""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial

import numpy as np
from simpy import Environment, Event

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.network import Network
from rackemu.stragglers.conditions import Conditions


class Links:
    def __init__(self, env: Environment, cluster: Cluster, conditions: Conditions) -> None:
        self._env, self._cluster = env, cluster
        self.capacities: Floats = cluster.capacities
        """With the slowdowns that hold for the whole trial."""
        if (conditions.uplink_slowdown != 1).any():
            self.capacities = cluster.capacities.copy()
            for link, slowdown in self._by_link(conditions.uplink_slowdown).items():
                self.capacities[link] /= slowdown
        self.network = Network(env, self.capacities.data)
        self._fault_factors: defaultdict[int, list[float]] = defaultdict(list)
        self._cut: dict[int, list[Callable[[], None]]] = {}
        """Links with no rate left, and the signals that wait for each."""
        self.signals = 0
        """Those on their way."""

        self._delay_s, self._changing_delays = (
            conditions.uplink_delay_s.data,
            conditions.periodic["uplink_delay"],
        )
        self.delays_results = bool(self._changing_delays or conditions.uplink_delay_s.any())
        self._traffic = conditions.periodic["uplink_slowdown"]
        self.traffic_is_stale = bool(self._traffic)
        """Other jobs' traffic is followed only while ours is on the wire, or no trial would run dry."""
        self._slowdowns: dict[int, float] = {}
        self._drawn_at: dict[int, tuple[float, float]] = {}
        """By link: its carried bytes and its `load_bytes` at the last draw."""

    def result_delay_s(self, node: int) -> float:
        """For a result that leaves the node's rack now."""
        now = self._env.now
        drawn_s = (float(source.values(source.period(now))[node]) for source in self._changing_delays)
        return sum(drawn_s, self._delay_s[node])

    def load_bytes(self, link: int) -> float:
        """What the link could have carried at its capacity, in the time that its bytes took of it."""
        carried_bytes, load_bytes = self._drawn_at.get(link, (0.0, 0.0))
        return load_bytes + (self.network.carried_bytes(link) - carried_bytes) * self._slowdowns.get(
            link, 1.0
        )

    def carried(self) -> dict[int, float]:
        """The bytes so far, by link."""
        return self.network.carried()

    def busiest(self, carried: dict[int, float]) -> tuple[int, float]:
        """The link that would need longest to carry its bytes at full rate, and how long."""
        slowed = {link: self.load_bytes(link) for link in self._slowdowns}
        loads = carried | slowed if slowed else carried
        links = np.fromiter(loads, np.int64)
        busy_s = np.fromiter(loads.values(), float) / self.capacities[links]
        top = int(busy_s.argmax())
        return int(links[top]), float(busy_s[top])

    def signal(self, source: int, target: int, then: Callable[[], None]) -> None:
        """An order or a notice takes its route's latency and no bandwidth, but a cut link holds it up."""
        route, latency_s = self._cluster.route(source, target)
        self.signals += 1
        self._env.timeout(latency_s).callbacks.append(partial(self._deliver, route, then))

    def _deliver(self, route: Sequence[int], then: Callable[[], None], _: object = None) -> None:
        for link in route if self._cut else ():
            if link in self._cut:
                return self._cut[link].append(partial(self._deliver, route, then))
        self.signals -= 1
        return then()

    def is_cut(self, route: Iterable[int]) -> bool:
        return not self._cut.keys().isdisjoint(route)

    def reduce(self, links: Iterable[int], factor: float) -> None:
        for link in links:
            self._fault_factors[link].append(factor)
            self._set_rate(link)
            if not factor:
                self._cut.setdefault(link, [])

    def restore(self, links: Iterable[int], factor: float) -> None:
        held_up = []
        for link in links:
            self._fault_factors[link].remove(factor)
            self._set_rate(link)
            if all(self._fault_factors[link]):
                held_up += self._cut.pop(link, [])
        for arrive in held_up:
            arrive()

    def follow_traffic(self, is_busy: Callable[[], bool]) -> None:
        self.traffic_is_stale = False
        self._env.process(self._other_jobs(is_busy))

    def _other_jobs(self, is_busy: Callable[[], bool]) -> Generator[Event, None, None]:
        env = self._env
        while is_busy():
            periods = {source: source.period(env.now) for source in self._traffic}
            drawn = math.prod((source.values(at) for source, at in periods.items()), start=np.ones(1))
            for link, slowdown in self._by_link(drawn).items():
                self._drawn_at[link] = self.network.carried_bytes(link), self.load_bytes(link)
                self._slowdowns[link] = slowdown
                self._set_rate(link)
            yield env.timeout(min((at + 1) * source.lasts_s for source, at in periods.items()) - env.now)
        self.traffic_is_stale = True

    def _by_link(self, by_rack: Floats) -> dict[int, float]:
        """Both ways along each uplink. One between two ToRs takes the worse of their draws."""
        slowdowns: dict[int, float] = {}
        for links, slowdown in zip(self._cluster.uplinks, by_rack.clip(1e-30, 1e30).tolist()):
            for link in links:
                slowdowns[link] = slowdowns[link ^ 1] = max(slowdown, slowdowns.get(link, 0.0))
        return slowdowns

    def _set_rate(self, link: int) -> None:
        factor = math.prod(self._fault_factors.get(link, ())) / self._slowdowns.get(link, 1.0)
        self.network.set_capacity(link, factor and factor * float(self.capacities[link]))

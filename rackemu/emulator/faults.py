"""The processes that bring a trial's faults about."""

import math
from collections import defaultdict
from collections.abc import Generator

from simpy import Event

from rackemu.arrays import Floats
from rackemu.emulator.dataflow import Dataflow
from rackemu.emulator.recorder import Recorder
from rackemu.emulator.site import TrialSite
from rackemu.network import Network
from rackemu.stragglers.faults import Strike


class Faults:
    def __init__(
        self,
        network: Network,
        capacities: Floats,
        dataflow: Dataflow,
        site: TrialSite,
        recorder: Recorder | None,
    ) -> None:
        self._network, self._capacities = network, capacities
        self._dataflow, self._site, self._recorder = dataflow, site, recorder
        self._factors: defaultdict[int, list[float]] = defaultdict(list)

    def strike(self, strike: Strike) -> Generator[Event, None, None]:
        env, is_crash = self._network.env, strike.end_s == math.inf
        if not is_crash:  # known ahead, so that an operation's end is too
            for node in strike.nodes:
                self._dataflow.nodes.pauses[node].append((strike.start_s, strike.end_s))
        yield env.timeout(strike.start_s)
        if self._recorder:
            for node in strike.nodes:
                self._recorder.outages.append((node, strike.start_s, strike.end_s))
        if is_crash:
            self._dataflow.crash(strike.nodes)
            self._site.tell_of_crash()
            return
        for link in strike.links:
            self._factors[link].append(strike.factor)
            self._set_rate(link)
        yield env.timeout(strike.end_s - strike.start_s)
        for link in strike.links:
            self._factors[link].remove(strike.factor)
            self._set_rate(link)

    def _set_rate(self, link: int) -> None:
        factor = math.prod(self._factors[link])
        self._network.set_capacity(link, factor and factor * float(self._capacities[link]))

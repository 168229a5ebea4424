"""One trial: a Program under one draw of stragglers and faults."""

import gc
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from simpy.core import EmptySchedule

from rackemu.arrays import Floats
from rackemu.emulator.causes import path
from rackemu.emulator.dataflow import Dataflow
from rackemu.emulator.faults import Faults
from rackemu.emulator.outcome import Outcome
from rackemu.emulator.processes import Clock
from rackemu.emulator.program import Program
from rackemu.emulator.recorder import Recorder
from rackemu.emulator.site import TrialSite
from rackemu.emulator.stopwatch import one_blas_thread
from rackemu.names import node_name
from rackemu.network import Network
from rackemu.stragglers.conditions import Conditions
from rackemu.timeline import Phase, Timeline

_NAMED_FAILURES = 4


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Scanning a trial's many live objects again and again would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Trial:
    def __init__(
        self,
        program: Program,
        conditions: Conditions,
        scheme: str = "",
        number: int = 0,
        record: bool = False,
    ) -> None:
        self.scheme, self.number = scheme, number
        self.outcome: Outcome | None = None
        """Set once the trial has ended."""
        self.answer: Floats | None = None
        self._program, self._cluster = program, program.cluster
        self._capacities = self._slowed_capacities(conditions.uplink_slowdown)
        env = self.env = Clock()
        self._network = Network(env, self._capacities.data)
        self.recorder = Recorder(env, self._network, program.plan, self._capacities) if record else None
        self._dataflow = Dataflow(env, self._network, program, conditions, self.recorder)
        self._site = TrialSite(env, program, self._dataflow, self.recorder)
        self._dataflow.collectors = [post.collector(self._site, post.goal) for post in program.plan.posts]
        self._faults = Faults(self._network, self._capacities, self._dataflow, self._site, self.recorder)
        for strike in conditions.strikes:
            env.process(self._faults.strike(strike))
        env.process(self._dataflow.start())

    def run(self) -> Outcome:
        self.advance(math.inf)
        assert self.outcome
        return self.outcome

    def advance(self, until_s: float) -> None:
        """Runs up to this time, or to the trial's end. Where the steps fall changes nothing."""
        if self.outcome:
            return None
        env, site, step = self.env, self._site, self.env.step
        with self._at_full_speed():
            try:
                if until_s == math.inf:
                    while not site.accepted:
                        step()
                else:
                    while not site.accepted and (env.peek() <= until_s or env.peek() == math.inf):
                        step()
            except EmptySchedule:  # nothing is left to happen, and there is no answer
                return self._end()
            if site.accepted:
                return self._end()
            if self.recorder and until_s > env.now:
                env.timeout(until_s - env.now)
                step()
                self.recorder.sample()
        return None

    def timeline(self) -> Timeline:
        """So far. Its arrays are the recorder's own, and change as the trial goes on."""
        assert self.recorder, "the trial was not recorded"
        return self.recorder.timeline(self.scheme, self.number, self.outcome)

    @contextmanager
    def _at_full_speed(self) -> Iterator[None]:
        with ExitStack() as restore:
            if self._program.arithmetic:
                restore.enter_context(one_blas_thread())
                restore.enter_context(np.errstate(all="ignore"))  # a wild decode is for the check to refuse
            restore.enter_context(no_garbage_collection())
            yield

    def _slowed_capacities(self, uplink_slowdown: Floats) -> Floats:
        capacities: Floats = self._cluster.capacities
        if (uplink_slowdown == 1).all():
            return capacities
        by_cable: dict[int, float] = {}  # one between two ToRs takes the worse of their draws
        for links, slowdown in zip(self._cluster.uplinks, uplink_slowdown.clip(1e-30, 1e30).tolist()):
            for link in links:
                by_cable[link // 2] = max(slowdown, by_cable.get(link // 2, 0.0))
        capacities = capacities.copy()
        capacities.reshape(-1, 2)[list(by_cable)] /= np.array(list(by_cable.values()))[:, None]
        return capacities

    def _end(self) -> None:
        site, arithmetic = self._site, self._program.arithmetic
        answer = self.answer = site.decoded.get(self._program.plan.answer.block)
        self._dataflow.nodes.stop_all()
        phases_s, critical = [0.0] * len(Phase), []
        for phase, seconds, span in path(site.accepted):
            phases_s[phase] += seconds
            critical.append(span)
        if self.recorder:
            self.recorder.finish([span for span in critical if span >= 0])
        total_s = float(self.env.now) if site.accepted else None
        carried = self._network.carried()
        inward = [
            2 * self._cluster.master + 1,
            *(link ^ 1 for links in self._cluster.uplinks for link in links),
        ]
        first_decodable_s, results_needed = site.first_decodable or (None, None)
        self.outcome = Outcome(
            total_s,
            tuple(phases_s),
            first_decodable_s,
            results_needed,
            cross_rack_bytes=sum(carried.get(link, 0.0) for link in inward),
            wasted_share=self._wasted_share(),
            busiest_link=self._busiest_link(carried, total_s) if total_s and carried else None,
            error=arithmetic.error(answer) if arithmetic and answer is not None else None,
            failure=None if site.accepted else self._failure(),
        )
        # The parts refer to each other, and would hold on to the matrices until the next garbage collection.
        dataflow = self._dataflow
        for part in (*dataflow.collectors, dataflow.nodes, dataflow.transport, dataflow, site, self._faults):
            vars(part).clear()

    def _wasted_share(self) -> float:
        site, task_s = self._site, self._dataflow.nodes.task_s
        used, useful_s = [self._program.plan.answer.block], 0.0
        for block in used:
            if block in site.used:
                used += dict.fromkeys(site.used[block])
            else:
                useful_s += task_s.get(site.made_by.get(block, block), 0.0)
        spent_s = sum(task_s.values())
        return round(1 - useful_s / spent_s, 12) + 0.0 if spent_s else 0.0

    def _busiest_link(self, carried: dict[int, float], total_s: float) -> tuple[str, float] | None:
        links = np.fromiter(carried, np.int64)
        busy_s = np.fromiter(carried.values(), float) / self._capacities[links]
        top = int(busy_s.argmax())
        return (
            (self._cluster.link_name(int(links[top])), float(busy_s[top] / total_s)) if busy_s[top] else None
        )

    def _failure(self) -> str:
        *others, master = (
            collector
            for collector in self._dataflow.collectors
            if collector.goal.block not in self._site.used
        )
        reasons = []
        for collector in (master, *others[:_NAMED_FAILURES]):
            node = collector.goal.node
            reason = "crashed" if self._site.is_dead(node) else collector.lacks()
            reasons.append(f"{node_name(node, self._cluster.workers, self._cluster.racks)} {reason}")
        if len(others) > _NAMED_FAILURES:
            reasons.append(f"and {len(others) - _NAMED_FAILURES} more")
        return "; ".join(reasons)

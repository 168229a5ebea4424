"""One trial: a Program under one draw of stragglers and faults."""

import gc
import math
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from simpy import Event
from simpy.core import EmptySchedule

from rackemu.arrays import Floats
from rackemu.emulator.causes import START, path
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.faults import fault
from rackemu.emulator.opening import Opening
from rackemu.emulator.outcome import Outcome
from rackemu.emulator.program import Program
from rackemu.emulator.site import TrialSite
from rackemu.emulator.stopwatch import one_blas_thread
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
        opening: Opening | None = None,
    ) -> None:
        self.scheme, self.number = scheme, number
        self.outcome: Outcome | None = None
        """Set once the trial has ended."""
        self.answer: Floats | None = None
        self._program = program
        self._emulation = emulation = self._set_up(conditions, record)
        self.recorder = emulation.recorder
        self._sites = [TrialSite(emulation, post) for post in program.plan.posts]
        emulation.dataflow.listeners = [site.attempts for site in self._sites]
        for strike in conditions.strikes:
            emulation.env.process(fault(emulation, self._sites, strike))
        emulation.env.process(_start(emulation, conditions, opening))

    @property
    def next_s(self) -> float:
        """The time of the next event."""
        return self._emulation.env.peek()

    @property
    def ended(self) -> list[int]:
        return self.recorder.ended if self.recorder else []

    def run(self) -> Outcome:
        self.advance(math.inf)
        assert self.outcome
        return self.outcome

    def advance(self, until_s: float) -> None:
        """Runs up to this time, or to the trial's end. Where the steps fall changes nothing."""
        if not self.outcome:
            with self._at_full_speed():
                if self._step(until_s):
                    self._end()

    def timeline(self) -> Timeline:
        """So far. Its arrays are the recorder's own, and change as the trial goes on."""
        assert self.recorder, "the trial was not recorded"
        return self.recorder.timeline(self.scheme, self.number, self.outcome)

    def _set_up(self, conditions: Conditions, record: bool) -> Emulation:
        return Emulation(self._program, conditions, record)

    @contextmanager
    def _at_full_speed(self) -> Iterator[None]:
        with ExitStack() as restore:
            if self._program.arithmetic:
                restore.enter_context(one_blas_thread())
                restore.enter_context(np.errstate(all="ignore"))  # a wild decode is for the check to refuse
            restore.enter_context(no_garbage_collection())
            yield

    def _step(self, until_s: float) -> bool:
        """Says whether the trial has ended."""
        env, master = self._emulation.env, self._sites[-1]
        step = env.step
        try:
            if until_s == math.inf:
                while not master.is_decided:
                    step()
            else:
                while not master.is_decided and (env.peek() <= until_s or env.peek() == math.inf):
                    step()
        except EmptySchedule:  # nothing is left to happen, and there is no answer
            return True
        if not master.is_decided and self.recorder and until_s > env.now:
            env.timeout(until_s - env.now)
            step()
            self.recorder.sample()
        return master.is_decided

    def _end(self) -> None:
        emulation, master = self._emulation, self._sites[-1]
        self.answer = emulation.values.decoded.get(master.goal.block)
        emulation.nodes.end_trial()
        phases_s, critical = [0.0] * len(Phase), []
        for phase, seconds, span in path(master.met):
            phases_s[phase] += seconds
            critical.append(span)
        if self.recorder:
            self.recorder.finish([span for span in critical if span >= 0])
        total_s = float(emulation.env.now) if master.met else None
        cluster, carried = emulation.cluster, emulation.links.carried()
        inward = [cluster.nic(cluster.master), *(link for links in cluster.uplinks for link in links)]
        first_decodable_s, results_needed = master.observer.first_decodable or (None, None)
        self.outcome = Outcome(
            total_s,
            tuple(phases_s),
            first_decodable_s,
            results_needed,
            cross_rack_bytes=sum(carried.get(link ^ 1, 0.0) for link in inward),
            wasted_share=self._wasted_share(),
            busiest_link=self._busiest_link(carried, total_s) if total_s and carried else None,
            error=emulation.values.error(),
            failure=None if master.met else self._failure(),
        )
        # The parts refer to each other, so they wait for the garbage collector. The matrices must not.
        emulation.values.release()
        del self._emulation, self._sites

    def _wasted_share(self) -> float:
        used, task_s = self._emulation.values.used, self._emulation.dataflow.task_s
        blocks, useful_s = [self._sites[-1].goal.block], 0.0
        for block in blocks:
            if block in used:
                blocks += used[block]
            else:
                useful_s += task_s.get(block, 0.0)
        spent_s = self._emulation.nodes.on_tasks_s
        return max(round(1 - useful_s / spent_s, 12), 0.0) + 0.0 if spent_s else 0.0

    def _busiest_link(self, carried: dict[int, float], total_s: float) -> tuple[str, float] | None:
        link, busy_s = self._emulation.links.busiest(carried)
        return (self._emulation.cluster.link_name(link), busy_s / total_s) if busy_s else None

    def _failure(self) -> str:
        *others, master = (site for site in self._sites if not site.met)
        reasons = []
        for site in (master, *others[:_NAMED_FAILURES]):
            reason = "crashed" if site.has_crashed else site.collector.lacks()
            reasons.append(f"{self._emulation.cluster.node_name(site.goal.node)} {reason}")
        if len(others) > _NAMED_FAILURES:
            reasons.append(f"and {len(others) - _NAMED_FAILURES} more")
        return "; ".join(reasons)


def _start(
    emulation: Emulation, conditions: Conditions, opening: Opening | None
) -> Generator[Event, None, None]:
    yield emulation.env.timeout(0)  # faults at time 0 come first
    emulation.timers -= 1
    if opening and opening.suits(emulation, conditions):
        opening.resume(emulation)
        return
    emulation.dataflow.start()
    workload = emulation.dataflow.workload
    if workload.listeners:
        for worker in range(emulation.cluster.workers):
            workload.announce(worker, START)

"""One trial: a Program under one draw of stragglers and faults."""

import gc
import math
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

import numpy as np
from simpy import Event
from simpy.core import EmptySchedule

from rackemu.arrays import Floats
from rackemu.emulator.causes import START, path
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.faults import fault
from rackemu.emulator.opening import Opening
from rackemu.emulator.outcome import Outcome
from rackemu.emulator.program import Loop, Program
from rackemu.emulator.rounds import Emulate, Iterate, LocalIterate, Rounds
from rackemu.emulator.running import Running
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


class AnyTrial(Protocol):
    """Of a Plan, or of a recorded stage."""

    outcome: Outcome | None
    answer: Floats | None

    @property
    def next_s(self) -> float: ...

    @property
    def ended(self) -> list[int]:
        """Positions among the timeline's spans, in the order that they ended."""

    def run(self) -> Outcome: ...

    def advance(self, until_s: float) -> None: ...

    def timeline(self) -> Timeline: ...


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
        emulate = self._emulator(conditions, record)
        self._rounds = Rounds(program.loop, emulate, self._iterate(program.loop)) if program.loop else None
        self._running = running = (
            self._rounds.running if self._rounds else Running(emulate(program, None, None))
        )
        if not self._rounds:
            running.open_sites()
        self.recorder, env = running.emulation.recorder, running.emulation.env
        for strike in conditions.strikes:
            env.process(fault(running, strike))
        env.process(_start(running, self._rounds, conditions, opening))

    @property
    def next_s(self) -> float:
        """The time of the next event."""
        return self._running.emulation.env.peek()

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
                while not self.outcome and self._step(until_s):
                    if not self._goes_on():
                        self._end()

    def timeline(self) -> Timeline:
        """So far. Its arrays are the recorder's own, and change as the trial goes on."""
        assert self.recorder, "the trial was not recorded"
        return self.recorder.timeline(self.scheme, self.number, self.outcome)

    def _emulator(self, conditions: Conditions, record: bool) -> Emulate:
        return lambda program, beside, stored: Emulation(program, conditions, record, beside, stored)

    def _iterate(self, loop: Loop) -> Iterate:
        return LocalIterate(loop)

    def _goes_on(self) -> bool:
        """Once a round is decided: starts the next, if there is one."""
        return bool(self._rounds and self._running.master.met and self._rounds.go_on())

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
        env, master = self._running.emulation.env, self._running.master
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
        emulation, master = self._running.emulation, self._running.master
        if self._rounds:
            self.answer, error = self._rounds.iterate.outcome() if master.met else (None, None)
        else:
            self.answer, error = emulation.values.answer, emulation.values.error()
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
            error=error,
            failure=None if master.met else self._failure(),
            first_iteration_s=self._rounds.first_iteration_s if self._rounds and master.met else None,
        )
        # The parts refer to each other, so they wait for the garbage collector. The matrices must not.
        emulation.values.release()
        del self._running, self._rounds

    def _wasted_share(self) -> float:
        emulation = self._running.emulation
        useful_s = emulation.useful_s() + (self._rounds.useful_s if self._rounds else 0.0)
        spent_s = emulation.nodes.on_tasks_s
        return max(round(1 - useful_s / spent_s, 12), 0.0) + 0.0 if spent_s else 0.0

    def _busiest_link(self, carried: dict[int, float], total_s: float) -> tuple[str, float] | None:
        link, busy_s = self._running.emulation.links.busiest(carried)
        return (self._running.emulation.cluster.link_name(link), busy_s / total_s) if busy_s else None

    def _failure(self) -> str:
        *others, master = (site for site in self._running.sites if not site.met)
        reasons = []
        for site in (master, *others[:_NAMED_FAILURES]):
            reason = "crashed" if site.has_crashed else site.collector.lacks()
            reasons.append(f"{self._running.emulation.cluster.node_name(site.goal.node)} {reason}")
        if len(others) > _NAMED_FAILURES:
            reasons.append(f"and {len(others) - _NAMED_FAILURES} more")
        return (f"in iteration {self._rounds.iteration}, " if self._rounds else "") + "; ".join(reasons)


def _start(
    running: Running, rounds: Rounds | None, conditions: Conditions, opening: Opening | None
) -> Generator[Event, None, None]:
    emulation = running.emulation
    yield emulation.env.timeout(0)  # faults at time 0 come first
    emulation.timers -= 1
    if rounds:
        rounds.start()
    elif opening and opening.suits(emulation, conditions):
        opening.resume(emulation)
    else:
        emulation.dataflow.start()
        running.announce_idle_workers(START)

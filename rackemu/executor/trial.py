"""One real trial. Workers that die or freeze reach the collectors as the emulator's crashes and pauses do."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from rackemu.emulator import faults
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.holdings import Holdings
from rackemu.emulator.outcome import Outcome
from rackemu.emulator.program import Loop, Program
from rackemu.emulator.rounds import Emulate
from rackemu.emulator.trial import Trial
from rackemu.executor.blocks import RemoteBlocks
from rackemu.executor.execution import Execution
from rackemu.executor.iterate import RemoteIterate
from rackemu.executor.worker import Worker
from rackemu.stragglers.conditions import Conditions
from rackemu.stragglers.faults import Strike
from rackemu.timeline import UPLINK_SAMPLES, Timeline


class RealTrial(Trial):
    def __init__(
        self,
        program: Program,
        conditions: Conditions,
        blocks: Mapping[Program, RemoteBlocks],
        iterate: RemoteIterate | None,
        inject: bool,
        scheme: str,
        number: int,
    ) -> None:
        self._blocks, self._remote_iterate, self._inject = blocks, iterate, inject
        self._seats = blocks[program].seats
        workers = dict.fromkeys(self._seats.by_host)
        crashes = [self._strike("crash", worker, 0.0) for worker in workers if worker.is_lost]
        conditions = replace(conditions, strikes=[*crashes, *conditions.strikes])
        super().__init__(program, conditions, scheme, number, record=True)
        first = self._running.emulation
        assert isinstance(first, Execution)
        self.first = first
        """Of an iterative job, the first round. All share its machines."""
        self._silences: dict[Worker, Strike] = {}
        for worker in workers:
            if not worker.is_answering and not worker.is_lost:
                self._fall_silent(worker)

    async def perform(self) -> Outcome:
        running, env = self._running, self.first.env
        await self.first.clock.run(
            lambda: running.master.is_decided and not self._goes_on(),
            lambda: running.is_stuck or (env.peek() == inf and not running.is_busy),
        )
        for strike in self._silences.values():
            self.first.recorder.outage(strike.nodes, strike.start_s, env.now, is_crash=False)
        self._end()
        assert self.outcome
        return self.outcome

    def on_change(self, worker: Worker) -> None:
        if not self.outcome and worker in self._seats.by_host:
            self.first.clock.tell(partial(self._follow, worker, worker.is_answering, worker.is_lost))

    def timeline(self) -> Timeline:
        timeline = super().timeline()
        sampled_s = np.linspace(0.0, timeline.end_s, UPLINK_SAMPLES + 1 if timeline.end_s else 1)[1:]
        return replace(timeline, sampled_s=sampled_s, uplink_use=self.first.links.uplink_use(sampled_s))

    def _emulator(self, conditions: Conditions, record: bool) -> Emulate:
        def execute(program: Program, beside: Emulation | None, stored: Holdings | None) -> Execution:
            assert beside is None or isinstance(beside, Execution)
            blocks, loop = self._blocks[program], self._program.loop
            if not loop or program in loop.rounds:
                blocks.begin_round()
                blocks.prepare_checks()
            return Execution(program, conditions, blocks, self._inject, beside, stored)

        return execute

    def _iterate(self, loop: Loop) -> RemoteIterate:
        assert self._remote_iterate
        return self._remote_iterate

    def _follow(self, worker: Worker, is_answering: bool, is_lost: bool) -> None:
        recorder, now_s = self.first.recorder, self.first.env.now
        if is_lost:
            crash = self._strike("crash", worker, now_s)
            recorder.outage(crash.nodes, now_s, inf, is_crash=True)
            faults.begin(self._running, crash)
        elif not is_answering:
            self._fall_silent(worker)
        elif pause := self._silences.pop(worker, None):
            recorder.outage(pause.nodes, pause.start_s, now_s, is_crash=False)
            self.first.silent.difference_update(pause.nodes)
            faults.end(self._running, pause)

    def _fall_silent(self, worker: Worker) -> None:
        pause = self._silences[worker] = self._strike("pause", worker, self.first.env.now)
        self.first.silent.update(pause.nodes)
        for execution in self._running.emulations:
            assert isinstance(execution, Execution)
            execution.transport.route_around_the_silent()
        faults.begin(self._running, pause)

    def _strike(self, kind: str, worker: Worker, start_s: float) -> Strike:
        return Strike(kind, start_s, inf, self._seats.nodes_on(worker), [], 1.0)

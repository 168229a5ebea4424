"""One real trial. Workers that die or freeze reach the collectors as the emulator's crashes and pauses do."""

from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from rackemu.emulator import faults
from rackemu.emulator.outcome import Outcome
from rackemu.emulator.program import Program
from rackemu.emulator.trial import Trial
from rackemu.executor.blocks import RemoteBlocks
from rackemu.executor.execution import Execution
from rackemu.executor.worker import Worker
from rackemu.stragglers.conditions import Conditions
from rackemu.stragglers.faults import Strike
from rackemu.timeline import Timeline

_UPLINK_SAMPLES = 200


class RealTrial(Trial):
    _emulation: Execution

    def __init__(
        self,
        program: Program,
        conditions: Conditions,
        blocks: RemoteBlocks,
        inject: bool,
        scheme: str,
        number: int,
    ) -> None:
        self._blocks, self._inject, self._seats = blocks, inject, blocks.seats
        workers = dict.fromkeys(self._seats.by_host)
        crashes = [self._strike("crash", worker, 0.0) for worker in workers if worker.is_lost]
        conditions = replace(conditions, strikes=[*crashes, *conditions.strikes])
        super().__init__(program, conditions, scheme, number, record=True)
        self._links, self.holdings = self._emulation.links, self._emulation.holdings
        self._silences: dict[Worker, Strike] = {}
        for worker in workers:
            if not worker.is_answering and not worker.is_lost:
                self._fall_silent(worker)

    async def perform(self) -> Outcome:
        execution, master = self._emulation, self._sites[-1]
        self._blocks.prepare_checks()
        await execution.clock.run(
            lambda: master.is_decided,
            lambda: execution.is_stuck or (execution.env.peek() == inf and not execution.is_busy),
        )
        for strike in self._silences.values():
            execution.recorder.outage(strike.nodes, strike.start_s, execution.env.now, is_crash=False)
        self._end()
        assert self.outcome
        return self.outcome

    def on_change(self, worker: Worker) -> None:
        if not self.outcome and worker in self._seats.by_host:
            self._emulation.clock.tell(partial(self._follow, worker, worker.is_answering, worker.is_lost))

    def timeline(self) -> Timeline:
        timeline = super().timeline()
        sampled_s = np.linspace(0.0, timeline.end_s, _UPLINK_SAMPLES + 1 if timeline.end_s else 1)[1:]
        return replace(timeline, sampled_s=sampled_s, uplink_use=self._links.uplink_use(sampled_s))

    def _set_up(self, conditions: Conditions, record: bool) -> Execution:
        return Execution(self._program, conditions, self._blocks, self._inject)

    def _follow(self, worker: Worker, is_answering: bool, is_lost: bool) -> None:
        execution, now_s = self._emulation, self._emulation.env.now
        if is_lost:
            crash = self._strike("crash", worker, now_s)
            execution.recorder.outage(crash.nodes, now_s, inf, is_crash=True)
            faults.begin(execution, self._sites, crash)
        elif not is_answering:
            self._fall_silent(worker)
        elif pause := self._silences.pop(worker, None):
            execution.recorder.outage(pause.nodes, pause.start_s, now_s, is_crash=False)
            execution.transport.silent.difference_update(pause.nodes)
            faults.end(execution, self._sites, pause)

    def _fall_silent(self, worker: Worker) -> None:
        execution = self._emulation
        pause = self._silences[worker] = self._strike("pause", worker, execution.env.now)
        execution.transport.route_around(pause.nodes)
        faults.begin(execution, self._sites, pause)

    def _strike(self, kind: str, worker: Worker, start_s: float) -> Strike:
        return Strike(kind, start_s, inf, self._seats.nodes_on(worker), [], 1.0)

"""The parts of one trial that all its collectors share."""

from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import Self

from simpy import Environment

from rackemu.emulator.causes import START
from rackemu.emulator.dataflow import Dataflow
from rackemu.emulator.fetches import Fetches
from rackemu.emulator.holdings import Holdings, RoundHoldings
from rackemu.emulator.links import Links
from rackemu.emulator.nodes import Nodes, Operation
from rackemu.emulator.pace import Pace
from rackemu.emulator.program import Program
from rackemu.emulator.recorder import Recorder
from rackemu.emulator.transport import Transport
from rackemu.emulator.values import Values
from rackemu.stragglers.conditions import Conditions


class Emulation:
    def __init__(
        self,
        program: Program,
        conditions: Conditions,
        record: bool,
        beside: Self | None = None,
        stored: Holdings | None = None,
    ) -> None:
        """In an iterative job it shares the machines of one `beside` it, and finds its matrix in `stored`."""
        self.wiring = wiring = program.wiring
        self.cluster = program.cluster
        self.dead: Counter[int] = beside.dead if beside else Counter()
        """By node that is down: the crashes that it has yet to come back from."""
        self.paused: Counter[int] = beside.paused if beside else Counter()
        self.env: Environment = beside.env if beside else Environment()
        if beside:
            self._share_machines(beside)
        else:
            self._make_machines(program, conditions, record)
        self.submit: Callable[[Operation, int, int], None] = self.nodes.submit
        self._equip(program)
        self.holdings = RoundHoldings(wiring, stored) if stored else Holdings(wiring)
        self.dataflow = Dataflow(
            wiring, program.nominal_s, self.nodes, self.submit, self.transport, self.holdings
        )
        self.fetches = Fetches(self.env, wiring, self.dataflow, self.transport, self.holdings)
        self.cause = START
        """What the collector that is now being told of something waited for."""
        self.serials = count(wiring.blocks)
        """They rank the operations that collectors ask for, behind the Plan's."""
        self.timers = 1
        """Those that collectors have set and that have yet to ring, and at first the start of the job."""

    def _make_machines(self, program: Program, conditions: Conditions, record: bool) -> None:
        """The parts that compute and carry blocks. On a real cluster, others take their place."""
        env, cluster, overhead_s = self.env, self.cluster, program.plan.job.task_overhead
        self.links: Links = Links(env, cluster, conditions)
        self.recorder: Recorder | None = Recorder(env, self.links, program.plan) if record else None
        self.pace: Pace = Pace(env, cluster.workers, conditions, overhead_s)
        self.nodes: Nodes = Nodes(env, self.pace, overhead_s, self.recorder)
        self.transport: Transport = Transport(self.links, cluster, program.multicast, self.recorder)

    def _share_machines(self, other: Self) -> None:
        self.links, self.recorder, self.pace = other.links, other.recorder, other.pace
        self.nodes, self.transport = other.nodes, other.transport

    def _equip(self, program: Program) -> None:
        self.values = Values(program)

    def useful_s(self) -> float:
        """The workers' time on the results that the answer used."""
        used, task_s = self.values.used, self.dataflow.task_s
        blocks, useful_s = [self.wiring.plan.answer.block], 0.0
        for block in blocks:
            if block in used:
                blocks += used[block]
            else:
                useful_s += task_s.get(block, 0.0)
        return useful_s

    @property
    def is_busy(self) -> bool:
        return bool(self.timers or self.links.signals or self.nodes.is_busy or self.transport.is_busy)

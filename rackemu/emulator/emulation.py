"""The parts of one trial that all its collectors share."""

from collections import Counter
from itertools import count

from simpy import Environment

from rackemu.emulator.causes import START
from rackemu.emulator.dataflow import Dataflow
from rackemu.emulator.fetches import Fetches
from rackemu.emulator.holdings import Holdings
from rackemu.emulator.links import Links
from rackemu.emulator.nodes import Nodes
from rackemu.emulator.pace import Pace
from rackemu.emulator.program import Program
from rackemu.emulator.recorder import Recorder
from rackemu.emulator.transport import Transport
from rackemu.emulator.values import Values
from rackemu.stragglers.conditions import Conditions


class Emulation:
    def __init__(self, program: Program, conditions: Conditions, record: bool) -> None:
        self.env = env = Environment()
        self.wiring = wiring = program.wiring
        self.cluster = program.cluster
        self._equip(program, conditions, record)
        self.holdings = Holdings(wiring)
        self.dataflow = Dataflow(wiring, program.nominal_s, self.nodes, self.transport, self.holdings)
        self.fetches = Fetches(env, wiring, self.dataflow, self.transport, self.holdings)
        self.dead: Counter[int] = Counter()
        """By node that is down: the crashes that it has yet to come back from."""
        self.paused: Counter[int] = Counter()
        self.cause = START
        """What the collector that is now being told of something waited for."""
        self.serials = count(wiring.blocks)
        """They rank the operations that collectors ask for, behind the Plan's."""
        self.timers = 1
        """Those that collectors have set and that have yet to ring, and at first the start of the job."""

    def _equip(self, program: Program, conditions: Conditions, record: bool) -> None:
        """The parts that compute and carry blocks. On a real cluster, others take their place."""
        env, cluster, overhead_s = self.env, self.cluster, program.plan.job.task_overhead
        self.links = Links(env, cluster, conditions)
        self.recorder = Recorder(env, self.links, program.plan) if record else None
        self.pace = Pace(env, cluster.workers, conditions, overhead_s)
        self.nodes = Nodes(env, self.pace, overhead_s, self.recorder)
        self.transport = Transport(self.links, cluster, program.multicast, self.recorder)
        self.values = Values(program)

    @property
    def is_busy(self) -> bool:
        return bool(self.timers or self.links.signals or self.nodes.is_busy or self.transport.is_busy)

    @property
    def is_stuck(self) -> bool:
        """Whether only faults are left to happen, and no collector could use a node that returns."""
        return not self.is_busy and not self.dataflow.workload.listeners

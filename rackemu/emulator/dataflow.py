"""One trial's way through the Plan: what is made, what has arrived, and what is no longer wanted."""

from collections.abc import Callable, Generator, Sequence

from simpy import Environment, Event

from rackemu.emulator.causes import NO_SPAN, START, Cause
from rackemu.emulator.nodes import Nodes
from rackemu.emulator.program import Program
from rackemu.emulator.recorder import Recorder
from rackemu.emulator.transport import Transport
from rackemu.network import Network
from rackemu.plan import Collector
from rackemu.stragglers.conditions import Conditions
from rackemu.timeline import Phase, Status

_OPEN, _MADE, _DROPPED = range(3)
_ENCODE, _DISTRIBUTE, _COLLECT = map(int, (Phase.ENCODE, Phase.DISTRIBUTE, Phase.COLLECT))


class Dataflow:
    def __init__(
        self,
        env: Environment,
        network: Network,
        program: Program,
        conditions: Conditions,
        recorder: Recorder | None,
    ) -> None:
        self._env, self._program = env, program
        self.nodes = Nodes(env, program, conditions, recorder, self.publish, self.lose)
        self.transport = Transport(
            network,
            program.cluster,
            program.multicast,
            conditions.uplink_delay_s,
            recorder,
            self._arrive,
            self._strand,
        )
        self.collectors: list[Collector] = []
        self.cause = START
        """What the collector now being told of waited for."""
        self.messages: dict[int, Callable[[], None]] = {}
        """Collectors' own sends, numbered after the Plan's blocks, and what follows each."""
        self._state = [_OPEN] * program.blocks
        self._waiting = program.input_counts.copy()
        self._open_uses = program.use_counts.copy()
        """By delivery; 0 once it has arrived or never will."""
        self._open_deliveries = program.delivery_counts.copy()

    def start(self) -> Generator[Event, None, None]:
        yield self._env.timeout(0)  # faults at time 0 come first
        for operation in self._program.ready_at_start:
            self._run(operation, START)

    def has_inputs(self, operation: int) -> bool:
        return not self._waiting[operation]

    def publish(self, block: int, cause: Cause) -> None:
        """The block is made: it goes to every node that still wants it."""
        program, open_uses = self._program, self._open_uses
        self._state[block] = _MADE
        home, is_read_here, receivers = program.node[block], False, []
        for delivery in range(program.first_delivery[block], program.first_delivery[block + 1]):
            if open_uses[delivery]:
                node = program.receiver[delivery]
                if node == home:
                    is_read_here = True
                else:
                    receivers.append(node)
        phase = _DISTRIBUTE if program.phase[block] == _ENCODE else _COLLECT
        self.transport.send(block, phase, home, program.size_bytes[block], receivers, cause)
        if is_read_here:
            self._arrive(block, home, cause)

    def release(self, block: int, node: int) -> None:
        """One reader at the node can do without the block. Work that nobody waits for any more stops."""
        delivery = self._program.delivery(block, node)
        if self._open_uses[delivery]:
            self._open_uses[delivery] -= 1
            if self._open_uses[delivery]:
                return
            if self._state[block] == _MADE:
                self.transport.drop(block, node)
            else:
                self._open_deliveries[block] -= 1
                if not self._open_deliveries[block]:
                    self._drop(block)

    def lose(self, block: int) -> None:
        """The block will never be made."""
        if self._state[block] == _OPEN:
            program = self._program
            self._state[block] = _DROPPED
            for delivery in range(program.first_delivery[block], program.first_delivery[block + 1]):
                self._strand(block, program.receiver[delivery])

    def crash(self, nodes: Sequence[int]) -> None:
        self.cause = self._env.now, Phase.COMPUTE, None, NO_SPAN
        for node in nodes:
            self.nodes.stop(node, Status.CRASHED)
        self.transport.crash(nodes)
        for block in self._program.blocks_at(nodes):
            self.lose(block)
        for collector in self.collectors:
            collector.on_crash()

    def _arrive(self, block: int, node: int, cause: Cause) -> None:
        program, waiting = self._program, self._waiting
        if block >= program.blocks:
            self.cause = cause
            return self.messages.pop(block)()
        delivery = program.delivery(block, node)
        self._open_uses[delivery] = 0
        for use in range(program.first_use[delivery], program.first_use[delivery + 1]):
            reader = program.use[use]
            if reader < 0:
                self.cause = cause
                self.collectors[~reader].on_result(program.index[use])
            else:
                waiting[reader] -= 1
                if not waiting[reader]:
                    self._run(reader, cause)
        return None

    def _run(self, operation: int, cause: Cause) -> None:
        if self._state[operation] == _OPEN:
            if self._program.is_slice[operation]:
                self.publish(operation, cause)
            else:
                self.nodes.submit(self._program.node[operation], operation, cause)

    def _drop(self, operation: int) -> None:
        if self._state[operation] == _OPEN:
            program, node = self._program, self._program.node[operation]
            self._state[operation] = _DROPPED
            if not self._waiting[operation]:
                return self.nodes.call_off(node, operation)
            for block in program.inputs(operation):
                if not program.stored[block]:
                    self.release(block, node)
        return None

    def _strand(self, block: int, node: int) -> None:
        """The block will never reach the node."""
        program = self._program
        if block >= program.blocks or not self._open_uses[delivery := program.delivery(block, node)]:
            return
        self._open_uses[delivery] = 0
        for use in range(program.first_use[delivery], program.first_use[delivery + 1]):
            reader = program.use[use]
            if reader >= 0:
                self.lose(reader)
            elif self.collectors[~reader].goal.node not in self.transport.dead:
                self.collectors[~reader].on_loss(program.index[use])

"""Carries out what one collector decides."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from rackemu.emulator.attempts import Attempts
from rackemu.emulator.causes import Cause, until
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.nodes import Operation
from rackemu.emulator.recorder import Progress
from rackemu.emulator.silence import Silence
from rackemu.emulator.transport import NOTICE, Transfer
from rackemu.errors import InputError
from rackemu.plan import Collector, Cost, Undo
from rackemu.plan.collector import Solve, Then
from rackemu.plan.plan import Post
from rackemu.stragglers.faults import Strike
from rackemu.timeline import Phase

_NOTICE_BYTES = 8.0
_BEFORE_ALL_TURNS = -1
"""A decode goes ahead of whatever else its node has waiting."""


class TrialSite:
    """The `Site` of one collector in one trial."""

    def __init__(self, emulation: Emulation, post: Post) -> None:
        self._emulation, self._env, self.goal = emulation, emulation.env, post.goal
        self._is_answer = post.goal is emulation.wiring.plan.answer
        self.observer = Progress(self._env, post.goal.node, self._is_answer, emulation.recorder)
        self.attempts = Attempts(emulation, post)
        self.start, self.stop, self.cancel = self.attempts.start, self.attempts.stop, self.attempts.cancel
        self.holds, self.holders = emulation.holdings.holds, emulation.holdings.holders
        self.met: Cause | None = None
        """What the goal waited for, once it is met."""
        self.is_decided = self.has_crashed = False
        self._silence = Silence(emulation, post.goal.node)
        self.collector = self.attempts.collector = post.collector(self, post.goal)
        # Notices and heartbeats take time to emulate, so they are only for collectors that listen.
        kind = type(self.collector)
        self._follows_workers = (kind.on_idle, kind.on_silence) != (Collector.on_idle, Collector.on_silence)
        if self._follows_workers:
            emulation.dataflow.workload.listeners.append(self._on_idle)

    @property
    def now(self) -> float:
        return self._env.now

    def after(self, delay_s: float, then: Then) -> None:
        if not delay_s >= 0:
            raise InputError(f"it sets a timer for {delay_s} s")
        cause = self._emulation.cause

        def ring(_: object) -> None:
            self._emulation.timers -= 1
            self._tell(then, until(self.now, cause))

        self._emulation.timers += 1
        self._env.timeout(delay_s).callbacks.append(ring)

    def is_dead(self, node: int) -> bool:
        return node in self._emulation.dead

    def silent_since(self, worker: int) -> float | None:
        return self._silence.since_s.get(worker)

    def inputs(self, index: int) -> list[int]:
        return self._emulation.wiring.inputs(self.attempts.results[index])

    def send(self, block: int, source: int, target: int, then: Then) -> Undo:
        if self.is_dead(source):
            return _nothing
        self._require(source, [block])

        def arrive() -> None:
            self._emulation.holdings.add([block], target)
            then()

        return self._transfer(block, self._emulation.values.size_bytes(block), source, target, arrive)

    def notify(self, source: int, target: int, then: Then) -> Undo:
        if self.is_dead(source):
            return _nothing
        return self._transfer(NOTICE, _NOTICE_BYTES, source, target, then)

    def compute(
        self,
        node: int,
        cost: Cost,
        reads: Sequence[int],
        solve: Solve | None,
        count: int,
        then: Callable[[Sequence[int]], None],
    ) -> Undo:
        if self.is_dead(node):
            return _nothing
        self._require(node, reads)
        emulation, reads = self._emulation, list(reads)
        blocks = emulation.values.define(reads, solve, count) if solve and reads and count else range(0)

        def ended(operation: Operation, is_done: bool) -> None:
            if is_done:
                emulation.holdings.add(blocks, node)
                self._tell(partial(then, blocks), operation.cause)

        nominal_s = emulation.values.seconds(node, cost, reads, solve)
        operation = Operation(node, blocks.start, Phase.DECODE, nominal_s, emulation.cause, ended)
        emulation.submit(operation, _BEFORE_ALL_TURNS, next(emulation.serials))
        return partial(emulation.nodes.call_off, operation)

    def offer(self, blocks: Sequence[int], refused: Then) -> None:
        goal, emulation = self.goal, self._emulation
        if len(blocks) != goal.layout.blocks:
            m, h = goal.layout.split
            raise InputError(f"it offers {len(blocks):,} data blocks for a split of {m} x {h}")
        self._require(goal.node, [*blocks, *goal.check] if goal.layout.finish else blocks)
        emulation.values.judge(goal, blocks, partial(self._on_judged, refused, emulation.cause))

    def _on_judged(self, refused: Then, offered: Cause, is_accepted: bool) -> None:
        """On a real cluster the check takes time, which counts as decoding."""
        cause = until(self.now, offered, Phase.DECODE)
        self._tell(self._meet_goal if is_accepted else refused, cause)

    def _meet_goal(self) -> None:
        self.met, self.is_decided, self.attempts.is_open = self._emulation.cause, True, False
        if not self._is_answer:
            self.cancel(range(len(self.goal.results)))
            self._emulation.dataflow.publish(self.goal.block, self.met)

    def give_up(self) -> None:
        self.is_decided = True
        self._emulation.dataflow.lose(self.goal.block)

    def close(self) -> None:
        """Its round is over, and another follows."""
        self.attempts.is_open = False
        self.cancel(range(len(self.goal.results)))

    def crash(self) -> None:
        """Its node has died. Workers cannot know, so their attempts go on."""
        self.has_crashed, self.attempts.is_open = True, False

    def on_crash(self, nodes: Iterable[int]) -> None:
        self.attempts.crash(nodes)
        self._tell(self.collector.on_crash, self._emulation.cause)

    def on_fault(self, strike: Strike) -> None:
        """It has just begun or ended."""
        if self._follows_workers:
            fallen, back = self._silence.update(strike)
            if fallen:
                self._tell(partial(self.collector.on_silence, fallen), until(self.now, None))
            for worker in back:
                self._emulation.dataflow.workload.announce(worker, None)

    def _on_idle(self, worker: int, turn: int, cause: Cause | None) -> None:
        """The worker sends a notice, which counts if it is still true when it arrives."""
        if self.attempts.is_open and not self.is_dead(worker):
            arrive = partial(self._on_notice, worker, turn, until(self.now, cause))
            self._emulation.links.signal(worker, self.goal.node, arrive)

    def _on_notice(self, worker: int, turn: int, sent: Cause) -> None:
        if (
            self._emulation.dataflow.workload.is_still_idle(worker, turn)
            and worker not in self._silence.since_s
        ):
            self._tell(partial(self.collector.on_idle, worker), until(self.now, sent, Phase.COLLECT))

    def _tell(self, then: Then, cause: Cause) -> None:
        if self.attempts.is_open:
            self._emulation.cause = cause
            then()

    def _transfer(self, block: int, size_bytes: float, source: int, target: int, then: Then) -> Undo:
        emulation, is_wanted = self._emulation, True

        def arrive(*_: object) -> None:
            if is_wanted and not self.is_dead(target):
                then()

        transfer = Transfer(
            block, Phase.COLLECT, source, lambda _, __, cause: self._tell(arrive, cause), lambda *_: None
        )
        is_local = emulation.cluster.nic(source) == emulation.cluster.nic(target)
        if is_local:
            self.after(0.0, arrive)
        else:
            emulation.transport.send(transfer, size_bytes, [target], emulation.cause)

        def undo() -> None:
            nonlocal is_wanted
            is_wanted = False
            if not is_local:
                emulation.transport.drop(transfer, target)

        return undo

    def _require(self, node: int, blocks: Sequence[int]) -> None:
        wiring, name = self._emulation.wiring, self._emulation.cluster.node_name
        if (
            node == self.goal.node and 2 * len(blocks) > self.goal.layout.blocks
        ):  # in bulk, for a whole decode
            blocks = sorted(set(blocks).difference(self.attempts.results_held()))
        if (block := self._emulation.holdings.first_lacking(node, blocks)) is not None:
            what = f"block {block}"
            if 0 <= block < wiring.blocks:
                kind = "chunk" if wiring.phase[block] == Phase.ENCODE else "result"
                what = f"a {kind} of {name(wiring.node[block])}"
            raise InputError(f"{name(node)} reads {what}, which it does not hold")


def _nothing() -> None:
    pass

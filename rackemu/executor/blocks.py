"""A Plan's blocks on the Dask workers: the orders that make them and move them."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import cloudpickle

from rackemu.codes.check import ANSWER_LIMIT, PART_LIMIT
from rackemu.emulator.wiring import Wiring
from rackemu.executor import calls
from rackemu.executor.orders import Call, Fetch, Key, Made, Make, Order, Reply
from rackemu.executor.seats import Seats
from rackemu.executor.session import Session
from rackemu.executor.worker import Worker
from rackemu.plan import Goal, Phase, Undo
from rackemu.plan.collector import Solve
from rackemu.plan.goal import Gram

Done = Callable[[Any], None]
"""Gets an order's report."""

_SLICES, _CHECKS = "slices", "checks"
"""Threads of their own, so that these never wait behind a node's operations."""


def _ignore(_: object = None) -> None:
    pass


class RemoteBlocks:
    """Preloaded blocks stay from trial to trial. All others go with their round."""

    def __init__(self, session: Session, seats: Seats, wiring: Wiring, scope: int | None = None) -> None:
        """The set-up of an iterative job is given the `scope` in which the rounds look for its blocks."""
        self._session, self.seats, self._wiring, self._plan = session, seats, wiring, wiring.plan
        self._host_of = wiring.cluster.host_list
        self.lasting_scope = session.new_scope()
        self.scope = self.lasting_scope if scope is None else scope
        self._ordered: dict[int, set[Hashable]] = {self.lasting_scope: set(), self.scope: set()}
        """By scope: what must be ordered only once."""
        self._is_preloading = False
        self._stacks_made: set[tuple[int, int]] = set()
        self.results_scope: int | None = None
        """If set, workers keep their tasks' results there, for a trial that begins again."""
        self.failure: str | None = None
        """What went wrong on a worker."""

    def key(self, block: int, node: int) -> Key:
        is_lasting = 0 <= block < self._wiring.blocks and self._wiring.is_preloaded[block]
        return Key(self.lasting_scope if is_lasting else self.scope, block, self._host_of[node])

    def begin_round(self) -> None:
        self.scope = self._session.new_scope()
        self._ordered[self.scope], self._stacks_made = set(), set()

    def forget(self, scope: int) -> None:
        if self._ordered.pop(scope, None) is not None:
            self._session.forget(scope)

    def end_trial(self) -> None:
        for scope in self._ordered.keys() - {self.lasting_scope}:
            self.forget(scope)

    def close(self) -> None:
        for scope in list(self._ordered):
            self.forget(scope)

    def preload(self) -> None:
        """Orders every preloaded block to be made and stored. The agents wait for each other."""
        plan, wiring, self._is_preloading = self._plan, self._wiring, True
        for step in plan.steps:
            for node, inputs in zip(step.nodes.tolist(), step.inputs.tolist()):
                for block in filter(wiring.is_preloaded.__getitem__, inputs):
                    self._bring(block, node)
        for block in filter(wiring.is_preloaded.__getitem__, range(wiring.blocks)):
            for host in wiring.storage.holders(block):
                self._bring(block, wiring.cluster.host_nodes(host)[0])

    def prepare_checks(self) -> None:
        """Each is made where its left operand is, and is small enough to send."""
        for goal in (post.goal for post in self._plan.posts):
            left, right = goal.check
            home = self._wiring.node[left]
            self._bring(right, home)
            probed = self._held(left, home)._replace(name=("probed", left))
            if self._is_new(probed):
                make = Make(
                    _CHECKS,
                    _once(partial(calls.probe, isinstance(goal.check, Gram))),
                    [self.key(left, home)],
                    [probed],
                )
                self._order(home, probed.scope, make)
            check = self._check_key(goal, home)
            make = Make(_CHECKS, _once(calls.prepare_check), [probed, self.key(right, home)], [check])
            self._order(home, self.scope, make)
            if (target := self._check_key(goal, goal.node)) != check:
                self._order(goal.node, self.scope, Fetch(self.seats.of(home).address, check, target))

    def ask_when_idle(self) -> None:
        """Each node replies once it is through with calls that were called off too late."""
        self.begin_round()
        for node in range(self._wiring.cluster.nodes):
            self._order(node, self.scope, Make(node, _once(calls.rest), [], []))

    def make(self, block: int, node: int, done: Done) -> Undo:
        """One of the Plan's operations."""
        if not self._plan.step_of(block)[0].together:
            return self._make(block, node, node, done)
        if (stack := (self._wiring.step[block], self._host_of[node])) in self._stacks_made:
            done(None)
            return _ignore

        def made(report: Any) -> None:
            self._stacks_made.add(stack)
            done(report)

        return self._make(block, node, node, made)

    def decode(self, node: int, reads: Sequence[int], solve: Solve, blocks: range, done: Done) -> Undo:
        inputs, outputs = [self._held(b, node) for b in reads], [self.key(b, node) for b in blocks]
        return self._order(
            node, self.scope, Make(node, _once(partial(calls.decode, solve)), inputs, outputs), done
        )

    def judge(self, goal: Goal, blocks: Sequence[int], done: Done) -> None:
        """`done` gets the estimated error, or None if they fail the check."""
        limit = ANSWER_LIMIT if goal is self._plan.answer else PART_LIMIT
        call, node = _once(partial(calls.judge, goal.layout.join, limit, len(blocks))), goal.node
        reads = [self._held(block, node) for block in (*blocks, *(goal.check if goal.layout.finish else ()))]
        make = Make(node, call, [self._check_key(goal, node), *reads], [self.key(goal.block, node)])
        self._order(node, self.scope, make, done)

    def at_master(
        self, call: Callable[..., Made], reads: Sequence[Key], makes: Sequence[Key], done: Done
    ) -> None:
        master = self._wiring.cluster.master
        self._order(master, self.scope, Make(master, _once(call), reads, makes), done)

    def send(self, block: int, source: int, target: int, done: Done) -> Undo:
        """A negative block is a notice."""
        held = self._held(block, source) if block >= 0 else None
        fetch = Fetch(self.seats.of(source).address, held, self.key(block, target))
        return self._order(target, self.scope, fetch, done)

    def send_along(self, block: int, chain: Sequence[int], pieces: int, done: Done) -> Undo:
        """Each node passes a piece on as soon as it has it. `done` is told by every receiver."""
        name, undos = ("chain", self._session.new_scope()), []
        source = self._held(block, chain[0])
        for place, (sender, receiver) in enumerate(pairwise(chain), 1):
            onward = Key(self.scope, name, self._host_of[receiver]) if place < len(chain) - 1 else None
            target = self.key(block, receiver)
            fetch = Fetch(self.seats.of(sender).address, source, target, pieces, onward, place > 1)
            undos.append(self._order(receiver, self.scope, fetch, done))
            source = onward or source

        def undo() -> None:
            for one in undos:
                one()

        return undo

    def _held(self, block: int, node: int) -> Key:
        """Slices and preloaded blocks are no operation of a trial, so they are ordered when first read."""
        wiring = self._wiring
        if self._plan.b < block < wiring.blocks and (
            wiring.is_slice[block] or (wiring.is_preloaded[block] and self._is_preloading)
        ):
            step, home = self._plan.step_of(block)[0], wiring.node[block]
            name = ("stack", wiring.step[block]) if step.together else ("made", block)
            if step.call and self._is_new(self.key(block, home)._replace(name=name)):
                self._make(block, home, _SLICES if wiring.is_slice[block] else home, _ignore)
        return self.key(block, node)

    def _bring(self, block: int, node: int) -> None:
        home = self._wiring.node[block]
        source, target = self._held(block, home), self.key(block, node)
        if source != target and self._is_new(target):
            self._order(node, target.scope, Fetch(self.seats.of(home).address, source, target))

    def _make(self, block: int, node: int, thread: Hashable, done: Done) -> Undo:
        index = self._wiring.step[block]
        step, first = self._plan.steps[index], self._plan.first_blocks[index]
        assert step.call, "only a collector makes this block"
        reads = [self._held(source, node) for source in self._wiring.inputs(block)]
        makes = [
            self.key(b, node) for b in (range(first, first + len(step.nodes)) if step.together else [block])
        ]
        name = Key(self.lasting_scope, ("call", index), self._host_of[node])
        call = partial(calls.operation, step.call, step.together, step.cutting)
        pickled = cloudpickle.dumps(call) if self._is_new(name) else b""
        once = None
        if self.results_scope is not None and step.phase is Phase.COMPUTE:
            once = makes[0]._replace(scope=self.results_scope)
        return self._order(node, makes[0].scope, Make(thread, Call(name, pickled), reads, makes, once), done)

    def _check_key(self, goal: Goal, node: int) -> Key:
        return Key(self.scope, ("check", goal.block), self._host_of[node])

    def _is_new(self, key: Key) -> bool:
        is_new = key not in self._ordered[key.scope]
        self._ordered[key.scope].add(key)
        return is_new

    def _order(self, node: int, scope: int, order: Order, done: Done = _ignore) -> Undo:
        worker = self.seats.of(node)
        return partial(worker.cancel, worker.order(scope, order, partial(self._on_reply, worker, done)))

    def _on_reply(self, worker: Worker, done: Done, reply: Reply) -> None:
        if reply.failure:
            self.failure = self.failure or f'on the Dask worker "{worker.name}": {reply.failure}'
        else:
            done(reply.report)


def _once(call: Callable[..., Made]) -> Call:
    return Call(None, cloudpickle.dumps(call))

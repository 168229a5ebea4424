"""One scheme's Plan on a Dask cluster, for any number of trials. It moves roles off workers that fail."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NamedTuple, TypeVar

from rackemu.arrays import Floats
from rackemu.emulator.outcome import Outcome
from rackemu.emulator.program import Program
from rackemu.errors import InputError, PoolError
from rackemu.executor.blocks import RemoteBlocks
from rackemu.executor.iterate import RemoteIterate
from rackemu.executor.orders import Key
from rackemu.executor.seats import Seats
from rackemu.executor.session import Session
from rackemu.executor.trial import RealTrial
from rackemu.network.multicast import GammaTable
from rackemu.plan import Plan
from rackemu.plan.iteration import Rule
from rackemu.stragglers.conditions import Conditions
from rackemu.timeline import Timeline

T = TypeVar("T")
_LOOK_S = 0.02
_MOST_MOVES = 5


class Performed(NamedTuple):
    outcome: Outcome
    timeline: Timeline
    answer: Floats | None


def check_multicast(multicast: str | GammaTable) -> None:
    way_out = 'use "unicast", "relay", "tree" or "chain"'
    if multicast == "switch":
        raise InputError(f'multicast = "switch" needs switch hardware, so it cannot run on Dask; {way_out}')
    if multicast == "log" or isinstance(multicast, GammaTable):
        name = 'multicast = "log"' if multicast == "log" else "a gamma table for multicast"
        raise InputError(f"{name} exists only on paper, so it cannot run on Dask; {way_out}")


class RealJob:
    def __init__(
        self, session: Session, program: Program, scheme: str, a: Floats, may_fold: bool = False
    ) -> None:
        """`a` is the Plan's, with its vectors as rows."""
        self._session, self._program, self._scheme, self._may_fold = session, program, scheme, may_fold
        self._a, self._loop, self._master = a, program.loop, program.cluster.master
        self._rule = Rule.of(self._loop.form, self._loop.job, a) if self._loop else None
        self._rounds = self._loop.rounds if self._loop else [program]
        self._seats = Seats(program.cluster, session.workers, may_fold)
        self._roles = {
            node for one in self._rounds for node in one.wiring.node if node >= one.cluster.workers
        }
        self._blocks: dict[Program, RemoteBlocks] = {}
        self._is_loaded = False
        self._fetched: dict[int, list[int]] = {}
        """By host: the preloaded blocks that attempts have brought there."""
        self.moves = 0
        """How often a trial began again, with roles on other workers."""

    async def load(self, b: Floats) -> None:
        """Stores what is preloaded, on every worker that answers. The others catch up if they can."""
        await self._with_roles_in_place(partial(self._load, b), lambda _: True)

    async def trial(
        self,
        b: Floats,
        conditions: Conditions,
        number: int = 0,
        inject: bool = False,
        wants_answer: bool = True,
        keeps_work: bool = False,
    ) -> Performed:
        """`keeps_work` is for a product that is wanted, not timed. Workers then keep the preloaded blocks
        that they had to fetch, and their results if the trial begins again.
        """
        results_scope = self._session.new_scope() if keeps_work else None

        async def perform() -> Performed:
            await self._load(b)
            program, blocks = self._program, self._blocks[self._program]
            blocks.results_scope = results_scope
            iterate = RemoteIterate(self._rule, self._given_b) if self._rule else None
            trial = RealTrial(program, conditions, self._blocks, iterate, inject, self._scheme, number)
            for host, fetched in self._fetched.items():
                trial.first.holdings.add(fetched, program.cluster.host_nodes(host)[0])
            self._session.listeners.append(trial.on_change)
            try:
                for block, operand in ((Plan.a, self._a), (Plan.b, b)) if not iterate else ():
                    if not program.wiring.is_preloaded[block]:
                        await self._put(blocks.key(block, self._master), operand)
                outcome = await trial.perform()
            finally:
                self._session.listeners.remove(trial.on_change)
            if keeps_work:
                self._fetched = trial.first.holdings.fetched_preloaded()
            answer, goal = None, program.plan.answer
            if wants_answer and not outcome.failure and iterate:
                answer = (await self._session.get(self._seats.of(self._master), iterate.last_x)).T
            elif wants_answer and not outcome.failure:
                answer = await self._session.get(self._seats.of(goal.node), blocks.key(goal.block, goal.node))
            return Performed(outcome, trial.timeline(), answer)

        try:
            return await self._with_roles_in_place(perform, lambda performed: not performed.outcome.failure)
        finally:
            if results_scope is not None:
                self._session.forget(results_scope)

    async def settle(self) -> None:
        """Waits until no worker that answers is still at the last trial."""
        blocks = RemoteBlocks(self._session, self._seats, self._program.wiring)
        blocks.ask_when_idle()
        await self._until_done(blocks.scope)
        blocks.close()

    @property
    def _given_b(self) -> Key:
        return self._blocks[self._program].key(Plan.a, self._master)._replace(name="the job's b")

    async def _put(self, key: Key, operand: Floats) -> None:
        await self._session.put(self._seats.of(self._master), key, operand)

    async def _until_done(self, scope: int) -> None:
        workers = self._session.workers
        await self._session.until(lambda: not any(one.is_answering and one.owes(scope) for one in workers))

    async def _with_roles_in_place(
        self, work: Callable[[], Coroutine[Any, Any, T]], is_final: Callable[[T], bool]
    ) -> T:
        """It begins again if a role loses its worker, unless what it came to `is_final`."""
        for _ in range(_MOST_MOVES):
            if not self._blocks or self._has_lost_a_role():
                await self._take_seats()
            task = asyncio.create_task(work())
            try:
                while not task.done() and not self._has_lost_a_role():
                    await asyncio.wait([task], timeout=_LOOK_S)
                    if failure := next(filter(None, (one.failure for one in self._blocks.values())), None):
                        self._unload()
                        raise InputError(failure)
                if not self._has_lost_a_role() or (
                    task.done() and not task.exception() and is_final(task.result())
                ):
                    return task.result()
            finally:
                task.cancel()
                self._end_trial()
            self.moves += 1
        raise PoolError(f"the master or a submaster lost its Dask worker {_MOST_MOVES} times in a row")

    def _has_lost_a_role(self) -> bool:
        """Once all is loaded, a submaster with a Dask worker to itself may fail as any worker may."""
        seats = self._seats
        return any(
            not seats.of(node).is_answering
            and (node == self._master or seats.is_shared(node) or not self._is_loaded)
            for node in self._roles
        )

    async def _take_seats(self) -> None:
        session = self._session
        self._unload()
        await session.until(lambda: any(worker.is_answering for worker in session.workers))
        self._seats = seats = Seats(self._program.cluster, session.workers, self._may_fold)
        self._blocks = {program: RemoteBlocks(session, seats, program.wiring) for program in self._rounds}
        for program, set_up in zip(self._rounds, self._loop.set_ups if self._loop else ()):
            self._blocks[set_up] = RemoteBlocks(
                session, seats, set_up.wiring, self._blocks[program].lasting_scope
            )

    async def _load(self, b: Floats) -> None:
        if self._is_loaded:
            return
        matrices = self._loop.form.matrices(self._a, b) if self._loop else [self._a]
        if self._loop:
            await self._put(self._given_b, b)
        for program, matrix in zip(self._rounds, matrices):
            blocks = self._blocks[program]
            for block, operand in ((Plan.a, matrix), (Plan.b, b)):
                if program.wiring.is_preloaded[block]:
                    await self._put(blocks.key(block, self._master), operand)
            if not self._loop or not self._loop.set_ups:
                blocks.preload()
                await self._until_done(blocks.lasting_scope)
        self._is_loaded = True

    def _end_trial(self) -> None:
        for blocks in self._blocks.values():
            blocks.end_trial()
        if self._loop and self._loop.set_ups:  # the next trial pays for its own
            self._unload()

    def _unload(self) -> None:
        for blocks in self._blocks.values():
            blocks.close()
        self._blocks, self._is_loaded, self._fetched = {}, False, {}

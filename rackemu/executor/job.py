"""One scheme's Plan on a Dask cluster, for any number of trials. It moves roles off workers that fail."""

import asyncio
from collections.abc import Coroutine
from typing import Any, NamedTuple

from rackemu.arrays import Floats
from rackemu.emulator.outcome import Outcome
from rackemu.emulator.program import Program
from rackemu.errors import InputError, PoolError
from rackemu.executor.blocks import RemoteBlocks
from rackemu.executor.seats import Seats
from rackemu.executor.session import Session
from rackemu.executor.trial import RealTrial
from rackemu.network.multicast import GammaTable
from rackemu.stragglers.conditions import Conditions
from rackemu.timeline import Timeline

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
    def __init__(self, session: Session, program: Program, scheme: str, may_fold: bool = False) -> None:
        self._session, self._program, self._scheme, self._may_fold = session, program, scheme, may_fold
        Seats(program.cluster, session.workers, may_fold)  # refuses too few workers
        self._roles = {node for node in program.wiring.node if node >= program.cluster.workers}
        self._blocks: RemoteBlocks | None = None
        self._is_loaded = False
        self._fetched: dict[int, list[int]] = {}
        """By host: the preloaded blocks that attempts have brought there."""
        self.moves = 0
        """How often a trial began again, with roles on other workers."""

    async def load(self, a: Floats, b: Floats) -> None:
        """Stores what is preloaded, on every worker that answers. The others catch up if they can."""
        await self._with_roles_in_place(a, b, None)

    async def trial(
        self,
        a: Floats,
        b: Floats,
        conditions: Conditions,
        number: int = 0,
        inject: bool = False,
        wants_answer: bool = True,
        keeps_fetched: bool = False,
    ) -> Performed:
        """With `keeps_fetched`, a worker that had to fetch preloaded blocks has them from then on."""

        async def perform(blocks: RemoteBlocks) -> Performed:
            plan, master = self._program.plan, self._program.cluster.master
            for block, operand in ((plan.a, a), (plan.b, b)):
                if not self._program.wiring.is_preloaded[block]:
                    await self._session.put(blocks.seats.of(master), blocks.key(block, master), operand)
            trial = RealTrial(self._program, conditions, blocks, inject, self._scheme, number)
            for host, fetched in self._fetched.items():
                trial.holdings.add(fetched, plan.cluster.host_nodes(host)[0])
            self._session.listeners.append(trial.on_change)
            try:
                outcome = await trial.perform()
            finally:
                self._session.listeners.remove(trial.on_change)
            if keeps_fetched:
                self._fetched = trial.holdings.fetched_preloaded()
            answer, node = None, plan.answer.node
            if wants_answer and not outcome.failure:
                answer = await self._session.get(blocks.seats.of(node), blocks.key(plan.answer.block, node))
            return Performed(outcome, trial.timeline(), answer)

        performed: Performed = await self._with_roles_in_place(a, b, perform)
        return performed

    async def settle(self) -> None:
        """Waits until no worker that answers is still at the last trial."""
        if self._blocks:
            self._blocks.ask_when_idle()
            await self._until_done(self._blocks.scope)

    async def _until_done(self, scope: int) -> None:
        workers = self._session.workers
        await self._session.until(lambda: not any(one.is_answering and one.owes(scope) for one in workers))

    async def _with_roles_in_place(self, a: Floats, b: Floats, perform: Any) -> Any:
        async def attempt(blocks: RemoteBlocks) -> Any:
            if not self._is_loaded:
                await self._load(blocks, a, b)
            return await perform(blocks) if perform else None

        for _ in range(_MOST_MOVES):
            if self._blocks and self._has_lost_a_role(self._blocks.seats):
                self._unload()
            if not self._blocks:
                await self._session.until(lambda: any(w.is_answering for w in self._session.workers))
                seats = Seats(self._program.cluster, self._session.workers, self._may_fold)
                self._blocks = RemoteBlocks(self._session, seats, self._program.wiring)
            if task := await self._supervised(self._blocks, attempt(self._blocks)):
                return task.result()
            self.moves += 1
        raise PoolError(f"the master or a submaster lost its Dask worker {_MOST_MOVES} times in a row")

    async def _supervised(
        self, blocks: RemoteBlocks, work: Coroutine[Any, Any, Any]
    ) -> asyncio.Task[Any] | None:
        """The ended task; or None if it has to begin again, as a role has lost its worker."""
        task = asyncio.create_task(work)
        try:
            while not task.done():
                await asyncio.wait([task], timeout=_LOOK_S)
                if blocks.failure:
                    failure, blocks.failure = blocks.failure, None
                    raise InputError(failure)
                has_answer = task.done() and not task.exception() and not _has_failed(task.result())
                if not has_answer and self._has_lost_a_role(blocks.seats):
                    return None
            return task
        finally:
            task.cancel()
            blocks.end_trial()

    def _has_lost_a_role(self, seats: Seats) -> bool:
        """Once all is loaded, a submaster with a Dask worker to itself may fail as any worker may."""
        master = self._program.cluster.master
        return any(
            not seats.of(node).is_answering
            and (node == master or seats.is_shared(node) or not self._is_loaded)
            for node in self._roles
        )

    async def _load(self, blocks: RemoteBlocks, a: Floats, b: Floats) -> None:
        plan, master = self._program.plan, self._program.cluster.master
        for block, operand in ((plan.a, a), (plan.b, b)):
            if self._program.wiring.is_preloaded[block]:
                await self._session.put(blocks.seats.of(master), blocks.key(block, master), operand)
        blocks.preload()
        await self._until_done(blocks.lasting_scope)
        self._is_loaded = True

    def _unload(self) -> None:
        assert self._blocks
        self._blocks.close()
        self._blocks, self._is_loaded, self._fetched = None, False, {}


def _has_failed(performed: Performed | None) -> bool:
    return bool(performed and performed.outcome.failure)

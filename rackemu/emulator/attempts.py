"""The attempts at one collector's tasks: the one that the Plan makes, and any that the collector starts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np

from rackemu.emulator.causes import Cause, until
from rackemu.emulator.emulation import Emulation
from rackemu.emulator.nodes import Operation
from rackemu.emulator.transport import Transfer
from rackemu.errors import InputError
from rackemu.plan import Collector
from rackemu.plan.plan import Post
from rackemu.timeline import Phase, Status

_PLANNED, _UNPLANNED, _IN = range(3)
"""Of a task: its planned attempt is under way; it is not; or a result is in."""
_COMPUTE, _COLLECT, _DONE = int(Phase.COMPUTE), int(Phase.COLLECT), Status.DONE


class Attempts:
    collector: Collector

    def __init__(self, emulation: Emulation, post: Post) -> None:
        self.emulation, self.node = emulation, post.goal.node
        self.results, self._heard_at = post.goal.results.data, post.nodes.data
        self._made_at = emulation.wiring.node
        self._state = bytearray(len(self.results))
        self._started: dict[int, dict[int, Attempt]] = {}
        """By task, and then by worker."""
        self._on_worker: defaultdict[int, dict[Attempt, None]] = defaultdict(dict)
        self.is_open = True

    def start(self, index: int, worker: int, sources: Mapping[int, int] | None = None) -> bool:
        wiring = self.emulation.wiring
        if wiring.phase[self.results[index]] != Phase.COMPUTE:
            raise InputError(f"it starts an attempt at result {index}, which no task makes")
        if not 0 <= worker < wiring.cluster.workers:
            raise InputError(
                f"it starts a task on node {worker}, but workers are 0 to {wiring.cluster.workers - 1}"
            )
        if (
            self._state[index] == _IN
            or self._is_planned(index, worker)
            or worker in self._started.get(index, ())
        ):
            return False
        if worker in self.emulation.dead:
            return False
        attempt = Attempt(self, index, worker, sources)
        self._started.setdefault(index, {})[worker] = attempt
        self._on_worker[worker][attempt] = None
        return True

    def stop(self, index: int, worker: int) -> None:
        if self._is_planned(index, worker):
            self._stop_planned(index)
        elif worker in self._started.get(index, ()):
            self._remove(self._started[index][worker])

    def cancel(self, indexes: Iterable[int]) -> None:
        for index in indexes:
            if self._state[index] == _PLANNED:
                self._stop_planned(index)
            if index in self._started:
                for attempt in list(self._started[index].values()):
                    self._remove(attempt)

    def results_held(self) -> list[int]:
        """The results that have come to the collector's own node."""
        is_here = (np.frombuffer(self._state, np.uint8) == _IN) & np.equal(self._heard_at, self.node)
        blocks: list[int] = np.asarray(self.results)[is_here].tolist()
        return blocks

    def on_planned_result(self, index: int, cause: Cause) -> None:
        if self._state[index] == _PLANNED:
            self._state[index] = _IN
            self._on_result(index, self._made_at[self.results[index]], cause)

    def on_planned_loss(self, index: int) -> None:
        if self._state[index] == _PLANNED:
            self._state[index] = _UNPLANNED
            self._on_loss(index, self._made_at[self.results[index]])

    def on_started_result(self, attempt: "Attempt", cause: Cause) -> None:
        self._remove(attempt)
        self._on_result(attempt.index, attempt.worker, cause)

    def on_started_loss(self, attempt: "Attempt") -> None:
        self._remove(attempt)
        self._on_loss(attempt.index, attempt.worker)

    def crash(self, nodes: Iterable[int]) -> None:
        """A result that is already on its way is the host's, which may live on."""
        for attempt in [attempt for node in nodes for attempt in self._on_worker.get(node, ())]:
            if attempt.is_live and not attempt.is_computed:
                self.on_started_loss(attempt)

    def _on_result(self, index: int, worker: int, cause: Cause) -> None:
        losers = list(self._started.get(index, ()))
        if self._state[index] == _PLANNED:
            losers.append(self._made_at[self.results[index]])
        self.emulation.cause = cause
        if losers:
            self.cancel([index])
        self._state[index] = _IN
        if self.is_open:
            self.collector.on_attempt_end(index, worker, _DONE)
            for loser in losers:
                self.collector.on_attempt_end(index, loser, Status.CANCELLED)
            self.collector.on_result(index)

    def _on_loss(self, index: int, worker: int) -> None:
        if self.is_open:
            self.emulation.cause = until(self.emulation.env.now, self.emulation.cause)
            self.collector.on_attempt_end(index, worker, Status.CRASHED)
            if self._state[index] == _UNPLANNED and index not in self._started:
                self.collector.on_loss(index)

    def _is_planned(self, index: int, worker: int) -> bool:
        return self._state[index] == _PLANNED and worker == self._made_at[self.results[index]]

    def _stop_planned(self, index: int) -> None:
        self._state[index] = _UNPLANNED
        self.emulation.dataflow.release(self.results[index], self._heard_at[index])

    def _remove(self, attempt: "Attempt") -> None:
        del self._started[attempt.index][attempt.worker], self._on_worker[attempt.worker][attempt]
        if not self._started[attempt.index]:
            del self._started[attempt.index]
        attempt.stop()


class Attempt:
    """One that a collector has started. It gets its order, fetches what it lacks, computes and sends."""

    __slots__ = (
        "_attempts",
        "_block",
        "_lacking",
        "_operation",
        "_sources",
        "_transfer",
        "index",
        "is_computed",
        "is_live",
        "worker",
    )

    def __init__(
        self, attempts: Attempts, index: int, worker: int, sources: Mapping[int, int] | None
    ) -> None:
        self._sources = sources or {}
        self._attempts, self._block, self.index, self.worker = (
            attempts,
            attempts.results[index],
            index,
            worker,
        )
        self.is_live, self.is_computed = True, False
        self._lacking: list[int] = []
        self._operation: Operation | None = None
        self._transfer: Transfer | None = None
        emulation = attempts.emulation
        emulation.dataflow.workload.add(worker)
        inputs = list(dict.fromkeys(emulation.wiring.inputs(self._block)))
        emulation.links.signal(attempts.node, worker, partial(self._on_order, inputs, emulation.cause))

    def stop(self) -> None:
        emulation, self.is_live = self._attempts.emulation, False
        for block in self._lacking:
            emulation.fetches.abandon(block, self.worker, self._on_input)
        if self._transfer:
            emulation.transport.drop(self._transfer, self._attempts.node)
        if not self.is_computed:
            if self._operation:
                emulation.nodes.call_off(self._operation)
            emulation.dataflow.workload.remove(self.worker, emulation.cause)
        self._operation = self._transfer = None  # they refer back to it

    def _on_order(self, inputs: list[int], cause: Cause) -> None:
        emulation = self._attempts.emulation
        if not self.is_live:
            return
        cause = until(emulation.env.now, cause, Phase.DISTRIBUTE)
        self._lacking = [block for block in inputs if not emulation.holdings.holds(self.worker, block)]
        if not self._lacking:
            self._compute(cause)
        for block in self._lacking:
            if self.is_live:
                emulation.fetches.fetch(block, self._sources.get(block), self.worker, cause, self._on_input)

    def _on_input(self, cause: Cause | None) -> None:
        if not self.is_live or self._operation:
            return
        if not cause:
            self._attempts.on_started_loss(self)
        elif all(self._attempts.emulation.holdings.holds(self.worker, block) for block in self._lacking):
            self._compute(cause)

    def _compute(self, cause: Cause) -> None:
        emulation = self._attempts.emulation
        nominal_s = emulation.values.task_s(self._block, self.worker)
        self._operation = Operation(self.worker, self._block, _COMPUTE, nominal_s, cause, self._on_computed)
        self._operation.is_moved = self.worker != emulation.wiring.node[self._block]
        emulation.submit(self._operation, 0, next(emulation.serials))

    def _on_computed(self, operation: Operation, is_done: bool) -> None:
        attempts, emulation = self._attempts, self._attempts.emulation
        if not is_done:
            attempts.on_started_loss(self)
            return
        self.is_computed = True
        emulation.holdings.add([self._block], self.worker)
        emulation.dataflow.workload.remove(self.worker, operation.cause)
        if emulation.cluster.nic(self.worker) == emulation.cluster.nic(attempts.node):
            self._on_arrival(self._block, attempts.node, operation.cause)
        else:
            self._transfer = Transfer(self._block, _COLLECT, self.worker, self._on_arrival, self._on_stranded)
            emulation.transport.send(
                self._transfer, emulation.wiring.size_bytes[self._block], [attempts.node], operation.cause
            )

    def _on_arrival(self, block: int, node: int, cause: Cause) -> None:
        assert self._operation
        emulation = self._attempts.emulation
        emulation.holdings.add([block], node)
        emulation.dataflow.task_s[block] = self._operation.taken_s
        self._attempts.on_started_result(self, cause)

    def _on_stranded(self, block: int, node: int) -> None:
        if self.is_live:
            self._attempts.on_started_loss(self)

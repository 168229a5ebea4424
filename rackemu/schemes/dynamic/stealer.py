"""The master of `dynamic`: it hands the tasks that would finish last to idle workers.

A stolen task stays in its owner's queue until the thief's result is in, so a theft can cost bandwidth but
never a task. The master learns of no fault: a dead worker is one whose tasks are ever more overdue.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from heapq import heapify, heappop, heappush
from itertools import islice
from math import inf
from typing import NamedTuple

from rackemu.plan import Gather, Goal, Site, Status
from rackemu.schemes.dealing import Deal
from rackemu.schemes.dynamic.thieves import Thieves
from rackemu.schemes.dynamic.transfers import TransferEstimates

_ROUNDS_PER_TASK = 8
"""The master decides at most this often in a task's time or a round trip, for all idle workers at once."""
_BACK_OFF = 0.05
"""While no result comes, it looks again after this share of the wait."""
_LONGEST_PAUSE = 0.02
"""Of the time so far. With idle workers to spare and most others still at work, there is no hurry."""
_TASKS_IN_SIGHT = 16
_MOST_MISSES = 50
"""A round ends after this many in a row that nobody can help. The rest finish sooner than those anyway."""
_MOST_HANGS = 2
_DONE = Status.DONE  # an enum is slow to look in


class _UnderWay(NamedTuple):
    """A task that a thief has, or whose result is on the wire."""

    since_s: float
    due_s: float


class _Theft(NamedTuple):
    seconds: float
    thief: int
    task: int
    sources: dict[int, int]


class Stealer(Gather):
    def __init__(self, site: Site, goal: Goal, deal: Deal) -> None:
        super().__init__(site, goal, deal.decoder)
        self._deal, self._cluster = deal, deal.plan.cluster
        self._owner, self._results = deal.workers.data, deal.results.data
        self._queues = {worker: dict.fromkeys(tasks) for worker, tasks in deal.tasks_of.items()}
        """By worker: its own tasks that nobody else has, and that it has not been seen to finish."""
        self._under_way: dict[int, _UnderWay] = {}
        self._task_s = deal.task_s.copy()
        """By worker: its time for a task, as last seen."""
        self._heard_s: dict[int, float] = {}
        """By worker: when it was last seen to finish a task or was given one."""
        self._unfed: set[int] = set()
        """Workers that were last seen waiting for their inputs."""
        self._unproven = set(deal.tasks_of)
        """Workers none of whose attempts has ended. Their results may be held up just as others' are."""
        self._began_s: float | None = None
        """When the first worker to deliver had its inputs."""
        self._last_result_s = self._last_round_s = 0.0
        round_trip_s = 2 * self._cluster.route(goal.node, self._owner[0])[1]
        self._next_round_s, self._round_s = inf, max(min(deal.task_s), round_trip_s) / _ROUNDS_PER_TASK
        self._pause_s = self._round_s
        """The least time from the last round to the next."""
        self._thieves, self._network = Thieves(deal, self._task_s), TransferEstimates(self._cluster)
        self._hangs: Counter[int] = Counter()
        self._result_bytes = deal.plan.step_of(deal.results[0])[0].size_bytes
        self._collecting_s = self._result_bytes / self._network.inflow(deal.tasks_of, goal.node)
        """For each result, when the links to the master are full."""

    def on_attempt_end(self, index: int, worker: int, status: Status) -> None:
        self._unproven.discard(worker)
        if status is _DONE:
            now, nominal_s = self.site.now, self._deal.task_s[worker]
            if self._began_s is None:
                self._began_s = max(now - nominal_s, 0.0)
            if worker == self._owner[index] and index not in self._under_way:
                self._task_s[worker] = max(now - self._heard_s.get(worker, self._began_s), nominal_s)
            self._heard_s[worker] = self._last_result_s = now
            self._hangs.pop(worker, None)
        elif status is Status.CRASHED and not self.site.is_dead(worker):
            self._hangs[worker] += 1

    def on_result(self, index: int) -> None:
        self._unqueue(index)
        self._under_way.pop(index, None)
        super().on_result(index)

    def on_loss(self, index: int) -> None:
        """It is taken over once it is overdue."""

    def on_idle(self, worker: int) -> None:
        if self._hangs[worker] < _MOST_HANGS:
            self._thieves.add(worker)
            self._plan_round(max(self._last_round_s + self._pause_s, self.site.now))

    def _plan_round(self, at_s: float) -> None:
        if at_s < self._next_round_s:
            self._next_round_s = at_s
            self.site.after(max(at_s - self.site.now, 0.0), partial(self._round, at_s))

    def _round(self, planned_s: float) -> None:
        """Serves the queues and the stolen tasks in the order in which they would finish, the last first."""
        if planned_s != self._next_round_s:
            return
        now = self._last_round_s = self.site.now
        self._next_round_s = inf
        # No theft brings the end nearer than this.
        least_s = max(_ROUNDS_PER_TASK * self._round_s, self.outstanding * self._collecting_s)
        behind = [worker for worker in self._queues if self._queue_s(worker, now) >= least_s]
        for worker in behind:
            self._catch_up(worker, now)
        waits = [(-self._queue_s(worker, now), worker, True) for worker in behind if worker in self._queues]
        waits = [wait for wait in waits if -wait[0] >= least_s]
        # Results that are late while others still flow in may only be queueing on a slow link.
        flowing_s = (self._last_result_s - (self._began_s or 0.0)) / max(len(self.arrived), 1)
        patience_s = max(least_s, self.outstanding * flowing_s)
        for task, under_way in self._under_way.items():
            if (wait_s := _wait_s(under_way, now)) >= patience_s:
                waits.append((-wait_s, task, False))
        heapify(waits)
        self._thieves.line_up()
        from_afar_s, misses = 0.0, 0
        while waits and self._thieves and misses < _MOST_MISSES:
            misses += 1
            wait_s, key, is_queue = heappop(waits)
            owner = key if is_queue else self._owner[key]
            tasks = list(islice(reversed(self._queues[key]), _TASKS_IN_SIGHT)) if is_queue else [key]
            holders = self._thieves.holding_inputs_of(owner, tasks)
            thefts = [self._theft(thief, tasks, now) for thief in holders]
            if -wait_s >= from_afar_s:
                far = [self._theft(thief, tasks[:1], now) for thief in self._thieves.near(owner)]
                from_afar_s, thefts = min((theft.seconds for theft in far), default=0.0), thefts + far
            for theft in sorted(thefts, key=lambda theft: theft.seconds):
                is_fit = theft.thief in self._thieves and (is_queue or theft.thief not in self._unproven)
                if theft.seconds <= -wait_s and is_fit and self._order(theft, now):
                    if is_queue and key in self._queues and (rest_s := self._queue_s(key, now)) >= least_s:
                        heappush(waits, (-rest_s, key, True))
                    misses = 0
                    break
        self._pause_s = self._round_s
        if self._thieves and self.outstanding:
            at_work = min((len(self._queues) + len(self._under_way)) / len(self._deal.tasks_of), 1.0)
            self._pause_s = max(self._round_s, _LONGEST_PAUSE * now * at_work)
            quiet_s = now - self._last_result_s
            self._plan_round(now + (max(self._pause_s, _BACK_OFF * quiet_s) or _BACK_OFF * now or 1e-9))

    def _queue_s(self, worker: int, now: float) -> float:
        """How much longer its queue may take. A task that is late is expected to take as long again."""
        task_s, queued = self._task_s[worker], len(self._queues[worker])
        quiet_s = now - self._heard_s.get(worker, self._began_s or 0.0)
        if worker in self._unfed:
            return quiet_s + queued * task_s
        return queued * quiet_s if quiet_s > task_s else queued * task_s - quiet_s

    def _catch_up(self, worker: int, now: float) -> None:
        """Asks how far the worker is, so that a wait for the network is not taken for slowness."""
        holds, queue = self.site.holds, self._queues[worker]
        while queue and holds(worker, self._results[task := next(iter(queue))]):
            self._unqueue(task)
            self._heard_s[worker] = now
            self._under_way[task] = _UnderWay(now, now + self._returning_s(worker, now))
        if queue and not all(holds(worker, block) for block in self.site.inputs(task)):
            self._unfed.add(worker)
        elif worker in self._unfed:
            self._unfed.remove(worker)
            self._heard_s[worker] = now

    def _theft(self, thief: int, tasks: Sequence[int], now: float) -> _Theft:
        """Of these tasks, the one for which the thief has least to fetch; and how long it would take."""
        holds, inputs, size_bytes = self.site.holds, self._deal.inputs, self._deal.chunk_bytes
        blocks = {block for task in tasks for block in inputs[task]}
        lacking = {block: 0.0 if holds(thief, block) else size_bytes(block) for block in blocks}
        task = min(tasks, key=lambda task: sum(map(lacking.__getitem__, inputs[task])))
        sources, fetching_s = {}, 0.0
        for block in filter(lacking.__getitem__, inputs[task]):
            seconds, sources[block] = min(
                (self._network.seconds(source, thief, size_bytes(block), now), source)
                for source in self._sources(block, task, thief, now)
            )
            fetching_s += seconds
        latency_s = self._cluster.route(self.goal.node, thief)[1]
        return _Theft(latency_s + fetching_s + self._task_s[thief], thief, task, sources)

    def _sources(self, block: int, task: int, thief: int, now: float) -> list[int]:
        """The master, and hosts that have answered lately. An overdue theft starts again from the master."""
        sources = [self._cluster.master]
        if task not in self._under_way or now <= self._under_way[task].due_s:
            for host in self._deal.holders_for(block, thief):
                node = self._cluster.host_nodes(host)[0]
                is_late = node in self._queues and now - self._heard_s.get(node, -inf) > self._task_s[node]
                if not is_late and self.site.holds(node, block):
                    sources.append(node)
        return sources

    def _order(self, theft: _Theft, now: float) -> bool:
        seconds, thief, task, sources = theft
        if not self.site.start(task, thief, sources):
            if self.site.is_dead(thief):  # the connection is refused
                self._thieves.remove(thief)
            return False
        for block, source in sources.items():
            self._network.book(source, thief, self._deal.chunk_bytes(block), now)
        self._unqueue(task)
        self._under_way[task] = _UnderWay(now, now + seconds + self._returning_s(thief, now))
        self._thieves.remove(thief)
        self._thieves.note_help(thief, self._owner[task])
        return True

    def _returning_s(self, worker: int, now: float) -> float:
        alone_s = self._network.seconds(worker, self.goal.node, self._result_bytes, now)
        return alone_s + self.outstanding * self._collecting_s

    def _unqueue(self, task: int) -> None:
        owner = self._owner[task]
        if (queue := self._queues.get(owner)) is not None:
            queue.pop(task, None)
            if not queue:
                del self._queues[owner]


def _wait_s(under_way: _UnderWay, now: float) -> float:
    """What a further attempt has to beat. While the last is on time, it must be twice as fast."""
    return now - under_way.since_s if now > under_way.due_s else (under_way.due_s - now) / 2

"""The rules of Spark's TaskSetManager, as a collector."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress, count

from rackemu.plan import Gather, Goal, Site, Status
from rackemu.schemes.dealing import Deal
from rackemu.schemes.speculative.lateness import Lateness, Rule
from rackemu.schemes.speculative.locality import IdleWorkers, Reach, WaitingTasks

_MOST_FAILURES = 4  # spark.task.maxFailures
_DONE, _CRASHED = Status.DONE, Status.CRASHED  # an enum is slow to look in


class TaskSet(Gather):
    """A worker goes through the tasks whose inputs it has, as the plan lists them, and then asks for others.

    To the driver, each of those is launched when the one before it ends, and is pending until then.
    """

    def __init__(
        self, site: Site, goal: Goal, deal: Deal, rule: Rule, locality_wait_s: float, detect_after_s: float
    ) -> None:
        tasks, self._cluster = len(deal.results), deal.plan.cluster
        super().__init__(site, goal, deal.decoder)
        self._deal, self._locality_wait_s, self._detect_after_s = deal, locality_wait_s, detect_after_s
        self._running: dict[int, dict[int, float]] = {}
        """By task and worker: when the attempt was launched. A lost one stays until that is noticed."""
        self._tasks_on: defaultdict[int, set[int]] = defaultdict(set)
        self._tried_on: defaultdict[int, list[int]] = defaultdict(list)
        """By task: the hosts of its attempts, other than the planned one."""
        self._lateness = Lateness(site, rule, tasks, self._running, self._on_late)
        self._overdue: set[tuple[int, int]] = set()
        self._lost: defaultdict[int, set[int]] = defaultdict(set)
        """By worker: its tasks that are gone, which the driver has yet to learn."""
        self._hung: set[int] = set()
        self._failed_on: defaultdict[int, set[int]] = defaultdict(set)
        self._failures: Counter[int] = Counter()
        self._retries, self._to_copy = WaitingTasks(self._cluster), WaitingTasks(self._cluster)
        self._pending: WaitingTasks | None = None
        """It is filled only once a worker has run out, when few tasks are left."""
        self._idle = IdleWorkers(self._cluster)
        self._reach = Reach.HOST if locality_wait_s else Reach.ANYWHERE
        """How far from its inputs a task that has not yet run may be started."""
        self._is_waiting = self._is_aborted = False

        self._owner = deal.workers.data
        self._own = {worker: deque(own) for worker, own in deal.tasks_of.items()}
        self._is_pending = bytearray([True]) * tasks
        self._is_taken: set[int] = set()
        """Tasks that left their owner before it got to them."""
        for worker in self._own:
            self._next_own(worker)

    def on_idle(self, worker: int) -> None:
        if worker in self._hung:
            return
        if worker in self._lost:  # it has come back, and says that it is new
            self._fail_all(worker, self._lost.pop(worker))
        task = self._retries.take(worker, self._may_start)
        if task is None:
            task = self._take_pending(worker)
        if task is None:
            task = self._to_copy.take(worker, self._may_copy)
        if task is None:
            self._idle.add(worker)
        else:
            self._launch(task, worker)

    def on_attempt_end(self, index: int, worker: int, status: Status) -> None:
        if status is not _CRASHED:
            if self._is_pending[index]:  # it has overtaken an earlier result
                self._leave_pending(index)
            elif status is _DONE:
                self._lateness.times_s.unsorted.append(self.site.now - self._running[index][worker])
            if self._running.get(index) and worker == self._owner[index]:
                self._next_own(worker)
        elif self.site.is_dead(worker):
            self._stop_own(worker)
            self._lost[worker].add(index)
        else:  # the task never returns, and holds its slot
            self._stop_own(worker)
            self._hung.add(worker)
            self.site.after(self._detect_after_s, partial(self._on_hang_noticed, index, worker))

    def on_result(self, index: int) -> None:
        for worker in self._running.pop(index, ()):
            self._tasks_on[worker].remove(index)
        self._to_copy.tasks.discard(index)
        super().on_result(index)
        self._lateness.on_result()

    def on_loss(self, index: int) -> None:
        """The driver learns of it only after `detect_after`."""

    def on_silence(self, workers: Sequence[int]) -> None:
        self.site.after(self._detect_after_s, partial(self._on_timeout, workers, self.site.now))

    def lacks(self) -> str:
        if self._is_aborted:
            return f"{super().lacks()}, as a task failed {_MOST_FAILURES} times"
        return super().lacks()

    def _next_own(self, worker: int) -> None:
        own = self._own.get(worker)
        while own:
            if self._is_pending[task := own.popleft()]:
                self._leave_pending(task)
                self._note_launch(task, worker)
                return

    def _stop_own(self, worker: int) -> None:
        """Its own tasks stay pending, for whoever asks."""
        for task in self._own.pop(worker, ()):
            if self._is_pending[task]:
                self.site.stop(task, worker)

    def _leave_pending(self, task: int) -> None:
        self._is_pending[task] = False
        if self._pending:
            self._pending.tasks.discard(task)

    def _take_pending(self, worker: int) -> int | None:
        if not self._pending:
            self._pending = WaitingTasks(self._cluster)
            for task in compress(count(), self._is_pending):
                self._pending.add(task, self._deal.local_hosts(task))
        while (taken := self._pending.take(worker, self._may_start, self._reach)) is not None:
            self._is_pending[taken], owner = False, self._owner[taken]
            if owner in self._own and self.site.holds(owner, self.goal.results[taken]):
                self._note_launch(taken, owner)  # it is done, and its result is on the wire
            else:
                self.site.stop(taken, owner)
                self._is_taken.add(taken)
                return taken
        if self._pending.tasks and self._reach < Reach.ANYWHERE and not self._is_waiting:
            self._is_waiting = True
            self.site.after(self._locality_wait_s, self._reach_further)
        return None

    def _reach_further(self) -> None:
        self._reach, self._is_waiting = Reach(self._reach + 1), False
        for worker in list(self._idle.nearest([])):
            self.on_idle(worker)

    def _on_timeout(self, workers: Sequence[int], since_s: float) -> None:
        silent = [worker for worker in workers if self.site.silent_since(worker) == since_s]
        for worker in silent:
            self._idle.discard(worker)
        for worker in silent:
            self._lost.pop(worker, None)
            self._stop_own(worker)
            self._fail_all(worker, self._tasks_on[worker])

    def _on_hang_noticed(self, task: int, worker: int) -> None:
        self._failed_on[task].add(worker)
        self._fail_all(worker, [task])
        self._hung.discard(worker)
        if self.site.silent_since(worker) is None:
            self.on_idle(worker)

    def _fail_all(self, worker: int, tasks: Iterable[int]) -> None:
        for task in sorted(self._tasks_on[worker].intersection(tasks)):
            self.site.stop(task, worker)
            self._tasks_on[worker].remove(task)
            self._overdue.discard((task, worker))
            self._to_copy.tasks.discard(task)
            attempts = self._running[task]
            del attempts[worker]
            self._failures[task] += 1
            if self._failures[task] == _MOST_FAILURES:
                self._is_aborted = True
                self.site.cancel(range(len(self.goal.results)))
            elif not attempts:
                self._offer_task(task, self._retries, self._may_start)
            elif (task, *attempts) in self._overdue:
                self._offer_task(task, self._to_copy, self._may_copy)

    def _on_late(self, late: list[tuple[int, int]]) -> None:
        self._overdue.update(late)
        for task, _ in late:
            if len(self._running[task]) == 1:
                self._offer_task(task, self._to_copy, self._may_copy)

    def _offer_task(self, task: int, line: WaitingTasks, may_run: Callable[[int, int], bool]) -> None:
        hosts = self._deal.local_hosts(task)
        worker = next((worker for worker in self._idle.nearest(hosts) if may_run(task, worker)), None)
        if worker is None:
            line.add(task, hosts)
        else:
            self._launch(task, worker)

    def _may_start(self, task: int, worker: int) -> bool:
        return not self._is_aborted and worker not in self._failed_on.get(task, ())

    def _may_copy(self, task: int, worker: int) -> bool:
        host_of = self._cluster.host_list
        if task not in self._is_taken and host_of[worker] == host_of[self._owner[task]]:
            return False
        return not self._is_aborted and host_of[worker] not in self._tried_on.get(task, ())

    def _launch(self, task: int, worker: int) -> None:
        # A later attempt does not trust the hosts that may have held up an earlier one.
        sources = (
            self._nearest_copies(task, worker)
            if task in self._is_taken and task not in self._tried_on
            else None
        )
        if not self.site.start(task, worker, sources):  # it has died, which the driver does not know
            self._lost[worker].add(task)
        self._tried_on[task].append(self._cluster.host_list[worker])
        self._idle.discard(worker)
        self._note_launch(task, worker)
        self._lateness.plan_a_look()

    def _note_launch(self, task: int, worker: int) -> None:
        now = self.site.now
        self._running.setdefault(task, {})[worker] = now
        self._tasks_on[worker].add(task)
        self._lateness.launched.append((now, task, worker))

    def _nearest_copies(self, task: int, worker: int) -> dict[int, int]:
        """For each input, a host that has it and answers: in the worker's rack if there is one."""
        deal, sources = self._deal, {}
        for block in deal.inputs[task]:
            nodes = (self._cluster.host_nodes(host)[0] for host in deal.holders_for(block, worker))
            source = next((node for node in nodes if self.site.silent_since(node) is None), None)
            if source is not None:
                sources[block] = source
        return sources

"""One trial of a stage on SimPy: a scheduler hands the next task to whichever slot is free.

A recorded time already holds the task's reading and sending, so there are no links here.
"""

from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from functools import partial
from math import inf, isnan
from operator import attrgetter

import numpy as np
from simpy import Environment, Event, Timeout

from rackemu.arrays import Floats
from rackemu.emulator.outcome import Outcome
from rackemu.emulator.trial import no_garbage_collection
from rackemu.schemes.speculative.lateness import Lateness
from rackemu.stages.attempts import Attempt, timeline_of
from rackemu.stages.stage import Spell, Stage
from rackemu.timeline import Phase, Status, Timeline

_RUNNING, _DONE = Status.RUNNING, Status.DONE  # an enum is slow to look in
_END_S = attrgetter("end_s")


class StageTrial:
    answer: Floats | None = None
    """A stage has times only."""

    def __init__(self, stage: Stage, seed: int, number: int, scheme: str = "", record: bool = False) -> None:
        self._stage, self.scheme, self.number, self._is_recorded = stage, scheme, number, record
        self.outcome: Outcome | None = None
        self.ended: list[int] = []
        self._env, tasks, slots = Environment(), stage.tasks, stage.slots
        # One draw for each task, so that every remedy's copy of it meets the same.
        drawn = np.random.default_rng([seed, number]).choice(stage.slowdowns, len(tasks.work_s))
        self._drawn, self._work_s = drawn.data, tasks.work_s.data
        self._noise_s, self._copy_noise_s = tasks.noise_s.data, tasks.copy_noise_s.data
        self._succeeds = tasks.succeeds.data
        self._failures = {task: deque(failures) for task, failures in tasks.failures.items()}
        self._away = {number: deque(slot.away) for number, slot in enumerate(slots) if slot.away}
        self._spells = [slot.spells for slot in slots] if stage.noise_follows_slots else None
        self._warm_at_s: dict[int, float] = {}

        self._pending, self._results_to_go = (
            deque(np.flatnonzero(tasks.released_s == 0).tolist()),
            stage.needed,
        )
        self._is_in = bytearray(len(tasks.work_s))
        self._attempts: list[Attempt] = []
        self._latest: dict[int, Attempt] = {}
        """By slot."""
        self._running: dict[int, dict[int, float]] = {}
        """By task and slot: when the attempt was launched."""
        self._idle: OrderedDict[int, deque[tuple[int, float]]] = OrderedDict()
        """By host: each slot, and since when."""
        self._to_copy: OrderedDict[int, OrderedDict[int, None]] = OrderedDict()
        """The late tasks, by the host that they run on."""
        self._lateness = None
        if stage.speculation and stage.speculates:
            self._lateness = Lateness(self, stage.speculation, stage.needed, self._running, self._on_late)
        for slot in sorted(range(len(slots)), key=lambda slot: slots[slot].turn):
            self._on_free(slot)
        for task in np.flatnonzero(tasks.released_s).tolist():
            self.after(tasks.released_s[task], partial(self._offer, task, self._pending.append))

    @property
    def now(self) -> float:
        return self._env.now

    @property
    def next_s(self) -> float:
        return self._env.peek()

    def after(self, delay_s: float, then: Callable[[], None]) -> None:
        Timeout(self._env, delay_s).callbacks.append(lambda _: then())

    def run(self) -> Outcome:
        self.advance(inf)
        assert self.outcome
        return self.outcome

    def advance(self, until_s: float) -> None:
        if self.outcome:
            return
        env = self._env
        with no_garbage_collection():
            while self._results_to_go and env.peek() <= until_s:
                env.step()
        if not self._results_to_go:
            self._end()
        elif until_s > env.now:
            env.timeout(until_s - env.now)
            env.step()

    def timeline(self) -> Timeline:
        end_s = self.outcome.total_s if self.outcome else None
        return timeline_of(self._attempts, self._stage, self.scheme, self.number, self.now, end_s)

    def _on_free(self, slot: int) -> None:
        pending = self._pending
        while pending and self._is_in[pending[0]]:
            pending.popleft()
        if not self._results_to_go or (slot in self._away and self._leaves(slot, self._env.now)):
            return
        host = self._stage.slots[slot].host
        if pending:
            self._launch(pending.popleft(), slot, is_copy=False)
        elif late := next((tasks for other, tasks in self._to_copy.items() if other != host), None):
            self._launch(next(iter(late)), slot, is_copy=True)
        else:
            self._idle.setdefault(host, deque()).append((slot, self._env.now))

    def _leaves(self, slot: int, free_since_s: float) -> bool:
        """Whether the slot goes away now. If so, it asks for a task when it is back.

        A task that ran into that time postpones it, and a slot that is about to go starts none.
        """
        away, now = self._away.get(slot), self._env.now
        half_a_task_s = self._work_s[self._pending[0]] / 2 if self._pending else 0.0
        while away and away[0].start_s - now <= min(half_a_task_s, away[0].end_s - away[0].start_s):
            start_s, end_s = away.popleft()
            if (back_s := end_s + max(free_since_s - start_s, 0.0)) > now:
                self.after(back_s - now, partial(self._on_free, slot))
                return True
        return False

    def _take_idle(self, but_host: int | None = None) -> int | None:
        """From the hosts in turn."""
        while (host := next((host for host in self._idle if host != but_host), None)) is not None:
            slots = self._idle.pop(host)
            slot, since_s = slots.popleft()
            if slots:
                self._idle[host] = slots
            if not self._leaves(slot, since_s):
                return slot
        return None

    def _launch(self, task: int, slot: int, is_copy: bool) -> None:
        now, work_s = self._env.now, self._work_s[task]
        if slot not in self._warm_at_s:
            self._warm_at_s[slot] = max(now, self._stage.input_ready_s) + self._stage.slots[slot].warm_up_s
        begin_s = max(now, self._warm_at_s[slot])
        fails = None if is_copy else self._failures.get(task)
        end_s = now + fails[0].took_s if fails else self._end_s(task, slot, begin_s, is_copy)
        if is_copy:
            self._needs_no_copy(task, *self._running[task])
        before = self._latest[slot].position if slot in self._latest else None
        attempt = Attempt(task, slot, now, work_s, is_copy, before, len(self._attempts))
        self._attempts.append(attempt)
        self._latest[slot] = attempt
        self._running.setdefault(task, {})[slot] = now
        Timeout(self._env, end_s - now).callbacks.append(
            partial(self._on_failure if fails else self._on_done, attempt)
        )
        if self._lateness and self._succeeds[task] and not is_copy:
            self._lateness.launched.append((now, task, slot))
            self._lateness.plan_a_look()

    def _end_s(self, task: int, slot: int, begin_s: float, is_copy: bool) -> float:
        work_s, factor = self._work_s[task], self._stage.slots[slot].host_factor
        if self._spells and not is_copy:
            return _through(self._spells[slot], begin_s, work_s * factor)
        noise_s = self._copy_noise_s[task] if is_copy else self._noise_s[task]
        return begin_s + factor * work_s + (work_s * (self._drawn[task] - 1) if isnan(noise_s) else noise_s)

    def _on_done(self, attempt: Attempt, _: Event) -> None:
        if attempt.status is not _RUNNING:
            return
        task = attempt.task
        self._is_in[task] = True
        self._results_to_go -= self._succeeds[task]
        self._needs_no_copy(task, attempt.slot)
        for slot in self._running.pop(task):
            self._release(self._latest[slot], _DONE if slot == attempt.slot else Status.CANCELLED)
        if self._lateness and self._succeeds[task]:
            self._lateness.times_s.unsorted.append(attempt.end_s - attempt.start_s)
            self._lateness.on_result()

    def _on_failure(self, attempt: Attempt, _: Event) -> None:
        if attempt.status is not _RUNNING:
            return
        task = attempt.task
        del self._running[task][attempt.slot]
        self._needs_no_copy(task, attempt.slot)
        retry_after_s = self._failures[task].popleft().retry_after_s
        if not self._running[task] and (self._succeeds[task] or self._failures[task]):
            self.after(retry_after_s, partial(self._offer, task, self._pending.appendleft))
        self._release(attempt, Status.CRASHED)

    def _offer(self, task: int, queue: Callable[[int], None]) -> None:
        if (slot := self._take_idle()) is None:
            queue(task)
        else:
            self._launch(task, slot, is_copy=False)

    def _release(self, attempt: Attempt, status: Status) -> None:
        attempt.end_s, attempt.status = self._env.now, status
        self.ended.append(attempt.position)
        if self._results_to_go:
            self.after(self._stage.dispatch_s, partial(self._on_free, attempt.slot))

    def _on_late(self, late: list[tuple[int, int]]) -> None:
        for task, own_slot in late:
            host = self._stage.slots[own_slot].host
            if (slot := self._take_idle(but_host=host)) is None:
                self._to_copy.setdefault(host, OrderedDict())[task] = None
            else:
                self._launch(task, slot, is_copy=True)

    def _needs_no_copy(self, task: int, slot: int) -> None:
        """`slot` is that of the attempt that may have been late."""
        host = self._stage.slots[slot].host
        if task in self._to_copy.get(host, ()):
            del self._to_copy[host][task]
            if not self._to_copy[host]:
                del self._to_copy[host]

    def _end(self) -> None:
        for attempt in self._latest.values():
            if attempt.status is _RUNNING:
                self._release(attempt, Status.CANCELLED)
        spent_s = sum(attempt.end_s - attempt.start_s for attempt in self._attempts)
        lost_s = sum(one.end_s - one.start_s for one in self._attempts if one.status is not _DONE)
        total_s = max(float(self.now), self._stage.floor_s)
        phases_s = tuple(total_s if phase is Phase.COMPUTE else 0.0 for phase in Phase)
        wasted = lost_s / spent_s if spent_s else 0.0
        self.outcome = Outcome(total_s, phases_s, total_s, self._stage.needed, 0.0, wasted, None, None, None)
        # Pending timers refer back to the trial, so these would wait long for the garbage collector.
        del self._lateness, self._latest, self._running, self._idle, self._away, self._spells, self._warm_at_s
        if not self._is_recorded:
            self._attempts, self.ended = [], []


def _through(spells: Sequence[Spell], time_s: float, work_s: float) -> float:
    """When work that begins at this time ends."""
    for at in range(bisect_right(spells, time_s, key=_END_S), len(spells)):
        start_s, end_s, pace = spells[at]
        if time_s + work_s <= start_s:
            break
        work_s -= max(start_s - time_s, 0.0)
        time_s = max(time_s, start_s)
        if work_s < (end_s - time_s) * pace:
            return time_s + work_s / pace
        work_s, time_s = work_s - (end_s - time_s) * pace, end_s
    return time_s + work_s

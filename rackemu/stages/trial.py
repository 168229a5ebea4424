"""One trial of a stage on SimPy: a scheduler hands the next task to whichever slot is free.

A recorded time already holds the task's reading and sending, so there are no links here.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from math import inf, isnan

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


class StageTrial:
    answer: Floats | None = None
    """A stage has times only."""

    def __init__(self, stage: Stage, seed: int, number: int, scheme: str = "") -> None:
        self._stage, self.scheme, self.number = stage, scheme, number
        self.outcome: Outcome | None = None
        self.ended: list[int] = []
        self._env, tasks, slots = Environment(), stage.tasks, stage.slots
        # One draw for each task, so that every remedy's copy of it meets the same.
        drawn = np.random.default_rng([seed, number]).choice(stage.slowdowns, len(tasks.work_s))
        self._drawn, self._work_s = drawn.data, tasks.work_s.data
        self._noise_s, self._copy_noise_s = tasks.noise_s.data, tasks.copy_noise_s.data
        self._succeeds = tasks.succeeds.data
        self._failures = {task: deque(failures) for task, failures in tasks.failures.items()}
        self._away = [deque(slot.away) for slot in slots]
        self._spells = [deque(slot.spells) for slot in slots] if stage.noise_follows_slots else None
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
        self._idle: defaultdict[int, deque[int]] = defaultdict(deque)
        """By host."""
        self._to_copy: dict[int, None] = {}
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
        if self._leaves(slot):
            return
        while self._pending:
            if not self._is_in[task := self._pending.popleft()]:
                self._launch(task, slot, is_copy=False)
                return
        host = self._stage.slots[slot].host
        for task in self._to_copy:
            if self._may_copy(task, host):
                self._launch(task, slot, is_copy=True)
                return
        self._idle[host].append(slot)

    def _leaves(self, slot: int) -> bool:
        """Whether the slot is away now. If so, it asks for a task when it is back."""
        away, now = self._away[slot], self._env.now
        while away and away[0].start_s <= now:
            if (back_s := away.popleft().end_s) > now:
                self.after(back_s - now, partial(self._on_free, slot))
                return True
        return False

    def _take_idle(self, may_run: Callable[[int], bool]) -> int | None:
        """From the hosts in turn."""
        while (host := next(filter(may_run, self._idle), None)) is not None:
            slots = self._idle.pop(host)
            slot = slots.popleft()
            if slots:
                self._idle[host] = slots
            if not self._leaves(slot):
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
            del self._to_copy[task]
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
        self._to_copy.pop(task, None)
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
        self._to_copy.pop(task, None)
        retry_after_s = self._failures[task].popleft().retry_after_s
        if not self._running[task] and (self._succeeds[task] or self._failures[task]):
            self.after(retry_after_s, partial(self._offer, task, self._pending.appendleft))
        self._release(attempt, Status.CRASHED)

    def _offer(self, task: int, queue: Callable[[int], None]) -> None:
        if (slot := self._take_idle(lambda _: True)) is None:
            queue(task)
        else:
            self._launch(task, slot, is_copy=False)

    def _release(self, attempt: Attempt, status: Status) -> None:
        attempt.end_s, attempt.status = self._env.now, status
        self.ended.append(attempt.position)
        if self._results_to_go:
            self.after(self._stage.dispatch_s, partial(self._on_free, attempt.slot))

    def _on_late(self, late: list[tuple[int, int]]) -> None:
        for task, _ in late:
            self._to_copy[task] = None
            if (slot := self._take_idle(partial(self._may_copy, task))) is not None:
                self._launch(task, slot, is_copy=True)

    def _may_copy(self, task: int, host: int) -> bool:
        return all(self._stage.slots[slot].host != host for slot in self._running[task])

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


def _through(spells: deque[Spell], time_s: float, work_s: float) -> float:
    """When work that begins at this time ends."""
    while spells and spells[0].end_s <= time_s:
        spells.popleft()
    for start_s, end_s, pace in spells:
        if time_s + work_s <= start_s:
            break
        work_s -= max(start_s - time_s, 0.0)
        time_s = max(time_s, start_s)
        if work_s < (end_s - time_s) * pace:
            return time_s + work_s / pace
        work_s, time_s = work_s - (end_s - time_s) * pace, end_s
    return time_s + work_s

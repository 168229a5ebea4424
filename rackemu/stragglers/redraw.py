"""Drawing workers' times from recorded attempts. Only arrays: a draw travels to other processes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rackemu.arrays import Bools, Floats, Ints
from rackemu.stragglers.source import Streams
from rackemu.traces.survival import Survival

MOST_RETRIES = 1000


@dataclass(frozen=True)
class Attempts:
    values: Floats
    failed: Bools
    censored: Bools
    survival: Survival | None
    """Says how much longer a censored attempt would have run."""
    lost: bool
    """Whether a failed attempt never returns."""

    def outcome(
        self, picks: Ints, starts: Ints, stops: Ints, rng: np.random.Generator, own_until: Ints | None = None
    ) -> Floats:
        """The time to a result for each pick, which came from the run of attempts from its start to its stop.

        A failed pick is followed by the next attempts up to `own_until`, and then by random ones of its run.
        """
        total = self._completed(picks, rng)
        again = np.flatnonzero(self.failed[picks])
        if len(again) and not self.lost:
            picks, own_until = picks.copy(), np.zeros_like(picks) if own_until is None else own_until.copy()
            hopeless = self._failures_before[stops] - self._failures_before[starts] == stops - starts
            starts, stops = np.where(hopeless, 0, starts), np.where(hopeless, len(self.values), stops)
            for _ in range(MOST_RETRIES):
                recorded = picks[again] + 1 < own_until[again]
                picks[again] = np.where(recorded, picks[again] + 1, rng.integers(starts[again], stops[again]))
                own_until[again] *= recorded
                total[again] += self._completed(picks[again], rng)
                if not len(again := again[self.failed[picks[again]]]):
                    break
        total[again] = np.inf
        return total

    @cached_property
    def _failures_before(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self.failed)])

    def _completed(self, picks: Ints, rng: np.random.Generator) -> Floats:
        values = self.values[picks]
        if self.survival:
            cut = self.censored[picks]
            values[cut] = self.survival.beyond(values[cut], rng.random(int(cut.sum())))
        return values


@dataclass(frozen=True)
class PoolDraw:
    """Each worker draws from its own run of the attempts."""

    attempts: Attempts
    streams: Streams
    starts: Ints
    stops: Ints

    def __call__(self, trial: int, number: int, /) -> Floats:
        rng = self.streams.at(trial, number)
        return self.attempts.outcome(rng.integers(self.starts, self.stops), self.starts, self.stops, rng)


@dataclass(frozen=True)
class RoundDraw:
    """Trial t replays round t. The attempts are sorted by round and then by host."""

    attempts: Attempts
    streams: Streams
    round_starts: Ints
    """Where each round begins, and where the last one ends."""
    hosts: Ints
    """The host of each attempt."""
    worker_hosts: Ints
    worker_turns: Ints
    """How many earlier workers replay the same host."""

    def __call__(self, trial: int, number: int, /) -> Floats:
        rng = self.streams.at(trial, number)
        start, stop = self.round_starts[trial % (len(self.round_starts) - 1) :][:2]
        starts, stops = np.full_like(self.worker_hosts, start), np.full_like(self.worker_hosts, stop)
        picks = rng.integers(start, stop, size=len(self.worker_hosts))
        if number:
            return self.attempts.outcome(picks, starts, stops, rng)
        # An attempt that follows a failure on its host is the retry, and no task of its own.
        hosts = self.hosts[start:stop]
        is_retry = self.attempts.failed[start : stop - 1] & (hosts[:-1] == hosts[1:])
        tasks = np.flatnonzero(np.concatenate([[True], ~is_retry]))
        first, last = (np.searchsorted(hosts[tasks], self.worker_hosts, side) for side in ("left", "right"))
        present = last > first
        picks[present] = start + tasks[first[present] + self.worker_turns[present] % (last - first)[present]]
        own_until = (start + np.searchsorted(hosts, self.worker_hosts, "right")) * present
        return self.attempts.outcome(picks, starts, stops, rng, own_until)

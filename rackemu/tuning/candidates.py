"""Candidates' totals on the same stragglers, and who is still worth more trials."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.errors import InputError
from rackemu.plan.storage import Storage
from rackemu.runs.experiment import Experiment
from rackemu.runs.parallel.pool import Call, Progress, SharedInput, WorkerPool
from rackemu.schemes import Scheme
from rackemu.tuning.constraints import Constraints
from rackemu.tuning.screen import Screen

_READS_PER_WORKER, _FIXED_READS = 3, 60
_BATCH_READS = 12_000
_SETUP_TRIALS = 0.15
_DOUBT = 1.5
"""Standard errors by which a candidate may trail and stay in."""
_RESAMPLES = 40
_TRIALS_TO_TELL_TWINS = 8
_WORTH_HAVING = 0.002
"""A smaller gain is not worth trials."""


@dataclass(eq=False)
class Entry:
    scheme: Scheme
    samples_s: Floats = field(default_factory=lambda: np.empty(0))
    """nan where a trial did not complete. Each is less its `luck_s`."""
    luck_s: Floats = field(default_factory=lambda: np.empty(0))
    """For the first trials: how much longer the tasks take in it than they do over all the screened draws."""
    barred: str | None = None
    """Why it cannot win."""
    weight: float = 1.0
    """What a trial of it costs to emulate, over one of uncoded."""
    redundancy: float = 1.0
    storage: float = 1.0
    must_run: bool = False
    """The user wrote it, so an error in it is theirs to hear of."""

    @property
    def is_coded(self) -> bool:
        return self.redundancy > 1 and self.scheme.is_code

    @property
    def trials(self) -> int:
        return len(self.samples_s)


class _Heat(NamedTuple):
    totals_s: list[float]
    barred: str | None
    reads: int
    redundancy: float
    storage: float | None
    compute_s: Floats | None = None


class Race:
    def __init__(
        self,
        experiment: Experiment,
        constraints: Constraints,
        pool: WorkerPool,
        budget: float,
        progress: Progress | None,
    ) -> None:
        """`budget` and `spent` count trials of uncoded."""
        self._experiment, self._constraints, self._pool, self._progress = (
            experiment,
            constraints,
            pool,
            progress,
        )
        self._reads = _READS_PER_WORKER * experiment.scenario.racks.workers + _FIXED_READS
        self._rounds = np.random.default_rng(experiment.scenario.seed).permutation(experiment.rounds or 1)
        self._shared = SharedInput(
            (experiment, Screen(experiment, self._number)), 4 * experiment.memory_bytes
        )
        self.entries: dict[Hashable, Entry] = {}
        self.budget, self.spent = budget, 0.0
        self.optimism = lru_cache(maxsize=100_000)(self._optimism)

    def enter(self, schemes: Iterable[Scheme]) -> list[Entry]:
        """One entry for each distinct scheme, whatever its name."""
        return list(dict.fromkeys(self.entries.setdefault(_key(s), Entry(s)) for s in schemes))

    def run(self, goals: Mapping[Entry, int], even_if_barred: bool = False) -> None:
        """Brings each entry up to this many trials."""
        tasks, heats = [], dict[Entry, dict[int, _Heat]]()
        for entry, goal in sorted(goals.items(), key=lambda pair: pair[0].trials - pair[1]):
            size = max(1, int(_BATCH_READS / (self._reads * entry.weight)))
            for start in range(entry.trials, goal, size):
                numbers = list(map(self._number, range(start, min(start + size, goal))))
                constraints = None if start else self._constraints
                call = partial(_heat, entry.scheme, numbers, constraints, even_if_barred, entry.must_run)
                tasks.append(Call((entry, start), self._shared, call))
        for (entry, start), heat, _ in self._pool.completed(tasks):
            heats.setdefault(entry, {})[start] = heat
        for entry in filter(heats.__contains__, goals):
            self._record(entry, [heat for _, heat in sorted(heats[entry].items())])
        if self._progress:
            self._progress(int(min(self.spent, self.budget)), int(self.budget))

    def score(self, entry: Entry, trials: int | None = None) -> tuple[float, float]:
        """Sorts the best first, on the first trials: by the share that failed, then by the objective."""
        samples_s = entry.samples_s[:trials]
        done = samples_s[~np.isnan(samples_s)]
        return 1 - len(done) / len(samples_s), float(self._objective(done)) if len(done) else math.inf

    def ratio(self, entry: Entry, leader: Entry) -> float:
        """Its objective over the leader's, at its most favourable reading short of chance."""
        return self.optimism(entry, entry.trials, leader, leader.trials)[0]

    def hope(self, entry: Entry, leader: Entry) -> float:
        """The least that `ratio` could plausibly come to. Below 1, the entry deserves more trials."""
        ratio, doubt = self.optimism(entry, entry.trials, leader, leader.trials)
        return ratio - doubt + _WORTH_HAVING

    def _optimism(self, entry: Entry, trials: int, leader: Entry, leader_trials: int) -> tuple[float, float]:
        """The entry's ratio to the leader, and how much of it is in doubt. The counts are the cache's key.

        A leader that met no bad luck in the trials that both ran is judged by its later ones too.
        That lets a cautious candidate back in once a bolder one meets the straggler it cannot absorb.
        """
        common = min(trials, leader_trials)
        own, theirs = entry.samples_s[:common], leader.samples_s[:common]
        failed, leader_failed = int(np.isnan(own).sum()), int(np.isnan(theirs).sum())
        both = ~np.isnan(own + theirs)
        if failed > leader_failed:
            # It ranks last, but stays in if the leader failed as often in its later trials.
            is_hopeless = failed > np.isnan(leader.samples_s).sum()
            return 2.0 + (failed - leader_failed) / common, 0.0 if is_hopeless else 2.0
        if failed < leader_failed or not both.any():
            return (0.0 if failed < leader_failed else 1.0), 0.0
        has_held_up = self.score(leader) <= (leader_failed / common, 1.02 * self.score(leader, common)[1])
        if common >= _TRIALS_TO_TELL_TWINS and has_held_up and are_twins(entry, leader):
            return 1.0, -1.0  # more trials would show nothing new
        own, theirs = own[both], theirs[both]
        yardstick = max(float(self._objective(theirs)), self.score(leader)[1])
        if not yardstick:
            return (math.inf if own.any() else 1.0), 0.0
        picks = _resamples(len(own))
        error = float(np.std(self._objective(own[picks]) - self._objective(theirs[picks]))) / yardstick
        ratio = float(self._objective(own)) / yardstick
        if np.isnan(leader.samples_s[common:]).any():  # it may yet complete what the leader did not
            return ratio, ratio - 1 + 1 / (1 + ratio)
        is_varied = np.ptp(leader.samples_s[~np.isnan(leader.samples_s)]) > 0 or leader_trials == 1
        # A few trials may have met no straggler, and then the bootstrap sees no error.
        return ratio, _DOUBT * error + 0.1 * is_varied / common

    def _objective(self, samples_s: Floats) -> Floats:
        """Along the last axis. The p99 is smoothed over its neighbours, as one order statistic is noisy."""
        if self._constraints.objective == "mean":
            mean: Floats = samples_s.mean(axis=-1)
            return mean
        return np.sort(samples_s) @ _p99_weights(samples_s.shape[-1])

    def _number(self, position: int) -> int:
        """Skips over bursts and shuffles replayed rounds, so that a few trials are a fair sample."""
        lap, place = divmod(position, len(self._rounds))
        if self._experiment.rounds:
            return lap * len(self._rounds) + int(self._rounds[place])
        return position * self._experiment.burst

    def _record(self, entry: Entry, heats: list[_Heat]) -> None:
        first, totals_s = heats[0], [total_s for heat in heats for total_s in heat.totals_s]
        entry.barred = entry.barred or next((heat.barred for heat in heats if heat.barred), None)
        entry.weight = (first.reads + _FIXED_READS) / self._reads
        entry.redundancy, entry.storage = first.redundancy, first.storage or entry.storage
        if first.compute_s is not None:
            entry.luck_s = first.compute_s - self._objective(first.compute_s)
        fresh_s, luck_s = np.array(totals_s), entry.luck_s[entry.trials : entry.trials + len(totals_s)]
        fresh_s[: len(luck_s)] -= luck_s
        entry.samples_s = np.append(entry.samples_s, fresh_s)
        self.spent += entry.weight * (len(totals_s) + _SETUP_TRIALS)


def _heat(
    scheme: Scheme,
    numbers: list[int],
    constraints: Constraints | None,
    even_if_barred: bool,
    must_run: bool,
    shared: tuple[Experiment, Screen],
) -> _Heat:
    """A scheme's first heat has `constraints`."""
    base, screen = shared
    experiment = base.with_schemes([scheme], "none")
    try:
        plan = experiment.plans[0]
        if plan.needs_arithmetic:
            experiment.arithmetic = base.arithmetic
        barred = constraints.unmet(experiment) if constraints else None
        outcomes = [experiment.finished(0, n).run() for n in numbers if even_if_barred or not barred]
    except InputError as error:
        if must_run or even_if_barred:
            raise
        return _Heat([], str(error), 0, 1.0, None)
    storage = Storage(plan).ratio() if constraints else None
    totals_s = [math.nan if outcome.total_s is None else outcome.total_s for outcome in outcomes]
    compute_s = screen.compute_s(experiment, 0) if constraints and outcomes else None
    return _Heat(totals_s, barred, plan.reads + plan.unplanned_reads, plan.redundancy, storage, compute_s)


def are_twins(one: Entry, other: Entry) -> bool:
    """Whether they are much the same scheme, as far as their common trials show."""
    common = min(one.trials, other.trials)
    return (
        one is not other
        and (one.scheme.kind, one.redundancy) == (other.scheme.kind, other.redundancy)
        and not one.scheme.adapts
        and np.allclose(one.samples_s[:common], other.samples_s[:common], rtol=1e-3, atol=0, equal_nan=True)
    )


def _key(scheme: Scheme) -> Hashable:
    return type(scheme), scheme.model_dump_json(exclude={"name"})


@lru_cache(maxsize=64)
def _resamples(count: int) -> Ints:
    return np.random.default_rng(count).integers(count, size=(_RESAMPLES, count))


@lru_cache(maxsize=64)
def _p99_weights(count: int) -> Floats:
    """Harrell and Davis's."""
    from scipy.special import betainc

    weights: Floats = np.diff(betainc(0.99 * (count + 1), 0.01 * (count + 1), np.linspace(0, 1, count + 1)))
    return weights

"""The final: the search's leaders and the baselines, on stragglers that the search never met."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from typing import Any

import numpy as np

from rackemu.emulator.stopwatch import Stopwatch
from rackemu.errors import InputError
from rackemu.names import counted
from rackemu.runs import statistics
from rackemu.runs.evidence import Evidence
from rackemu.runs.experiment import PILOT_TRIALS, Experiment
from rackemu.runs.memory import refuse_if_too_big
from rackemu.runs.parallel.batches import Batches
from rackemu.runs.parallel.pool import Progress, WorkerPool
from rackemu.runs.result import Result, Speedup
from rackemu.runs.summary import summarise
from rackemu.runs.verdict import WORTH_A_CODE
from rackemu.scenario import Scenario
from rackemu.schemes import Scheme
from rackemu.schemes.registry import BASELINES
from rackemu.tuning.candidates import Entry
from rackemu.tuning.constraints import Constraints, extra_work, rack_losses, time_after_losses
from rackemu.tuning.report import LEVEL, Finalist, on_coding, recommendation
from rackemu.tuning.screen import Screen, without_luck
from rackemu.units import show_time

_TIE = 0.005
"""Finalists this close need not be told apart."""
_TRIALS_PER_DRILL = 4
_WORTH_TELLING = 0.01


class Final:
    def __init__(
        self, scenario: Scenario, stopwatch: Stopwatch, entries: Sequence[Entry], constraints: Constraints
    ) -> None:
        """The first entries are the `BASELINES`."""
        self._entries, self._constraints, self._notes = entries, constraints, list[str]()
        scenario = scenario.model_copy(update={"scheme": tuple(entry.scheme for entry in entries)})
        whole = Experiment(scenario, stopwatch)
        if whole.arithmetic == "full" and not _fits(whole):
            job = scenario.job.model_copy(update={"arithmetic": "scaled"})
            whole = Experiment(scenario.model_copy(update={"job": job}), stopwatch)
            self._notes.append(
                "The full-size matrices do not fit in memory, so smaller ones stood in for them."
            )
        self.is_held_out = (whole.rounds or 0) > 1
        self._whole = whole = whole.on_half_the_rounds(1)
        self.rounds = whole.rounds
        whole.take_timings()
        # Stand-ins give the same times and meet the same checks, at a fraction of the cost.
        lighter = "scaled" if whole.arithmetic == "full" else None
        self._experiment = whole.with_schemes(scenario.scheme, lighter)
        screen = Screen(self._experiment)
        self._compute_s = [
            screen.compute_s(self._experiment, index) if constraints.objective == "mean" else None
            for index in range(len(entries))
        ]
        self._barred = [
            constraints.unmet(self._experiment.with_schemes([scheme])) for scheme in scenario.scheme
        ]

    def run(self, counts: range | None, pool: WorkerPool, progress: Progress | None) -> None:
        """From the first of `counts`, the trials double while the leaders are too close to call.

        With no `counts`, the scenario's `trials` decides.
        """
        batches = Batches(self._experiment, pool, progress)
        self._tallies, self._interrupted = batches.tallies, False
        try:
            if counts:
                batches.run_to(counts.start)
                while len(self._tallies[0]) < counts[-1] and not self._is_decided():
                    batches.run_to(min(2 * len(self._tallies[0]), counts[-1]))
            else:
                batches.run()
        except KeyboardInterrupt:
            if not len(self._tallies[0]):
                raise
            self._interrupted = True

    def verdict(self) -> tuple[Result, list[Finalist], bool | None]:
        """The finalists, best first, and whether coding helps."""
        named = _named(self._entries, self._order())
        self._experiment = self._experiment.with_schemes(named)
        error = self._prove_winner()
        order, schemes = self._order(), self._experiment.scenario.scheme
        ranked = self._experiment.with_schemes([schemes[index] for index in order])
        result = summarise(ranked, [self._tallies[index] for index in order], {}, self._interrupted)
        if error is not None:
            best = replace(result.schemes[0], max_error=max(error, result.schemes[0].max_error or 0.0))
            result = replace(result, schemes=[best, *result.schemes[1:]])
        self._notes += self._corrections(order)
        finalists = list(map(self._finalist, order))
        eligible = [index for index in order if not self._barred[index]]
        coded, plain = (
            next((index for index in eligible if self._entries[index].is_coded == camp), None)
            for camp in (True, False)
        )
        by_index = dict(zip(order, result.schemes))
        helps, sentence = on_coding(
            None if coded is None else by_index[coded],
            None if plain is None else by_index[plain],
            None if coded is None or plain is None else self._gain(coded, plain),
        )
        verdict = recommendation(result.schemes, finalists[0], self._constraints.objective)
        if result.schemes[0].completed:
            verdict += f" {sentence}"
        result = replace(result, verdict=verdict, notes=[*result.notes, *self._notes])
        return result.with_timelines(ranked), finalists, helps

    @property
    def winner(self) -> Scheme:
        return self._experiment.scenario.scheme[self._order()[0]]

    def _order(self) -> list[int]:
        """Best first. Of those that are level with the fastest, the simplest wins."""

        def rank(index: int) -> tuple[bool, int, float]:
            tally = self._tallies[index]
            time_s = statistics.statistic(self._evidence(index).samples_s, self._constraints.objective)
            return bool(self._barred[index]), -tally.completed, math.inf if time_s is None else time_s

        def intricacy(index: int) -> tuple[bool, bool, bool]:
            entry = self._entries[index]
            return entry.is_coded, entry.scheme.kind != BASELINES[0], index >= len(BASELINES)

        order = sorted(range(len(self._entries)), key=rank)
        barred, completed, fastest_s = rank(order[0])
        plain = [index for index in order if not self._entries[index].is_coded]
        if plain and rank(plain[0]) <= (barred, completed, WORTH_A_CODE * fastest_s):
            fastest_s = rank(plain[0])[2]
        level = [index for index in order if rank(index) <= (barred, completed, LEVEL * fastest_s)]
        return [*sorted(level, key=intricacy), *order[len(level) :]]

    def _evidence(self, index: int) -> Evidence:
        """With the trials' luck taken out, where the screen knows more draws than were emulated."""
        samples_s, compute_s = self._tallies[index].samples_s, self._compute_s[index]
        evidence = self._experiment.evidence(index, samples_s)
        if compute_s is None or len(compute_s) <= len(samples_s):
            return evidence
        unseen_s = evidence.unseen_s * len(samples_s) / len(compute_s)
        return replace(evidence, samples_s=without_luck(samples_s, compute_s), unseen_s=unseen_s)

    def _speedup(self, index: int, baseline: int) -> Speedup | None:
        return self._evidence(index).over(self._evidence(baseline), self._constraints.objective)

    def _gain(self, coded: int, plain: int) -> Speedup | None:
        """With no interval, it counts as sure if one of the two was faster in clearly more trials."""
        gain = self._speedup(coded, plain)
        if not gain or gain.ci95:
            return gain
        faster, slower = map(self._evidence, (coded, plain) if gain.ratio > 1 else (plain, coded))
        return replace(gain, ci95=(gain.ratio, gain.ratio)) if faster.is_ahead_of(slower) else gain

    def _corrections(self, order: Iterable[int]) -> Iterator[str]:
        means = []
        for index in order:
            seen_s, likely_s = (
                statistics.statistic(one.samples_s, "mean")
                for one in (self._tallies[index], self._evidence(index))
            )
            if seen_s and likely_s and abs(likely_s / seen_s - 1) > _WORTH_TELLING:
                means.append(f"{self._experiment.scenario.scheme[index].name} {show_time(likely_s)}")
        if means:
            yield (
                "The ranking and the speed-ups use means that are corrected for lucky and unlucky trials, "
                f"by drawing many more stragglers. The corrected means are: {', '.join(means)}."
            )

    def _is_decided(self) -> bool:
        best, *rest = (index for index in self._order() if not self._barred[index])
        margins = (self._speedup(best, index) for index in rest)
        return all(not margin or (margin.ci95 and margin.ci95[0] > 1 - _TIE) for margin in margins)

    def _finalist(self, index: int) -> Finalist:
        scheme = self._experiment.scenario.scheme[index]
        return Finalist(
            scheme.model_dump(mode="json", exclude_none=True),
            self._entries[index].is_coded,
            extra_work(scheme, self._experiment.plans[index]),
            self._barred[index],
            {name: self._speedup(index, baseline) for baseline, name in enumerate(BASELINES)},
            _notable_keys(scheme),
        )

    def _prove_winner(self) -> float | None:
        """Bars each leader that fails when put to the proof. Gives the winner's error at full size."""
        for index in (index for index in self._order() if not self._barred[index]):
            notes, error = [], None
            if self._constraints.survive_racks:
                if not (drilled := self._drill(index)):
                    self._barred[index] = self._constraints.fragile
                    continue
                notes.append(drilled)
            if self._whole.arithmetic == "full" and self._tallies[index].completed and not self._interrupted:
                if (error := self._error_at_full_size(index)) is None:
                    self._barred[index] = "its answer was not accurate enough on the full-size matrices"
                    continue
                name = self._experiment.scenario.scheme[index].name
                notes.append(
                    f"All answers were checked on small matrices, and those of {name} also at full size."
                )
            if self._order()[0] == index:
                self._notes += notes
                return error
            return self._prove_winner()  # with others barred, a simpler scheme is level with it
        raise InputError(
            f"no finalist can be recommended: {'; '.join(dict.fromkeys(map(str, self._barred)))}"
        )

    def _drill(self, index: int) -> str | None:
        """The code says that it survives; here it must, with its racks really crashed. Says how it did."""
        cluster, lost = self._experiment.scenario.racks, self._constraints.survive_racks
        losses = list(islice(rack_losses(cluster, lost), max(2, len(self._tallies[0]) // _TRIALS_PER_DRILL)))
        scheme = self._experiment.scenario.scheme[index]
        if (worst_s := time_after_losses(self._experiment.with_schemes([scheme]), losses)) is None:
            return None
        choices = f"{len(losses):,} of the {math.comb(cluster.racks, lost):,} possible choices of racks"
        return (
            f"With {counted(lost, 'rack')} crashed at the start and no stragglers, "
            f"{scheme.name} takes at most {show_time(worst_s)}. This was emulated for {choices}."
        )

    def _error_at_full_size(self, index: int) -> float | None:
        """None if the check refuses what it passed on stand-ins, so that trials fail or take longer."""
        alone, totals_s = (
            self._whole.with_schemes([self._whole.scenario.scheme[index]]),
            self._tallies[index].samples_s,
        )
        completed = np.flatnonzero(~np.isnan(totals_s))[:PILOT_TRIALS].tolist()
        outcomes = [alone.finished(0, number).run() for number in completed]
        full_s = sum(math.inf if outcome.total_s is None else outcome.total_s for outcome in outcomes)
        if full_s > (1 + _WORTH_TELLING) * totals_s[completed].sum():
            return None
        return max(outcome.error or 0.0 for outcome in outcomes)


def _fits(experiment: Experiment) -> bool:
    """Measuring needs all the schemes at full size; otherwise only the winner will run so."""
    with suppress(InputError):
        for plans in [experiment.plans] if experiment.is_measured else ([plan] for plan in experiment.plans):
            refuse_if_too_big(plans, "full")
        return True
    return False


def _notable_keys(scheme: Scheme) -> dict[str, Any]:
    """All but its name, and words and times that are at their default."""
    fields = type(scheme).model_fields
    return {
        key: value
        for key, value in scheme.table().items()
        if key not in ("kind", "name")
        and not (isinstance(value, str) and getattr(scheme, key) == fields[key].default)
    }


def _is_parity_free(entry: Entry) -> bool:
    scheme = entry.scheme
    return scheme.is_code and not entry.is_coded and not scheme.file and scheme.name == scheme.kind


def _named(entries: Sequence[Entry], order: Iterable[int]) -> list[Scheme]:
    """Schemes of one name are numbered in this order."""
    names, taken = dict(enumerate(BASELINES)), set(BASELINES)
    for index in order:
        if index not in names:
            stem = entries[index].scheme.name
            if stem in BASELINES:
                stem = f"tuned {stem}"
            elif _is_parity_free(entries[index]):
                stem = f"parity-free {stem}"
            choices = (f"{stem} #{number}" if number > 1 else stem for number in count(1))
            names[index] = next(choice for choice in choices if choice not in taken)
            taken.add(names[index])
    return [entry.scheme.model_copy(update={"name": names[index]}) for index, entry in enumerate(entries)]

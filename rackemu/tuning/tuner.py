"""Tuning from start to end: the budget, the search and the final."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from rackemu.emulator.stopwatch import Stopwatch
from rackemu.runs import statistics
from rackemu.runs.evidence import TRIALS_FOR_P99
from rackemu.runs.experiment import Experiment
from rackemu.runs.parallel.pool import Progress, WorkerPool
from rackemu.scenario import Scenario
from rackemu.tuning.budget import FEWEST_FINAL_TRIALS, Budget
from rackemu.tuning.candidates import Entry, Race
from rackemu.tuning.constraints import Constraints
from rackemu.tuning.final import Final
from rackemu.tuning.report import Candidate, Tuning
from rackemu.tuning.search import Search
from rackemu.tuning.space import Space
from rackemu.tuning.stage import tune_stage

Bars = Callable[[str], AbstractContextManager[Progress | None]]
"""Opens a progress bar for the stage of this name."""

_SEARCH_SEED = 2**40
"""Added to the scenario's seed, which is kept for the final."""


def tune_scenario(
    scenario: Scenario,
    constraints: Constraints,
    pool: WorkerPool,
    effort: float = 1.0,
    keeps_trials: bool = False,
    bars: Bars = lambda _: nullcontext(),
) -> Tuning:
    """Unless it `keeps_trials`, the final takes the trials that it needs, whatever the scenario says."""
    constraints.check(scenario.racks)
    if scenario.stage:
        with bars("final") as progress:
            return tune_stage(scenario, constraints, pool, progress)
    space = Space(scenario, constraints)
    experiment = _for_search(scenario, space)
    budget = Budget.of(experiment, constraints.objective, effort)

    interrupted = False
    with bars("search") as progress:
        race = Race(experiment, constraints, pool, budget.search, progress)
        search = Search(space, race, budget.distinct)
        try:
            search.run()
            leaders = list(map(search.simplified, search.finalists()))
            leaders += search.at_codes_storage(leaders)
        except KeyboardInterrupt:
            if not search.standings():
                raise
            leaders, interrupted = search.finalists(), True

    entries = list(dict.fromkeys([*race.enter(space.baselines), *leaders]))
    unswept = scenario.model_copy(update={"sweep": {}})
    stopwatch = Stopwatch(rates=experiment.stopwatch.rates)
    final = Final(
        unswept.model_copy(update={} if keeps_trials else {"trials": None}), stopwatch, entries, constraints
    )
    counts = None if keeps_trials else budget.final_counts((entry.weight for entry in entries), final.rounds)
    if interrupted:
        counts = range(FEWEST_FINAL_TRIALS, FEWEST_FINAL_TRIALS + 1)
    with bars("final") as progress:
        final.run(counts, pool, progress)
    result, finalists, helps = final.verdict()

    notes = []
    if interrupted:
        notes.append("The search was cut short by Ctrl-C, so a better scheme may have been missed.")
    if experiment.rounds:
        notes.append(
            "The search used the first half of the trace's rounds. These figures are from the second half."
            if final.is_held_out
            else "The winner was picked and judged on the trace's only round, so its figure is optimistic."
        )
    if (
        constraints.objective == "p99"
        and result.schemes[0].completed
        and result.schemes[0].total_s.p99 is None
        and (trials := result.schemes[0].trials) < TRIALS_FOR_P99
    ):
        notes.append(
            f"The ranking goes by the slowest few of {trials} trials. For a p99, raise --effort or --trials."
        )
    notes += (
        f"{scheme.name} was left out, because its own stragglers would make the comparison unfair."
        for scheme in scenario.scheme
        if scheme.stragglers is not None
    )
    result = replace(result, notes=[*result.notes, *notes], interrupted=interrupted or result.interrupted)
    winner = unswept.model_copy(update={"scheme": (final.winner,)})
    candidates = [_candidate(entry, constraints) for entry in search.standings()]
    return Tuning(result, finalists, winner, constraints, helps, candidates)


def _for_search(scenario: Scenario, space: Space) -> Experiment:
    """Other stragglers, and nothing at full size."""
    job = scenario.job.model_copy(
        update={"arithmetic": "none" if scenario.job.arithmetic == "none" else "scaled"}
    )
    changes = {"seed": scenario.seed + _SEARCH_SEED, "job": job, "scheme": tuple(space.baselines[:1])}
    experiment = Experiment(scenario.model_copy(update=changes)).on_half_the_rounds(0)
    experiment.take_timings()
    return experiment


def _candidate(entry: Entry, constraints: Constraints) -> Candidate:
    return Candidate(
        entry.scheme.model_dump(mode="json", exclude_none=True, exclude={"name"}),
        entry.trials,
        int((~np.isnan(entry.samples_s)).sum()),
        statistics.statistic(entry.samples_s, constraints.objective),
    )

"""Tuning a scenario with a `[stage]`: the search that `replay` makes, reported as any other."""

from rackemu.errors import InputError
from rackemu.runs.parallel.batches import Batches
from rackemu.runs.parallel.pool import Progress, WorkerPool
from rackemu.runs.stage_experiment import StageExperiment, what_if_of
from rackemu.runs.summary import summarise
from rackemu.scenario import Scenario
from rackemu.schemes.registry import BASELINES
from rackemu.tuning.constraints import Constraints
from rackemu.tuning.report import Candidate, Finalist, Tuning


def tune_stage(
    scenario: Scenario, constraints: Constraints, pool: WorkerPool, progress: Progress | None
) -> Tuning:
    """The winner is the remedy that the verdict advises, which need not be the very fastest."""
    if constraints.objective != "mean" or constraints.survive_racks or constraints.multicast:
        raise InputError(
            "a [stage] is a single recording, so it cannot be tuned for a p99, a multicast or lost racks; "
            "rackemu replay --sample pooled --save-scenario FILE writes a scenario that can"
        )
    what_if = what_if_of(scenario)
    remedies, tried = what_if.search(constraints.max_extra_work)
    scenario = scenario.model_copy(update={"sweep": {}, "scheme": tuple(remedies)})
    experiment = StageExperiment(scenario, what_if=what_if)
    batches = Batches(experiment, pool, progress)
    batches.run()
    schemes = summarise(experiment, batches.tallies, {}).schemes
    choice = experiment.advised(schemes)
    winner = choice.keys["name"] if choice else BASELINES[0]
    order = sorted(range(len(schemes)), key=lambda at: (schemes[at].name != winner, schemes[at].rank))
    ranked = experiment.only(order)
    result = summarise(ranked, [batches.tallies[at] for at in order], {}).with_timelines(ranked)
    evidence = {
        remedy.name: experiment.evidence(at, batches.tallies[at].samples_s)
        for at, remedy in enumerate(remedies)
    }
    finalists = []
    for remedy, scheme in zip(ranked.scenario.scheme, result.schemes):
        finalists.append(
            Finalist(
                remedy.table(),
                bool(scheme.is_coded),
                scheme.redundancy - 1,
                None,
                {name: evidence[remedy.name].over(evidence[name]) for name in BASELINES},
                {key: value for key, value in remedy.table().items() if key not in ("kind", "name")},
            )
        )
    candidates = [Candidate(remedy.table(), trials, trials, mean_s) for remedy, trials, mean_s in tried]
    best = scenario.model_copy(update={"scheme": ranked.scenario.scheme[:1]})
    return Tuning(result, finalists, best, constraints, bool(choice and choice.is_coded), candidates)

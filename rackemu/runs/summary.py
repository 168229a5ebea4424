"""From an experiment's tallies to its result."""

import math
from collections.abc import Sequence
from typing import Any

from rackemu.arrays import Floats
from rackemu.runs import statistics
from rackemu.runs.experiment import Experiment
from rackemu.runs.precision import precision_notes
from rackemu.runs.result import Result, SchemeResult, Speedup, Total
from rackemu.runs.tally import Tally
from rackemu.timeline import PHASES


def summarise(
    experiment: Experiment, tallies: Sequence[Tally], answers: dict[str, Floats], interrupted: bool = False
) -> Result:
    """Every tally holds the same trials, numbered from 0."""
    schemes = [scheme_result(experiment, index, tally, tallies[0]) for index, tally in enumerate(tallies)]
    trials = len(tallies[0])
    notes = [*experiment.notes(schemes), *precision_notes(experiment, tallies)]
    if interrupted:
        notes.append(f"Interrupted: these are the {trials} trials that every scheme finished.")
    tables = experiment.scenario.tables() | {"trials": trials}
    one_node_s = experiment.one_node_s()
    return Result(
        tables,
        schemes,
        experiment.verdict(schemes),
        one_node_s,
        notes,
        _measured(experiment),
        interrupted,
        answers,
    )


def scheme_result(experiment: Experiment, index: int, tally: Tally, baseline: Tally) -> SchemeResult:
    scheme = experiment.scenario.scheme[index]
    samples_s = tally.samples_s
    speedup = statistics.speedup(baseline.samples_s, samples_s, experiment.batches(len(tally), 0, index))
    phases_s = {phase: tally.mean(phase) for phase in PHASES}
    return SchemeResult(
        name=scheme.name,
        kind=scheme.kind,
        trials=len(tally),
        completed=tally.completed,
        total_s=Total(
            statistics.statistic(samples_s, "mean"),
            statistics.mean_interval(samples_s, experiment.batches(len(tally), index)),
            *(statistics.percentile(samples_s, share) for share in (0.5, 0.99, 1.0)),
        ),
        speedup=speedup and Speedup(*speedup),
        phases_s=phases_s,
        results_needed=tally.mean("results_needed"),
        first_decodable_s=tally.mean("first_decodable_s"),
        cross_rack_bytes=tally.mean("cross_rack_bytes") or 0.0,
        wasted_work=tally.mean("wasted_share") or 0.0,
        busiest_link=tally.busiest_link(),
        max_error=tally.max_error,
        failures=dict(tally.failures.most_common(5)),
        notes=list(experiment.notes_on(index, phases_s)),
        samples_s=[None if math.isnan(total_s) else total_s for total_s in samples_s.tolist()],
        **experiment.facts(index)._asdict(),
    )


def _measured(experiment: Experiment) -> dict[str, Any]:
    if not experiment.is_measured:
        return {}
    stopwatch = experiment.stopwatch
    calls = [
        {"call": label, "flops": flops, "seconds": seconds}
        for label, timed in stopwatch.timings.items()
        for flops, seconds in timed.items()
    ]
    rates = dict(zip(("flops_per_s", "bytes_per_s"), stopwatch.rates or ()))
    return {"calls": calls, **rates}

"""From an experiment's tallies to its result."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from rackemu.arrays import Floats
from rackemu.codes.check import PROMISED_ERROR
from rackemu.runs.evidence import TRIALS_FOR_P99, Evidence
from rackemu.runs.experiment import Experiment
from rackemu.runs.payback import with_payback
from rackemu.runs.precision import precision_notes
from rackemu.runs.result import Result, SchemeResult
from rackemu.runs.tally import Tally
from rackemu.runs.verdict import is_too_close_to_call, listed
from rackemu.timeline import PHASES


def summarise(
    experiment: Experiment, tallies: Sequence[Tally], answers: dict[str, Floats], interrupted: bool = False
) -> Result:
    """Every tally holds the same trials, numbered from 0."""
    evidence = [experiment.evidence(index, tally.samples_s) for index, tally in enumerate(tallies)]
    schemes = [_scheme_result(experiment, index, tally, evidence) for index, tally in enumerate(tallies)]
    schemes, trials = with_payback(schemes), len(tallies[0])
    withheld = [] if trials == 1 or experiment.scenario.stage else list(_missing_figures(schemes, evidence))
    notes = [*experiment.notes(schemes), *precision_notes(experiment, tallies), *withheld]
    if interrupted:
        notes.append(f"Interrupted: the figures cover the {trials} trials that every scheme had finished.")
    tables = experiment.scenario.tables() | {"trials": trials}
    one_node_s = experiment.one_node_s()
    return Result(
        tables,
        schemes,
        experiment.verdict(schemes, evidence),
        one_node_s,
        notes,
        _measured(experiment),
        interrupted,
        is_too_close_to_call(schemes, evidence),
        answers,
        withheld=withheld,
    )


def _missing_figures(schemes: Sequence[SchemeResult], evidence: Sequence[Evidence]) -> Iterator[str]:
    for doubt in dict.fromkeys(filter(None, (one.doubt for one in evidence))):
        names = [scheme.name for scheme, one in zip(schemes, evidence) if one.doubt == doubt]
        whose = "" if len(names) == len(schemes) else f" for {listed(names, 'or')}"
        yield f"No 95% interval is given{whose}: {doubt.reason}."
    if short := next((one for one in evidence if not one.has_p99), None):
        yield f"No p99 is given: {short.to_have(TRIALS_FOR_P99, short.independent)}."


def _scheme_result(
    experiment: Experiment, index: int, tally: Tally, evidence: Sequence[Evidence]
) -> SchemeResult:
    scheme = experiment.scenario.scheme[index]
    phases_s = {phase: tally.mean(phase) for phase in PHASES}
    total, first_s = evidence[index].total(), tally.mean("first_iteration_s")
    later = (experiment.scenario.job.iterations or 1) - 1
    return SchemeResult(
        name=scheme.name,
        kind=scheme.kind,
        trials=len(tally),
        completed=tally.completed,
        total_s=total,
        speedup=evidence[index].over(evidence[0]),
        phases_s=phases_s,
        results_needed=tally.mean("results_needed"),
        first_decodable_s=tally.mean("first_decodable_s"),
        cross_rack_bytes=tally.mean("cross_rack_bytes") or 0.0,
        wasted_work=tally.mean("wasted_share") or 0.0,
        busiest_link=tally.busiest_link(),
        max_error=tally.max_error,
        failures=dict(tally.failures.most_common(5)),
        notes=[*experiment.notes_on(index, phases_s), *_on_a_large_error(tally.max_error, experiment)],
        samples_s=[None if math.isnan(total_s) else total_s for total_s in tally.samples_s.tolist()],
        first_iteration_s=first_s,
        iteration_s=((total.mean or 0.0) - first_s) / later if later and first_s is not None else None,
        **experiment.facts(index)._asdict(),
    )


def _on_a_large_error(error: float | None, experiment: Experiment) -> Iterator[str]:
    if error and error > PROMISED_ERROR and experiment.scenario.job.iterations:
        yield (
            f"the last x differs from numpy's by {error:.0e}. Every product passed the check, "
            "but the iterations amplified their rounding errors"
        )
    elif error and error > PROMISED_ERROR:
        yield (
            f"the answer differs from numpy's by {error:.0e}, because the terms of this product nearly "
            "cancel. numpy's own product loses most of those digits too"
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

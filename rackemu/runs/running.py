"""Running a scenario's trials."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

from rackemu.runs.experiment import Experiment
from rackemu.runs.parallel.batches import Batches
from rackemu.runs.parallel.pool import Progress, WorkerPool
from rackemu.runs.result import Result
from rackemu.runs.summary import summarise
from rackemu.scenario import Scenario, load_scenario, parse_scenario, with_settings

AnyScenario = Scenario | Mapping[str, Any] | str | PathLike[str]


def as_scenario(scenario: AnyScenario, settings: Mapping[str, Any] | None = None) -> Scenario:
    if isinstance(scenario, Scenario):
        return (
            parse_scenario(with_settings(scenario.tables(derived=False), settings)) if settings else scenario
        )
    if isinstance(scenario, Mapping):
        return parse_scenario(with_settings(scenario, settings or {}))
    return load_scenario(scenario, settings)


def run_experiment(
    experiment: Experiment,
    pool: WorkerPool,
    progress: Progress | None = None,
    prelude: Callable[[Batches], None] | None = None,
) -> Result:
    """Ctrl-C keeps the finished trials."""
    batches = Batches(experiment, pool, progress)
    try:
        if prelude:  # it may run the first trials
            prelude(batches)
        batches.run()
    except KeyboardInterrupt:
        if not len(batches.tallies[0]):
            raise
        return summarise(experiment, batches.tallies, batches.answers, interrupted=True)
    return summarise(experiment, batches.tallies, batches.answers)

"""Running a scenario's trials."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from os import PathLike
from typing import Any

from rackemu.emulator.driver import play_by_event
from rackemu.errors import InputError, suggestion
from rackemu.runs.experiment import Experiment
from rackemu.runs.parallel.batches import Batches
from rackemu.runs.parallel.pool import Progress, WorkerPool
from rackemu.runs.result import Result
from rackemu.runs.stage_experiment import experiment_of
from rackemu.runs.summary import summarise
from rackemu.scenario import Scenario, load_scenario, parse_scenario, with_settings
from rackemu.timeline import Span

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


async def stream(scenario: AnyScenario, scheme: str | None = None, trial: int = 0) -> AsyncIterator[Span]:
    """One trial's spans, each as it ends. By default the scheme is the first."""
    experiment = await asyncio.to_thread(lambda: experiment_of(as_scenario(scenario)))
    names = [entry.name for entry in experiment.scenario.scheme]
    if scheme is not None and scheme not in names:
        raise InputError(f'there is no scheme "{scheme}"; {suggestion(scheme, names)}')
    running = await asyncio.to_thread(experiment.trial, names.index(scheme or names[0]), trial, True)
    told = 0
    async for _ in play_by_event(running):
        timeline, ended = running.timeline(), running.ended
        for index in ended[told:]:
            yield timeline.span(index)
        told = len(ended)

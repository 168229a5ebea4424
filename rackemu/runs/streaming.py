"""One trial as an asynchronous stream."""

import asyncio
from collections.abc import AsyncIterator

from rackemu.emulator.driver import play_by_event
from rackemu.errors import InputError, suggestion
from rackemu.runs.running import AnyScenario, as_scenario
from rackemu.runs.stage_experiment import experiment_of
from rackemu.timeline import Span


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

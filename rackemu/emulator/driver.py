"""The asyncio driver. It steps trials in a thread, so that long numpy calls never hold up the loop."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence

from rackemu.emulator.trial import AnyTrial


async def play(
    trials: Sequence[AnyTrial], step_s: float, frame_s: float = 0.0, last_s: float = math.inf
) -> AsyncIterator[float]:
    """Moves the trials on together by `step_s` of emulated time, at most once every `frame_s` of wall time.

    Yields the emulated time after each step. A slow step slows the pace; wall time never feeds emulated time.
    The step that reaches `last_s` runs to the end, so that a fault far in the future is not waited for.
    """
    loop, steps = asyncio.get_running_loop(), 0
    while running := [trial for trial in trials if not trial.outcome]:
        steps += 1
        due_s, until_s = loop.time() + frame_s, steps * step_s
        if not 0 < until_s < last_s:
            until_s = math.inf
        for trial in running:
            await asyncio.to_thread(trial.advance, until_s)
        yield until_s
        await asyncio.sleep(due_s - loop.time())


async def play_by_event(trial: AnyTrial) -> AsyncIterator[float]:
    """Moves a trial of unknown length on at full speed, in steps that grow with its time."""
    while not trial.outcome:
        until_s = trial.next_s * 1.01
        await asyncio.to_thread(trial.advance, until_s)
        yield until_s

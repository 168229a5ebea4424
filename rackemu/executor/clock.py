"""Steps a trial's events by the wall clock, and lets the workers' replies in between."""

import asyncio
import time
from collections.abc import Callable
from math import inf

from simpy import Environment


class WallClock:
    def __init__(self, env: Environment) -> None:
        self._env, self._wake = env, asyncio.Event()
        self._news: list[Callable[[], object]] = []

    def tell(self, then: Callable[[], object]) -> None:
        """Calls it at the present time, after any event that is due."""
        self._news.append(then)
        self._wake.set()

    async def run(self, is_decided: Callable[[], bool], is_stuck: Callable[[], bool]) -> None:
        env, start_s = self._env, time.perf_counter()
        loop, now_s = asyncio.get_running_loop(), 0.0
        while True:
            self._wake.clear()
            news, self._news = self._news, []
            delay_s = max(now_s - env.now, 0.0)
            due_s = env.now + delay_s
            for then in news:
                env.timeout(delay_s).callbacks.append(lambda _, then=then: then())  # type: ignore[misc]
            while not (has_ended := is_decided()) and env.peek() <= due_s:
                env.step()
            if has_ended or (not self._news and is_stuck()):
                return
            alarm = None
            if env.peek() < inf:
                alarm = loop.call_later(env.peek() - (time.perf_counter() - start_s), self._wake.set)
            await self._wake.wait()
            if alarm:
                alarm.cancel()
            now_s = time.perf_counter() - start_s

"""SimPy, less the costs that tell when there is a process for every worker."""

from collections import deque
from collections.abc import Generator
from typing import Any

from simpy import Environment, Event, Process
from simpy.events import URGENT


class Clock(Environment):
    """Its `now` is read straight from the slot that SimPy writes, with no call between."""

    __slots__ = ("_now",)


Clock.now = Clock._now  # type: ignore[assignment,method-assign,misc]


class Processes:
    """Processes that nobody waits for. Those of one instant start on one event, and they end with none."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._starting = _succeeded(env, callbacks=None)  # as SimPy leaves an event that has fired
        self.end = _succeeded(env, callbacks=deque(maxlen=0))
        """A process ends by waiting for this, which forgets it."""

    def start(self, generator: Generator[Event, None, None]) -> None:
        """It first runs ahead of the instant's ordinary events, as any process does."""
        if self._starting.callbacks is None:
            self._starting = _succeeded(self._env, callbacks=[])
            self._env.schedule(self._starting, URGENT)
        _Process(self._starting, generator)


def _succeeded(env: Environment, callbacks: Any) -> Event:
    event = Event(env)
    event._ok, event._value, event.callbacks = True, None, callbacks
    return event


class _Process(Process):
    """Starts on the given event instead of one of its own."""

    __slots__ = ("_generator", "_target", "callbacks", "env")

    def __init__(self, start: Event, generator: Generator[Event, None, None]) -> None:
        self.env, self.callbacks, self._generator = start.env, [], generator
        start.callbacks.append(self._resume)

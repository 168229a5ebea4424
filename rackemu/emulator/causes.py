"""Every event knows the one that it waited for last, so the answer's chain of causes is the critical path."""

from collections.abc import Iterator
from typing import TypeAlias

from rackemu.timeline import Phase

Cause: TypeAlias = tuple[float, int, "Cause | None", int]
"""When something ended, its phase, its own cause and its span. A bare tuple, as every event has one."""

NO_SPAN = -1
START: Cause = (0.0, Phase.ENCODE, None, NO_SPAN)


def until(now: float, cause: Cause | None, phase: int = Phase.COMPUTE) -> Cause:
    """A cause that ends now. The time since the given one counts as `phase`, or as waiting for tasks."""
    return cause if cause and cause[0] == now else (now, phase, cause, NO_SPAN)


def path(cause: Cause | None) -> Iterator[tuple[int, float, int]]:
    """The phase, seconds and span of each link, from the last to the first."""
    while cause:
        end_s, phase, cause, span = cause
        yield phase, end_s - (cause[0] if cause else 0.0), span

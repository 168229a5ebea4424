"""The `[stragglers]` table."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator, ValidationInfo, model_validator

from rackemu.errors import InputError
from rackemu.in_memory import InMemory, as_array
from rackemu.keys import Keys, OneOrMany
from rackemu.stragglers.distributions import Constant, Distribution, Samples, parse_distribution
from rackemu.stragglers.recorded import TraceSource


def _source(timed: bool, value: object, info: ValidationInfo) -> Distribution | TraceSource:
    if isinstance(value, Distribution | TraceSource):
        value = value.model_dump(exclude_unset=True)
    if as_array(value) is not None:
        value = {"samples": value}
    table = value if isinstance(value, dict) else {"dist": "constant", "value": value}
    folded = {str(key).lower(): entry for key, entry in table.items()}
    if "trace" in folded:
        return TraceSource.model_validate(table, context=info.context)
    if "dist" not in folded and "samples" in folded:
        table = table | {"dist": "samples"}
    elif "dist" not in folded:
        raise InputError('a source needs dist = "..." or trace = "..."')
    return parse_distribution(table, timed, info)


_dump = PlainSerializer(lambda source: source.model_dump(mode="json", exclude_none=True))
Slowdown = Annotated[Distribution | TraceSource, PlainValidator(partial(_source, False)), _dump]
Delay = Annotated[Distribution | TraceSource, PlainValidator(partial(_source, True)), _dump]

_PER = {
    "slowdown": ("worker", "host", "rack", "task"),
    "delay": ("worker", "host", "rack", "task"),
    "uplink_delay": ("rack", "result"),
    "uplink_slowdown": ("rack",),
}


class Stragglers(Keys):
    """Each key takes a source, which is a distribution or a trace, or a list of sources. The slowdowns in a
    list multiply, and the delays add up.
    """

    slowdown: OneOrMany[Slowdown] = ()
    """A factor that multiplies each task's normal time."""
    delay: OneOrMany[Delay] = ()
    """Extra time that a worker loses once, at its first task. With `per = "task"`, every task is delayed."""
    uplink_delay: OneOrMany[Delay] = ()
    """Extra time for results that leave a rack. There is one draw for each rack or, with `per = "result"`,
    for each sender.
    """
    uplink_slowdown: OneOrMany[Slowdown] = ()
    """A factor that divides an uplink's rate, drawn for each rack. With `lasts`, it models other jobs'
    traffic.
    """

    def sources(self) -> Iterator[tuple[str, int, Distribution | TraceSource]]:
        for key in type(self).model_fields:
            for position, source in enumerate(getattr(self, key)):
                yield key, position, source

    @property
    def arrays(self) -> list[InMemory]:
        return [source.samples for *_, source in self.sources() if isinstance(source, Samples)]

    def delay_per_task_s(self) -> float:
        """About the mean of the synthetic delays that every attempt pays."""
        random = np.random.default_rng(0)
        sources = (source for source in self.delay if isinstance(source, Distribution))
        return sum(
            float(source.values(random, 1000, False).mean()) for source in sources if source.per == "task"
        )

    @model_validator(mode="after")
    def _sources_fit_their_keys(self) -> Self:
        for key, _, source in self.sources():
            if source.per not in (None, *_PER[key]):
                raise InputError(f'{key} is drawn per {" or per ".join(_PER[key])}, not per = "{source.per}"')
            if source.per == "task" and source.lasts:
                raise InputError(f'{key}: a draw per = "task" holds for one attempt, so it takes no lasts')
            if key == "delay" and _least(source) >= (source.lasts or math.inf):
                raise InputError("the delay must be shorter than lasts, or every worker would stall for good")
            if key.startswith("uplink") and isinstance(source, TraceSource) and source.failures == "lost":
                raise InputError(f'{key} cannot take failures = "lost"; use a [[fault]] for an outage')
        return self


def _least(source: Distribution | TraceSource) -> float:
    """That it can draw, where its keys state that."""
    if isinstance(source, Samples):
        return float(source.samples.array.min())
    return source.value if isinstance(source, Constant) else 0.0

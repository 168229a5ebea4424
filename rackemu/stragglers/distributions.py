"""Stragglers drawn from a distribution: a synthetic one, or a user's samples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from rackemu import limits, units
from rackemu.arrays import Floats, Ints
from rackemu.errors import InputError, suggestion
from rackemu.keys import Count, Keys, Positive, Share
from rackemu.stragglers.samples import Numbers
from rackemu.stragglers.source import Period, Sampler, Streams


class _Time(float):
    """Remembers that it was written with a unit."""


def _amount(value: object, info: ValidationInfo) -> float:
    if (info.context or {}).get("timed", isinstance(value, str)):
        return _Time(0 if value == 0 else units.TIME.parse(value))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1e30:
        raise InputError("a slowdown is a plain factor, such as 1.5; times belong under delay")
    return float(value)


def _above_zero_as_a_factor(amount: float) -> float:
    if not amount and not isinstance(amount, _Time):
        raise InputError("a slowdown must be above zero")
    return amount


Amount = Annotated[
    float,
    PlainValidator(_amount),
    PlainSerializer(lambda amount: units.TIME.write(amount) if isinstance(amount, _Time) else amount),
]
Scale = Annotated[Amount, AfterValidator(_above_zero_as_a_factor)]
Shape = Annotated[Positive, Field(ge=0.1, le=1000)]


class Distribution(Keys):
    dist: str
    """The name of the distribution. Its values are plain factors in a slowdown, and times in a delay."""
    per: Literal["worker", "host", "rack", "task", "result"] | None = None
    """What gets a draw of its own: each `"worker"` (the default), `"host"` or `"rack"`, or each attempt at a
    `"task"`.
    """
    lasts: Period | None = None
    """A draw holds this long and is then drawn again, even in the middle of a task. Default: one draw holds
    for the whole job.
    """
    burst: Annotated[Count, Field(le=limits.TRIALS)] = 1
    """A draw holds for this many trials in a row. Different workers draw again at different trials."""

    @property
    def is_heavy(self) -> bool:
        """Whether it has no variance, or one that thousands of draws would not find."""
        return False

    def values(self, random: np.random.Generator, count: int, relative: bool) -> Floats:
        raise NotImplementedError

    def sampler(self, sizes: Sequence[int], streams: Streams, relative: bool) -> Sampler:
        """`sizes` are those of the racks or the hosts, where their workers share a draw."""
        count = len(sizes) if self.per in ("rack", "host") else sum(sizes)
        return Sampler(partial(self._draw, np.array(sizes), count, streams, relative), independent=count)

    def _draw(
        self, sizes: Ints, count: int, streams: Streams, relative: bool, trial: int, number: int
    ) -> Floats:
        epoch, into = divmod(trial, self.burst)
        drawn = self.values(streams.at(epoch, number), count, relative)
        if self.burst > 1:
            moved_on = streams.sub("burst").at(0).integers(self.burst, size=count) < into
            drawn = np.where(moved_on, self.values(streams.at(epoch + 1), count, relative), drawn)
        return np.repeat(drawn, sizes) if self.per in ("rack", "host") else drawn

    @model_validator(mode="after")
    def _one_lifetime(self) -> Self:
        if self.burst > 1 and (self.lasts or self.per == "task"):
            raise InputError(
                'burst holds a draw for several trials, so it cannot go with lasts or per = "task"'
            )
        return self


class Constant(Distribution):
    """Always `value`. A bare value, such as `delay = "1 s"`, means this."""

    dist: Literal["constant"] = "constant"
    value: Scale
    """The value."""

    def values(self, random: np.random.Generator, count: int, relative: bool) -> Floats:
        return np.full(count, float(self.value))


class Slow(Distribution):
    """Each worker straggles with probability `p`. A straggler is `value` times slower, or is delayed by
    `value`.
    """

    dist: Literal["share"] = "share"
    p: Share
    """Each worker's chance of straggling."""
    value: Scale
    """A straggler's slowdown or delay."""

    def values(self, random: np.random.Generator, count: int, relative: bool) -> Floats:
        return np.where(random.random(count) < self.p, self.value, float(relative))


class Shifted(Distribution):
    shift: Amount = Field(0.0, validate_default=True)
    """Added to every draw."""


class Exponential(Shifted):
    """`shift` plus an exponential draw with this `mean`."""

    dist: Literal["exponential"] = "exponential"
    mean: Scale
    """The mean of the exponential part."""

    def values(self, random: np.random.Generator, count: int, relative: bool) -> Floats:
        return self.shift + random.exponential(self.mean, count)


class Pareto(Shifted):
    """`shift` + `scale` x U^(-1/`shape`), for a uniform U."""

    dist: Literal["pareto"] = "pareto"
    shape: Shape
    """The tail index. A smaller one gives a heavier tail, and at 1 or below the mean is infinite."""
    scale: Scale = Field(1.0, validate_default=True)
    """The smallest value, before the shift. Required for a delay."""

    @property
    def is_heavy(self) -> bool:
        return self.shape <= 2

    def values(self, random: np.random.Generator, count: int, relative: bool) -> Floats:
        return self.shift + self.scale * (1 + random.pareto(self.shape, count))


class Lognormal(Shifted):
    """`shift` + `median` x exp(`sigma` Z), for a standard normal Z."""

    dist: Literal["lognormal"] = "lognormal"
    sigma: Annotated[float, Field(strict=True, ge=0, le=10)]
    """The standard deviation of the logarithm."""
    median: Scale = Field(1.0, validate_default=True)
    """The median, before the shift. Required for a delay."""

    @property
    def is_heavy(self) -> bool:
        return self.sigma >= 1.5

    def values(self, random: np.random.Generator, count: int, relative: bool) -> Floats:
        return self.shift + self.median * random.lognormal(0, self.sigma, count)


class Weibull(Shifted):
    """`shift` + `scale` x Exp(1)^(1/`shape`)."""

    dist: Literal["weibull"] = "weibull"
    shape: Shape
    """The shape parameter. Below 1, the tail is heavier than an exponential's."""
    scale: Scale = Field(1.0, validate_default=True)
    """The scale parameter. Required for a delay."""

    @property
    def is_heavy(self) -> bool:
        return self.shape <= 0.35

    def values(self, random: np.random.Generator, count: int, relative: bool) -> Floats:
        return self.shift + self.scale * random.weibull(self.shape, count)


class Samples(Distribution):
    """Your own numbers. In Python, a bare numpy array means this."""

    dist: Literal["samples"] = "samples"
    samples: Numbers
    """Factors for a slowdown, or seconds for a delay. A flat list is drawn from at random. A table with a
    column for each worker is replayed, one row in each trial.
    """

    def values(self, random: np.random.Generator, count: int, relative: bool) -> Floats:
        return random.choice(self.samples.array.ravel(), count)

    def sampler(self, sizes: Sequence[int], streams: Streams, relative: bool) -> Sampler:
        drawn, rows = super().sampler(sizes, streams, relative), self.samples.array
        if rows.ndim == 1:
            return replace(drawn, pool=rows)
        if rows.shape[1] != drawn.independent:
            raise InputError(
                f"the stragglers' samples have {rows.shape[1]:,} columns, but a trial takes "
                f"{drawn.independent:,} draws; give a column for each, or one flat list to draw from"
            )
        shared_by = np.array(sizes) if self.per in ("rack", "host") else 1
        return replace(drawn, draw=partial(_row, rows, shared_by), rounds=len(rows))

    @model_validator(mode="after")
    def _rows_have_no_burst(self) -> Self:
        if self.burst > 1 and self.samples.array.ndim == 2:
            raise InputError(
                "a table of samples is replayed one row in each trial, so it cannot have a burst"
            )
        return self


def _row(rows: Floats, shared_by: Ints | int, trial: int, number: int) -> Floats:
    return np.repeat(rows[(trial + number) % len(rows)], shared_by)


DISTRIBUTIONS: dict[str, type[Distribution]] = {
    kind.model_fields["dist"].default: kind
    for kind in (Constant, Exponential, Pareto, Lognormal, Weibull, Slow, Samples)
}


def parse_distribution(table: dict[str, Any], timed: bool, info: ValidationInfo) -> Distribution:
    """Its amounts are times if it is `timed`, and otherwise factors."""
    name = str(next(value for key, value in table.items() if str(key).lower() == "dist")).strip().lower()
    if name not in DISTRIBUTIONS:
        raise InputError(f'unknown dist "{name}"; {suggestion(name, DISTRIBUTIONS)}')
    return DISTRIBUTIONS[name].model_validate(table, context=(info.context or {}) | {"timed": timed})

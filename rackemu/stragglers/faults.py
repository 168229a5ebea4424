"""The `[[fault]]` tables, and the nodes and links that each one hits."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, StrictBool, ValidationInfo, model_validator

from rackemu import units
from rackemu.arrays import Ints
from rackemu.cluster import Cluster
from rackemu.errors import InputError
from rackemu.keys import Keys, Positive, Seconds, Share
from rackemu.stragglers.distributions import Distribution, parse_distribution


def _numbers(value: object) -> tuple[int, ...] | str:
    if isinstance(value, str) and value.strip().lower() == "each":
        return "each"
    numbers: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    if not numbers or not all(type(number) is int and number >= 0 for number in numbers):
        raise InputError('expected a number from 0, a list of them, or "each"')
    return tuple(dict.fromkeys(numbers))


Numbers = Annotated[
    tuple[int, ...] | str,
    PlainValidator(_numbers),
    PlainSerializer(lambda value: value if value == "each" else value[0] if len(value) == 1 else list(value)),
]


def _time(value: object, info: ValidationInfo) -> float | Distribution:
    if isinstance(value, Distribution):
        return value
    if not isinstance(value, dict):
        return units.TIME.parse(value)
    if "dist" not in (str(key).lower() for key in value):
        raise InputError(
            'expected a time, or a distribution such as { dist = "exponential", mean = "5 min" }'
        )
    drawn = parse_distribution(value, True, info)
    if drawn.per or drawn.lasts or drawn.burst > 1:
        raise InputError("a fault's time is drawn once for each target, so it takes no per, lasts or burst")
    if drawn.dist == "samples":
        raise InputError('dist = "samples" is for stragglers; give a fault a time or another distribution')
    if drawn.dist == "share":
        raise InputError("for a fault that hits only some of its targets, give a time and a probability")
    return drawn


def _write_time(time: float | Distribution) -> Any:
    if isinstance(time, Distribution):
        return time.model_dump(mode="json", exclude_none=True, exclude={"burst"})
    return units.TIME.write(time)


Time = Annotated[float | Distribution, PlainValidator(_time), PlainSerializer(_write_time)]


class Strike(NamedTuple):
    """A fault as it falls in one trial."""

    kind: str
    start_s: float
    end_s: float
    """Infinite for a crash that nothing comes back from."""
    nodes: list[int]
    """These stop computing."""
    links: list[int]
    factor: float
    """The links keep this share of their rate."""


class Fault(Keys):
    kind: Literal["crash", "pause", "slow", "cut"]
    """A `"crash"` makes nodes lose their work and data, and a `"pause"` stops them for a while. `"slow"` and
    `"cut"` affect links.
    """
    rack: Numbers | None = None
    """The rack to hit, numbered from 0: its nodes in a crash or pause, and otherwise its uplink. Also a list
    of racks, or `"each"`.
    """
    host: Numbers | None = None
    """The host to hit: its workers, or its NIC. Also a list, or `"each"`. Numbered in the same way as
    `worker`.
    """
    worker: Numbers | None = None
    """The worker to hit, or whose host's NIC to hit. Also a list, or `"each"`. Numbered from 0, within `rack`
    if that is given.
    """
    submaster: StrictBool = False
    """Hits only the rack's submaster, or its NIC."""
    between: tuple[str, str] | None = None
    """Hits the link between these two switches, such as `["pod 0", "core"]`."""
    at: Time = 0.0
    """When the fault starts: a time, or a distribution from which each target draws its own time."""
    duration: Seconds | None = None
    """How long the fault lasts. A crashed node then comes back without its data. Only a crash may leave this
    out, and is then permanent.
    """
    slowdown: Annotated[Positive, Field(ge=1, le=1e30)] | None = None
    """For `"slow"`: the link's rate is divided by this."""
    probability: Share = 1.0
    """The chance that the fault happens in a trial, drawn separately for each target."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.duration is None and self.kind != "crash":
            raise InputError('duration is missing; give, for example, duration = "10 s"')
        if (self.slowdown is None) == (self.kind == "slow"):
            raise InputError('kind = "slow" needs a slowdown, and no other kind takes one')
        on_nodes = self.rack or self.host or self.worker
        if self.between and (on_nodes or self.submaster or self.kind in ("crash", "pause")):
            raise InputError('between needs kind = "slow" or "cut", and no other target beside it')
        if not on_nodes and not self.between:
            raise InputError('say what the fault hits, such as rack = 2, rack = "each" or worker = "each"')
        if len(named := [key for key in ("host", "worker", "submaster") if getattr(self, key)]) > 1:
            raise InputError(f"give {named[0]} or {named[1]}, not both")
        return self

    @property
    def is_random(self) -> bool:
        return 0 < self.probability < 1 or isinstance(self.at, Distribution)

    def victims(self, cluster: Cluster) -> Ints:
        """What fails as one: a link, racks, hosts or nodes, by the narrowest key that is given."""
        if self.between:
            link = cluster.link_between(*self.between)
            if link is None:
                raise InputError(f'there is no link between "{self.between[0]}" and "{self.between[1]}"')
            return np.array([link])
        key, sizes = ("host", cluster.rack_hosts) if self.host else ("worker", cluster.rack_sizes)
        numbers = self.host or self.worker
        if self.rack is None:
            return _among(key, numbers, sum(sizes), "the cluster")
        racks = _among("rack", self.rack, cluster.racks, "the cluster")
        if not numbers:
            return racks + cluster.submaster(0) if self.submaster else racks
        firsts = np.cumsum((0, *sizes))
        return np.concatenate(
            [firsts[rack] + _among(key, numbers, sizes[rack], f"rack {rack}") for rack in racks]
        )

    def strikes(self, cluster: Cluster, victims: Ints, random: np.random.Generator) -> list[Strike]:
        """Those of one trial."""
        hit = random.random(len(victims)) < self.probability
        if not isinstance(self.at, Distribution):
            return [self._strike(cluster, victims[hit].tolist(), self.at)] if hit.any() else []
        times_s = self.at.values(random, len(victims), relative=False)
        struck = zip(victims[hit].tolist(), times_s[hit].tolist())
        return [self._strike(cluster, [victim], start_s) for victim, start_s in struck]

    def _strike(self, cluster: Cluster, victims: list[int], start_s: float) -> Strike:
        end_s = math.inf if self.duration is None else start_s + self.duration
        if self.kind in ("crash", "pause"):
            return Strike(self.kind, start_s, end_s, self._nodes(cluster, victims), [], 1.0)
        if self.between:
            links = victims
        elif self.host or self.worker or self.submaster:
            links = list(map(cluster.nic, self._nodes(cluster, victims)))
        else:
            links = [link for rack in victims for link in cluster.uplinks[rack]]
        both_ways = list(dict.fromkeys([*links, *(link ^ 1 for link in links)]))
        return Strike(self.kind, start_s, end_s, [], both_ways, 1 / self.slowdown if self.slowdown else 0.0)

    def _nodes(self, cluster: Cluster, victims: list[int]) -> list[int]:
        if self.worker or self.submaster:
            return victims
        if self.host:
            return [node for host in victims for node in cluster.host_nodes(host)]
        return [
            node
            for rack in victims
            for node in (*cluster.rack_workers(rack).tolist(), cluster.submaster(rack))
        ]


def _among(key: str, numbers: tuple[int, ...] | str | None, count: int, owner: str) -> Ints:
    if not isinstance(numbers, tuple):
        return np.arange(count)
    if max(numbers) >= count:
        raise InputError(f"{key} = {max(numbers)}, but {owner} has {count} {key}s, numbered from 0")
    return np.array(numbers)

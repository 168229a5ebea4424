"""The `[cluster]` table."""

import math
from typing import Annotated, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from rackemu import limits, units
from rackemu.errors import InputError
from rackemu.keys import Count, FilePath, Keys, OneOrMany, Rate, Seconds

MEASURED = 0.0
"""Stands for the speed of this machine. No stated speed can be zero."""


def parse_speed(value: object) -> float:
    return MEASURED if str(value).strip().lower() == "measured" else units.SPEED.parse(value)


def write_speed(speed: float) -> str:
    return "measured" if speed == MEASURED else units.SPEED.write(speed)


Speed = Annotated[float, PlainValidator(parse_speed), PlainSerializer(write_speed)]
MemoryRate = Annotated[
    float, PlainValidator(units.MEMORY_RATE.parse), PlainSerializer(units.MEMORY_RATE.write)
]


class ClusterKeys(Keys):
    racks: Annotated[Count, Field(le=limits.RACKS)] | None = None
    """The number of racks. Default: the length of the `workers` list, if it has two or more entries."""
    workers: OneOrMany[Count] = ()
    """The number of workers (task slots) in a rack. Give one value, or a list with one for each rack."""
    workers_per_host: OneOrMany[Count] = (1,)
    """The number of workers on one host. They share its network link and its copy of the data. Give one
    value, or a list with one for each rack.
    """
    nic: OneOrMany[Rate] = ()
    """The rate of the link (NIC) from each host and submaster to its top-of-rack switch. Give one value, or a
    list with one for each rack.
    """
    uplink: OneOrMany[Rate] = ()
    """The rate of the link from each top-of-rack switch to the core, or to its pod. Give one value, or a list
    with one for each rack.
    """
    master_nic: Rate | None = None
    """The rate of the master's link to the core. Default: the fastest `nic`."""
    latency: Seconds = 0.0
    """The latency of each link. A message waits for the sum over the links on its route."""
    racks_per_pod: Count | None = None
    """Groups the racks into pods of this many. Each pod has a switch between its racks and the core."""
    pod_uplink: OneOrMany[Rate] = ()
    """The rate of each pod's link to the core. Give one value, or a list with one for each pod."""
    topology: FilePath | None = None
    """A GraphML or node-link JSON file of the network. It replaces `racks`, `workers`, `uplink` and pods."""
    speed: OneOrMany[Speed] = (MEASURED,)
    """A worker's speed, such as `"50 GFLOP/s"`. `"measured"` times numpy on this machine. Give one value, or
    a list with one for each rack.
    """
    master_speed: Speed | None = None
    """The speed at which the master encodes and decodes. Default: the fastest `speed`."""
    submaster_speed: OneOrMany[Speed] = ()
    """The speed of the submaster, the node in each rack that relays and codes for it. Give one value, or a
    list with one for each rack. Default: `speed`.
    """
    memory: MemoryRate = math.inf
    """The memory bandwidth of a node, which is what limits A x. It applies only with a stated speed."""
    send_window: Count | None = None
    """The most messages that a host sends at the same time. Default: no limit."""

    @model_validator(mode="after")
    def _one_description(self) -> Self:
        drawn = ("racks", "workers", "uplink", "racks_per_pod", "pod_uplink")
        if self.topology:
            if clash := [key for key in drawn if getattr(self, key)]:
                raise InputError(
                    f"{clash[0]} cannot be given with topology, because the topology file sets it"
                )
            return self
        for key, example in (("workers", "20"), ("nic", '"10 Gbit/s"'), ("uplink", '"5 Gbit/s"')):
            if not getattr(self, key):
                raise InputError(f"{key} is missing; give, for example, {key} = {example}")
        if self.racks is None and len(self.workers) == 1:
            raise InputError("racks is missing; give, for example, racks = 10")
        if bool(self.racks_per_pod) != bool(self.pod_uplink):
            raise InputError("give both racks_per_pod and pod_uplink, or neither")
        return self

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
    """The number of racks. Default: the length of the `workers` list, if that has two or more."""
    workers: OneOrMany[Count] = ()
    """Workers (task slots) in a rack, or a list with one value per rack."""
    workers_per_host: OneOrMany[Count] = (1,)
    """This many neighbouring workers share one NIC and one copy of each block. Or one value per rack."""
    nic: OneOrMany[Rate] = ()
    """Rate of each host's and submaster's link to its ToR switch, or a list with one value per rack."""
    uplink: OneOrMany[Rate] = ()
    """Rate of each ToR's link to the core (or to its pod), or a list with one value per rack."""
    master_nic: Rate | None = None
    """Rate of the master's link to the core. Default: the fastest `nic`."""
    latency: Seconds = 0.0
    """Latency of each link."""
    racks_per_pod: Count | None = None
    """Puts a pod switch between the core and each run of this many racks."""
    pod_uplink: OneOrMany[Rate] = ()
    """Rate of each pod's link to the core, or a list with one value per pod."""
    topology: FilePath | None = None
    """A GraphML or node-link JSON file that takes the place of `racks`, `workers`, `uplink` and pods."""
    speed: OneOrMany[Speed] = (MEASURED,)
    """A worker's speed, such as `"50 GFLOP/s"`, or `"measured"`; or a list with one value per rack."""
    master_speed: Speed | None = None
    """Default: the fastest `speed`."""
    submaster_speed: OneOrMany[Speed] = ()
    """One value, or one per rack. Default: `speed`."""
    memory: MemoryRate = math.inf
    """Memory bandwidth of nodes with a stated speed."""
    send_window: Count | None = None
    """How many sends a host keeps on the wire at once. Default: all that are ready."""

    @model_validator(mode="after")
    def _one_description(self) -> Self:
        drawn = ("racks", "workers", "uplink", "racks_per_pod", "pod_uplink")
        if self.topology:
            if clash := [key for key in drawn if getattr(self, key)]:
                raise InputError(f"{clash[0]} cannot be given with topology, whose file sets it")
            return self
        for key, example in (("workers", "20"), ("nic", '"10 Gbit/s"'), ("uplink", '"5 Gbit/s"')):
            if not getattr(self, key):
                raise InputError(f"{key} is missing; give, for example, {key} = {example}")
        if self.racks is None and len(self.workers) == 1:
            raise InputError("racks is missing; give, for example, racks = 10")
        if bool(self.racks_per_pod) != bool(self.pod_uplink):
            raise InputError("racks_per_pod and pod_uplink go together")
        return self

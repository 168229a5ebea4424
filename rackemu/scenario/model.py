"""The scenario: each table's keys are declared beside the code that reads them, and are put together here."""

import math
from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from rackemu.cluster import Cluster, ClusterKeys
from rackemu.errors import InputError, about
from rackemu.in_memory import with_arrays
from rackemu.keys import Index, Keys
from rackemu.names import counted
from rackemu.network.multicast import Multicast
from rackemu.plan import Job
from rackemu.scenario.precision import Trials
from rackemu.schemes import Scheme
from rackemu.schemes.registry import built_in, parse_scheme
from rackemu.stages.keys import StageKeys, with_recorded_tables
from rackemu.stages.remedies import REMEDIES
from rackemu.stragglers.faults import Fault
from rackemu.stragglers.keys import Stragglers


def _scheme(table: object, info: ValidationInfo) -> Scheme:
    if not info.data.get("stage"):
        return parse_scheme(table, info, built_in())
    with about("with a [stage]"):
        if isinstance(table, dict) and {"file", "multicast", "stragglers"} & set(map(str.lower, table)):
            raise InputError("a scheme takes no file, multicast or stragglers")
        return parse_scheme(table, info, REMEDIES)


AnyScheme = Annotated[
    Scheme,
    PlainValidator(_scheme),
    PlainSerializer(lambda scheme: scheme.table()),
]
_tables = BeforeValidator(lambda value: [value] if isinstance(value, dict) else value)


class ClusterTable(ClusterKeys):
    multicast: Multicast = "relay"
    """How one chunk is sent to many workers: `"relay"`, `"unicast"`, `"tree"`, `"chain"`, `"switch"` or
    `"log"`. Or give your own costs, as `{ gamma = [[m, value], ...] }`.
    """


class Scenario(Keys):
    seed: Index = 0
    """The random seed for the matrices, the stragglers and the faults."""
    trials: Trials | None = None
    """How many times to run each scheme, or a precision to reach, such as `"mean within 1%"`. Default: 1,000,
    or fewer with many workers or iterations. A trace that is replayed in rounds gets one trial for each
    round.
    """
    stage: StageKeys | None = None
    cluster: ClusterTable
    job: Job
    stragglers: Stragglers = Field(default_factory=Stragglers)
    fault: Annotated[tuple[Fault, ...], _tables] = ()
    scheme: Annotated[tuple[AnyScheme, ...], _tables] = ()
    sweep: dict[str, Any] = Field(default_factory=dict)
    """For `rackemu sweep`: each key to vary, with a list of its values. `points` may list tables of keys that
    change together.
    """

    @cached_property
    def racks(self) -> Cluster:
        """The cluster that the `[cluster]` table describes."""
        return Cluster(self.cluster)

    def tables(self, derived: bool = True) -> dict[str, Any]:
        """Every key with its resolved value, in a form that loads again.

        Without the `derived` keys, such as a default split, the schemes still follow a change to the cluster.
        """
        schemes = [scheme.table(derived) for scheme in self.scheme]
        tables = _without_blanks(self.model_dump(mode="json", exclude_none=True) | {"scheme": schemes})
        stragglers = [self.stragglers, *map(self.stragglers_of, self.scheme)]
        samples = [held for table in stragglers for held in table.arrays]
        return dict(with_arrays(tables, [*self.job.arrays.values(), *samples]))

    def stragglers_of(self, scheme: Scheme) -> Stragglers:
        return self.stragglers if scheme.stragglers is None else scheme.stragglers

    def fitted(self, scheme: Scheme) -> Scheme:
        """With its defaults filled in. To them, a delay that each task pays is more overhead."""
        job, delay_s = self.job, self.stragglers_of(scheme).delay_per_task_s()
        if delay_s:
            job = job.model_copy(update={"task_overhead": job.task_overhead + delay_s})
        return scheme.fitted(job, self.racks)

    @model_validator(mode="before")
    @classmethod
    def _filled_from_the_stage(cls, tables: Any, info: ValidationInfo) -> Any:
        has_stage = isinstance(tables, dict) and "stage" in map(str.lower, map(str, tables))
        return with_recorded_tables(tables, info.context) if has_stage else tables

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        with about("cluster"):
            cluster = self.racks
        if self.job.replicas > cluster.hosts:
            raise InputError(
                f"job.replicas = {self.job.replicas}, but the cluster has {counted(cluster.hosts, 'host')}"
            )
        for number, fault in enumerate(self.fault):
            with about(f"fault {number}"):
                fault.victims(cluster)
        for name, count in Counter(scheme.name for scheme in self.scheme).items():
            if count > 1:
                raise InputError(f'{count} schemes are named "{name}"; give each its own name = "..."')
        resolved = []
        for scheme in self.scheme:
            with about(f'scheme "{scheme.name}"'):
                resolved.append(self.fitted(scheme))
        self.__dict__["scheme"] = tuple(resolved)
        instant = (
            math.inf == self.cluster.memory == min(self.cluster.speed)
            if self.job.work is None
            else not self.job.work
        )
        if instant and any(
            table.slowdown for table in [*map(self.stragglers_of, self.scheme)] or [self.stragglers]
        ):
            raise InputError(
                "stragglers.slowdown multiplies a task's time, but tasks take no time here; "
                "give cluster.speed or job.work, or use stragglers.delay"
            )
        return self


def _without_blanks(value: Any) -> Any:
    """An empty list stands for a key that was not given."""
    if isinstance(value, dict):
        return {key: _without_blanks(entry) for key, entry in value.items() if entry not in ([], ())}
    return list(map(_without_blanks, value)) if isinstance(value, list | tuple) else value

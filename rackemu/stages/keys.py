"""The `[stage]` table."""

from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from rackemu.errors import InputError, about
from rackemu.stages.layout import size_keys
from rackemu.stragglers.recorded import Label, TraceKeys
from rackemu.units import TIME

if TYPE_CHECKING:
    from rackemu.stages.recorded import Recording

_JOB = {"kind": "matvec", "a": [1, 1], "preloaded": "all", "replicas": 1, "arithmetic": "none"}
"""A stage moves and multiplies nothing."""


class StageKeys(TraceKeys):
    """A recorded stage takes the place of the matrix job and its stragglers. `replay` writes this table."""

    group: Label | None = None
    """The stage or job. Default: the one with the most task time."""

    def recording(self) -> "Recording":
        from rackemu.stages.recorded import recording_of
        from rackemu.traces.selection import select

        selection = select(self.read(), self.group)
        if len(selection.groups) > 1:
            raise InputError(
                f"{selection.title} are selected, but a [stage] replays only one; name it with group"
            )
        return recording_of(selection.trace, selection.groups[0])


def with_recorded_tables(tables: dict[str, Any], context: Any) -> dict[str, Any]:
    """A scenario's tables, with what `[cluster]` and `[job]` leave out taken from its `[stage]`."""
    tables = _folded(tables)
    with about("stage"):
        try:
            stage = StageKeys.model_validate(tables["stage"], context=context).recording().stage
        except ValidationError:  # the scenario reports it
            return tables
    cluster, job = (_folded(tables.get(name, {})) for name in ("cluster", "job"))
    extra = [f"job.{key}" for key, value in job.items() if key != "task_overhead" and value != _JOB.get(key)]
    if extra := [*extra, *(name for name in ("stragglers", "fault") if tables.get(name))]:
        raise InputError(
            f"{extra[0]} cannot be given with a [stage], which has its own tasks and stragglers; "
            "rackemu replay --sample pooled makes a matrix job with those stragglers"
        )
    if cluster.get("workers_per_host", 1) != 1:
        raise InputError(
            "cluster.workers_per_host cannot be given with a [stage], whose trace names the hosts"
        )
    recorded: dict[str, Any] = {"nic": "unlimited", "speed": "unlimited"}
    if "topology" not in cluster:
        recorded |= {"uplink": "unlimited", **size_keys(stage.rack_sizes, cluster)}
    job = _JOB | {"task_overhead": TIME.write(round(stage.overhead_s, 6))} | job
    return tables | {"cluster": recorded | cluster, "job": job}


def _folded(table: object) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"expected a table, not {table!r}")
    return {str(key).lower(): value for key, value in table.items()}

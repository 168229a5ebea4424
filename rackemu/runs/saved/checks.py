"""What the views take for granted. Checksums catch damage, but not a run that another program wrote."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec
import numpy as np
import tomli_w

from rackemu import limits
from rackemu.timeline import OUTAGE, PHASES, PROGRESS, SPAN, Status, Timeline

_Count = Annotated[int, msgspec.Meta(ge=1)]
_Values = str | list[str]


class _Cluster(TypedDict):
    topology: NotRequired[str]
    racks: NotRequired[int]
    workers: NotRequired[int | list[int]]
    workers_per_host: NotRequired[int | list[int]]
    speed: _Values
    latency: str
    multicast: Any


class _Job(TypedDict):
    kind: str
    preloaded: str
    arithmetic: Literal["full", "scaled", "none"]
    replicas: NotRequired[int]
    iterations: NotRequired[int]


class _Stage(TypedDict):
    trace: str


class _Scenario(TypedDict):
    stage: NotRequired[_Stage]
    cluster: _Cluster
    job: _Job


class _Scheme(TypedDict):
    name: str
    trials: _Count


class _Replay(TypedDict):
    assumptions: list[str]


class _Document(TypedDict):
    scenario: _Scenario
    schemes: Annotated[list[_Scheme], msgspec.Meta(min_length=1)]
    replay: NotRequired[_Replay]


def check_document(document: dict[str, Any]) -> None:
    """Of result.json, beyond the types of `Figures`."""
    msgspec.convert(document, _Document)
    tomli_w.dumps(document["scenario"])
    cluster, schemes = document["scenario"]["cluster"], document["schemes"]
    _require(
        "topology" in cluster or (cluster["workers"] and (cluster.get("racks") or len(cluster["workers"]))),
        len({scheme["name"] for scheme in schemes}) == len(schemes),
        all(set(scheme["phases_s"]) == set(PHASES) for scheme in schemes),
    )


def check_timeline(timeline: Timeline) -> None:
    sizes, spans, progress, outages = timeline.rack_sizes, timeline.spans, timeline.progress, timeline.outages
    restarts, samples, end_s = timeline.restarts, len(timeline.sampled_s), timeline.end_s
    msgspec.convert(sizes, list[_Count])
    _require(
        0 < len(sizes) <= limits.RACKS and timeline.workers <= limits.WORKERS,
        [(rows.dtype, rows.ndim) for rows in (spans, progress, outages, restarts)]
        == [(SPAN, 1), (PROGRESS, 1), (OUTAGE, 1), (OUTAGE, 1)],
        (timeline.sampled_s.shape, timeline.uplink_use.shape) == ((samples,), (samples, len(sizes), 2)),
    )
    _require(
        *(_within(rows["node"], 0, timeline.master) for rows in (spans, progress, outages, restarts)),
        (timeline.moved.dtype.kind, timeline.moved.ndim) == ("i", 1)
        and _within(timeline.moved, 0, len(spans) - 1),
        _within(spans["peer"], -1, timeline.master),
        _within(spans["phase"], 0, len(PHASES) - 1),
        _within(spans["status"], Status.DONE, Status.CRASHED),
        _within(spans["start_s"], 0, spans["end_s"]) and np.isfinite(spans["end_s"]).all(),
        _within(spans["start_s"], 0, end_s) and _within(spans["nominal_s"], 0, np.inf),
        *(_within(rows["start_s"], 0, rows["end_s"]) for rows in (outages, restarts)),
        *(
            np.isfinite(times).all()
            for times in (progress["time_s"], timeline.sampled_s, timeline.uplink_use)
        ),
    )
    if grid := timeline.grid:
        _require(
            grid.known_s.size and grid.known_s.shape == grid.arrived_s.shape,
            grid.known_s.ndim == len(grid.k) and _within(grid.known_s, 0, grid.arrived_s),
        )


def _within(values: Any, least: float, most: Any) -> bool:
    return bool(((least <= values) & (values <= most)).all())


def _require(*conditions: object) -> None:
    if not all(conditions):
        raise ValueError("rackemu did not write it")

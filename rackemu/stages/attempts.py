"""The attempts of a stage's trial, and their timeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from rackemu.stages.stage import Stage
from rackemu.timeline import OUTAGE, PROGRESS, SPAN, Phase, Status, Timeline


@dataclass(slots=True, eq=False)
class Attempt:
    task: int
    slot: int
    start_s: float
    work_s: float
    is_copy: bool
    before: int | None
    """The position of the one before it on its slot."""
    position: int
    end_s: float = inf
    status: Status = Status.RUNNING


def timeline_of(
    attempts: Sequence[Attempt], stage: Stage, scheme: str, trial: int, now_s: float, end_s: float | None
) -> Timeline:
    """So far, if there is no `end_s` yet."""
    rows = [
        (one.slot, -1, Phase.COMPUTE, one.status, False, one.start_s, one.end_s, one.work_s, 0)
        for one in attempts
    ]
    spans, racks = np.array(rows, SPAN), len(stage.rack_sizes)
    done = np.flatnonzero(spans["status"] == Status.DONE)
    counted = done[stage.tasks.succeeds[[attempts[position].task for position in done.tolist()]]]
    if end_s is not None:
        last: int | None = counted[spans["end_s"][counted].argmax()]
        while last is not None:
            spans["critical"][last], last = True, attempts[last].before
    progress = np.zeros(len(counted) + 1, PROGRESS)
    progress["time_s"][1:], progress["have"] = np.sort(spans["end_s"][counted]), np.arange(len(progress))
    progress["node"], progress["need"] = len(stage.slots) + racks, stage.needed
    return Timeline(
        scheme,
        trial,
        stage.rack_sizes,
        float(now_s if end_s is None else end_s),
        end_s is not None,
        spans,
        progress,
        outages=np.zeros(0, OUTAGE),
        sampled_s=np.zeros(0),
        uplink_use=np.zeros((0, racks, 2)),
        moved=np.flatnonzero([one.is_copy for one in attempts]),
    )

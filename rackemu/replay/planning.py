"""Which of the two kinds of replay a trace and its options call for."""

from collections.abc import Mapping
from typing import Any

from rackemu.errors import InputError
from rackemu.replay.report import Replay
from rackemu.replay.stage import StageReplay
from rackemu.replay.wave import WaveReplay, trace_source
from rackemu.stages.remedies import REMEDIES
from rackemu.traces.selection import select


def plan_replay(source: Mapping[str, Any], settings: Mapping[str, Any] | None = None) -> Replay:
    """`source` has the keys of a trace source. `settings` are as `--set`, and the rest is fitted to them."""
    settings = settings or {}
    if any(key.lower().startswith("stage") for key in settings):
        raise InputError("a replay builds [stage] from the trace, so --set cannot change it; use --group")
    recorded = trace_source(source, settings)
    selection = select(recorded.read(), recorded.group, recorded.sample == "rounds")
    if len(selection.attempts) < 2:
        raise InputError(
            f"{selection.trace.name}: there is only a single attempt in {selection.title}, so there is"
            " nothing to compare it with; list the groups with rackemu trace, and choose one with --group"
        )
    is_one_stage = len(selection.groups) == 1 and selection.trace.group_noun != "round"
    draws = recorded.sample or recorded.failures == "lost" or any(map(_is_of_a_matrix_job, settings))
    if is_one_stage and not draws:
        return StageReplay(source, selection, settings)
    return WaveReplay(source, settings)


def _is_of_a_matrix_job(key: str) -> bool:
    table, part, *_ = [*key.lower().split("."), ""]
    if table == "scheme":
        return part not in REMEDIES
    return table in ("stragglers", "fault") or (table == "job" and part != "task_overhead")

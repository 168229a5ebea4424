"""Replaying one whole stage, with a remedy of each kind."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from rackemu.names import counted
from rackemu.replay.report import SPAN_S, Candidate, Findings, advice_fields, observed
from rackemu.runs.experiment import Experiment
from rackemu.runs.result import Result
from rackemu.runs.stage_experiment import StageExperiment, what_if_of
from rackemu.runs.stage_verdict import spark_settings
from rackemu.scenario import parse_scenario, with_settings
from rackemu.stages.keys import StageKeys
from rackemu.stages.recorded import recording_of
from rackemu.stages.stage import CAUSES
from rackemu.stages.what_if import WhatIf
from rackemu.traces.model import END_S, SUCCEEDED
from rackemu.traces.selection import Selection
from rackemu.units import show_time

_LISTED_STAGES, _SCREENED_STAGES, _SCREENED_ATTEMPTS = 3, 12, 60_000
_CLOSE = 0.05


class StageReplay:
    def __init__(self, source: Mapping[str, Any], selection: Selection, settings: Mapping[str, Any]) -> None:
        self._selection, self._group = selection, selection.groups[0]
        self._lists_others = "group" not in source
        keys = {key: value for key, value in source.items() if key in StageKeys.model_fields}
        tables: dict[str, Any] = {"stage": keys | {"group": self._group}}
        but_schemes = {key: value for key, value in settings.items() if not key.lower().startswith("scheme")}
        what_if = what_if_of(parse_scenario(with_settings(tables, but_schemes)))
        tables |= {"trials": what_if.trials, "scheme": [remedy.table() for remedy in what_if.search()[0]]}
        self._experiment = StageExperiment(parse_scenario(with_settings(tables, settings)), what_if=what_if)
        self.experiment: Experiment = self._experiment
        self.assumptions = list(self._assumptions(settings))

    def judged(self, result: Result) -> tuple[Result, Findings]:
        experiment, what_if = self._experiment, self._experiment.what_if
        seen = observed(self._selection, len(experiment.recording.stage.slots))
        emulated_s, choice = experiment.recorded_s(result.schemes), experiment.advised(result.schemes)
        title = "The trace" if seen.title == "all attempts" else seen.title[0].upper() + seen.title[1:]
        if seen.span_s is None:
            summary = f"{title} has {seen.size}, and no clock to say how long they took together."
        else:
            summary = f"{title} took {show_time(seen.span_s)}: {seen.size}."
        slots = len(what_if.stage.slots)
        elsewhere = f" on {counted(slots, 'slot')}" if slots != seen.slots else ""
        summary += f" The replay{elsewhere} takes {show_time(emulated_s)}."
        if seen.span_s and not elsewhere and abs(miss := emulated_s / seen.span_s - 1) > _CLOSE:
            summary += f" That is {abs(miss):.0%} off, so take the savings as rough."
        return result, Findings(
            summary,
            self.assumptions,
            seen,
            emulated_s,
            what_if.causes_s,
            *advice_fields(choice),
            what_if.floor_s,
            spark_settings(choice.keys) if choice else [],
            self._application_s(),
            *(self._other_stages() if self._lists_others else ([], [])),
        )

    def _application_s(self) -> float | None:
        """Stages make up an application. Other groups are jobs, or a job's parts named JOB/PART."""
        trace = self._selection.trace
        if trace.application_s or not trace.has_one_clock:
            return trace.application_s
        attempts = trace.attempts
        if trace.group_noun != "stage":
            job = pl.col("group").cast(pl.String).str.split("/").list.first()
            attempts = attempts.filter(job == self._group.partition("/")[0])
        span_s: float | None = attempts.select(SPAN_S).item()
        return span_s

    def _other_stages(self) -> tuple[list[Candidate], list[str]]:
        """The longest are emulated, as many as is quick. It also names those that were not."""
        trace, duration_s = self._selection.trace, pl.col("duration_s")
        length_s = END_S.max() - pl.col("start_s").min() if trace.has_one_clock else duration_s.max()
        longest = (
            trace.attempts.group_by("group", maintain_order=True)
            .agg(pl.len(), done=SUCCEEDED.sum(), length_s=length_s)
            .filter(pl.col("done") > 1, pl.col("group") != self._group)
            .sort("length_s", descending=True, maintain_order=True, nulls_last=True)
            .head(_SCREENED_STAGES)
        )
        found, too_large, room = [], [], _SCREENED_ATTEMPTS
        for group, attempts in longest.select("group", "len").rows():
            if attempts > room:
                too_large.append(group)
                continue
            room -= attempts
            what_if = WhatIf(recording_of(trace, group).stage, self._experiment.scenario.seed, trials=1)
            if (
                saves_s := what_if.recorded_s - what_if.time_without_s(*CAUSES)
            ) > _CLOSE * what_if.recorded_s:
                cause = max(CAUSES, key=what_if.causes_s.__getitem__)
                found.append(Candidate(group, what_if.recorded_s, saves_s, cause))
        return sorted(found, key=lambda candidate: -candidate.saves_s)[:_LISTED_STAGES], too_large

    def _assumptions(self, settings: Mapping[str, Any]) -> Iterator[str]:
        trace, recording = self._selection.trace, self._experiment.recording
        stage = self._experiment.what_if.stage
        if title := trace.titles.get(self._group):
            yield f"About {trace.group_noun} {self._group}: {title}."
        if trace.has_one_clock:
            yield (
                "Tasks start in their recorded order, each on the next free slot. A slot is not free while "
                "it ran another stage, or was given nothing although tasks were waiting."
            )
        else:
            slot = "Each host is one slot" if trace.has("host") else "Each task has a slot of its own"
            yield f"The trace has no start times. {slot}, and tasks start in the order of its rows."
        if rule := stage.speculation:
            yield f"Speculation was on, with quantile {rule.quantile:g} and multiplier {rule.multiplier:g}."
        if recording.proven_share:
            yield "An attempt that lost to its copy is taken to need only as long as it had run."
        if lost := len(stage.tasks.work_s) - stage.needed:
            yield f"The replay does not wait for {counted(lost, 'task')} that took slots but never succeeded."
        if recording.has_sizes:
            yield "A task's work follows from its size. One that is costly otherwise counts as a stray."
        else:
            yield "With no sizes, no task is taken to have more work than the usual one."
        origin = (
            "as the trace shows" if recording.is_overhead_measured else "a guess; --set job.task_overhead"
        )
        if "job.task_overhead" in map(str.lower, settings):
            origin = "as set"
        yield f"Launching a task takes {show_time(stage.overhead_s)} ({origin}). Each smaller task pays that."
        yield "A code's encoding, decoding and extra storage are not charged for, which favours it."
        yield "Each remedy's settings are the best for this recording. Another run will straggle differently."
        yield from trace.notes

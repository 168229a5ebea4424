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
            summary = f"{title} has {seen.size}. Without start times, its real length is not known."
        else:
            summary = f"{title} really took {show_time(seen.span_s)}, for {seen.size}."
        slots = len(what_if.stage.slots)
        elsewhere = f" on {counted(slots, 'slot')}" if slots != seen.slots else ""
        summary += f" The replay{elsewhere} takes {show_time(emulated_s)}."
        if seen.span_s and not elsewhere and abs(miss := emulated_s / seen.span_s - 1) > _CLOSE:
            summary += f" The two differ by {abs(miss):.0%}, so the savings are only rough estimates."
        return result, Findings(
            summary,
            self.assumptions,
            seen,
            emulated_s,
            what_if.causes_s,
            *advice_fields(choice),
            what_if.floor_s,
            self._selection.trace.notes,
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
            yield f"The trace describes {trace.group_noun} {self._group} as: {title}."
        if trace.has_one_clock:
            yield (
                "Tasks start in their recorded order, each on the next free slot. A slot counts as busy "
                "while it ran another stage, and while the scheduler left it idle with tasks waiting."
            )
        else:
            slot = "Each host is one slot" if trace.has("host") else "Each task has a slot of its own"
            yield f"The trace has no start times. {slot}, and tasks start in the order of the rows."
        if rule := stage.speculation:
            yield f"Speculation was on, with quantile {rule.quantile:g} and multiplier {rule.multiplier:g}."
        if recording.proven_share:
            yield "An attempt that was overtaken by its speculative copy is assumed to have been nearly done."
        if lost := len(stage.tasks.work_s) - stage.needed:
            yield f"The replay does not wait for {counted(lost, 'task')} that took slots but never succeeded."
        if recording.has_sizes:
            yield (
                "A task's work is estimated from the size of its input. "
                "A task that has more work for another reason is mistaken for a stray slow task."
            )
        else:
            yield "The trace has no input sizes, so no task is assumed to have more work than a typical one."
        if "job.task_overhead" in map(str.lower, settings):
            origin = "as you set it"
        elif recording.is_overhead_measured:
            origin = "as measured in the trace"
        else:
            origin = "a guess that you can change with --set job.task_overhead"
        yield (
            f"Launching a task takes {show_time(stage.overhead_s)} ({origin}). "
            "If tasks are cut smaller, every piece pays this cost."
        )
        yield "A code is not charged for encoding, decoding or extra storage, so its saving is optimistic."
        yield "Each remedy is tuned to this one recording. Your next run will straggle differently."
        yield from trace.notes

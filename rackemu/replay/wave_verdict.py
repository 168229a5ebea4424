"""What held up a wave of tasks, and which scheme to use."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from rackemu.names import counted
from rackemu.replay.report import Findings, Observed, advice_fields
from rackemu.runs.advice import NO_SIZES, WORTH_A_CHANGE, Option, advised, held_up_by, on_the_rest, saving
from rackemu.runs.result import Result
from rackemu.traces.causes import causes_of
from rackemu.traces.model import FAILED
from rackemu.traces.selection import Selection
from rackemu.units import TIME, show_time

FITTING_ROUNDS = slice(0, None, 2)
_DRAWN = "This advice is for a matrix job with stragglers like the trace's, and not for the recorded work."
_FREE_LAUNCHES = (
    "The saving assumes that launching a task takes no time. Give the real time with --set job.task_overhead."
)
_ACTIONS = {
    "speculative": "Turn on speculation",
    "replication": "Run two copies of each task",
    "dynamic": "Cut the work into smaller tasks that idle workers take over (dynamic)",
}


def judged_wave(
    result: Result, rounds: int | None, selection: Selection, seen: Observed, assumptions: list[str]
) -> tuple[Result, Findings]:
    held_out = min(rounds or 0, result.schemes[0].trials) > 1
    judging = slice(1, rounds, 2) if held_out else slice(None)
    options = [
        Option(keys, _mean_s(scheme.samples_s[judging]), bool(scheme.is_coded))
        for keys, scheme in zip(result.scenario["scheme"], result.schemes)
    ]
    emulated_s = next((scheme.total_s.mean for scheme in result.schemes if scheme.kind == "uncoded"), None)
    uncoded_s = next((option.mean_s for option in options if option.keys["kind"] == "uncoded"), math.inf)
    causes_s, floor_s, has_sizes = _causes_s(selection)
    if uncoded_s == math.inf:  # there is no saving to speak of, so the run's own verdict stands
        choice = options[result.position(result.best.name)] if result.best.completed else None
    else:
        # All schemes are as easy to choose here, so being simple counts only against a code.
        plain = min((option for option in options if not option.is_coded), key=lambda option: option.mean_s)
        choice = advised([plain, *(option for option in options if option.is_coded)], uncoded_s, causes_s)
        sentences = [_advice(choice, uncoded_s)]
        if held_out:
            judges = counted(len(result.schemes[0].samples_s[judging]), "round")
            sentences.append(
                f"Uncoded, the job takes {show_time(uncoded_s)} in the {judges} that no code was fitted to."
            )
        else:
            sentences.append(f"Uncoded, the job takes {show_time(uncoded_s)}.")
        if rounds:
            sentences.append(held_up_by(causes_s, uncoded_s))
        sentences += on_the_rest(options, choice, uncoded_s)
        is_launch_free = not TIME.parse(result.scenario["job"]["task_overhead"])
        if choice and (choice.keys.get("tasks") or 1) > 1 and is_launch_free:
            sentences.append(_FREE_LAUNCHES)
        if not rounds and choice and result.too_close_to_call:
            trials = counted(result.best.trials, "trial")
            sentences.append(f"The gap between the fastest schemes is within the noise of {trials}.")
        if not rounds:
            sentences.append(_DRAWN)
        elif not held_out:
            sentences.append("The codes were fitted to this one round, so their gain is an upper limit.")
        if not has_sizes and selection.trace.group_noun != "round":
            sentences.append(NO_SIZES)
        result = replace(result, verdict=" ".join(sentences))
    summary = _summary(seen, emulated_s)
    return result, Findings(
        summary,
        assumptions,
        seen,
        emulated_s,
        causes_s,
        *advice_fields(choice),
        floor_s,
        selection.trace.notes,
    )


def _advice(choice: Option | None, uncoded_s: float) -> str:
    if not choice:
        return f"No scheme would save more than {WORTH_A_CHANGE:.0%} of the time."
    action = _ACTIONS.get(choice.keys["kind"], f"Use the {choice.keys['name']} code")
    return f"{action}, to save {saving(choice, uncoded_s)}."


def _mean_s(samples_s: list[float | None]) -> float:
    """Infinite if any trial did not complete."""
    return float(np.mean([math.inf if total_s is None else total_s for total_s in samples_s]))


def _summary(seen: Observed, emulated_s: float | None) -> str:
    text = f"In {seen.title}, the slowest of {seen.size} took {show_time(seen.slowest_task_s)}."
    if emulated_s is not None:
        text += f" The replay gives each worker one task, and takes {show_time(emulated_s)}."
    if (waves := seen.tasks / seen.slots) >= 1.5:
        text += f" The real work ran in {waves:.1f} waves of tasks, and a remedy would shorten only the last."
    return text


def _causes_s(selection: Selection) -> tuple[dict[str, float], float, bool]:
    """What the slowest task would save without each; its time with no stragglers; and if sizes are known."""
    attempts, trace = selection.attempts, selection.trace
    attempts = attempts.with_columns(duration_s=pl.col("slowdown") * selection.scale_s).drop(
        "start_s", strict=False
    )
    causes, taken, factor = causes_of(attempts, trace), pl.col("duration_s"), pl.col("factor")
    lost = (taken * FAILED).sum().over("group", *trace.place) if trace.has("host") else pl.lit(0.0)
    rows = attempts.with_columns(lost=lost, factor=causes.host_factor, expected=causes.expected_s).filter(
        ~FAILED
    )
    work, lost = pl.min_horizontal(taken / factor, "expected"), pl.col("lost")
    times = {
        "all": taken + lost,
        "skew": taken + lost + factor * (work.mean().over("group") - work),
        "warm_up": taken + lost,
        "slow_hosts": taken / factor + lost,
        "retries": taken,
        "noise": work * factor + lost,
        "floor": work,
    }
    slowest_s = (
        rows.with_columns(**times)
        .group_by("group")
        .agg(pl.col(*times).max())
        .drop("group")
        .mean()
        .row(0, named=True)
    )
    all_s, floor_s = slowest_s.pop("all"), slowest_s.pop("floor")
    return {cause: max(all_s - time_s, 0.0) for cause, time_s in slowest_s.items()}, floor_s, causes.has_sizes

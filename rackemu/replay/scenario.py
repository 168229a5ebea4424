"""A scenario made from a trace alone, with what had to be assumed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rackemu.arrays import Floats
from rackemu.errors import InputError
from rackemu.names import counted
from rackemu.replay.fitting import schemes_for
from rackemu.replay.racks import Racks, racks_for
from rackemu.runs.result import Result
from rackemu.scenario import Scenario, parse_scenario, with_settings
from rackemu.stragglers.conditions import ConditionSampler
from rackemu.stragglers.recorded import TraceSource
from rackemu.traces.machines import machines
from rackemu.traces.model import END_S, FAILED, SUCCEEDED
from rackemu.traces.selection import Selection
from rackemu.traces.summary import SKEWED, size_correlation
from rackemu.units import show_time

_HARDWARE = {"nic": "10 Gbit/s", "uplink": "40 Gbit/s", "speed": "50 GFLOP/s"}
_ROWS_PER_TASK = 1000  # so that padding to a code's blocks changes a task by at most 0.1%
_COLUMNS_PER_S, _FEWEST_COLUMNS, _MOST_COLUMNS = 150, 4, 1000  # resending a task's input takes 0.1% of it
_ENOUGH_HISTORY, _FEW_ATTEMPTS = 8, 30
_TASKS_PER_SCHEME, _FEWEST_TRIALS, _MOST_TRIALS = 25_000, 20, 100
_PILOT_TRIALS, _PILOT_DRAWS = 200, 10**6


@dataclass(frozen=True)
class Observed:
    """What really happened. For several groups, the mean of theirs."""

    title: str
    tasks: float
    slots: int
    slowest_task_s: float
    span_s: float | None
    """From the first start to the last end, where the trace has one clock."""


@dataclass(frozen=True)
class Replay:
    scenario: Scenario
    assumptions: list[str]
    observed: Observed

    def beside(self, result: Result) -> str:
        """The observed time beside the emulated one, in words."""
        seen, slowest = self.observed, f"slowest task took {show_time(self.observed.slowest_task_s)}"
        took = (
            f"its {slowest}"
            if seen.span_s is None
            else f"it took {show_time(seen.span_s)}, and its {slowest}"
        )
        waves = seen.tasks / seen.slots
        text = f"Observed, {seen.title}: {took} ({seen.tasks:,.0f} tasks on {counted(seen.slots, 'slot')}"
        text += f", {waves:.1f} waves)." if waves >= 1.05 else ")."
        uncoded = next((scheme for scheme in result.schemes if scheme.kind == "uncoded"), None)
        if uncoded and uncoded.total_s.mean is not None:
            text += f" Emulated, uncoded: {show_time(uncoded.total_s.mean)} for one wave"
            text += "." if uncoded.completed == uncoded.trials else ", in the trials that completed."
        if waves >= 1.5:
            text += " A scheduler hides the stragglers of all waves but the last, so any gain is smaller."
        return text


def plan_replay(source: Mapping[str, Any], settings: Mapping[str, Any] | None = None) -> Replay:
    """`source` has the keys of a trace source. `settings` are as `--set`, and the rest is fitted to them."""
    settings = settings or {}
    given = {key.lower(): value for key, value in settings.items()}
    tables: dict[str, Any] = {
        "cluster": {"racks": 1, "workers": 1, **_HARDWARE},
        "job": {"kind": "matvec", "a": [1, 1], "preloaded": "a", "arithmetic": "scaled"},
        "stragglers": {"slowdown": dict(source)},
    }

    def scenario_with(*parts: str) -> Scenario:
        chosen = {key: value for key, value in settings.items() if key.lower().split(".")[0] in parts}
        return parse_scenario(with_settings(tables, chosen))

    sources = (*scenario_with("stragglers").stragglers.slowdown, *scenario_with().stragglers.slowdown)
    recorded = next(one for one in sources if isinstance(one, TraceSource))
    selection = recorded.selection()
    if len(selection.attempts) < 2:
        raise InputError(
            f"{selection.trace.name}: a single attempt, in {selection.title}, shows no stragglers;"
            " see the groups with rackemu trace, and choose one with --group"
        )
    hosts = machines(selection)
    sample = tables["stragglers"]["slowdown"]["sample"] = recorded.sample or _sample_for(selection, hosts)
    racks = racks_for(selection, hosts, in_rounds=sample == "rounds")
    tables["cluster"] = _cluster_table(racks, given)

    pilot = scenario_with("seed", "cluster", "stragglers")
    cluster, layout = pilot.racks, racks.how
    if list(cluster.rack_sizes) != racks.sizes:
        size = f"{counted(cluster.workers, 'worker')} in {counted(cluster.racks, 'rack')}"
        layout = f"The cluster is as set: {size}."
    columns = min(max(round(_COLUMNS_PER_S * selection.scale_s), _FEWEST_COLUMNS), _MOST_COLUMNS)
    work = f"{cluster.workers * selection.scale_s:.12g} s"
    tables["job"] |= {"a": [cluster.workers * _ROWS_PER_TASK, columns], "work": work}
    tables["scheme"] = schemes_for(_pilot_slowdowns(pilot), cluster.rack_sizes)
    if sample != "rounds":
        tables["trials"] = min(max(_TASKS_PER_SCHEME // cluster.workers, _FEWEST_TRIALS), _MOST_TRIALS)
    scenario = parse_scenario(with_settings(tables, settings))
    assumptions = [layout, *_assumptions(selection, recorded, scenario, given)]
    return Replay(scenario, assumptions, _observed(selection, racks.slots))


def _sample_for(selection: Selection, hosts: pl.DataFrame) -> str:
    """A host's own history shows that it is slow only if it is long enough to show chance as well."""
    if selection.trace.group_noun == "round" and len(selection.groups) > 1:
        return "rounds"
    return "hosts" if 1 < len(hosts) <= len(selection.attempts) / _ENOUGH_HISTORY else "pooled"


def _cluster_table(layout: Racks, given: Mapping[str, Any]) -> dict[str, Any]:
    """Without what would clash with the given settings."""
    if "cluster.topology" in given:
        return dict(_HARDWARE, uplink=[])
    sizes, host_sizes = layout.sizes, layout.host_sizes or [1]
    alike = len(set(sizes)) == 1 or "cluster.racks" in given
    listed = given.get("cluster.workers")
    racks = len(listed) if isinstance(listed, list) else len(sizes)
    table = {"racks": racks, "workers": round(sum(sizes) / len(sizes)) if alike else sizes, **_HARDWARE}
    is_averaged = "cluster.racks" in given and len(set(zip(sizes, host_sizes))) > 1
    if max(host_sizes) > 1 and listed is None and not is_averaged:
        table["workers_per_host"] = host_sizes if len(set(host_sizes)) > 1 else host_sizes[0]
    return table


def _pilot_slowdowns(pilot: Scenario) -> Floats:
    """From other random streams than the run's, so that no code is fitted to the trials that judge it."""
    sampler = ConditionSampler(pilot.stragglers, (), pilot.racks, pilot.seed + 1)
    trials = min(sampler.rounds or _PILOT_TRIALS, _PILOT_TRIALS, max(1, _PILOT_DRAWS // pilot.racks.workers))
    return np.array([sampler.conditions(trial).at_start("slowdown") for trial in range(trials)])


def _assumptions(
    selection: Selection, recorded: TraceSource, scenario: Scenario, given: Mapping[str, Any]
) -> Iterator[str]:
    sized = "as set" if "job.work" in given else f"the trace's median, {show_time(selection.scale_s)}"
    yield f"One wave: each worker gets one task, and an uncoded task's nominal time is {sized}."
    if tasks := next(
        (scheme.get("tasks") for scheme in scenario.tables()["scheme"] if scheme["kind"] == "dynamic"), 0
    ):
        yield f"dynamic and rateless cut each task into {tasks}, at no cost unless job.task_overhead is set."
    yield "Work is linear: a task twice as large takes twice as long, and so does its straggling."
    correlation = size_correlation(selection)
    if recorded.normalize:
        yield "Slowness is the machine's: data skew was taken out by scaling to the median input size."
    elif correlation is not None and correlation > SKEWED:
        yield (
            "Slowness is the machine's, not data skew, which no scheme here can cure. That is doubtful:"
            f" in this trace time follows input size (correlation {correlation:.2f}). Try --normalize."
        )
    else:
        yield "Slowness is the machine's, not data skew: the same task on another worker runs at its pace."
    if not {"job.a", "job.kind", "job.preloaded"} & set(given):
        yield (
            "The job is A x with coded A stored ahead. It moves little data, as the recorded times already"
            " include reading the input. Unless set, link rates and the speed of decoding are guesses."
        )
    if parameters := "; ".join(_parameters(scenario)):
        yield f"Unless set, the codes are fitted to this trace: {parameters}."
    sizes = scenario.racks.rack_sizes
    if max(sizes) >= 2 * min(sizes) and any(scheme.kind == "hierarchical" for scheme in scenario.scheme):
        yield "The hierarchical scheme gives each rack an equal share, so the small racks hold it back."
    if len(selection.groups) == 1 and (title := selection.trace.titles.get(selection.groups[0])):
        yield f"About {selection.trace.group_noun} {selection.groups[0]}: {title}."
    if (count := len(selection.attempts)) < _FEW_ATTEMPTS:
        yield f"{count} attempts give only a rough tail, and the intervals do not show that doubt."


def _parameters(scenario: Scenario) -> Iterator[str]:
    for scheme in scenario.tables().get("scheme", ()):
        values = {key: scheme[key] for key in ("n", "k", "inner", "outer") if key in scheme}
        if isinstance(inner := values.get("inner"), list):
            values["inner"] = f"{min(inner)} to {max(inner)}"
        if values:
            yield f"{scheme['name']} " + ", ".join(f"{key} = {value}" for key, value in values.items())


def _observed(selection: Selection, slots: int) -> Observed:
    trace = selection.trace
    # The workers of a round need not share a clock.
    timed = trace.has("start_s") and trace.group_noun != "round"
    groups = selection.recorded.group_by("group", maintain_order=True).agg(
        tasks=SUCCEEDED.sum(),
        slowest_task_s=pl.col("duration_s").filter(~FAILED).max(),
        span_s=END_S.filter(SUCCEEDED).max() - pl.col("start_s").min() if timed else pl.lit(None, pl.Float64),
    )
    title = selection.title.partition(", the ")[0]
    return Observed(
        title if len(groups) == 1 else f"the mean {trace.group_noun} of {len(groups):,}",
        slots=slots,
        **groups.drop("group").mean().row(0, named=True),
    )

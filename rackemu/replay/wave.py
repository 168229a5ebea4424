"""Replaying as a matrix job of one task for each worker: round by round, or with stragglers drawn."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from rackemu.arrays import Floats
from rackemu.names import counted
from rackemu.replay.fitting import schemes_for
from rackemu.replay.racks import Racks, racks_for
from rackemu.replay.report import Findings, observed
from rackemu.replay.wave_verdict import FITTING_ROUNDS, judged_wave
from rackemu.runs.evidence import TRIALS_FOR_INTERVAL, TRIALS_FOR_P99
from rackemu.runs.experiment import Experiment
from rackemu.runs.result import Result
from rackemu.scenario import Scenario, parse_scenario, with_settings
from rackemu.stages.layout import size_keys
from rackemu.stragglers.conditions import ConditionSampler
from rackemu.stragglers.recorded import TraceSource
from rackemu.traces.machines import machines
from rackemu.traces.selection import Selection
from rackemu.units import show_time

_HARDWARE = {"nic": "10 Gbit/s", "uplink": "40 Gbit/s", "speed": "50 GFLOP/s"}
_ROWS_PER_TASK = 1000  # so that padding to a code's blocks changes a task by at most 0.1%
_COLUMNS_PER_S, _FEWEST_COLUMNS, _MOST_COLUMNS = 150, 4, 1000  # resending a task's input takes 0.1% of it
_ENOUGH_HISTORY, _FEW_ATTEMPTS = 8, 30
_TASKS_PER_SCHEME, _FEWEST_TRIALS, _MOST_TRIALS = 25_000, TRIALS_FOR_INTERVAL, TRIALS_FOR_P99
_PILOT_TRIALS, _PILOT_DRAWS = 200, 10**6


def trace_source(source: Mapping[str, Any], settings: Mapping[str, Any]) -> TraceSource:
    """As the settings leave it."""
    tables = _first_tables(source)
    scenarios = _scenario_with(tables, settings, "stragglers"), _scenario_with(tables, settings)
    return next(one for each in scenarios for one in each.stragglers.slowdown if isinstance(one, TraceSource))


class WaveReplay:
    def __init__(self, source: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        given = {key.lower(): value for key, value in settings.items()}
        tables, recorded = _first_tables(source), trace_source(source, settings)
        selection = self._selection = recorded.selection()
        hosts = machines(selection)
        sample = tables["stragglers"]["slowdown"]["sample"] = recorded.sample or _sample_for(selection, hosts)
        racks = racks_for(selection, hosts, in_rounds=sample == "rounds")
        tables["cluster"] = _cluster_table(racks, given)

        pilot = _scenario_with(tables, settings, "seed", "cluster", "stragglers")
        cluster, layout = pilot.racks, racks.how
        if list(cluster.rack_sizes) != racks.sizes:
            size = f"{counted(cluster.workers, 'worker')} in {counted(cluster.racks, 'rack')}"
            layout = f"The cluster is as you set it: {size}."
        columns = min(max(round(_COLUMNS_PER_S * selection.scale_s), _FEWEST_COLUMNS), _MOST_COLUMNS)
        work = f"{cluster.workers * selection.scale_s:.12g} s"
        tables["job"] |= {"a": [cluster.workers * _ROWS_PER_TASK, columns], "work": work}
        tables["scheme"] = schemes_for(_pilot_slowdowns(pilot), cluster.rack_sizes)
        if sample != "rounds":
            tables["trials"] = min(max(_TASKS_PER_SCHEME // cluster.workers, _FEWEST_TRIALS), _MOST_TRIALS)
        self.experiment = Experiment(parse_scenario(with_settings(tables, settings)))
        self.assumptions = [layout, *_assumptions(selection, self.experiment.scenario, given)]
        self._slots = racks.slots

    def judged(self, result: Result) -> tuple[Result, Findings]:
        seen = observed(self._selection, self._slots)
        return judged_wave(result, self.experiment.rounds, self._selection, seen, self.assumptions)


def _first_tables(source: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "cluster": {"racks": 1, "workers": 1, **_HARDWARE},
        "job": {"kind": "matvec", "a": [1, 1], "preloaded": "a", "arithmetic": "scaled"},
        "stragglers": {"slowdown": dict(source)},
    }


def _scenario_with(tables: Mapping[str, Any], settings: Mapping[str, Any], *parts: str) -> Scenario:
    chosen = {key: value for key, value in settings.items() if key.lower().split(".")[0] in parts}
    return parse_scenario(with_settings(tables, chosen))


def _sample_for(selection: Selection, hosts: pl.DataFrame) -> str:
    """A host's own history shows that it is slow only if it is long enough to show chance as well."""
    if selection.trace.group_noun == "round":
        return "rounds"
    return "hosts" if 1 < len(hosts) <= len(selection.attempts) / _ENOUGH_HISTORY else "pooled"


def _cluster_table(layout: Racks, given: Mapping[str, Any]) -> dict[str, Any]:
    """Without what would clash with the given settings."""
    if "cluster.topology" in given:
        return dict(_HARDWARE, uplink=[])
    sizes, host_sizes = layout.sizes, layout.host_sizes or [1]
    cluster = {key.removeprefix("cluster."): value for key, value in given.items() if "." in key}
    table = (size_keys(sizes, cluster) or {"racks": len(cluster["workers"])}) | _HARDWARE
    is_averaged = "racks" in cluster and len(set(zip(sizes, host_sizes))) > 1
    if max(host_sizes) > 1 and cluster.get("workers") is None and not is_averaged:
        table["workers_per_host"] = host_sizes if len(set(host_sizes)) > 1 else host_sizes[0]
    return table


def _pilot_slowdowns(pilot: Scenario) -> Floats:
    """From other random streams than the run's, or every other round, so that others judge the codes."""
    sampler = ConditionSampler(pilot.stragglers, (), pilot.racks, pilot.seed + 1)
    trials = range(sampler.rounds)[FITTING_ROUNDS] if sampler.rounds else range(_PILOT_TRIALS)
    trials = trials[: min(_PILOT_TRIALS, max(1, _PILOT_DRAWS // pilot.racks.workers))]
    return np.array([sampler.conditions(trial).at_start("slowdown") for trial in trials])


def _assumptions(selection: Selection, scenario: Scenario, given: Mapping[str, Any]) -> Iterator[str]:
    median = f"{show_time(selection.scale_s)}, the trace's median"
    sized = "the time that you set" if "job.work" in given else median
    yield f"The job runs in one wave: each worker gets one task. A healthy uncoded task takes {sized}."
    if tasks := next(
        (scheme.get("tasks") for scheme in scenario.tables()["scheme"] if scheme["kind"] == "dynamic"), 0
    ):
        yield (
            f"The dynamic and rateless schemes cut each task into {tasks} pieces. "
            "Launching a piece takes no time unless you set job.task_overhead."
        )
    yield "Work is linear: a task that is twice as large takes twice as long, on a slow worker too."
    yield "Slowness belongs to the worker. A task that moves to another worker runs at that worker's speed."
    if not {"job.a", "job.kind", "job.preloaded"} & set(given):
        yield (
            "The job is a matrix-vector product A x, with A already encoded and stored on the workers."
            " It moves little data, because the recorded times already include reading the input."
            " Link rates and the speed of decoding are guesses unless you set them."
        )
    if parameters := "; ".join(_parameters(scenario)):
        yield f"The codes' parameters are fitted to this trace unless you set them: {parameters}."
    sizes = scenario.racks.rack_sizes
    if max(sizes) >= 2 * min(sizes) and any(scheme.kind == "hierarchical" for scheme in scenario.scheme):
        yield "The hierarchical scheme gives each rack an equal share, so the small racks hold it back."
    if len(selection.groups) == 1 and (title := selection.trace.titles.get(selection.groups[0])):
        yield f"The trace describes {selection.trace.group_noun} {selection.groups[0]} as: {title}."
    if (count := len(selection.attempts)) < _FEW_ATTEMPTS:
        yield (
            f"With only {count} attempts, the trace says little about rare stragglers. "
            "The 95% intervals do not include that uncertainty."
        )


def _parameters(scenario: Scenario) -> Iterator[str]:
    for scheme in scenario.tables().get("scheme", ()):
        values = {key: scheme[key] for key in ("n", "k", "inner", "outer") if key in scheme}
        if isinstance(inner := values.get("inner"), list):
            values["inner"] = f"{min(inner)} to {max(inner)}"
        if values:
            yield f"{scheme['name']} " + ", ".join(f"{key} = {value}" for key, value in values.items())

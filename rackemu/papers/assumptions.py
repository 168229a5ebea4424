"""The papers' model of a scenario's scheme, and the assumptions of it that the scenario breaks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rackemu.arrays import Floats
from rackemu.names import counted
from rackemu.runs.experiment import Experiment
from rackemu.runs.result import SchemeResult
from rackemu.stragglers.distributions import Constant, Distribution, Exponential, Samples
from rackemu.stragglers.recorded import TraceSource
from rackemu.theory.formula import Shifted
from rackemu.timeline import Phase

_FITTED_DRAWS = 2_000_000
_FITTED_TRIALS = 200


@dataclass(frozen=True)
class Broken:
    assumption: str
    reason: str


class PaperModel:
    """Times as shifted exponentials. Any other source is matched in its least and mean values."""

    def __init__(self, experiment: Experiment, index: int) -> None:
        self._scenario, self._sampler = experiment.scenario, experiment.samplers[index]
        self.scheme, program = self._scenario.scheme[index], experiment.programs[index]
        self._stragglers = self._scenario.stragglers_of(self.scheme)
        self._nominal_s = np.asarray(program.nominal_s)[np.equal(program.wiring.phase, Phase.COMPUTE)]
        self._loses_tasks = False
        slowdown, delay, link = map(self._fit, ("slowdown", "delay", "uplink_delay"))
        task_s = float(self._nominal_s.mean()) * np.array(slowdown) + delay + self._scenario.job.task_overhead
        self.worker_s = Shifted(*task_s.tolist())
        self.link_s: Shifted | None = link
        """None for a flat scheme, whose workers' times include it."""
        if len(program.plan.posts) == 1:
            self.worker_s, self.link_s = Shifted(*np.add(self.worker_s, link).tolist()), None

    def broken(self, emulated: SchemeResult) -> list[Broken]:
        checks = {
            "times are exponential": self._not_exponential(),
            "times are independent": self._not_independent(),
            "workers are alike": self._not_alike(),
            "the network is free": self._network_costs(emulated),
            "coding is free": self._coding_costs(emulated),
            "nothing fails": self._failures(emulated),
        }
        return [Broken(assumption, reason) for assumption, reasons in checks.items() for reason in reasons]

    def _fit(self, key: str) -> Shifted:
        parts = []
        for source in getattr(self._stragglers, key):
            if isinstance(source, Constant):
                parts.append((source.value, source.value))
            elif isinstance(source, Exponential):
                parts.append((source.shift, source.shift + source.mean))
            else:
                return self._fit_to_draws(key)
        combine = np.prod if key == "slowdown" else np.sum
        return Shifted(*combine(np.reshape(parts, (-1, 2)), axis=0).tolist())

    def _fit_to_draws(self, key: str) -> Shifted:
        cluster = self._scenario.racks
        drawn: list[Floats] = []
        for trial in range(min(_FITTED_DRAWS // cluster.workers, _FITTED_TRIALS)):
            drawn.append(self._sampler.conditions(trial).at_start(key)[: cluster.workers])
        values = np.concatenate(drawn)
        finite = values[np.isfinite(values)]
        self._loses_tasks |= len(finite) < len(values)
        return Shifted(float(finite.min()), float(finite.mean())) if len(finite) else Shifted(0.0, 0.0)

    def _random_sources(self) -> list[tuple[str, Distribution | TraceSource]]:
        return [
            (key, source)
            for key, _, source in self._stragglers.sources()
            if key != "uplink_slowdown" and not isinstance(source, Constant)
        ]

    def _not_exponential(self) -> Iterator[str]:
        sources = self._random_sources()
        for key, source in sources:
            if not isinstance(source, Distribution):
                yield f"{key} comes from a trace"
            elif not isinstance(source, Exponential):
                yield f'{key} has dist = "{source.dist}"'
            if source.lasts:
                yield f"{key} is drawn again as time passes"
        on_link = sum(key == "uplink_delay" for key, _ in sources) if self.link_s else 0
        if max(on_link, len(sources) - on_link) > 1:
            yield "several random sources are combined in one time"

    def _not_independent(self) -> Iterator[str]:
        cluster = self._scenario.racks
        for key, source in self._random_sources():
            per = source.per
            if key == "uplink_delay":
                if per != "result" and not self.link_s:
                    yield "a rack's results share one uplink_delay"
            elif per == "rack" or (per == "host" and cluster.hosts < cluster.workers):
                yield f"a {per}'s workers share one {key}"
            elif isinstance(source, Samples) and source.samples.array.ndim == 2:
                yield f"{key} replays each worker's own samples"
            elif not isinstance(source, Distribution) and (self._sampler.rounds or source.sample == "hosts"):
                yield f"{key} replays each host's own times"

    def _not_alike(self) -> Iterator[str]:
        if (longest_s := self._nominal_s.max()) > (shortest_s := self._nominal_s.min()):
            yield (
                f"the longest task takes {longest_s / shortest_s:.3g}x as long as the shortest"
                if shortest_s
                else "some tasks take no time"
            )

    def _network_costs(self, emulated: SchemeResult) -> Iterator[str]:
        cluster = self._scenario.racks
        if np.isfinite(cluster.capacities).any() or cluster.route(0, cluster.master)[1]:
            share = _share(emulated, "distribute", "collect")
            with_delay = ", uplink_delay included" if self._stragglers.uplink_delay else ""
            yield (
                f"sending takes {share} of the time{with_delay}"
                if share
                else "links have a limited rate or a latency"
            )

    def _coding_costs(self, emulated: SchemeResult) -> Iterator[str]:
        if share := _share(emulated, "encode", "decode"):
            yield f"encoding and decoding take {share} of the time"
        if emulated.completed == emulated.trials and emulated.total_s.mean and emulated.first_decodable_s:
            decoded_s = emulated.first_decodable_s + (emulated.phases_s["decode"] or 0)
            if emulated.total_s.mean > decoded_s * (1 + 1e-9):
                yield "the answer comes later than decoding the first sufficient results would give it"

    def _failures(self, emulated: SchemeResult) -> Iterator[str]:
        if faults := len(self._scenario.fault):
            yield f"the scenario has {counted(faults, 'fault')}"
        if self._loses_tasks:
            yield "some tasks never return"
        if failed := emulated.trials - emulated.completed:
            yield f"{failed:,} of {emulated.trials:,} trials did not complete"


def _share(emulated: SchemeResult, *phases: str) -> str:
    """Of the critical path, in words; empty if none."""
    share = sum(emulated.phases_s[phase] or 0 for phase in phases) / (emulated.total_s.mean or math.inf)
    return "" if not share else "under 1%" if share < 0.01 else f"{share:.0%}"

"""An experiment whose scenario has a `[stage]`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from rackemu.arrays import Floats
from rackemu.emulator.stopwatch import Stopwatch
from rackemu.emulator.trial import AnyTrial
from rackemu.runs.advice import Option, advised
from rackemu.runs.evidence import Evidence
from rackemu.runs.experiment import Experiment, Facts
from rackemu.runs.result import SchemeResult
from rackemu.runs.stage_verdict import stage_verdict
from rackemu.scenario import Scenario
from rackemu.schemes import Scheme
from rackemu.schemes.registry import blaming
from rackemu.stages.remedies import Remedy
from rackemu.stages.stage import Stage
from rackemu.stages.trial import StageTrial
from rackemu.stages.what_if import WhatIf

_BYTES_PER_TASK = 600


def what_if_of(scenario: Scenario) -> WhatIf:
    assert scenario.stage
    stage = scenario.stage.recording().stage.on_racks(scenario.racks.rack_sizes)
    return WhatIf(replace(stage, overhead_s=scenario.job.task_overhead), scenario.seed)


class StageExperiment(Experiment):
    def __init__(
        self, scenario: Scenario, stopwatch: Stopwatch | None = None, what_if: WhatIf | None = None
    ) -> None:
        super().__init__(scenario, stopwatch)
        assert scenario.stage
        self.recording, self.what_if = scenario.stage.recording(), what_if or what_if_of(scenario)
        if scenario.trials is None:
            self.trials = self.what_if.trials
        self._stages = list(map(self._stage_with, scenario.scheme))
        self._certain: dict[Stage, AnyTrial] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_certain": {}}

    def only(self, schemes: Sequence[int]) -> "StageExperiment":
        kept = tuple(self.scenario.scheme[at] for at in schemes)
        return StageExperiment(
            self.scenario.model_copy(update={"scheme": kept}), self.stopwatch, self.what_if
        )

    @property
    def memory_bytes(self) -> float:
        return _BYTES_PER_TASK * max(len(stage.tasks.work_s) for stage in self._stages)

    # The estimates for timelines go by a Plan, and a stage has none.
    @property
    def saving_bytes(self) -> float:
        return 0.0

    @property
    def can_be_animated(self) -> bool:
        return True

    def refuse_if_too_big_to_save(self) -> None:
        pass

    def _refuse_if_too_big_to_record(self, scheme: int) -> None:
        pass

    def one_node_s(self) -> float:
        return float(self.what_if.stage.tasks.work_s.sum())

    def trial(self, scheme: int, number: int, record: bool = False) -> StageTrial:
        return StageTrial(
            self._stages[scheme], self.scenario.seed, number, self.scenario.scheme[scheme].name, record
        )

    def finished(self, scheme: int, number: int) -> AnyTrial:
        """A stage with nothing to draw is emulated once."""
        stage = self._stages[scheme]
        if stage.is_random:
            return super().finished(scheme, number)
        if stage not in self._certain:
            self._certain[stage] = super().finished(scheme, number)
        return self._certain[stage]

    def evidence(self, scheme: int, samples_s: Floats) -> Evidence:
        return Evidence(samples_s, np.arange(len(samples_s)), self.samplers[scheme].risks)

    def facts(self, scheme: int) -> Facts:
        stage = self._stages[scheme]
        workers = sum(not slot.away or slot.away[-1].end_s < inf for slot in stage.slots)
        return Facts(workers, self.what_if.work(stage), None, stage.parities > 0, [])

    def notes_on(self, scheme: int, phases_s: Mapping[str, float | None]) -> Iterator[str]:
        return iter(())

    def notes(self, schemes: Sequence[SchemeResult]) -> Iterator[str]:
        if (self.scenario.racks.capacities < inf).any():
            yield "Link rates have no effect here, because the recorded times already include all transfers."

    def verdict(self, schemes: Sequence[SchemeResult], evidence: Sequence[Evidence]) -> str:
        return stage_verdict(
            self.recording,
            self.options(schemes),
            self.advised(schemes),
            self.recorded_s(schemes),
            self.what_if.causes_s,
        )

    def recorded_s(self, schemes: Sequence[SchemeResult]) -> float:
        rows = (scheme.total_s.mean or 0.0 for scheme in schemes if scheme.kind == "uncoded")
        return next(rows, self.what_if.recorded_s)

    def options(self, schemes: Sequence[SchemeResult]) -> list[Option]:
        return [
            Option(keys.table(), scheme.total_s.mean or 0.0, bool(scheme.is_coded))
            for keys, scheme in zip(self.scenario.scheme, schemes)
        ]

    def advised(self, schemes: Sequence[SchemeResult]) -> Option | None:
        return advised(self.options(schemes), self.recorded_s(schemes), self.what_if.causes_s)

    def _stage_with(self, scheme: Scheme) -> Stage:
        assert isinstance(scheme, Remedy)
        with blaming(scheme):
            return self.what_if.with_remedy(scheme)


def experiment_of(scenario: Scenario, stopwatch: Stopwatch | None = None) -> Experiment:
    return (StageExperiment if scenario.stage else Experiment)(scenario, stopwatch)

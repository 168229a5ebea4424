"""A scenario's trials on Dask, beside what the emulator predicts for them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from rackemu.arrays import Floats
from rackemu.emulator.operands import full_operands
from rackemu.errors import InputError, PoolError, about
from rackemu.executor.clients import client_at, local_client
from rackemu.executor.job import RealJob, check_multicast
from rackemu.executor.session import Session
from rackemu.machine import available_bytes
from rackemu.names import counted
from rackemu.plan.storage import Storage
from rackemu.runs.experiment import Experiment
from rackemu.runs.memory import needed_bytes
from rackemu.runs.parallel.interrupts import uninterrupted
from rackemu.runs.parallel.pool import Progress, WorkerPool
from rackemu.runs.picks import pick_trial
from rackemu.runs.precision import trials_wanted
from rackemu.runs.result import Result
from rackemu.runs.running import run_experiment
from rackemu.runs.summary import summarise
from rackemu.runs.tally import Tally
from rackemu.scenario import Scenario
from rackemu.schemes.registry import blaming
from rackemu.stragglers.conditions import Conditions, ConditionSampler
from rackemu.stragglers.keys import Stragglers
from rackemu.timeline import Timeline
from rackemu.units import show_bytes

TRIALS = 10
"""Unless the scenario gives a number."""
_FEWEST_EMULATED = 100
"""Without injection the real trials meet other stragglers, so the prediction may as well have more."""
_FEWEST_PROCESSES, _PROCESS_BYTES = 8, 150e6
_LATE_S = 2.0
"""How long the trials wait for the last workers to answer."""

Shown = Callable[[list[Timeline]], None]


@dataclass
class Records:
    """The `Timelines` of a real run. No trial can be run again, so all are kept."""

    by_scheme: list[list[Timeline]] = field(default_factory=list)

    def __call__(self, scheme: int, trial: int | str) -> Timeline:
        if isinstance(trial, str):
            totals_s = [[one.end_s if one.completed else np.nan for one in kept] for kept in self.by_scheme]
            trial = pick_trial(np.array(totals_s), scheme, trial)
        if not 0 <= trial < (count := len(self.by_scheme[scheme])):
            raise InputError(f"there is no trial {trial}; they are numbered 0 to {count - 1}")
        return self.by_scheme[scheme][trial]


class RealRun:
    def __init__(self, scenario: Scenario, inject: bool = False) -> None:
        """Refuses at once what cannot run."""
        if scenario.stage:
            raise InputError("a recorded [stage] has no matrices to multiply; use rackemu replay")
        for scheme in scenario.scheme:
            with about(f'scheme "{scheme.name}"'):
                check_multicast(scheme.multicast or scenario.cluster.multicast)
        self._scenario, self._inject = scenario, inject
        # Stand-ins, so that the prediction computes no full product on the side.
        job = scenario.job.model_copy(update={"arithmetic": "scaled"})
        self._experiment = Experiment(
            scenario.model_copy(update={"job": job, "trials": scenario.trials or TRIALS})
        )
        self._calm = ConditionSampler(Stragglers(), (), scenario.racks, scenario.seed).conditions(0)
        self.records = Records([[] for _ in scenario.scheme])
        self._tallies = [Tally() for _ in scenario.scheme]
        self._answers: dict[str, Floats] = {}
        self._notes: list[str] = []
        self._dask_workers = 0

    def run(
        self,
        scheduler: str | None,
        pool: WorkerPool,
        progress: Progress = lambda *_: None,
        after_first: Shown = lambda _: None,
    ) -> Result:
        """`pool` emulates the prediction. Ctrl-C keeps the trials that every scheme finished."""
        self._refuse_if_too_big(scheduler is None)
        self._experiment.programs  # noqa: B018 - a scheme's mistakes show before any worker starts
        self._experiment.take_timings(())
        is_interrupted = False
        try:
            self._perform(scheduler, progress, after_first)
        except KeyboardInterrupt:
            if not len(self._tallies[0]):
                raise
            is_interrupted = True
        result = summarise(self._experiment, self._tallies, self._answers, is_interrupted)
        schemes = [
            replace(scheme, predicted_s=predicted.total_s.mean, multicast=[])
            for scheme, predicted in zip(result.schemes, self._prediction(pool).schemes)
        ]
        return replace(
            result,
            scenario=result.scenario | {"job": result.scenario["job"] | {"arithmetic": "full"}},
            schemes=schemes,
            notes=[*self._notes, *self._what_differs(scheduler is None), *result.notes],
            timelines=self.records,
            extra={
                "execution": {
                    "dask_workers": self._dask_workers,
                    "local": not scheduler,
                    "inject": self._inject,
                }
            },
        )

    def _perform(self, scheduler: str | None, progress: Progress, after_first: Shown) -> None:
        experiment, scenario = self._experiment, self._scenario
        operands = full_operands(scenario.job, scenario.seed)
        self._b = operands.b
        connecting = client_at(scheduler) if scheduler else local_client(self._local_workers())
        with connecting as client, Session(client) as session:
            self._dask_workers = len(session.workers)
            jobs = [
                RealJob(session, program, scheme.name, operands.a, may_fold=not scheduler)
                for program, scheme in zip(experiment.programs, scenario.scheme)
            ]
            session.call(session.muster(_LATE_S))
            for job, scheme in zip(jobs, scenario.scheme):
                with blaming(scheme):  # untimed: the workers import their modules, and connect to each other
                    session.call(job.trial(operands.b, self._calm, wants_answer=False))
            wanted = experiment.trials
            while (number := len(self._tallies[0])) < wanted:
                progress(number, wanted)
                self._one_trial_each(session, jobs, number)
                if not number:
                    after_first([kept[0] for kept in self.records.by_scheme])
                if number + 1 == wanted:
                    wanted = trials_wanted(experiment, self._tallies)

    def _one_trial_each(self, session: Session, jobs: list[RealJob], number: int) -> None:
        performed = []
        for index, (job, scheme) in enumerate(zip(jobs, self._scenario.scheme)):
            conditions, wants_answer = self._conditions(index, number), scheme.name not in self._answers
            session.call(job.settle())
            with blaming(scheme):
                performed.append(
                    session.call(job.trial(self._b, conditions, number, self._inject, wants_answer))
                )
        if (lost := session.lost_names()) and all(one.outcome.failure for one in performed):
            raise PoolError(f"too many Dask workers were lost ({lost}): {performed[-1].outcome.failure}")
        self._notes = list(_mishaps(lost, sum(job.moves for job in jobs)))
        is_vector = len(self._scenario.job.shapes[1]) == 1
        with uninterrupted():
            for index, (outcome, timeline, answer) in enumerate(performed):
                self.records.by_scheme[index].append(timeline)
                self._tallies[index].add(outcome)
                if answer is not None:
                    self._answers[timeline.scheme] = answer[:, 0] if is_vector else answer

    def _conditions(self, scheme: int, number: int) -> Conditions:
        """Real links are what they are, so only what befalls nodes can be injected."""
        if not self._inject:
            return self._calm
        drawn = self._experiment.samplers[scheme].conditions(number)
        return replace(
            drawn,
            uplink_slowdown=self._calm.uplink_slowdown,
            periodic=drawn.periodic | {"uplink_slowdown": []},
            strikes=[strike for strike in drawn.strikes if not strike.links],
        )

    def _prediction(self, pool: WorkerPool) -> Result:
        experiment, trials = self._experiment, len(self._tallies[0])
        emulated = experiment.only(range(len(self._tallies)))
        emulated.precision, emulated.trials = None, trials if self._inject else max(trials, _FEWEST_EMULATED)
        return run_experiment(emulated, pool)

    def _what_differs(self, is_local: bool) -> Iterator[str]:
        """Between what ran and what the prediction assumes."""
        scenario = self._scenario
        if is_local and np.isfinite(scenario.racks.capacities).any():
            yield "Blocks crossed this machine's loopback, while the prediction has the scenario's links."
        if is_local and self._dask_workers < scenario.racks.hosts:
            yield f"{counted(scenario.racks.hosts, 'host')} were played by {self._dask_workers} processes."
        tables = list(map(scenario.stragglers_of, scenario.scheme))
        if not self._inject and (scenario.fault or any(list(table.sources()) for table in tables)):
            yield "Only the prediction has the scenario's stragglers and faults; --inject adds them for real."
        elif any(fault.kind in ("slow", "cut") for fault in scenario.fault) or any(
            t.uplink_slowdown for t in tables
        ):
            yield "Only the prediction has the slow and cut links, as sleeping cannot slow a real one."

    def _local_workers(self) -> int:
        """One for each host and role, as far as the machine can carry them."""
        cluster, most = self._scenario.racks, max(_FEWEST_PROCESSES, 2 * (os.cpu_count() or 1))
        most = max(min(most, int(available_bytes() / 2 / _PROCESS_BYTES)), 1)
        return cluster.nodes if cluster.nodes <= most else min(cluster.hosts, most)

    def _refuse_if_too_big(self, is_local: bool) -> None:
        plans = self._experiment.plans
        needed = 2 * sum(plans[0].steps[side].size_bytes for side in (plans[0].a, plans[0].b))
        if is_local:  # every host's copies are here too
            held = [Storage(plan).held_bytes() for plan in plans]
            needed = needed_bytes(plans, "full") + (max if self._scenario.job.preloaded == "none" else sum)(
                held
            )
        if needed > (available := available_bytes()):
            raise InputError(
                f"a real run multiplies the full matrices, which needs about {show_bytes(needed)} of memory "
                f"here, and {show_bytes(available)} is free; make job.a smaller"
            )


def _mishaps(lost: str, moves: int) -> Iterator[str]:
    if lost:
        yield f"Some Dask workers were lost ({lost}), and later trials did without them."
    if moves:
        yield f"{counted(moves, 'trial')} began again, as the master or a submaster had lost its Dask worker."

"""A scenario made ready to run: any trial of any scheme, by number."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rackemu import limits
from rackemu.arrays import Floats
from rackemu.cluster.keys import MEASURED
from rackemu.codes.decoder import product_cost
from rackemu.emulator.arithmetic import Arithmetic
from rackemu.emulator.opening import Opening, is_steady
from rackemu.emulator.operands import Operands, full_operands, stand_ins
from rackemu.emulator.program import Program
from rackemu.emulator.rounds import looped
from rackemu.emulator.stopwatch import Stopwatch
from rackemu.emulator.trial import AnyTrial, Trial, no_garbage_collection
from rackemu.errors import InputError
from rackemu.network.multicast import strategy_of
from rackemu.plan import Plan
from rackemu.plan.iteration import Form, products_of
from rackemu.runs import memory, statistics
from rackemu.runs.evidence import TRIALS_FOR_INTERVAL, TRIALS_FOR_P99, Evidence, trials_to_meet
from rackemu.runs.gamma import gammas_of
from rackemu.runs.result import Gamma, SchemeResult
from rackemu.runs.uplinks import busiest_uplink_s
from rackemu.runs.verdict import bound_by, verdict
from rackemu.scenario import Scenario
from rackemu.scenario.precision import Precision
from rackemu.schemes import Scheme
from rackemu.schemes.inner import cuts_inner
from rackemu.schemes.registry import blaming
from rackemu.stragglers.conditions import Conditions, ConditionSampler
from rackemu.timeline import UPLINK_SAMPLES, Phase, Timeline

PILOT_TRIALS = 3
"""The trials with full-size arithmetic. They also meet the decodes whose times are measured."""
_MOST_TRIALS, _FEWEST_TRIALS, _WORKER_TRIALS = 1000, 100, 256_000
_BUILT = ("plans", "programs", "_full_operands", "_openings")


class Facts(NamedTuple):
    """What a scheme's result says that no trial changes."""

    workers: int
    redundancy: float
    storage: float | None
    is_coded: bool
    multicast: list[Gamma]


class Experiment:
    def __init__(
        self,
        scenario: Scenario,
        stopwatch: Stopwatch | None = None,
        samplers: Sequence[ConditionSampler] = (),
        arithmetic: str | None = None,
    ) -> None:
        """`samplers`, one for each scheme, save reading the scenario's traces again."""
        if not scenario.scheme:
            raise InputError(
                'there is no [[scheme]] to run; add one, such as kind = "uncoded", or try rackemu tune'
            )
        self.scenario, self.stopwatch = scenario, stopwatch or Stopwatch()
        self.samplers = list(samplers) or _samplers(scenario)
        self.rounds = min((sampler.rounds for sampler in self.samplers if sampler.rounds), default=None)
        self.burst = max(sampler.burst for sampler in self.samplers)
        trials = scenario.trials
        self.precision = Precision.parse(trials) if isinstance(trials, str) else None
        if isinstance(trials, str):
            trials = min(self._trials_before_stopping(), self.rounds or limits.PRECISION_TRIALS)
        self.trials = trials or max(
            sampler.rounds
            or default_trials(scenario.racks.workers, scenario.job.passes, sampler.risks.is_random)
            for sampler in self.samplers
        )
        """With a precision, the fewest."""
        self.arithmetic = arithmetic or scenario.job.arithmetic

    def __getstate__(self) -> dict[str, Any]:
        """What another process needs, with no file to read there. It builds the rest itself."""
        state = {key: value for key, value in vars(self).items() if key not in _BUILT}
        job = self.scenario.job
        if self.arithmetic == "full" and job.has_own_data:
            state["_full_operands"] = Operands(self._full_operands.a, self._full_operands.b)
        if hollow := {key: held.without_entries() for key, held in job.arrays.items()}:
            state["scenario"] = self.scenario.model_copy(update={"job": job.model_copy(update=hollow)})
        return state

    def with_schemes(self, schemes: Sequence[Scheme], arithmetic: str | None = None) -> "Experiment":
        """Other resolved schemes under the first one's stragglers, with the same timings.

        A lighter `arithmetic` keeps the times of the job's own, so measured ones must be frozen first.
        """
        scenario = self.scenario.model_copy(update={"scheme": tuple(schemes)})
        return Experiment(
            scenario, self.stopwatch, self.samplers[:1] * len(schemes), arithmetic or self.arithmetic
        )

    def on_stand_ins(self) -> "Experiment":
        """The same trials with small matrices. Measured timings must be frozen first."""
        light = Experiment(self.scenario, self.stopwatch, self.samplers, "scaled")
        light.plans = self.plans
        return light

    def on_half_the_rounds(self, half: int) -> "Experiment":
        """The first half of a replayed trace, 0, or the second, 1. Drawn stragglers are not changed."""
        samplers = [sampler.halves()[half] for sampler in self.samplers]
        return Experiment(self.scenario, self.stopwatch, samplers, self.arithmetic)

    def only(self, schemes: Sequence[int]) -> "Experiment":
        """Some of the schemes, by position, for as many trials as all of them."""
        scenario = self.scenario.model_copy(
            update={"scheme": tuple(self.scenario.scheme[at] for at in schemes)}
        )
        part = Experiment(scenario, self.stopwatch, [self.samplers[at] for at in schemes], self.arithmetic)
        part.trials, part.programs = self.trials, [self.programs[at] for at in schemes]
        part.plans = [program.plan for program in part.programs]
        if self.arithmetic == "full":
            part._full_operands = self._full_operands
        return part

    @property
    def is_measured(self) -> bool:
        return MEASURED in self.scenario.racks.speeds

    def take_timings(self, numbers: Iterable[int] = range(PILOT_TRIALS)) -> None:
        """Measures what these trials need and then freezes the stopwatch, so that all processes agree."""
        if self.is_measured and not self.stopwatch.frozen:
            if self.arithmetic == "full":
                for number, scheme in product(numbers, range(len(self.programs))):
                    self.finished(scheme, number)
                self.one_node_s()
            self.stopwatch.freeze()

    def compute_products(self) -> None:
        """All that full arithmetic keeps, ahead of the trials that would compute it as they need it."""
        for program in self.programs if self.arithmetic == "full" else ():
            assert program.arithmetic
            program.arithmetic.compute_all()

    def one_node_s(self) -> float:
        """The whole job on the fastest worker, with no network."""
        program, job, cluster = self.programs[0], self.scenario.job, self.scenario.racks
        cost = product_cost(job.rows, program.plan.job.depth, job.columns)
        fastest = cluster.speeds[: cluster.workers].argmax(0, keepdims=True)
        prepare = partial(program.prepare, program.plan.answer.block)
        return job.passes * float(program.seconds(cost, Phase.COMPUTE, fastest, prepare)[0])

    def evidence(self, scheme: int, samples_s: Floats) -> Evidence:
        """From the totals of its first trials."""
        sampler, program = self.samplers[scheme], self.programs[scheme]
        batch = statistics.batches(len(samples_s), sampler.rounds, sampler.burst)
        longest_s = program.tasks.nominal_s.max() * program.rounds
        uplink_s = self._uplinks_s[scheme] if sampler.risks.slows_uplinks else 0.0
        unseen_s, far_tail_s = (
            sampler.risks.hold_up_s(longest_s, uplink_s, len(samples_s)),
            sampler.risks.far_tail_s(longest_s, uplink_s),
        )
        if sampler.burst > 1:  # a straggler holds up one burst, which is a part of a batch
            unseen_s /= statistics.BURSTS_PER_BATCH
        return Evidence(samples_s, batch, sampler.risks, unseen_s, far_tail_s, sampler.rounds)

    @cached_property
    def plans(self) -> list[Plan]:
        return list(map(self._plan, self.scenario.scheme))

    @property
    def memory_bytes(self) -> float:
        """Roughly what a process needs to run this."""
        return memory.needed_bytes(self.plans, self.arithmetic) + memory.trial_bytes(self.plans)

    @property
    def saving_bytes(self) -> float:
        """Roughly what it needs besides, to save it."""
        return memory.saving_bytes(self.programs, self.trials)

    @property
    def can_be_animated(self) -> bool:
        return memory.can_record_side_by_side(self.programs, self.scenario.scheme)

    def refuse_if_too_big_to_save(self) -> None:
        schemes = self.scenario.scheme
        memory.refuse_if_trials_too_big(self.programs, schemes, self.trials, self.arithmetic, saves=True)

    @cached_property
    def programs(self) -> list[Program]:
        scenario, plans = self.scenario, self.plans
        products = scenario.job.passes // (scenario.job.iterations or 1)
        memory.refuse_if_too_big(plans * products, self.arithmetic)
        programs = [self._program(scheme, plan) for scheme, plan in zip(scenario.scheme, plans)]
        memory.refuse_if_trials_too_big(programs, scenario.scheme, self.trials, self.arithmetic)
        return programs

    def trial(self, scheme: int, number: int, record: bool = False) -> AnyTrial:
        """Not yet started. The same numbers give the same trial, recorded or not."""
        program, conditions = self.programs[scheme], self.samplers[scheme].conditions(number)
        with blaming(self.scenario.scheme[scheme]):
            opening = None if record else self._opening(scheme, number, conditions)
            return Trial(program, conditions, self.scenario.scheme[scheme].name, number, record, opening)

    def finished(self, scheme: int, number: int) -> AnyTrial:
        with no_garbage_collection():  # so that all of the trial is young, and goes in the next collection
            trial = self.trial(scheme, number)
            with blaming(self.scenario.scheme[scheme]):
                trial.run()
        return trial

    def timeline(self, scheme: int, number: int, total_s: float | None = None) -> Timeline:
        """Runs a trial again with a recorder. Its length, which spaces the samples, is found if not given."""
        self._require_unchanged_arrays()
        self._refuse_if_too_big_to_record(scheme)
        if total_s is None:
            total_s = self._recorded(scheme, number, []).end_s
        sampled_s = [total_s * sample / UPLINK_SAMPLES for sample in range(1, UPLINK_SAMPLES)]
        return self._recorded(scheme, number, sampled_s)

    def facts(self, scheme: int) -> Facts:
        program = self.programs[scheme]
        plan = program.plan
        is_coded = self.scenario.scheme[scheme].is_code and plan.redundancy > 1
        storage = sum(
            one.wiring.storage.ratio() for one in (program.loop.rounds if program.loop else [program])
        )
        return Facts(plan.workers, plan.redundancy, storage, is_coded, gammas_of(program))

    def notes_on(self, scheme: int, phases_s: Mapping[str, float | None]) -> Iterator[str]:
        keys, program = self.scenario.scheme[scheme], self.programs[scheme]
        yield from (*program.plan.notes, *bound_by(phases_s))
        if program.loop and program.loop.form is Form.TWO_PRODUCTS:
            yield "each iteration takes two rounds of tasks, one for A x and one for A^T times the residual"
        if own := [key for key in ("multicast", "stragglers") if getattr(keys, key) is not None]:
            yield f"uses its own {' and '.join(own)} setting in place of the scenario's"
        if not program.arithmetic and program.plan.needs_arithmetic:
            yield (
                'with arithmetic = "none" this time may be too low. The first results that can be decoded '
                'may give too inaccurate an answer, and arithmetic = "scaled" counts the wait for more'
            )

    def notes(self, schemes: Sequence[SchemeResult]) -> Iterator[str]:
        yield from dict.fromkeys(note for sampler in self.samplers for note in sampler.notes)
        if self.rounds and schemes[0].trials > self.rounds:
            yield (
                f"There are more trials than the trace's {self.rounds} rounds, so the rounds repeat. "
                "The 95% intervals count each round once."
            )
        if self.arithmetic == "full" and schemes[0].trials > PILOT_TRIALS:
            yield (
                f"To save computing, trials after the first {PILOT_TRIALS} may multiply small stand-in "
                "matrices. They are still timed at the real sizes."
            )
        if self.scenario.job.arithmetic == "none":
            yield 'No answer was computed or checked, because arithmetic = "none".'
        if min(schemes, key=lambda scheme: scheme.rank).is_coded and not any(
            scheme.adapts and not scheme.is_code for scheme in self.scenario.scheme
        ):
            yield (
                "The codes were not compared with a scheduler that moves work off slow workers. "
                'For a fair test, add a scheme with kind = "dynamic" (work stealing).'
            )
        inner = [scheme for scheme, plan in zip(schemes, self.plans) if cuts_inner(plan)]
        best = min(schemes, key=lambda scheme: scheme.rank)
        if _leads_without_a_rival(best, inner):
            yield (
                f"{best.name} cuts the inner dimension and no uncoded scheme here does, so its lead may come "
                "from that cut and not from coding. For a fair test, set inner_parts on an uncoded scheme."
            )
        one_round = [scheme for scheme, keys in zip(schemes, self.scenario.scheme) if keys.sums_gradients]
        if _leads_without_a_rival(best, one_round) and not all(scheme.is_coded for scheme in schemes):
            yield (
                f"{best.name} needs one round for an iteration and the uncoded schemes here need two, so its "
                "lead may not come from coding. For a fair test, set rounds = 1 on them."
            )

    def verdict(self, schemes: Sequence[SchemeResult], evidence: Sequence[Evidence]) -> str:
        return verdict(schemes, evidence)

    def _refuse_if_too_big_to_record(self, scheme: int) -> None:
        memory.refuse_if_recording_too_big(self.programs[scheme])

    def _recorded(self, scheme: int, number: int, sampled_s: Sequence[float]) -> Timeline:
        with no_garbage_collection():
            trial = self.trial(scheme, number, record=True)
            for time_s in sampled_s:
                trial.advance(time_s)
            trial.run()
            timeline = trial.timeline()
            del trial
            gc.collect(1)  # its parts refer to each other, and a save records many trials in a row
        return timeline

    def _require_unchanged_arrays(self) -> None:
        """Products of an array that is used in place would no longer agree with those that are kept."""
        for key, held in self.scenario.job.arrays.items() if self.arithmetic == "full" else ():
            if np.may_share_memory(held.array, getattr(self._full_operands, key)) and held.has_changed:
                raise InputError(
                    f"the array job.{key} has changed since it was given, so its trials cannot be drawn or "
                    "saved; give it to a new run"
                )

    def _trials_before_stopping(self) -> int:
        """Fewer may not have met the rare trial yet, and would look precise."""
        rarest = min(sampler.risks.rarest_share for sampler in self.samplers)
        return min(max(TRIALS_FOR_P99, trials_to_meet(rarest)) * self.burst, limits.PRECISION_TRIALS)

    def _opening(self, scheme: int, number: int, conditions: Conditions) -> Opening | None:
        """Not for the first trial, as one alone would not repay it."""
        if not number or not is_steady(conditions) or self.scenario.job.iterations:
            return None
        if scheme not in self._openings:
            self._openings[scheme] = Opening(self.programs[scheme], conditions)
        return self._openings[scheme]

    @cached_property
    def _openings(self) -> dict[int, Opening]:
        return {}

    @cached_property
    def _uplinks_s(self) -> list[float]:
        return list(map(busiest_uplink_s, self.programs, (scheme.adapts for scheme in self.scenario.scheme)))

    def _plan(self, scheme: Scheme, product: int = 0) -> Plan:
        job = products_of(self.scenario.job, scheme.sums_gradients)[product]
        plan = Plan(job, self.scenario.racks, scheme.sums_gradients)
        with blaming(scheme):
            scheme.build(plan)
            if not plan.posts or plan.answer.check != (plan.a, plan.b):
                raise InputError("its plan must end with a collector of the answer, such as plan.gather")
        return plan

    def _program(self, scheme: Scheme, plan: Plan) -> Program:
        job, multicast = self.scenario.job, strategy_of(scheme.multicast or self.scenario.cluster.multicast)
        full = self._full_operands if self.arithmetic == "full" else None

        def program(plan: Plan, operands: Operands | None) -> Program:
            if self.arithmetic == "scaled":
                operands = stand_ins(plan, self.scenario.seed)
            with blaming(scheme):
                return Program(
                    plan, multicast, Arithmetic(plan, operands) if operands else None, self.stopwatch
                )

        if not job.iterations:
            return program(plan, full)
        form = Form.of(job, scheme.sums_gradients)
        plans = [plan, *(self._plan(scheme, product) for product in range(1, len(form.jobs(job))))]
        return looped(job, form, plans, full, program)

    @cached_property
    def _full_operands(self) -> Operands:
        return full_operands(self.scenario.job, self.scenario.seed)


def default_trials(workers: int, passes: int = 1, is_random: bool = True) -> int:
    """Fewer with many workers or iterations, where a trial costs more and meets more stragglers."""
    fewest = _FEWEST_TRIALS if passes == 1 else TRIALS_FOR_INTERVAL
    return min(max(_WORKER_TRIALS // (workers * passes), fewest), _MOST_TRIALS) if is_random else fewest


def _leads_without_a_rival(best: SchemeResult, advantaged: Sequence[SchemeResult]) -> bool:
    """Whether the best scheme has an advantage that needs no code, and that only codes were given."""
    is_advantaged = any(scheme is best for scheme in advantaged)
    return bool(best.completed) and is_advantaged and all(scheme.is_coded for scheme in advantaged)


def _samplers(scenario: Scenario) -> list[ConditionSampler]:
    """Schemes with the same table of stragglers share one."""
    tables = list(map(scenario.stragglers_of, scenario.scheme))
    made = {
        key: ConditionSampler(table, scenario.fault, scenario.racks, scenario.seed)
        for key, table in {id(table): table for table in tables}.items()
    }
    return [made[id(table)] for table in tables]

"""Refusing a job that cannot fit, before anything is allocated."""

from collections.abc import Sequence
from importlib import import_module

from rackemu.codes.decoder import ENTRY_BYTES
from rackemu.emulator.arithmetic import kept_bytes
from rackemu.emulator.program import Program
from rackemu.errors import InputError
from rackemu.machine import available_bytes
from rackemu.plan import Plan
from rackemu.runs.picks import PICKS
from rackemu.schemes import Scheme
from rackemu.timeline import UPLINK_SAMPLES, Phase
from rackemu.units import show_bytes

_STAND_IN_BLOCK_BYTES = 1000
_ALWAYS_FITS = 50e6
_BYTES_PER_READ, _FEWEST_BYTES_PER_READ = 3000, 550
_FEWEST_BYTES_PER_TASK = 2000
_BYTES_PER_DELIVERY, _BYTES_PER_WORKER, _BYTES_PER_TASK, _BYTES_PER_MOVABLE_TASK = 1100, 200, 200, 2200
_KEPT_SHARE = 0.25
"""Of a trial's memory, what a scheme keeps from one trial to the next."""
_BYTES_PER_SPAN, _BYTES_PER_UPLINK_SAMPLE = 100, 16
_RECORDING_FACTOR = 3
"""A timeline takes this many times its final size while it is recorded."""
_SAVING_MARGIN = 1.5
"""The estimates can be a third too low, and a save that dies loses all the trials before it."""


def needed_bytes(plans: Sequence[Plan], arithmetic: str) -> float:
    """An upper estimate of the memory that the arithmetic takes."""
    job = plans[0].job
    if arithmetic == "none":
        return 0.0
    if arithmetic == "scaled":
        return sum(plan.code_bytes + _STAND_IN_BLOCK_BYTES * plan.first_blocks[-1] for plan in plans)
    operands = ENTRY_BYTES * (job.rows + job.columns) * job.depth
    # A decode holds its stacked results, what it solves for, the answer, and numpy's product to compare with.
    decoding = max(
        5 * len(plan.answer.results) * plan.step_of(plan.answer.results[0])[0].size_bytes for plan in plans
    )
    return 2.0 * operands + sum(map(kept_bytes, plans)) + decoding


def trial_bytes(plans: Sequence[Plan]) -> float:
    """A rough estimate of what one trial takes, apart from arithmetic."""
    return _BYTES_PER_READ * max(plan.reads for plan in plans)


def refuse_if_too_big(plans: Sequence[Plan], arithmetic: str) -> None:
    tasks = max(sum(len(step.nodes) for step in plan.steps if step.phase is Phase.COMPUTE) for plan in plans)
    least = max(_FEWEST_BYTES_PER_READ * max(plan.reads for plan in plans), _FEWEST_BYTES_PER_TASK * tasks)
    if least > _ALWAYS_FITS and least > (available := available_bytes()):
        raise InputError(
            f"a trial on {plans[0].cluster.workers:,} workers needs {show_bytes(least)} of memory or more, "
            f"and {show_bytes(available)} is free"
        )
    needed = needed_bytes(plans, arithmetic)
    if needed > _ALWAYS_FITS and needed > (available := available_bytes()):
        remedy = (
            '"scaled", which keeps these times but computes on small stand-in matrices'
            if arithmetic == "full" and needed_bytes(plans, "scaled") < available
            else '"none", which only keeps time'
        )
        raise InputError(
            f"{arithmetic} arithmetic needs about {show_bytes(needed)} of memory, "
            f"and {show_bytes(available)} is free; set job.arithmetic = {remedy}"
        )


def refuse_if_trials_too_big(
    programs: Sequence[Program], schemes: Sequence[Scheme], trials: int, arithmetic: str, saves: bool = False
) -> None:
    """A closer look than `refuse_if_too_big`, now that the transfers are known."""
    each = list(map(_running_bytes, programs, schemes))
    needed = max(each) + (_KEPT_SHARE * sum(each) if trials > 1 else 0.0)
    if saves:
        needed = _SAVING_MARGIN * (needed + saving_bytes(programs, trials))
    if needed <= _ALWAYS_FITS:
        return
    if trials > 1:  # the intervals need it after the trials, when there might be no room left to load it
        import_module("scipy.special")
    needed += needed_bytes([program.plan for program in programs], arithmetic)
    if needed > (available := available_bytes()):
        work = "saving a run" if saves else "a run"
        remedy = (
            "leave out --save, or make the run smaller" if saves else "try fewer workers, tasks or schemes"
        )
        raise InputError(
            f"{work} on {programs[0].cluster.workers:,} workers needs about {show_bytes(needed)} of memory, "
            f"and {show_bytes(available)} is free; {remedy}"
        )


def saving_bytes(programs: Sequence[Program], trials: int) -> float:
    """Beyond the run itself: the timelines that a save holds, while it records the last of them."""
    each = list(map(_timeline_bytes, programs))
    return min(len(PICKS), trials) * sum(each) + (_RECORDING_FACTOR - 1) * max(each)


def refuse_if_recording_too_big(program: Program) -> None:
    needed = _RECORDING_FACTOR * _timeline_bytes(program)
    if needed > _ALWAYS_FITS and needed > (available := available_bytes()):
        raise InputError(
            f"recording a trial's timeline needs about {show_bytes(needed)} of memory, "
            f"and {show_bytes(available)} is free; try fewer workers, tasks or iterations"
        )


def can_record_side_by_side(programs: Sequence[Program], schemes: Sequence[Scheme]) -> bool:
    """The animation holds a recorded trial of every scheme at once."""
    needed = sum(map(_running_bytes, programs, schemes))
    needed += _RECORDING_FACTOR * sum(map(_timeline_bytes, programs))
    return needed <= _ALWAYS_FITS or needed <= available_bytes()


def _running_bytes(program: Program, scheme: Scheme) -> float:
    return (
        (_BYTES_PER_MOVABLE_TASK if scheme.adapts else _BYTES_PER_TASK) * len(program.tasks.workers)
        + _BYTES_PER_DELIVERY * len(program.wiring.host)
        + _BYTES_PER_WORKER * program.cluster.workers
    )


def _timeline_bytes(program: Program) -> float:
    spans = program.rounds * (len(program.tasks.workers) + len(program.wiring.host))
    return _BYTES_PER_SPAN * spans + _BYTES_PER_UPLINK_SAMPLE * UPLINK_SAMPLES * program.cluster.racks

"""A run's outcome in words."""

from collections.abc import Mapping, Sequence

import numpy as np

from rackemu.names import counted
from rackemu.runs.evidence import Evidence
from rackemu.runs.result import SchemeResult
from rackemu.units import show_time

WORTH_A_CODE = 1.01
"""A smaller speed-up is no reason to code: it is within what the rounding of a split can give."""
_SAME = 1.0005
"""A smaller speed-up would print as 1.000x."""
_SLIVER = 0.2
_TOO_CLOSE, _TIED = "is within the noise of", "no other scheme is faster"


def verdict(schemes: Sequence[SchemeResult], evidence: Sequence[Evidence]) -> str:
    order = sorted(range(len(schemes)), key=lambda index: schemes[index].rank)
    best = schemes[order[0]]
    if best.total_s.mean is None:
        return "No trial completed."
    mean = show_time(best.total_s.mean) + (" on average" if best.completed > 1 else "")
    if best.completed < best.trials:
        mean += f" in the {best.completed} of {best.trials} trials that it completed"
    if len(schemes) == 1:
        return f"{best.name} takes {mean}."
    close = [scheme.name for scheme in _within_noise_of_best(schemes, evidence)]
    trials = counted(best.trials, "trial")
    if (independent := evidence[order[0]].independent) < best.trials:
        trials += f", which amount to only {counted(independent, 'independent sample')}"
    doubt = f" The gap to {listed(close, 'or')} {_TOO_CLOSE} {trials}." if close else ""
    ranked = [schemes[index] for index in order]
    if best.is_coded:  # a code is judged against the best that was done without one
        rival = next((scheme for scheme in ranked if not scheme.is_coded), None)
    else:
        rival = None
        doubt += _on_the_best_code(best, next((scheme for scheme in ranked if scheme.is_coded), None), close)
    if any(one.doubt and one.doubt.is_unmet_fault for one in evidence):
        doubt += " These trials are too few to be sure of meeting the rarest fault, which could change this."
    rival = rival or (schemes[0] if order[0] else ranked[1])
    name = rival.name
    if best.is_coded and not rival.is_coded and sum(not scheme.is_coded for scheme in schemes) > 1:
        name += ", the best scheme without a code"
    if rival.completed < best.completed or rival.total_s.mean is None:
        done = f"{rival.completed} of {rival.trials} trials"
        return f"{best.name} is best: it takes {mean}, while {rival.name} completed {done}.{doubt}"
    if rival.total_s.mean <= _SAME * best.total_s.mean:
        return f"{best.name} takes {mean}, and {_TIED}."
    ratio = rival.total_s.mean / best.total_s.mean if best.total_s.mean else None
    margin = f"{times(ratio)} as fast as" if ratio else "ahead of"
    if best.is_coded and not rival.is_coded and ratio and ratio <= WORTH_A_CODE:
        doubt += f" Coding does not help here: the code gains less than {WORTH_A_CODE - 1:.0%}."
    scope = " in this one trial" if best.trials == 1 else ""
    if best.trials > 1 and (evidence[order[0]].doubt or evidence[schemes.index(rival)].doubt):
        scope, doubt = f" in these {best.trials:,} trials", _by_trial(best, rival) + doubt
    lead = f"{best.name} is fastest{scope}: it takes {mean}, which is {margin} {name}."
    return f"{lead} {reason(best, rival)}{doubt}"


def _by_trial(best: SchemeResult, rival: SchemeResult) -> str:
    """What holds even where the means have no interval."""
    wins = (np.array(best.samples_s, float) < np.array(rival.samples_s, float)).sum()
    medians = [show_time(one.total_s.p50) for one in (best, rival) if one.total_s.p50 is not None]
    typically = f", with a median of {medians[0]} against {medians[1]}" if len(medians) == 2 else ""
    return f" It was ahead in {wins:,} of the trials{typically}."


def _on_the_best_code(best: SchemeResult, code: SchemeResult | None, close: Sequence[str]) -> str:
    if not code or code.name in close:
        return ""
    if code.completed < best.completed or not code.total_s.mean or not best.total_s.mean:
        standing = (
            f"completed {code.completed} of {code.trials} trials"
            if code.completed < best.completed
            else "is slower"
        )
    else:
        standing = f"takes {times(code.total_s.mean / best.total_s.mean)} as long"
    later = f" It would pay off after {counted(code.repaid_after, 'iteration')}." if code.repaid_after else ""
    return f" Coding does not help here: the best code, {code.name}, {standing}.{later}"


def is_too_close_to_call(schemes: Sequence[SchemeResult], evidence: Sequence[Evidence]) -> bool:
    """Whether another scheme may be as good as the best."""
    best, *others = sorted(schemes, key=lambda scheme: scheme.rank)
    if best.total_s.mean is None or not others:
        return False
    is_tied = others[0].rank <= (best.rank[0], _SAME * best.total_s.mean)
    return is_tied or bool(_within_noise_of_best(schemes, evidence))


def _within_noise_of_best(
    schemes: Sequence[SchemeResult], evidence: Sequence[Evidence]
) -> list[SchemeResult]:
    (best, of_best), *others = sorted(zip(schemes, evidence), key=lambda pair: pair[0].rank)
    return [
        scheme
        for scheme, of_scheme in others
        if scheme.rank == best.rank
        or (scheme.completed == best.completed and best.trials > 1 and not of_best.is_ahead_of(of_scheme))
    ]


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3f}x" if 1 < ratio < 1.01 else f"{ratio:.3g}x"


def listed(names: Sequence[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def reason(winner: SchemeResult, loser: SchemeResult) -> str:
    """The parts of the critical path that differ most."""
    saved_s = {
        part: seconds - _parts_s(winner.phases_s)[part] for part, seconds in _parts_s(loser.phases_s).items()
    }
    most, least = max(saved_s, key=saved_s.__getitem__), min(saved_s, key=saved_s.__getitem__)
    price = (
        f", but {show_time(-saved_s[least])} more {least}" if saved_s[least] < -0.02 * saved_s[most] else ""
    )
    return f"It spends {show_time(saved_s[most])} less {most}{price}."


def bound_by(phases_s: Mapping[str, float | None]) -> list[str]:
    """A note, where compute is a sliver of the total."""
    tasks_s, network_s, coding_s = _parts_s(phases_s).values()
    total_s = tasks_s + network_s + coding_s
    if tasks_s >= _SLIVER * total_s:
        return []
    culprit = "the network" if network_s >= coding_s else "encoding and decoding"
    return [f"the job is bound by {culprit}, as tasks take under {_SLIVER:.0%} of the total time"]


def _parts_s(phases_s: Mapping[str, float | None]) -> dict[str, float]:
    parts = {
        "waiting for tasks": ["compute"],
        "on the network": ["distribute", "collect"],
        "encoding and decoding": ["encode", "decode"],
    }
    return {part: sum(phases_s[phase] or 0.0 for phase in phases) for part, phases in parts.items()}

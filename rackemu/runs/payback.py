"""After how many iterations a code has made up for its slower start."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rackemu.runs.result import SchemeResult
from rackemu.runs.verdict import WORTH_A_CODE


def with_payback(schemes: Sequence[SchemeResult]) -> list[SchemeResult]:
    return [
        replace(scheme, repaid_after=_repaid_after(scheme, rivals_of(scheme, schemes))) for scheme in schemes
    ]


def rivals_of(code: SchemeResult, schemes: Sequence[SchemeResult]) -> list[SchemeResult]:
    """Those without a code that finish as often. Only a code with several iterations has any."""
    if not code.is_coded or code.iteration_s is None:
        return []
    return [one for one in schemes if not one.is_coded and one.completed >= code.completed]


def _repaid_after(code: SchemeResult, rivals: Sequence[SchemeResult]) -> int | None:
    """Each scheme is taken to go on at its mean pace."""
    counts = []
    for rival in rivals:
        own_s, rival_s = code.iteration_s or 0.0, rival.iteration_s or 0.0
        if rival_s <= WORTH_A_CODE * own_s:
            return None
        behind_s = (code.first_iteration_s or 0.0) - (rival.first_iteration_s or 0.0)
        counts.append(1 + max(math.ceil(round(behind_s / (rival_s - own_s), 9)), 0))
    return max(counts, default=None)

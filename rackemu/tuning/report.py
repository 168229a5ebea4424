"""What tuning found. The fields are those of `tune --json`."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from rackemu.runs.result import Result, SchemeResult, Speedup
from rackemu.runs.verdict import WORTH_A_CODE, listed, reason, times
from rackemu.scenario import Scenario, save_scenario, scenario_toml
from rackemu.scenario.paths import shareable
from rackemu.schemes.registry import BASELINES
from rackemu.tuning.constraints import Constraints
from rackemu.units import show_time

_HEADING = "# The scheme that rackemu tune picked."
LEVEL = 1.001
"""A speed-up up to this is none."""


@dataclass(frozen=True)
class Finalist:
    keys: dict[str, Any]
    """Its `[[scheme]]` table."""
    is_coded: bool
    extra_work: float
    barred: str | None
    """Which demand it does not meet."""
    over: dict[str, Speedup | None]
    """Its speed-up in the objective over each of `BASELINES`, with a paired interval."""
    notable_keys: dict[str, Any]
    """Those of `keys` that do not go without saying."""


@dataclass(frozen=True)
class Candidate:
    keys: dict[str, Any]
    trials: int
    completed: int
    objective_s: float | None
    """On the search's trials. Figures from different numbers of trials are not paired."""


@dataclass(frozen=True)
class Tuning:
    result: Result
    """The finalists on fresh stragglers, best first."""
    finalists: list[Finalist]
    """In the same order."""
    scenario: Scenario
    """The user's, with the winner as its only scheme."""
    constraints: Constraints
    coding_helps: bool | None
    """None if the trials cannot tell."""
    candidates: list[Candidate]
    """All that ran in the search and meet the constraints."""

    @property
    def best(self) -> SchemeResult:
        return self.result.schemes[0]

    @property
    def verdict(self) -> str:
        return self.result.verdict

    def to_json(self) -> dict[str, Any]:
        document = self.result.to_json()
        for scheme, finalist in zip(document["schemes"], self.finalists):
            scheme |= asdict(finalist) | {"keys": shareable(finalist.keys)}
            del scheme["notable_keys"]
        search = {"candidates": len(self.candidates), "trials": sum(c.trials for c in self.candidates)}
        return document | asdict(self.constraints) | {"coding_helps": self.coding_helps, "search": search}

    def save_scenario(self, path: str | PathLike[str]) -> None:
        save_scenario(self.scenario, Path(path), _HEADING)

    def scenario_text(self, folder: Path) -> str:
        """For a file in this folder."""
        return f"{_HEADING}\n{scenario_toml(self.scenario, folder)}"


def objective_of(scheme: SchemeResult, objective: str) -> float | None:
    return scheme.total_s.p99 if objective == "p99" else scheme.total_s.mean


def recommendation(schemes: Sequence[SchemeResult], finalist: Finalist, objective: str) -> str:
    """Of the first scheme, with its reason."""
    best, by_name = schemes[0], {scheme.name: scheme for scheme in schemes}
    if not best.completed:
        return "No candidate completed a trial."
    text = f"Use {best.name}."
    if (time_s := objective_of(best, objective)) is not None:
        text += f" Its {objective} time is {show_time(time_s)}."
    elif best.completed == best.trials:
        text += f" It was judged by its slowest trials, as {best.trials:,} are too few for a {objective}."
    if best.completed < best.trials:
        text += f" However, it completed only {best.completed} of {best.trials} trials."
    margins = []
    for name, speedup in finalist.over.items():
        if (rival := by_name[name]).completed < best.completed:
            done = f"{rival.completed} of {rival.trials} trials"
            margins.append(f"more reliable than {name} (which completed {done})")
        elif speedup and rival is not best:
            margin = "level with" if _is_level(speedup.ratio) else f"{times(speedup.ratio)} as fast as"
            margins.append(f"{margin} {name}")
    if margins:
        text += f" It is {listed(margins, 'and')}."
    plainest = by_name[BASELINES[0]]
    if plainest.completed and (best.total_s.mean or 0.0) < 0.995 * (plainest.total_s.mean or 0.0):
        # The speed-ups may be corrected for luck, but the phases are those of the trials as they ran.
        scope = "In these trials" if objective == "mean" else "On average in these trials"
        text += f" {scope}, compared with {plainest.name}, it{reason(best, plainest).removeprefix('It')}"
    return text


def on_coding(
    coded: SchemeResult | None, plain: SchemeResult | None, gain: Speedup | None
) -> tuple[bool | None, str]:
    """Whether coding helps, from the best finalist with it, the best without, and the first's speed-up."""
    if not coded or not coded.completed:
        return False, "Coding does not help here: no code both meets the constraints and completes a trial."
    if not plain:
        return True, "Coding helps: no scheme without a code meets the constraints."
    if coded.completed != plain.completed:
        helps = coded.completed > plain.completed
        counts = (
            f"{coded.name} completed {coded.completed} trials, against {plain.completed} for {plain.name}"
        )
        return helps, f"Coding {'helps' if helps else 'does not help here'}: {counts}."
    ratio = gain.ratio if gain else 1.0
    low, high = (gain and gain.ci95) or ((1.0, 1.0) if _is_level(ratio) else (0.0, math.inf))
    if low > LEVEL and ratio > WORTH_A_CODE:
        rival = f"{plain.name}, the best scheme without a code"
        return True, f"Coding helps: the best code is {times(ratio)} as fast as {rival}."
    if _is_level(ratio):
        standing = "is no faster than"
    else:
        standing = f"is {times(ratio)} as fast as" if ratio > 1 else f"takes {times(1 / ratio)} as long as"
    comparison = f"the best code, {coded.name}, {standing} {plain.name}"
    if high > WORTH_A_CODE:
        return None, f"It is not clear whether coding helps: {comparison}, but more trials could change that."
    return False, f"Coding does not help here: {comparison}."


def _is_level(ratio: float) -> bool:
    return 1 / LEVEL <= ratio <= LEVEL

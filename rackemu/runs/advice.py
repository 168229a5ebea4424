"""Which remedy to advise for recorded stragglers, and in what words."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from rackemu.runs.verdict import listed
from rackemu.units import show_time

WORTH_A_CHANGE = 0.1
"""Of the time. One recording cannot vouch for a smaller saving."""
_MOST_OF_THE_GAIN = 0.5
LINEAR = "A code works only if the job is linear, as a matrix product is."
NO_SIZES = (
    "The trace has no task sizes, so a slow task may just have had more data. Any saving is an upper limit."
)

CAUSE_NAMES = {
    "skew": "data skew",
    "warm_up": "warm-up",
    "slow_hosts": "slow hosts",
    "retries": "failed attempts",
    "noise": "stray slow tasks",
}
REMEDY_NAMES = {
    "repartition": "even partitions",
    "warm_up": "warm executors",
    "avoid_hosts": "healthy hosts only",
    "speculate": "speculation",
    "smaller_tasks": "smaller tasks",
    "code": "a code",
}
_ADVICE_OF_KIND = {"speculative": "speculate", "replication": "speculate", "dynamic": "smaller_tasks"}
_CURES = {"skew": "repartition", "warm_up": "warm_up", "slow_hosts": "avoid_hosts"}


class Option(NamedTuple):
    """A scheme's table, and how it did."""

    keys: Mapping[str, Any]
    mean_s: float
    is_coded: bool

    @property
    def advice(self) -> str:
        kind = self.keys["kind"]
        return (
            "code" if self.is_coded else _ADVICE_OF_KIND.get(kind, kind if kind in REMEDY_NAMES else "none")
        )


def advised(options: list[Option], recorded_s: float, causes_s: Mapping[str, float]) -> Option | None:
    """The cure for the main cause; else a code, if it is clearly ahead; else the simplest remedy.

    Only those count that save at least half as much as the best.
    """
    worthwhile = [
        option
        for option in options
        if option.advice != "none" and option.mean_s < (1 - WORTH_A_CHANGE) * recorded_s
    ]
    if not worthwhile:
        return None
    fastest = min(worthwhile, key=_mean_s)
    enough_s = recorded_s - _MOST_OF_THE_GAIN * (recorded_s - fastest.mean_s)
    good = sorted((option for option in worthwhile if option.mean_s <= enough_s), key=_mean_s)
    cure = _CURES.get(max(causes_s, key=causes_s.__getitem__))
    plain_s = min((option.mean_s for option in options if not option.is_coded), default=recorded_s)
    code = "code" if fastest.mean_s < plain_s - WORTH_A_CHANGE * recorded_s else None
    for advice in (cure, code, *list(REMEDY_NAMES)[:-1]):
        if found := next((option for option in good if option.advice == advice), None):
            return found
    return None


def held_up_by(causes_s: Mapping[str, float], recorded_s: float) -> str:
    notable = sorted(
        (cause for cause, seconds in causes_s.items() if seconds > WORTH_A_CHANGE / 2 * recorded_s),
        key=lambda cause: -causes_s[cause],
    )
    if not notable:
        return f"No kind of straggler cost it more than {WORTH_A_CHANGE / 2:.0%} of its time."
    costs = [f"{CAUSE_NAMES[cause]} ({show_time(causes_s[cause])})" for cause in notable]
    return f"It was held up by {listed(costs, 'and')}."


def saving(option: Option, recorded_s: float) -> str:
    saved_s = recorded_s - option.mean_s
    return f"{show_time(saved_s)} ({saved_s / recorded_s:.0%})"


def on_the_rest(options: list[Option], choice: Option | None, recorded_s: float) -> list[str]:
    """Sentences on what would be faster still, and on coding."""
    plain = min((option for option in options if not option.is_coded), key=_mean_s, default=None)
    code = min((option for option in options if option.is_coded), key=_mean_s, default=None)
    rival = REMEDY_NAMES.get(plain.advice, "no change") if plain else "no change"
    rival_s = plain.mean_s if plain else recorded_s
    if choice and choice.is_coded:
        return [LINEAR, f"The best choice without a code is {rival}, which takes {show_time(rival_s)}."]
    sentences = []
    if choice and plain and plain.mean_s < choice.mean_s - WORTH_A_CHANGE / 2 * recorded_s:
        sentences.append(f"You would save more with {rival}: {saving(plain, recorded_s)}.")
    if code and code.mean_s < (1 - WORTH_A_CHANGE) * rival_s:
        sentences.append(f"A code would save {saving(code, recorded_s)}. {LINEAR}")
    elif code and code.mean_s < 0.99 * rival_s:
        gain = f"a code takes only {1 - code.mean_s / rival_s:.0%} less time than {rival}"
        sentences.append(f"Coding does not help enough here: {gain}.")
    elif code and code.mean_s < (1 - WORTH_A_CHANGE) * recorded_s:
        sentences.append(f"Coding does not help here: a code does no better than {rival}.")
    elif code:
        sentences.append("Coding does not help here.")
    return sentences


def _mean_s(option: Option) -> float:
    return option.mean_s

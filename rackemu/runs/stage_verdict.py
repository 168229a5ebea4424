"""A stage's outcome in words: what to do, and what held it up."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from rackemu.runs.advice import NO_SIZES, WORTH_A_CHANGE, Option, held_up_by, on_the_rest, saving
from rackemu.runs.verdict import listed
from rackemu.stages.remedies import EAGER
from rackemu.units import TIME, show_time

if TYPE_CHECKING:
    from rackemu.stages.recorded import Recording

_NAMED_HOSTS = 3
_EXPLAINED = 0.5


def stage_verdict(
    recording: "Recording",
    options: list[Option],
    choice: Option | None,
    recorded_s: float,
    causes_s: Mapping[str, float],
) -> str:
    if choice:
        sentences = [f"{_action(choice, recording)}, to save {saving(choice, recorded_s)}."]
    else:
        sentences = [f"No remedy would save more than {WORTH_A_CHANGE:.0%} of the time."]
    sentences += [f"Unchanged, the stage takes {show_time(recorded_s)}.", held_up_by(causes_s, recorded_s)]
    if (wait_s := recording.stage.input_ready_s) > WORTH_A_CHANGE * recorded_s:
        sentences.append(f"For its first {show_time(wait_s)}, the stage waited for the map tasks to finish.")
    if (late_s := recording.stage.tasks.released_s[-1]) > WORTH_A_CHANGE * recorded_s:
        sentences.append(
            f"Some tasks were not launched until {show_time(late_s)} into the stage, though slots were idle."
        )
    if not choice and recording.is_one_wave and not causes_s["warm_up"]:
        sentences.append("Each slot ran only one task, so warm-up cannot be told apart from real work.")
    if causes_s["slow_hosts"] > WORTH_A_CHANGE / 2 * recorded_s and (
        not choice or choice.advice != "avoid_hosts"
    ):
        sentences.append(f"Repair or replace {_slow_hosts(recording)}.")
    if causes_s["retries"] > WORTH_A_CHANGE * recorded_s:
        sentences.append("Find out why its attempts failed.")
    sentences += on_the_rest(options, choice, recorded_s)
    return " ".join(
        [*sentences, *_doubts(recording, bool(choice), causes_s["noise"] > WORTH_A_CHANGE / 2 * recorded_s)]
    )


def spark_settings(keys: Mapping[str, Any]) -> list[str]:
    """For a scheme that speculates, to paste after spark-submit."""
    if keys["kind"] == "speculative":
        milliseconds = f"{1000 * TIME.parse(keys['min_runtime']):.0f}ms"
        rule = {
            "quantile": keys["quantile"],
            "multiplier": keys["multiplier"],
            "minTaskRuntime": milliseconds,
        }
    elif keys.get("speculate"):
        rule = {"quantile": EAGER.quantile, "multiplier": EAGER.multiplier}
    else:
        return []
    return [
        "--conf spark.speculation=true",
        *(f"--conf spark.speculation.{key}={value}" for key, value in rule.items()),
    ]


def _action(option: Option, recording: "Recording") -> str:
    keys, tasks = option.keys, recording.stage.needed
    if option.advice == "smaller_tasks":
        speculation = " and turn on speculation" if keys["speculate"] else ""
        return f"Cut the {tasks:,} tasks into {tasks * keys['pieces']:,} smaller ones{speculation}"
    if keys.get("replaced"):
        return f"Move the tasks from {_slow_hosts(recording)} to as many healthy hosts"
    if option.advice == "code":
        return f"Use an MDS code that needs any {keys.get('k', tasks):,} of {tasks + keys['spare']:,} tasks"
    return {
        "repartition": "Repartition the data so that all tasks are the same size",
        "warm_up": "Use executors that have already run this stage's program",
        "avoid_hosts": f"Avoid {_slow_hosts(recording)}",
        "speculate": "Speculate more eagerly" if recording.stage.speculation else "Turn on speculation",
    }[option.advice]


def _slow_hosts(recording: "Recording") -> str:
    hosts = [f"{host} ({factor:.2g}x as slow)" for host, factor in recording.slow_hosts.items()]
    more = (
        [f"{len(hosts) - _NAMED_HOSTS:,} more hosts"]
        if len(hosts) > _NAMED_HOSTS + 1
        else hosts[_NAMED_HOSTS:]
    )
    return listed([*hosts[:_NAMED_HOSTS], *more], "and") if hosts else "the slow hosts"


def _doubts(recording: "Recording", has_advice: bool, has_noise: bool) -> Iterator[str]:
    if has_noise and recording.gc_share > _EXPLAINED:
        yield "Garbage collection explains most of the extra time of the stray slow tasks."
    elif (has_advice or has_noise) and not recording.has_sizes and recording.proven_share <= _EXPLAINED:
        yield NO_SIZES

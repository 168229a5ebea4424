"""What a replay found. The fields of `Findings` are those of `replay` in `--json`."""

from dataclasses import asdict, dataclass, field, replace
from typing import Protocol

import polars as pl

from rackemu.names import counted
from rackemu.runs.advice import Option
from rackemu.runs.experiment import Experiment
from rackemu.runs.result import Result
from rackemu.traces.model import END_S, FAILED, SUCCEEDED
from rackemu.traces.selection import Selection

SPAN_S = END_S.filter(SUCCEEDED).max() - pl.col("start_s").min()


@dataclass(frozen=True)
class Observed:
    """What really happened. For several groups, the mean of theirs."""

    title: str
    tasks: float
    slots: int
    slowest_task_s: float
    span_s: float | None
    """From the first start to the last end, where the trace has one clock."""

    @property
    def size(self) -> str:
        return f"{counted(round(self.tasks), 'task')} on {counted(self.slots, 'slot')}"


@dataclass(frozen=True)
class Candidate:
    """Another stage of the trace."""

    group: str
    emulated_s: float
    saves_s: float
    """Without any of the causes."""
    cause: str


@dataclass(frozen=True)
class Findings:
    summary: str
    """How long it took, and how long the replay takes."""
    assumptions: list[str]
    observed: Observed
    emulated_s: float | None
    causes_s: dict[str, float]
    advice: str
    advised_scheme: str | None
    no_stragglers_s: float
    trace_notes: list[str]
    """What the reader had to assume or leave out."""
    settings: list[str] = field(default_factory=list)
    application_s: float | None = None
    other_stages: list[Candidate] = field(default_factory=list)
    unscreened_stages: list[str] = field(default_factory=list)
    """Long ones that were too large to emulate on the side."""

    def added_to(self, result: Result) -> Result:
        return replace(result, notes=[*result.notes, self.summary], extra={"replay": asdict(self)})


class Replay(Protocol):
    experiment: Experiment
    assumptions: list[str]

    def judged(self, result: Result) -> tuple[Result, Findings]:
        """From the result of running the experiment."""


def advice_fields(choice: Option | None) -> tuple[str, str | None]:
    return (choice.advice, choice.keys["name"]) if choice else ("none", None)


def observed(selection: Selection, slots: int) -> Observed:
    trace = selection.trace
    groups = selection.recorded.group_by("group", maintain_order=True).agg(
        tasks=SUCCEEDED.sum(),
        slowest_task_s=pl.col("duration_s").filter(~FAILED).max(),
        span_s=SPAN_S if trace.has_one_clock else pl.lit(None, pl.Float64),
    )
    title = selection.title.partition(", the ")[0]
    return Observed(
        title if len(groups) == 1 else f"an average {trace.group_noun} of the {len(groups):,}",
        slots=slots,
        **groups.drop("group").mean().row(0, named=True),
    )

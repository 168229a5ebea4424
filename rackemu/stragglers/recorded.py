"""Stragglers replayed from a trace: the keys of a `{ trace = ... }` source."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field, StrictBool

from rackemu.errors import InputError
from rackemu.keys import FilePath, Keys
from rackemu.stragglers.source import Period, Sampler, Streams
from rackemu.traces.hints import Hints, Outcome, Role

if TYPE_CHECKING:
    from rackemu.traces.model import Trace
    from rackemu.traces.selection import Groups, Selection

Sample = Literal["rounds", "hosts", "pooled"]
Failures = Literal["retried", "lost"]
Label = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class TraceKeys(Keys):
    trace: FilePath
    """A trace file, or a folder that holds its parts. The format is recognised from the content."""
    more: tuple[FilePath, ...] = ()
    """More files that belong to the same trace."""
    columns: dict[Role, Label] | None = None
    """Which column of a table holds what, by name or number, such as `{ duration = "exec_time" }`. An empty
    name leaves that field unread.
    """
    unit: str | None = None
    """The unit of a table's times, if its header gives none. Default: seconds."""
    statuses: dict[str, Outcome] | None = None
    """Maps each of a table's own status words to "ok", "failed", "killed" or "unfinished"."""
    where: dict[str, Label] | None = None
    """Keeps only the rows of a table, or the events of a Chrome trace, that match, such as `{ phase =
    "compute" }`.
    """

    @property
    def paths(self) -> list[Path]:
        return [self.trace, *self.more]

    def fingerprint(self) -> str:
        """A digest of the files' content."""
        from rackemu.traces.paths import fingerprint

        return fingerprint(self.paths)

    def read(self) -> "Trace":
        from rackemu.traces.reading import read_trace

        return read_trace(
            self.paths, Hints(self.columns or {}, self.unit, self.statuses or {}, self.where or {})
        )


class TraceSource(TraceKeys):
    """Task times from a recorded trace. A delay uses them as they are, and a slowdown divides them by their
    median.
    """

    sample: Sample | None = None
    """`"pooled"` draws from all the tasks, `"hosts"` from the tasks of the worker's own host, and `"rounds"`
    replays one round in each trial. Default: `"rounds"` if the trace has a `round` column, and otherwise
    `"pooled"`.
    """
    per: Literal["worker", "task"] | None = None
    """What gets a draw of its own: each `"worker"` (the default), or each attempt at a `"task"`."""
    lasts: Period | None = None
    """A draw holds this long and is then drawn again, even in the middle of a task. Default: one draw holds
    for the whole job.
    """
    group: Label | Annotated[tuple[Label, ...], Field(min_length=1)] | None = None
    """The stage or job to use, a list of them, or `"all"`. Default: all rounds, or else the one with the most
    task time.
    """
    failures: Failures = "retried"
    """What a failed attempt does. `"retried"`: it costs its time, and runs again on the same worker.
    `"lost"`: its result never arrives.
    """
    normalize: StrictBool | None = None
    """Whether to remove data skew and warm-up from the times, since moving a task would not avoid them.
    Default: true, except for rounds.
    """

    def selection(self) -> "Selection":
        trace, in_rounds = self.read(), self.sample == "rounds"
        by_default = not in_rounds and trace.group_noun != "round"
        return _selected(
            trace, self.group, in_rounds, by_default if self.normalize is None else self.normalize
        )

    def sampler(self, rack_sizes: Sequence[int], streams: Streams, relative: bool) -> Sampler:
        from rackemu.stragglers.pools import no_faster_than_healthy, replay_sampler

        selection = self.selection()
        sample = self.sample or ("rounds" if selection.trace.group_noun == "round" else "pooled")
        if sample == "hosts" and not selection.trace.has("host"):
            raise InputError(f'{self.trace}: sample = "hosts" needs a trace that names hosts; use "pooled"')
        if relative and self.normalize is not False:
            selection = no_faster_than_healthy(selection, sample == "rounds")
        return replay_sampler(selection, sample, rack_sizes, streams, relative, self.failures == "lost")


@lru_cache(maxsize=2)
def _selected(trace: "Trace", group: "Groups", every_group: bool, normalize: bool) -> "Selection":
    from rackemu.traces.selection import select

    return select(trace, group, every_group, normalize)

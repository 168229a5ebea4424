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
    """A trace file, or a folder of its parts. The format is recognised by content."""
    more: tuple[FilePath, ...] = ()
    """Further shards of the same trace."""
    columns: dict[Role, Label] | None = None
    """Names or numbers of a table's columns, such as `{ duration = "exec_time" }`; "" ignores one."""
    unit: str | None = None
    """The unit of a table's times where its header gives none. Default: seconds."""
    statuses: dict[str, Outcome] | None = None
    """What a table's own status words mean: "ok", "failed", "killed" or "unfinished"."""
    where: dict[str, Label] | None = None
    """Reads only these rows of a table, or events of a Chrome trace, such as `{ phase = "compute" }`."""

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
    """Task times from a recorded trace: in seconds for a delay, and over their median for a slowdown."""

    sample: Sample | None = None
    """How workers draw. Default: "rounds" for a table with a `round` column, otherwise "pooled"."""
    per: Literal["worker", "task"] | None = None
    """Who has a draw: each `"worker"` (the default), or each attempt at a `"task"`."""
    lasts: Period | None = None
    """It is drawn again after this long, also in the middle of a task. Default: it holds for the job."""
    group: Label | Annotated[tuple[Label, ...], Field(min_length=1)] | None = None
    """A stage or job, a list of them, or "all". Default: all rounds, or the group with the most task time."""
    failures: Failures = "retried"
    """A failed attempt costs its time and is "retried" on the same worker, or is "lost" and never returns."""
    normalize: StrictBool | None = None
    """Take out data skew and warm-up, which no other worker could escape. Default: yes, except for rounds."""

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

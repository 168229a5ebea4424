"""A run's figures. The fields are those of `--json`."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from operator import index
from typing import TYPE_CHECKING, Any

from rackemu.arrays import Floats
from rackemu.errors import InputError, suggestion
from rackemu.runs.picks import PICKS, Reruns
from rackemu.scenario.paths import shareable
from rackemu.timeline import Timeline

if TYPE_CHECKING:
    from rackemu.runs.experiment import Experiment

FORMAT = 1

Timelines = Callable[[int, int | str], Timeline]
"""Takes a scheme's position, and a trial's number or one of `PICKS`."""


@dataclass(frozen=True)
class Total:
    """The mean is over completed trials. Percentiles count a failed trial as infinite, which is None.

    `ci95` and `p99` are also None where the trials cannot carry them.
    """

    mean: float | None
    ci95: tuple[float, float] | None
    p50: float | None
    p99: float | None
    max: float | None


@dataclass(frozen=True)
class Speedup:
    ratio: float
    ci95: tuple[float, float] | None


@dataclass(frozen=True)
class BusiestLink:
    name: str
    """The link that was most often the busiest."""
    use: float
    """Its mean load, as a share of what it could have carried."""


@dataclass(frozen=True)
class Gamma:
    """The measured cost of one kind of multicast."""

    receivers: int
    size_bytes: float
    gamma: float | None


@dataclass(frozen=True)
class SchemeResult:
    name: str
    kind: str
    workers: int
    redundancy: float
    """N/K: the workers' tasks together, over the job."""
    trials: int
    completed: int
    total_s: Total
    speedup: Speedup | None
    """Over the first scheme."""
    phases_s: dict[str, float | None]
    results_needed: float | None
    first_decodable_s: float | None
    cross_rack_bytes: float
    wasted_work: float
    busiest_link: BusiestLink | None
    multicast: list[Gamma]
    max_error: float | None
    failures: dict[str, int]
    """Who lacked what, and in how many trials: the commonest few."""
    notes: list[str]
    samples_s: list[float | None] = field(repr=False)
    storage: float | None = None
    """The chunks on the workers' hosts, over the matrices' size. A saved run may lack it."""
    is_coded: bool | None = None
    """Whether it has parities, and not just copies. A saved run may lack it."""
    predicted_s: float | None = None
    """In a real run: the emulated mean."""
    first_iteration_s: float | None = None
    """In an iterative job. It includes encoding and distribution."""
    iteration_s: float | None = None
    """The mean of the later ones."""
    repaid_after: int | None = None
    """For a code: from this many iterations on, it is ahead of every scheme without one. None for never."""

    @property
    def rank(self) -> tuple[float, float]:
        """Sorts the best first: by completed trials, then by mean."""
        return -self.completed / self.trials, math.inf if self.total_s.mean is None else self.total_s.mean


@dataclass(frozen=True)
class Figures:
    scenario: dict[str, Any]
    """The resolved scenario."""
    schemes: list[SchemeResult]
    verdict: str
    one_node_s: float
    """The whole job on one worker, with no network."""
    notes: list[str]
    measured: dict[str, Any]
    """What was timed on this machine, if anything."""
    interrupted: bool = False
    too_close_to_call: bool | None = None
    """Whether another scheme is tied with the best, or within the noise of it."""


@dataclass(frozen=True, repr=False)
class Result(Figures):
    answers: dict[str, Floats] = field(default_factory=dict, compare=False)
    """With full arithmetic, each scheme's decoded answer from its first completed trial."""
    timelines: Timelines | None = field(default=None, compare=False)
    extra: dict[str, Any] = field(default_factory=dict, compare=False)
    """A command's own fields of the JSON, such as `replay`."""
    withheld: list[str] = field(default_factory=list, compare=False)
    """Those of the notes that say why a figure is missing. A saved run does not mark them."""

    def __repr__(self) -> str:
        """Short, as a notebook stores it beside the tables."""
        return f"Result(schemes={[scheme.name for scheme in self.schemes]}, verdict={self.verdict!r})"

    def __getitem__(self, name: str) -> SchemeResult:
        return {scheme.name: scheme for scheme in self.schemes}[name]

    def position(self, scheme: str) -> int:
        """Of a scheme in `schemes`, by name."""
        names = [entry.name for entry in self.schemes]
        if scheme not in names:
            raise InputError(f'there is no scheme "{scheme}"; {suggestion(scheme, names)}')
        return names.index(scheme)

    @property
    def best(self) -> SchemeResult:
        return min(self.schemes, key=lambda scheme: scheme.rank)

    def to_json(self) -> dict[str, Any]:
        figures = {entry.name: getattr(self, entry.name) for entry in fields(Figures)}
        figures |= {"scenario": shareable(self.scenario), "schemes": list(map(asdict, self.schemes))}
        return {"format": FORMAT, **figures, **self.extra}

    def with_timelines(self, experiment: "Experiment") -> "Result":
        """The same result, able to run any of its trials again."""
        return replace(self, timelines=Reruns(experiment, [scheme.samples_s for scheme in self.schemes]))

    def timeline(self, scheme: str, trial: int | str = "typical") -> Timeline:
        """Of a trial by number, or of the `"typical"`, `"median"` or `"slowest"`."""
        if isinstance(trial, str) and trial not in PICKS:
            raise InputError(f'there is no trial "{trial}"; {suggestion(trial, PICKS)}')
        if not self.timelines:
            raise InputError("this result has no timelines; those of rackemu.run and rackemu.load do")
        return self.timelines(self.position(scheme), trial if isinstance(trial, str) else index(trial))

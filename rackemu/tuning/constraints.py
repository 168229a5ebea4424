"""What the user asks of a winner, and whether a scheme meets it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from rackemu.cluster import Cluster
from rackemu.errors import InputError, suggestion
from rackemu.names import counted
from rackemu.network.multicast import STRATEGIES
from rackemu.plan import Plan
from rackemu.runs.experiment import Experiment
from rackemu.schemes import Scheme
from rackemu.schemes.registry import blaming
from rackemu.stragglers.faults import Fault
from rackemu.stragglers.keys import Stragglers

OBJECTIVES = ("mean", "p99")
_MOST_EMULATED_LOSSES = 200


@dataclass(frozen=True)
class Constraints:
    objective: str = "mean"
    survive_racks: int = 0
    """The answer must come whichever racks, up to this many, are lost."""
    max_extra_work: float | None = None
    """The workers' tasks may add up to this share more than the job."""
    multicast: Sequence[str] = ()
    """The strategies to choose from. Default: the cluster's own, and those that need only software."""

    def check(self, cluster: Cluster) -> None:
        if self.objective not in OBJECTIVES:
            raise InputError(
                f'unknown objective "{self.objective}"; {suggestion(self.objective, OBJECTIVES)}'
            )
        if not 0 <= self.survive_racks < cluster.racks:
            raise InputError(
                f"the number of lost racks to survive is {self.survive_racks}, but with "
                f"{counted(cluster.racks, 'rack')} it must be from 0 to {cluster.racks - 1}"
            )
        if self.max_extra_work is not None and not 0 <= self.max_extra_work < math.inf:
            raise InputError(f"the cap on extra work must be 0% or more, not {self.max_extra_work:.0%}")
        for name in self.multicast:
            if name not in STRATEGIES:
                raise InputError(f'unknown multicast "{name}"; {suggestion(name, STRATEGIES)}')

    def unmet(self, experiment: Experiment) -> str | None:
        """Why the experiment's one scheme may not win."""
        scheme, plan, racks = experiment.scenario.scheme[0], experiment.plans[0], self.survive_racks
        if (
            self.max_extra_work is not None
            and (extra := extra_work(scheme, plan)) > self.max_extra_work + 1e-9
        ):
            return f"it does {extra:.0%} extra work"
        multicast = scheme.multicast or experiment.scenario.cluster.multicast
        if self.multicast and multicast not in self.multicast:
            return "its multicast strategy is not among those allowed"
        if not racks:
            return None
        with blaming(scheme):
            survives = scheme.survives(plan, racks)
        if survives is None:
            if math.comb(plan.cluster.racks, racks) > _MOST_EMULATED_LOSSES:
                return f"it cannot be tested against all the ways to lose {racks} racks"
            survives = time_after_losses(experiment, rack_losses(plan.cluster, racks)) is not None
        return None if survives else self.fragile

    @property
    def fragile(self) -> str:
        return f"it does not survive every loss of {counted(self.survive_racks, 'rack')}"


def extra_work(scheme: Scheme, plan: Plan) -> float:
    with blaming(scheme):
        return float(scheme.extra_work(plan))


def rack_losses(cluster: Cluster, racks: int) -> Iterator[tuple[int, ...]]:
    """Every choice of this many racks, starting with the largest."""
    return combinations(sorted(range(cluster.racks), key=lambda rack: -cluster.rack_sizes[rack]), racks)


def time_after_losses(experiment: Experiment, losses: Iterable[tuple[int, ...]]) -> float | None:
    """The longest total when these racks crash at the start and nothing straggles. None if one is fatal."""
    longest_s = 0.0
    for racks in losses:
        changes = {"fault": (Fault(kind="crash", rack=racks),), "stragglers": Stragglers()}
        drill = Experiment(experiment.scenario.model_copy(update=changes), experiment.stopwatch)
        drill.programs = experiment.programs
        if (total_s := drill.finished(0, 0).run().total_s) is None:
            return None
        longest_s = max(longest_s, total_s)
    return longest_s

"""What the user asks of a winner, and whether a scheme meets it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from rackemu.arrays import Ints
from rackemu.cluster import Cluster
from rackemu.codes.peeling import each_group_peels, lines_of
from rackemu.codes.product import ProductCode
from rackemu.errors import InputError, suggestion
from rackemu.network.multicast import STRATEGIES
from rackemu.plan import Plan
from rackemu.runs.experiment import Experiment
from rackemu.runs.summary import redundancy_of
from rackemu.schemes import Scheme
from rackemu.schemes.hierarchical import Hierarchical
from rackemu.schemes.polynomial import Polynomial
from rackemu.schemes.registry import built_in
from rackemu.schemes.replication import Replication
from rackemu.schemes.speculative import Speculative
from rackemu.stragglers.faults import Fault
from rackemu.stragglers.keys import Stragglers

OBJECTIVES = ("mean", "p99")
_MOST_PEELED_LOSSES = 20_000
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
                f"racks to survive = {self.survive_racks}, but with {cluster.racks} racks "
                f"it must be from 0 to {cluster.racks - 1}"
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
            return "its multicast is not among those allowed"
        if not racks:
            return None
        if type(scheme) in built_in().values():
            survives = _survives(scheme, plan, racks)
        elif math.comb(plan.cluster.racks, racks) > _MOST_EMULATED_LOSSES:
            return f"there are too many ways to lose {racks} racks to try them all on it"
        else:
            survives = time_after_losses(experiment, rack_losses(plan.cluster, racks)) is not None
        return None if survives else self.fragile

    @property
    def fragile(self) -> str:
        return f"it does not survive every loss of {self.survive_racks} rack{'s' * (self.survive_racks > 1)}"


def extra_work(scheme: Scheme, plan: Plan) -> float:
    """N/K - 1, with the polynomial code's primes counted, and for speculation the tasks that it may copy."""
    if isinstance(scheme, Speculative):
        return 1 - scheme.quantile
    primes = scheme.primes if isinstance(scheme, Polynomial) and scheme.cost == "real" else None
    return redundancy_of(plan) * (primes or 1) - 1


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


def _survives(scheme: Scheme, plan: Plan, lost: int) -> bool:
    """From the code and its placement, in the worst case."""
    if isinstance(scheme, Speculative):
        return True
    if isinstance(scheme, Hierarchical):
        return plan.cluster.racks - lost >= scheme.outer
    racks = plan.cluster.rack_of[plan.step_of(plan.answer.results[0])[0].nodes]
    if plan.grid:
        return _grid_survives(plan.grid, racks, lost)
    if isinstance(scheme, Replication):
        homes = np.sort(racks.reshape(scheme.copies, -1), axis=0)
        return bool((np.diff(homes, axis=0) > 0).sum(axis=0).min() >= lost)
    return bool(np.sort(np.bincount(racks))[:-lost].sum() >= math.prod(plan.answer.split))


def _grid_survives(code: ProductCode, racks: Ints, lost: int) -> bool:
    racks = np.unique(racks, return_inverse=True)[1]
    count, lines = int(racks.max()) + 1, lines_of(code.n)
    if count <= lost or not each_group_peels(code.n, code.parities, racks):
        return False
    if lost == 1 or any(
        all(np.sort(np.bincount(racks[line]))[-lost:].sum() <= parities for line in along)
        for along, parities in zip(lines.by_axis, code.parities)
    ):
        return True
    if math.comb(count, lost) > _MOST_PEELED_LOSSES:
        return False  # not proven
    crossing = [lines.crossing[:, racks == rack] for rack in range(count)]
    return all(_peels(np.hstack(gone), code.parities) for gone in combinations(crossing, lost))


def _peels(crossing: Ints, parities: Sequence[int]) -> bool:
    """`crossing` is [axis, missing cell]: the lines through the missing cells."""
    while before := crossing.shape[1]:
        for axis, most in enumerate(parities):
            crossing = crossing[:, np.bincount(crossing[axis])[crossing[axis]] > most]
        if crossing.shape[1] == before:
            return False
    return True

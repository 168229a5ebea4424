"""What every scheme has."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import product
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from rackemu.arrays import Floats
from rackemu.cluster import Cluster
from rackemu.keys import FilePath, Keys, is_share
from rackemu.network.multicast import Multicast
from rackemu.plan import Job, Plan
from rackemu.schemes.space import Bounds, Table, beside, coarse
from rackemu.stragglers.keys import Stragglers
from rackemu.theory.formula import Formula, Times

_STARTS = 16


class Scheme(Keys):
    """A subclass gives `kind` a default, declares its own keys as fields, and writes `build`."""

    kind: str
    """The kind of scheme: a built-in one, or one that `file` defines."""
    name: Annotated[str, Field(max_length=100)] = ""
    """The scheme's name in the output. Default: its `kind`."""
    file: FilePath | None = None
    """A Python file that defines this `kind`. Running the scenario runs that code."""
    multicast: Multicast | None = None
    """Replaces `cluster.multicast` for this scheme."""
    stragglers: Stragglers | None = None
    """Replaces the whole `[stragglers]` table for this scheme."""

    is_code: ClassVar[bool] = True
    """Whether its redundancy counts as coding, in the verdict on whether coding helps."""
    adapts: ClassVar[bool] = False
    """Whether it starts attempts as a trial goes, so that its keys may matter only in rare trials."""
    sums_gradients: ClassVar[bool] = False
    """Whether it plans a whole gradient of least squares, and not each of its two products."""
    given_keys: ClassVar[Sequence[str]] = ()
    """These describe the cluster, so the tuner takes them from the scenario's own scheme of this kind."""
    optional_keys: ClassVar[Sequence[Sequence[str]]] = ()
    """The tuner puts each group back to its default, unless that costs time."""

    _derived: tuple[str, ...] = ()
    _shares: tuple[tuple[str, Any], ...] = ()

    @model_validator(mode="after")
    def _named(self) -> Self:
        self.__dict__["name"] = self.name.strip() or self.kind
        return self

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        """Checks the keys against the job and the cluster, and gives the defaults that depend on those."""
        return {}

    def fitted(self, job: Job, cluster: Cluster) -> Self:
        """A copy with those defaults filled in, and counts in place of shares."""
        values = self.resolved(job, cluster)
        scheme = self.model_copy(update=values)
        scheme._derived += tuple(key for key in values if getattr(self, key) is None)
        if shares := {key for key in values if is_share(getattr(self, key))}:
            scheme._shares += tuple(self.model_dump(mode="json", include=shares).items())
        return scheme

    def table(self, derived: bool = True) -> dict[str, Any]:
        """Without what is `derived`, it has no defaults that depend on the cluster, and keeps its shares."""
        table = self.model_dump(mode="json", exclude_none=True, exclude=set(() if derived else self._derived))
        return table if derived else table | dict(self._shares)

    def build(self, plan: Plan) -> None:
        raise NotImplementedError

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats | None:
        """For each draw of its tasks' ends, [draw, task], when it has enough results. None if it cannot say.

        The tuner finds a scheme's rare slow trials from thousands of these, with no need to emulate them.
        """
        return None

    def survives(self, plan: Plan, racks: int) -> bool | None:
        """Whether the answer comes whichever racks, this many, are lost. None: emulate every such loss."""
        return None

    def extra_work(self, plan: Plan) -> float:
        """What it computes beyond the job, as a share of the job."""
        return plan.redundancy - 1

    def formula(self, plan: Plan, times: Times, seed: int) -> Formula | None:
        """Its mean time in the papers' model, if they have a formula for it."""
        return None

    @classmethod
    def choices(cls, bounds: Bounds) -> Mapping[str, Sequence[Any]]:
        """For each key to tune, its values in order. `starts` and `moves` follow from this."""
        return {}

    @classmethod
    def baseline(cls, bounds: Bounds) -> Table:
        """The keys that leave their defaults when the tuner's winner is compared with it."""
        return {}

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        """Where the search begins."""
        choices = cls.choices(bounds)
        each = max(2, round(_STARTS ** (1 / max(len(choices), 1))))
        grid = product(*(coarse(values, each) for values in choices.values()))
        return [dict(zip(choices, point)) for point in grid if point]

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        """The changes that give its neighbours, the likeliest first. `scale` is from 0.5 to 0, one step."""
        for key, values in self.choices(bounds).items():
            yield from ({key: value} for value in beside(self.table().get(key), values, scale))

    @classmethod
    def tidied(cls, table: Table, bounds: Bounds) -> Table | None:
        """A candidate's keys, in one spelling and within bounds. None if it is not worth trying."""
        return table

    def at_storage(self, job: Job, storage: float) -> Table | None:
        """The keys with which it stores as much as a code does, if it can make use of that."""
        return None

    def search_family(self) -> Hashable:
        """The tuner refines the best of each family."""
        return self.kind

"""The candidates of a search, from the search space that each scheme declares."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from rackemu.errors import InputError, suggestion
from rackemu.scenario import Scenario
from rackemu.schemes import Scheme
from rackemu.schemes.registry import BASELINES, blaming, built_in
from rackemu.schemes.space import Bounds, Table
from rackemu.tuning.constraints import Constraints

SCALES = (0.5, 0.2, 0.06, 0.0)
"""The sizes of moves, as shares of what they change. The last moves by one."""
_SOFTWARE_MULTICAST = ("relay", "chain", "tree", "unicast")
_MOVES_BEFORE_MULTICAST = 4


class Space:
    def __init__(self, scenario: Scenario, constraints: Constraints) -> None:
        most_work = 1 + (math.inf if constraints.max_extra_work is None else constraints.max_extra_work)
        cluster, own, self._fitted = scenario.racks, scenario.cluster.multicast, scenario.fitted
        self._bounds = Bounds(scenario.job, cluster, cluster.workers, constraints.survive_racks, most_work)
        # "log" and a table of γ are models of the network, which cannot be compared with other strategies.
        is_fixed = own not in (*_SOFTWARE_MULTICAST, "switch") or scenario.job.preloaded == "all"
        names: Sequence[object] = constraints.multicast or [own, *(() if is_fixed else _SOFTWARE_MULTICAST)]
        self.multicasts = [None if name == own else name for name in dict.fromkeys(names)]
        """None is the cluster's own."""
        self.own = [
            scheme
            if scheme.multicast in self.multicasts
            else scheme.model_copy(update={"multicast": self.multicasts[0]})
            for scheme in scenario.scheme
            if scheme.stragglers is None
        ]
        """The scenario's schemes race too, unless they have stragglers of their own."""
        self._stated = {type(scheme): scheme.table(derived=False) for scheme in reversed(scenario.scheme)}
        self._from_files = [scheme for scheme in self.own if type(scheme) not in built_in().values()]
        self._plainest = built_in()[BASELINES[0]]
        self.baselines = [
            scheme
            for kind in map(built_in().__getitem__, BASELINES)
            for scheme in self._made(kind, [self._baseline_keys(kind)])
        ]

    def by_multicast(self) -> list[Scheme]:
        return self._made(self._plainest, ({"multicast": name} for name in self.multicasts))

    def by_size(self, multicast: object) -> list[tuple[Scheme, int]]:
        """A job that is bound by the network, or by delays, may be faster on fewer workers."""
        workers = self._bounds.workers
        return [
            (scheme, size)
            for size in (workers >> halvings for halvings in range(workers.bit_length()))
            for scheme in self._starts(self._plainest, {"multicast": multicast}, size)
        ]

    def starts(self, multicast: object, size: int) -> list[Scheme]:
        """A coarse grid on all the workers, and on fewer if `size` workers served the plainest best."""
        schemes, common = [], {"multicast": multicast}
        for workers in dict.fromkeys([self._bounds.workers, min(2 * size, self._bounds.workers)]):
            for kind in built_in().values():
                schemes += self._starts(kind, self._stated_keys(kind, kind.given_keys) | common, workers)
            for own in self._from_files:
                with blaming(own):
                    schemes += self._starts(type(own), own.table(derived=False) | common, workers)
        return schemes

    def near(self, scheme: Scheme, scale: float) -> list[Scheme]:
        """The likeliest improvements come first."""
        with blaming(scheme):
            moves = list(scheme.moves(self._bounds, scale))
            first, rest = moves[:_MOVES_BEFORE_MULTICAST], moves[_MOVES_BEFORE_MULTICAST:]
            return self.moved(scheme, [*first, *({"multicast": name} for name in self.multicasts), *rest])

    def reversions(self, scheme: Scheme) -> list[Table]:
        """Moves that each put some of a found scheme's keys back to what the user has today."""
        if scheme in self.own:
            return []
        today = next((one.table(derived=False) for one in self.baselines if one.kind == scheme.kind), {})
        moves: list[Table] = [{"multicast": None}] if None in self.multicasts else []
        return [*moves, *({key: today.get(key) for key in keys} for keys in scheme.optional_keys)]

    def at_storage(self, scheme: Scheme, storage: float) -> list[Scheme]:
        """The scheme with this much stored on the hosts, if it can make use of that."""
        move = scheme.at_storage(self._bounds.job, storage)
        return self.moved(scheme, [move]) if move else []

    def moved(self, scheme: Scheme, moves: Iterable[Table]) -> list[Scheme]:
        """One scheme for each move that stays within bounds."""
        table = scheme.table(derived=False) | ({} if scheme.file else {"name": None})
        return self._made(type(scheme), (table | move for move in moves))

    def _baseline_keys(self, kind: type[Scheme]) -> Table:
        stated = self._stated_keys(kind, [*kind.given_keys, *kind.choices(self._bounds)])
        return stated | kind.baseline(self._bounds)

    def _stated_keys(self, kind: type[Scheme], keys: Iterable[str]) -> Table:
        """As the scenario's first scheme of this kind has them."""
        return {key: self._stated.get(kind, {}).get(key) for key in keys}

    def _starts(self, kind: type[Scheme], template: Table, workers: int) -> list[Scheme]:
        starts = kind.starts(replace(self._bounds, workers=workers))
        return self._made(kind, (template | start for start in starts))

    def _made(self, kind: type[Scheme], tables: Iterable[Table]) -> list[Scheme]:
        schemes = []
        for table in tables:
            if unknown := table.keys() - kind.model_fields.keys():
                key = min(unknown)
                raise InputError(
                    f'its search space has the unknown key "{key}"; {suggestion(key, kind.model_fields)}'
                )
            with suppress(ValueError):  # the move left the cluster's bounds
                if (tidy := kind.tidied(table, self._bounds)) is not None:
                    scheme = kind.model_validate(
                        {key: value for key, value in tidy.items() if value is not None}
                    )
                    schemes.append(self._fitted(scheme))
        return schemes

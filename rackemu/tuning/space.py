"""Where the search starts in each scheme's parameters, and the moves from any candidate to its neighbours."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import permutations, product
from typing import Any

from rackemu.keys import one_each
from rackemu.scenario import Scenario
from rackemu.schemes import Scheme, best_split
from rackemu.schemes.hierarchical import Hierarchical
from rackemu.schemes.polynomial import default_primes
from rackemu.schemes.product import Product
from rackemu.schemes.registry import built_in
from rackemu.schemes.replication import Replication
from rackemu.schemes.scheme import FlatScheme, ThresholdScheme
from rackemu.schemes.speculative import Speculative
from rackemu.tuning.constraints import Constraints

Table = dict[str, Any]

SCALES = (0.5, 0.2, 0.06, 0.0)
"""The sizes of moves, as shares of what they change. The last moves by one."""
USUAL = {"encode": "master", "decode": "master", "placement": "safe", "cost": "real"}
"""Defaults that go without saying."""
_SOFTWARE_MULTICAST = ("relay", "chain", "tree", "unicast")
_RATES = (0.97, 0.9, 0.8, 0.65, 0.5, 0.3)
_QUANTILES = (0.1, 0.25, 0.5, 0.65, 0.75, 0.85, 0.9, 0.95, 0.99, 1.0)
_MULTIPLIERS = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0)
_MOST_AXES = 5
_SMALL_CLUSTER = 40
_MOST_ENCODING_READS = 8
"""For each worker. Past this, encoding on workers floods the network, and takes long to emulate."""


class Space:
    def __init__(self, scenario: Scenario, constraints: Constraints) -> None:
        self._job, self._cluster, self._constraints = scenario.job, scenario.racks, constraints
        self._workers, self._own = scenario.racks.workers, scenario.cluster.multicast
        self._most_work = 1 + (math.inf if constraints.max_extra_work is None else constraints.max_extra_work)
        self._primes = default_primes(self._job)
        # "log" and a table of γ are models of the network, which cannot be compared with other strategies.
        is_fixed = self._own not in (*_SOFTWARE_MULTICAST, "switch") or scenario.job.preloaded == "all"
        names: Sequence[object] = constraints.multicast or [
            self._own,
            *(() if is_fixed else _SOFTWARE_MULTICAST),
        ]
        self.multicasts = [None if name == self._own else name for name in dict.fromkeys(names)]
        """None is the cluster's own."""
        rule = next((scheme for scheme in scenario.scheme if isinstance(scheme, Speculative)), Speculative())
        self._speculation = {"kind": "speculative", "detect_after": f"{rule.detect_after} s"}
        self._rule = {"quantile": rule.quantile, "multiplier": rule.multiplier}
        self.baselines = self._made([{"kind": "uncoded"}, self._speculation | self._rule])
        self.own = [
            scheme
            if scheme.multicast in self.multicasts
            else scheme.model_copy(update={"multicast": self.multicasts[0]})
            for scheme in scenario.scheme
            if scheme.stragglers is None
        ]
        """The scenario's schemes race too, unless they have stragglers of their own."""

    def by_multicast(self) -> list[Scheme]:
        return self._made({"kind": "uncoded", "multicast": name} for name in self.multicasts)

    def by_size(self, multicast: object) -> list[Scheme]:
        """A job that is bound by the network, or by delays, may be faster on fewer workers."""
        sizes = [self._workers >> halvings for halvings in range(self._workers.bit_length())]
        return self._made(
            {"kind": "uncoded", "split": best_split(self._job, size), "multicast": multicast}
            for size in sizes
        )

    def starts(self, multicast: object, size: int) -> list[Scheme]:
        """A coarse grid on all the workers, and on fewer if `size` workers served uncoded best."""
        tables = list(self._hierarchical_starts())
        for workers in dict.fromkeys([self._workers, min(2 * size, self._workers)]):
            tables += [*self._flat_starts(workers), *self._product_starts(workers)]
        return self._made(table | {"multicast": multicast} for table in tables)

    def near(self, scheme: Scheme, scale: float) -> list[Scheme]:
        """The likeliest improvements come first."""
        if type(scheme) not in built_in().values():
            return []
        moves: list[Table] = []
        if isinstance(scheme, Product):
            moves += self._product_moves(scheme, scale)
        elif isinstance(scheme, Hierarchical):
            moves += self._hierarchical_moves(scheme, scale)
        elif isinstance(scheme, FlatScheme):
            moves += self._flat_moves(scheme, scale)
        moves[4:4] = [{"multicast": name} for name in self.multicasts]
        return self.moved(scheme, moves)

    def reversions(self, scheme: Scheme) -> list[Table]:
        """Moves that each put some of a found scheme's keys back to what the user has today."""
        if scheme in self.own:
            return []
        moves: list[Table] = [{"multicast": None}] if None in self.multicasts else []
        if isinstance(scheme, Product):
            moves += ({key: USUAL[key]} for key in ("encode", "decode", "placement"))
        elif isinstance(scheme, FlatScheme) and not isinstance(scheme, ThresholdScheme):
            moves.append({"split": None})
        return [*moves, self._rule] if isinstance(scheme, Speculative) else moves

    def moved(self, scheme: Scheme, moves: Iterable[Table]) -> list[Scheme]:
        """One scheme for each move that stays within bounds."""
        table = dict(scheme) | {"name": None} | ({"k": None} if isinstance(scheme, FlatScheme) else {})
        if isinstance(scheme, Speculative):
            table |= self._speculation
        return self._made(table | move for move in moves)

    def _made(self, tables: Iterable[Table]) -> list[Scheme]:
        schemes = []
        for table in tables:
            with suppress(ValueError):  # the move left the cluster's bounds
                keys = {key: value for key, value in self._tidied(table).items() if value is not None}
                scheme = built_in()[table["kind"]].model_validate(keys)
                schemes.append(scheme.fitted(self._job, self._cluster))
        return schemes

    def _tidied(self, table: Table) -> Table:
        """Spelled in one way, so that no candidate runs twice, and cut down to the cap on work."""
        table = dict(table)
        if table["kind"] in ("mds", "polynomial"):
            k, factor = math.prod(table["split"]), self._primes if table["kind"] == "polynomial" else 1
            n = int(
                min(table["workers"] or self._workers, self._workers, k * self._most_work / factor + 1e-9)
            )
            if n <= k:
                raise ValueError("that is no code")
            table["workers"] = None if n == self._workers else n
        if table.get("encode") == "workers":
            sides, data = (one_each(key, tuple(table[key]), table["d"], "axes") for key in "nk")
            reads = (math.prod(sides) - math.prod(data)) * max(data)
            if reads > _MOST_ENCODING_READS * max(self._workers, 100):
                raise ValueError("too much traffic")
        for key in ("inner", "n", "k"):
            if len(set(table.get(key) or ())) == 1:
                table[key] = table[key][:1]
        return table

    def _thresholds(self, n: int, rates: Sequence[float] = _RATES) -> list[int]:
        return list(dict.fromkeys(max(1, min(n - 1, round(rate * n))) for rate in rates))

    def _flat_starts(self, workers: int) -> Iterator[Table]:
        job, lost = self._job, self._constraints.survive_racks
        for quantile, multiplier in ((0.75, 1.5), (0.5, 1.25), (0.9, 1.1), (1.0, 1.5)):
            rule = {"quantile": quantile, "multiplier": multiplier, "split": best_split(job, workers)}
            yield self._speculation | rule
        for copies in dict.fromkeys((2, 3, 4, max(2, lost + 1))):
            yield {"kind": "replication", "copies": copies, "workers": None} | (
                {} if workers == self._workers else {"split": best_split(job, max(1, workers // copies))}
            )
        surviving = sum(sorted(self._cluster.rack_sizes)[: self._cluster.racks - lost]) / self._workers
        for k in self._thresholds(workers, [*_RATES, *[surviving, 0.9 * surviving] * bool(lost)]):
            yield {"kind": "mds", "workers": workers, "split": best_split(job, k)}
        for k in self._thresholds(workers, (0.9 * surviving, 0.6 * surviving)):
            yield {"kind": "polynomial", "workers": workers, "split": best_split(job, k)}

    def _flat_moves(self, scheme: FlatScheme, scale: float) -> Iterator[Table]:
        n, tasks = scheme.available(self._cluster), math.prod(scheme.chosen_split)
        if isinstance(scheme, Speculative):
            for quantile in _beside(scheme.quantile, _QUANTILES):
                yield {"quantile": quantile}
            for multiplier in _beside(scheme.multiplier, _MULTIPLIERS):
                yield {"multiplier": multiplier}
        elif isinstance(scheme, Replication):
            n //= scheme.copies
            for copies in {scheme.copies + 1, max(2, scheme.copies - 1)}:
                yield {"copies": copies}
                yield {"copies": copies, "split": None}
        is_coded = isinstance(scheme, ThresholdScheme)
        step = _step(n, tasks, scale) if is_coded else _stride(tasks, scale / 2)
        splits = [
            split for k in (tasks - step, tasks + step) for split in self._splits(k, scheme.chosen_split)
        ]
        splits += self._reshaped(scheme.chosen_split, scale)
        yield from ({"split": split} for split in splits)
        if is_coded:
            yield from ({"workers": workers} for workers in (n - step, n + step, self._workers))
            for growth in (1 - scale / 2, 1 + scale / 2) if scale else ():
                for split in self._splits(round(tasks * growth), scheme.chosen_split)[:1]:
                    yield {"split": split, "workers": round(n * growth)}
            if n < self._workers:
                yield from ({"split": split, "workers": n - tasks + math.prod(split)} for split in splits)
                yield from ({"split": split, "workers": None} for split in splits[:4])

    def _splits(self, tasks: int, like: tuple[int, int]) -> list[tuple[int, int]]:
        """Cuts into about this many tasks: one of much the same shape, and the one with the least traffic."""
        if tasks < 1:
            return []
        if self._job.kind == "matvec":
            return [(tasks, 1)]
        middle = round(math.sqrt(tasks * like[0] / like[1]))
        rows = sorted(range(max(1, middle - 2), middle + 3), key=lambda m: abs(m - middle))
        alike = min(
            ((m, max(1, round(tasks / m))) for m in rows), key=lambda cut: abs(math.prod(cut) - tasks)
        )
        return [alike, best_split(self._job, tasks)]

    def _reshaped(self, split: tuple[int, int], scale: float) -> Iterator[tuple[int, int]]:
        if self._job.kind == "matmul":
            (m, h), tasks = split, math.prod(split)
            for sign in (1, -1):
                rows, columns = max(1, m + sign * _stride(m, scale)), max(1, h + sign * _stride(h, scale))
                yield from ((rows, tasks // rows), (tasks // columns, columns))
                if not scale:
                    yield from ((rows, h), (m, columns), (rows, -(-tasks // rows)))
                    yield -(-tasks // columns), columns
            yield h, m

    def _hierarchical_starts(self) -> Iterator[Table]:
        sizes, racks = self._cluster.rack_sizes, self._cluster.racks - self._constraints.survive_racks
        for rate, outer in product((1, 0.9, 0.75, 0.5), [racks, *self._thresholds(racks, (0.92, 0.65))]):
            inner = [max(1, min(round(rate * size), size - (rate < 1))) for size in sizes]
            yield {"kind": "hierarchical", "inner": inner, "outer": outer}

    def _hierarchical_moves(self, scheme: Hierarchical, scale: float) -> Iterator[Table]:
        cluster = self._cluster
        inner = one_each("inner", scheme.inner, cluster.racks, "racks")
        builds = [
            (size, cluster.speeds[cluster.rack_workers(rack)[0]])
            for rack, size in enumerate(cluster.rack_sizes)
        ]

        def moved(sign: int, only: object = None) -> list[int]:
            return [
                max(1, min(build[0], k + sign * _step(build[0], k, scale))) if only in (None, build) else k
                for k, build in zip(inner, builds)
            ]

        step = _step(cluster.racks, scheme.outer, scale)
        for of_inner, of_outer in ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, 1), (1, -1)):
            yield {"inner": moved(of_inner), "outer": scheme.outer + of_outer * step}
        if 1 < len(distinct := list(dict.fromkeys(builds))) <= 8:
            yield from ({"inner": moved(sign, build)} for build in distinct for sign in (-1, 1))

    def _product_starts(self, workers: int) -> Iterator[Table]:
        racks, lost = self._cluster.racks, self._constraints.survive_racks

        def grid(n: Sequence[int], k: Sequence[int], decode: str = "master") -> Table:
            return {"kind": "product", "n": n, "k": k, "d": len(n), "decode": decode}

        for d in range(2, _MOST_AXES + 1):
            n = [int(workers ** (1 / d) + 1e-9)] * d
            for axis in range(d):
                n[axis] += math.prod(n) // n[axis] * (n[axis] + 1) <= workers
            if min(n) < 2 + (d > 3):
                break
            rates = (0.99, 0.93, 0.85, 0.7) if d == 2 else (0.99, 0.8)
            for rate in rates:
                yield grid(n, [self._thresholds(side, [rate])[0] for side in n])
            yield grid(n, [self._thresholds(side, [rates[-2]])[0] for side in n], "workers")
        shapes = [(racks, workers // racks)]
        if self._workers <= _SMALL_CLUSTER:
            shapes += [(side, workers // side) for side in range(2, math.isqrt(workers) + 1)]
        for rows, columns in shapes:
            for spare, rate in product((max(1, lost), lost), (1, 0.85)) if min(rows, columns) > 1 else ():
                k = rows - spare, columns if rate == 1 else self._thresholds(columns, [rate])[0]
                yield from (grid((rows, columns), k), grid((columns, rows), k[::-1]))

    def _product_moves(self, scheme: Product, scale: float) -> Iterator[Table]:
        d = scheme.d or 2
        n, k = one_each("n", scheme.n, d, "axes"), one_each("k", scheme.k, d, "axes")
        groups: list[Sequence[int]] = [range(d), *([axis] for axis in range(d))]

        def resized(sides: Sequence[int]) -> Table:
            """With the same parities."""
            return {"n": sides, "k": [max(1, side - a + b) for side, a, b in zip(sides, n, k)]}

        def rethresholded(*signs: tuple[Sequence[int], int]) -> Table:
            by_axis = {axis: sign for axes, sign in signs for axis in axes}
            return {"n": n, "k": [k[a] + by_axis.get(a, 0) * _step(n[a], k[a], scale) for a in range(d)]}

        yield from (rethresholded((groups[0], sign)) for sign in (-1, 1))
        yield {"decode": "workers" if scheme.decode == "master" else "master"}
        yield {"placement": "compact" if scheme.placement == "safe" else "safe"}
        yield from (rethresholded((axes, sign)) for axes in groups[1:] for sign in (-1, 1))
        yield {"n": n, "k": k, "encode": "workers" if scheme.encode == "master" else "master"}
        for axes, sign in product(groups, (1, -1)):
            sides = [max(2, side + sign * _stride(side, scale / 2) * (a in axes)) for a, side in enumerate(n)]
            yield resized(sides)
            if not scale:
                yield {"n": sides, "k": k}
        for grown, shrunk in permutations((0, d - 1)):
            sides = list(n)
            sides[grown] += _stride(n[grown], scale)
            sides[shrunk] = max(2, self._workers // (math.prod(sides) // n[shrunk]))
            yield resized(sides)
            yield rethresholded(([grown], 1), ([shrunk], -1))
        yield {"n": n[::-1], "k": k[::-1]}


def _stride(size: int, scale: float) -> int:
    return max(1, round(scale * size))


def _step(n: int, k: int, scale: float) -> int:
    """A threshold near either end of its range moves in finer steps."""
    return _stride(min(n - k, k), scale)


def _beside(value: float, ladder: Sequence[float]) -> list[float]:
    return [rung for rung in ladder if rung < value][-1:] + [rung for rung in ladder if rung > value][:1]

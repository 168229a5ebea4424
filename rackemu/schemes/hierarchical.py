from collections.abc import Iterable
from functools import cache, partial
from itertools import product
from typing import Any, Literal

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.cluster import Cluster
from rackemu.codes.decoder import ENTRY_BYTES
from rackemu.codes.mds import MDS
from rackemu.errors import InputError
from rackemu.keys import CountOrShare, OneOrMany, count_of, one_each
from rackemu.plan import Gather, Job, Plan
from rackemu.schemes.scheme import Scheme
from rackemu.schemes.space import Bounds, Table, once, threshold_stride, thresholds
from rackemu.theory.decodable import kth
from rackemu.theory.formula import Formula, Times, two_levels

_MOST_BUILDS = 8
"""Racks of each size and speed get their own `inner`, unless there are more kinds than this."""


class Hierarchical(Scheme):
    """One code inside each rack, and another across racks. The job is done when `outer` racks have each
    decoded their part from `inner` workers.
    """

    kind: Literal["hierarchical"] = "hierarchical"
    inner: OneOrMany[CountOrShare]
    """The number of workers that a rack needs (k1), or a share of its workers such as `"80%"`. Give one
    value, or a list with one for each rack.
    """
    outer: CountOrShare
    """The number of racks that the master needs (k2), or a share of the racks such as `"80%"`."""

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        if self._outer(cluster) > cluster.racks:
            raise InputError(f"outer = {self.outer}, but the cluster has {cluster.racks} racks")
        for rack, inner in enumerate(by_rack := self._inner(cluster)):
            if inner > cluster.rack_sizes[rack]:
                raise InputError(f"inner = {inner}, but rack {rack} has {cluster.rack_sizes[rack]} workers")
        return {
            "inner": tuple(by_rack if len(self.inner) > 1 else once(by_rack)),
            "outer": self._outer(cluster),
        }

    def build(self, plan: Plan) -> None:
        cluster, by_rows = plan.cluster, plan.job.has_vector
        outer, code_of = MDS(cluster.racks, self._outer(cluster)), cache(MDS)
        shares = _coded(plan, plan.a if by_rows else plan.b, outer, cluster.master)
        decoded = []
        for rack, inner in enumerate(self._inner(cluster)):
            code, submaster = code_of(cluster.rack_sizes[rack], inner), cluster.submaster(rack)
            left, right = (int(shares[rack]), plan.b) if by_rows else (plan.a, int(shares[rack]))
            results = plan.multiply(cluster.rack_workers(rack), _coded(plan, left, code, submaster), right)
            collector = partial(Gather, decoder=code.decoder)
            decoded.append(plan.collect(results, (inner, 1), collector, submaster, (left, right)))
        plan.gather(np.array(decoded), (outer.k, 1) if by_rows else (1, outer.k), outer.decoder)
        plan.code_bytes = ENTRY_BYTES * float(max(cluster.rack_sizes) ** 2 + cluster.racks**2)

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats:
        by_rack = np.split(ends_s, np.cumsum(plan.cluster.rack_sizes)[:-1], axis=1)
        decoded_s = np.column_stack(list(map(kth, by_rack, self._inner(plan.cluster))))
        return kth(decoded_s, self._outer(plan.cluster))

    def survives(self, plan: Plan, racks: int) -> bool:
        return plan.cluster.racks - racks >= self._outer(plan.cluster)

    def formula(self, plan: Plan, times: Times, seed: int) -> Formula:
        groups = list(zip(plan.cluster.rack_sizes, self._inner(plan.cluster)))
        return two_levels(times, groups, self._outer(plan.cluster))

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        sizes, racks = bounds.cluster.rack_sizes, bounds.cluster.racks - bounds.lost_racks
        for rate, outer in product((1, 0.9, 0.75, 0.5), [racks, *thresholds(racks, (0.92, 0.65))]):
            inner = [size if rate == 1 else thresholds(size, [rate])[0] for size in sizes]
            yield {"inner": once(inner), "outer": outer}

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        cluster = bounds.cluster
        inner, outer = self._inner(cluster), self._outer(cluster)
        builds = [
            (size, cluster.speeds[cluster.rack_workers(rack)[0]])
            for rack, size in enumerate(cluster.rack_sizes)
        ]

        def moved(sign: int, only: object = None) -> list[int]:
            steps = (
                threshold_stride(build[0], k, scale) if only in (None, build) else 0
                for k, build in zip(inner, builds)
            )
            return once(
                [
                    max(1, min(size, k + sign * step))
                    for size, k, step in zip(cluster.rack_sizes, inner, steps)
                ]
            )

        step = threshold_stride(cluster.racks, outer, scale)
        for of_inner, of_outer in ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, 1), (1, -1)):
            yield {"inner": moved(of_inner), "outer": outer + of_outer * step}
        if 1 < len(distinct := list(dict.fromkeys(builds))) <= _MOST_BUILDS:
            yield from ({"inner": moved(sign, build)} for build in distinct for sign in (-1, 1))

    def _inner(self, cluster: Cluster) -> list[int]:
        return list(map(count_of, one_each("inner", self.inner, cluster.racks, "racks"), cluster.rack_sizes))

    def _outer(self, cluster: Cluster) -> int:
        return count_of(self.outer, cluster.racks)


def _coded(plan: Plan, block: int, code: MDS, node: int) -> Ints:
    data = plan.cut(block, code.k, node)
    return np.append(data, plan.encode(block, code.k, code.n - code.k, code.encode, node=node))

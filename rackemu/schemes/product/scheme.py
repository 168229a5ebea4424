from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from math import prod
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from rackemu import limits
from rackemu.arrays import Floats, Ints
from rackemu.cluster import Cluster
from rackemu.codes.blocks import mix
from rackemu.codes.decoder import ENTRY_BYTES, mixing_cost
from rackemu.codes.product import ProductCode
from rackemu.errors import InputError
from rackemu.keys import Count, CountOrShare, OneOrMany, count_of, one_each
from rackemu.plan import Job, Plan, ResultGrid, Step
from rackemu.schemes.placement import every_pair
from rackemu.schemes.product.masterless import LineSolvers
from rackemu.schemes.product.placement import place_grid, survives_any
from rackemu.schemes.product.search import first_grids, largest_grid, other_shapes, rethresholded
from rackemu.schemes.scheme import Scheme
from rackemu.schemes.space import Bounds, Table, once
from rackemu.theory.decodable import peeled
from rackemu.theory.formula import Formula, Times, peeling
from rackemu.timeline import Phase

_MOST_ENCODING_READS = 8
"""For each worker. Past this, encoding on workers floods the network, and takes long to emulate."""


class Product(Scheme):
    """A product code. The workers form a grid with d axes, and every line of the grid is a small code. The
    job is done when the missing results can be recovered line by line (peeling).
    """

    kind: Literal["product"] = "product"
    n: OneOrMany[Count] | None = None
    """The number of workers along each axis, or a list with one for each axis. Default: a near-square grid
    that fits the cluster.
    """
    k: OneOrMany[CountOrShare]
    """The number of data blocks along each axis, a share of the axis such as `"80%"`, or a list with one for
    each axis.
    """
    d: Annotated[Count, Field(le=limits.GRID_AXES)] | None = None
    """The number of axes. A is coded along the first half, rounded up, and B along the rest. Default: the
    length of the `n` or `k` list, or 2.
    """
    encode: Literal["master", "workers"] = "master"
    """Who encodes. With `"workers"`, each parity worker receives data chunks and sums them itself."""
    decode: Literal["master", "workers"] = "master"
    """Who decodes. With `"workers"`, they solve lines as results arrive, and the master receives only data
    blocks.
    """
    placement: Literal["safe", "compact"] = "safe"
    """How the grid is laid over the racks. `"safe"` survives the loss of a rack where the code allows that.
    `"compact"` only sends the least data between racks.
    """

    optional_keys: ClassVar[Sequence[Sequence[str]]] = [["encode"], ["decode"], ["placement"]]

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        sides = self.n or tuple(once(largest_grid(cluster.workers, self._axes())))
        code = self._code(sides)
        n, k, d = code.n, code.k, len(code.n)
        for side, data in zip(n, k):
            if data > side:
                raise InputError(f"k = {data}, but n = {side}; k cannot be larger than n")
        if prod(n) > cluster.workers:
            grid = " x ".join(map(str, n))
            raise InputError(
                f"a grid of {grid} needs {prod(n)} workers, but the cluster has {cluster.workers}"
            )
        # Each parity worker of an axis reads at least that axis's k chunks.
        reads = max(prod(n) // side * (side - data) * data for side, data in zip(n, k))
        if self.encode == "workers" and reads > limits.TRANSFERS:
            raise InputError(f"its workers would read more than the limit of {limits.TRANSFERS:,} blocks")
        return {"n": sides, "k": k if len(self.k) > 1 else tuple(once(k)), "d": d}

    def build(self, plan: Plan) -> None:
        code = self._code()
        n, k = code.n, code.k
        axes = len(n) if plan.job.has_vector else (len(n) + 1) // 2
        sides = (ProductCode(n[:axes], k[:axes]), ProductCode(n[axes:], k[axes:]))
        split = sides[0].data_count, sides[1].data_count
        data = plan.cut(plan.a, split[0]), plan.cut(plan.b, split[1])
        sizes = [plan.step_of(chunks[0])[0].size_bytes for chunks in data]
        workers, survives = place_grid(plan.cluster, code, sides[1].cells, sizes, self.placement == "safe")
        if plan.cluster.racks > 1 and not survives:
            plan.notes.append("this grid may fail to decode if a whole rack is lost")

        if self.encode == "master":
            left, right = every_pair(
                _encode_at_master(plan, plan.a, sides[0], data[0]),
                _encode_at_master(plan, plan.b, sides[1], data[1]),
            )
        else:
            grid = workers.reshape(sides[0].cells, -1)
            left = _encode_at_workers(plan, sides[0], data[0], grid).ravel()
            right = _encode_at_workers(plan, sides[1], data[1], grid.T).T.ravel()
        results, patience = plan.multiply(workers, left, right), max(1, round(code.cells / 100))
        if self.decode == "master":
            plan.gather(results, split, code.decoder, patience)
        else:
            solvers = partial(LineSolvers, code=code, workers=workers, patience=patience)
            plan.collect(results, split, solvers, heard_at=workers)
            plan.unplanned_reads = plan.reads
        plan.grid, plan.code_bytes = ResultGrid(n, k, code.follower), 4.0 * ENTRY_BYTES * max(n) ** 2
        # With two or more parities a line, errors multiply from sweep to sweep.
        plan.needs_arithmetic = max(code.parities) > 1 and sum(r > 0 for r in code.parities) > 1

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats:
        code = self._code()
        return peeled(ends_s, code.n, code.k)

    def survives(self, plan: Plan, racks: int) -> bool:
        return survives_any(self._code(), plan.cluster.rack_of[plan.nodes_of(plan.answer.results)], racks)

    def formula(self, plan: Plan, times: Times, seed: int) -> Formula:
        code = self._code()
        return peeling(times, code.n, code.k, seed)

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        return first_grids(bounds)

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        code = self._code()
        n, k, axes = code.n, code.k, range(len(code.n))
        yield from (rethresholded(n, k, dict.fromkeys(axes, sign), scale) for sign in (-1, 1))
        yield {"decode": "workers" if self.decode == "master" else "master"}
        yield {"placement": "compact" if self.placement == "safe" else "safe"}
        yield from (rethresholded(n, k, {axis: sign}, scale) for axis in axes for sign in (-1, 1))
        yield {"encode": "workers" if self.encode == "master" else "master"}
        yield from other_shapes(n, k, bounds.cluster.workers, scale)

    @classmethod
    def tidied(cls, table: Table, bounds: Bounds) -> Table | None:
        if table.get("encode") != "workers":
            return table
        code = (
            cls.model_validate({key: table.get(key) for key in "nkd"})
            .fitted(bounds.job, bounds.cluster)
            ._code()
        )
        reads = (code.cells - code.data_count) * max(code.k)
        return table if reads <= _MOST_ENCODING_READS * max(bounds.cluster.workers, 100) else None

    def search_family(self) -> Hashable:
        return self.kind, self.d

    def _axes(self) -> int:
        d = self.d or max(len(self.n or ()), len(self.k), 2)
        if d > limits.GRID_AXES:
            raise InputError(f"{d} axes is past the limit of {limits.GRID_AXES}")
        return d

    def _code(self, sides: tuple[int, ...] = ()) -> ProductCode:
        """`sides` stand for n until it is resolved."""
        n = one_each("n", self.n or sides, self._axes(), "axes")
        return ProductCode(n, tuple(map(count_of, one_each("k", self.k, len(n), "axes"), n)))


def _encode_at_master(plan: Plan, block: int, code: ProductCode, data: Ints) -> Ints:
    """The chunk at each cell."""
    chunks = np.empty(code.cells, np.int64)
    chunks[code.data_cells] = data
    by_axis = code.parity_cells
    if count := code.cells - code.data_count:
        terms = round(sum(len(cells) * k for cells, k in zip(by_axis, code.k)) / count)
        reads = sum(len(cells) // r * k for cells, k, r in zip(by_axis, code.k, code.parities) if r)
        made = plan.encode(block, code.data_count, count, code.encode, terms, reads=reads)
        chunks[np.concatenate(by_axis)] = made
    return chunks


def _encode_at_workers(plan: Plan, code: ProductCode, data: Ints, workers: Ints) -> Ints:
    """The chunk of each worker in [cell, worker]. Each makes its own, so that one crash loses one result."""
    chunks = np.empty_like(workers)
    chunks[code.data_cells] = data[:, None]
    shape = plan.step_of(data[0])[0].shape
    for cell in np.flatnonzero(~code.is_data).tolist():
        terms, weights = code.terms(cell)
        cost = mixing_cost(f"sum {len(terms)}x{shape[0]}x{shape[1]}", 1, len(terms), prod(shape))
        inputs = np.broadcast_to(data[terms], (workers.shape[1], len(terms)))
        chunks[cell] = plan.add(
            Step(Phase.ENCODE, workers[cell], inputs, shape, cost, partial(_sum, weights))
        )
    return chunks


def _sum(weights: Floats, *chunks: Floats) -> Floats:
    total: Floats = mix(weights[None], np.array(chunks))[0]
    return total

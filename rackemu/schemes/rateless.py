import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from rackemu.arrays import Floats, Ints
from rackemu.cluster import Cluster
from rackemu.codes.decoder import ENTRY_BYTES, Decoder
from rackemu.codes.groups import GroupDecoder
from rackemu.codes.lt import LT
from rackemu.codes.mds import MDS, SparingCounter
from rackemu.errors import InputError
from rackemu.keys import Positive
from rackemu.plan import Job, Plan
from rackemu.schemes.dealing import (
    TaskCount,
    check_total,
    counts_by_speed,
    relative_speeds,
    task_choices,
    usual_tasks,
)
from rackemu.schemes.flat import FlatScheme
from rackemu.schemes.placement import best_split, spread
from rackemu.schemes.space import Bounds, Table, stride
from rackemu.schemes.tiling import tiled
from rackemu.theory.decodable import kth

_MOST_BLOCKS = {"gaussian": 1000, "lt": 10_000}
"""In one code. A dense one takes too long to solve past this, and peeling loses too many digits."""
_ACCURATE_LT_BLOCKS = 1000
_REDUNDANCIES = (1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.5, 1.75, 2.0, 2.5, 3.0)

_lt = lru_cache(maxsize=2)(LT)


class _Words(NamedTuple):
    """A's chunks are coded in this many groups, each of k chunks into n."""

    groups: int
    n: int
    k: int


class Rateless(FlatScheme):
    """A rateless code. Each worker has many small coded tasks, so what a slow worker does finish still
    counts. The job is done when enough results have arrived.
    """

    kind: Literal["rateless"] = "rateless"
    tasks: TaskCount | None = None
    """The average number of coded tasks for each worker. Default: `redundancy` times the default of
    `dynamic`.
    """
    redundancy: Annotated[Positive, Field(ge=1, le=1000)] = 2.0
    """The work of all the coded tasks together, as a multiple of the job."""
    code: Literal["gaussian", "lt"] = "gaussian"
    """`"gaussian"` decodes as soon as the results add up to one whole job. `"lt"` (Luby transform) needs more
    results, but only adds and subtracts.
    """

    optional_keys: ClassVar[Sequence[Sequence[str]]] = [["split"], ["tasks"]]

    def resolved(self, job: Job, cluster: Cluster) -> dict[str, Any]:
        split = self.split_within(job, self.available(cluster))
        usual = math.ceil(self.redundancy * usual_tasks(job, cluster, split, by_rows=True) - 1e-9)
        return {"split": split, "tasks": self.tasks or usual}

    def build(self, plan: Plan) -> None:
        """The workers that share a chunk of B work on the same coded chunks of A, and decode apart."""
        (_, h), words = self.chosen_split, self._words()
        check_total(words.groups * words.n * h)
        chunks, decoder = self._encode(plan, words)
        workers, results = self._dealt(plan, words)
        left, right = np.empty((2, len(workers)), np.int64)
        left[results], right[results] = chunks, plan.cut(plan.b, h)[:, None, None]
        data = np.arange(words.groups * words.k * h).reshape(-1, h).T.reshape(-1, words.k)
        decoders = partial(GroupDecoder, decoder, results.reshape(-1, words.n), data)
        patience = max(1, len(workers) // 200)
        plan.gather(plan.multiply(workers, left, right), (words.groups * words.k, h), decoders, patience)

    def decodable_s(self, plan: Plan, ends_s: Floats) -> Floats | None:
        if self.code == "lt":
            return None
        words = self._words()
        by_word = kth(ends_s[:, self._dealt(plan, words)[1].reshape(-1, words.n)], words.k)
        return kth(by_word, by_word.shape[1])

    def survives(self, plan: Plan, racks: int) -> bool | None:
        if self.code == "lt":
            return None
        words = self._words()
        workers, results = self._dealt(plan, words)
        by_word = plan.cluster.rack_of[workers[results.reshape(-1, words.n)]]
        return all(np.sort(np.bincount(word))[:-racks].sum() >= words.k for word in by_word)

    @classmethod
    def choices(cls, bounds: Bounds) -> Mapping[str, Sequence[Any]]:
        return {"redundancy": _REDUNDANCIES, "tasks": task_choices(bounds)}

    @classmethod
    def starts(cls, bounds: Bounds) -> Iterable[Table]:
        split, tasks = best_split(bounds.job, bounds.workers), task_choices(bounds)
        for redundancy in dict.fromkeys((1.2, 1.5, 2.0, round(1.05 / bounds.surviving_share, 2))):
            if redundancy <= bounds.most_work:
                yield {"split": split, "redundancy": redundancy, "tasks": tasks[len(tasks) // 2]}

    def moves(self, bounds: Bounds, scale: float) -> Iterable[Table]:
        """Fewer chunks of B leave more workers to make up for each other."""
        (m, h), moves = self.chosen_split, list(super().moves(bounds, scale))
        fewer = h - stride(h, scale)
        return [*moves, {"split": (m * h // fewer, fewer)}] if fewer else moves

    def _words(self) -> _Words:
        coded = self.chosen_split[0] * (self.tasks or 1)
        groups = math.ceil(coded / self.redundancy / _MOST_BLOCKS[self.code])
        return _Words(groups, coded // groups, max(1, math.ceil(coded // groups / self.redundancy - 1e-9)))

    def _encode(self, plan: Plan, words: _Words) -> tuple[Ints, Callable[[], Decoder]]:
        """The coded chunks as [group, place in the word], and a decoder of one word."""
        groups, n, k = words
        if self.code == "gaussian":
            code = MDS(n, k)
            parities = plan.encode(
                plan.a, groups * k, groups * (n - k), partial(_in_groups, code.encode, groups), terms=k
            )
            plan.code_bytes = 3.0 * ENTRY_BYTES * (n - k) * k
            chunks = plan.cut(plan.a, groups * k).reshape(groups, k), parities.reshape(n - k, groups).T
            return np.hstack(chunks), partial(SparingCounter, code)
        sparse = _lt(n, k)
        if not sparse.is_decodable:
            raise InputError(f"an LT code cannot decode {k:,} blocks from {n:,} results; raise redundancy")
        plan.needs_arithmetic = k > _ACCURATE_LT_BLOCKS
        # An addition is half a multiply-add.
        terms, reads = max(1, round(sparse.mean_degree / 2)), round(groups * n * sparse.mean_degree)
        coded = plan.encode(
            plan.a, groups * k, groups * n, partial(_in_groups, sparse.encode, groups), terms, reads=reads
        )
        return coded.reshape(n, groups).T, sparse.decoder

    def _dealt(self, plan: Plan, words: _Words) -> tuple[Ints, Ints]:
        """The worker of each task, and the task at each [chunk of B, group, place in the word].

        A word's places follow the order in which healthy workers would finish, so its data comes first.
        """
        split, count = self.chosen_split, words.groups * words.n
        columns = tiled(plan, spread(plan.cluster, math.prod(split)), split).reshape(split).T
        workers, results = [], []
        for column, mates in enumerate(columns):
            speeds = relative_speeds(plan, (words.groups * words.k, split[1]), mates)
            counts = counts_by_speed(speeds, count)
            turn = np.arange(count) - np.repeat(np.cumsum(counts) - counts, counts)
            order = np.argsort((turn + 1) / np.repeat(speeds, counts), kind="stable")
            workers.append(np.repeat(mates, counts)[order])
            # The groups move on by one with each turn, so that each draws on many workers.
            slot = (np.arange(words.groups)[:, None] + turn[order][:: words.groups]) % words.groups
            results.append(column * count + words.groups * np.arange(words.n) + slot)
        return np.concatenate(workers), np.array(results)


def _in_groups(encode: Callable[[Floats], Floats], groups: int, chunks: Floats) -> Floats:
    """Each group's first coded chunk, then each one's second, and so on."""
    coded = np.stack([encode(group) for group in np.split(chunks, groups)], axis=1)
    return coded.reshape(-1, *chunks.shape[1:])

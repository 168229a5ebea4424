"""What a scheme needs to declare its search space to the tuner."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rackemu.cluster import Cluster
from rackemu.plan import Job
from rackemu.schemes.placement import best_split

Table = dict[str, Any]
"""Some of a scheme's keys. None puts one back to its default."""
Split = tuple[int, int]


@dataclass(frozen=True)
class Bounds:
    job: Job
    cluster: Cluster
    workers: int
    """How many to start from: all, and again fewer where the job runs faster on fewer."""
    lost_racks: int = 0
    """The winner must survive this many."""
    most_work: float = math.inf
    """Its tasks may add up to this many jobs."""

    @property
    def surviving_share(self) -> float:
        """Of the workers, once the largest racks are lost."""
        sizes = sorted(self.cluster.rack_sizes)
        return sum(sizes[: len(sizes) - self.lost_racks]) / self.cluster.workers


def thresholds(n: int, rates: Sequence[float]) -> list[int]:
    """The distinct k, from 1 to n - 1, nearest to these code rates."""
    return list(dict.fromkeys(max(1, min(n - 1, round(rate * n))) for rate in rates))


def stride(size: int, scale: float) -> int:
    return max(1, round(scale * size))


def threshold_stride(n: int, k: int, scale: float) -> int:
    """A threshold near either end of its range moves in finer steps."""
    return stride(min(n - k, k), scale)


def once(values: Sequence[int]) -> list[int]:
    """Equal values as one, so that no candidate runs under two spellings."""
    return list(values[:1] if len(set(values)) == 1 else values)


def coarse(values: Sequence[Any], count: int) -> list[Any]:
    """About this many of the values, closer together near the start."""
    places = (round(len(values) ** (step / (count - 1))) - 1 for step in range(count))
    return list(values) if len(values) <= count else [values[place] for place in dict.fromkeys(places)]


def beside(value: Any, values: Sequence[Any], scale: float) -> list[Any]:
    """The value's neighbours among the values: the nearest at scale 0, and further off at larger scales."""
    values = list(values)
    if value in values:
        below = above = values.index(value)
    elif isinstance(value, int | float):  # it lies between two of them
        below = sum(other < value for other in values)
        above = below - 1
    else:
        return list(values[:1])
    step = stride(below, scale)
    return [values[place] for place in (below - step, above + step) if 0 <= place < len(values)]


def splits_near(job: Job, tasks: int, like: Split) -> list[Split]:
    """Cuts into about this many tasks: one of much the same shape, and the one with the least traffic."""
    if tasks < 1:
        return []
    if job.has_vector:
        return [(tasks, 1)]
    middle = round(math.sqrt(tasks * like[0] / like[1]))
    rows = sorted(range(max(1, middle - 2), middle + 3), key=lambda m: abs(m - middle))
    alike = min(((m, max(1, round(tasks / m))) for m in rows), key=lambda cut: abs(math.prod(cut) - tasks))
    return [alike, best_split(job, tasks)]


def split_moves(job: Job, split: Split, step: int, scale: float) -> list[Split]:
    """With `step` tasks fewer and more, and then in other shapes."""
    tasks = math.prod(split)
    resized = [near for count in (tasks - step, tasks + step) for near in splits_near(job, count, split)]
    return [*resized, *_reshaped(split, scale)] if job.kind == "matmul" else resized


def _reshaped(split: Split, scale: float) -> Iterator[Split]:
    (m, h), tasks = split, math.prod(split)
    for sign in (1, -1):
        rows, columns = max(1, m + sign * stride(m, scale)), max(1, h + sign * stride(h, scale))
        yield from ((rows, tasks // rows), (tasks // columns, columns))
        if not scale:
            yield from ((rows, h), (m, columns), (rows, -(-tasks // rows)))
            yield -(-tasks // columns), columns
    yield h, m

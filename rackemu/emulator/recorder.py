"""Writes a trial down as a timeline. Most trials run without one."""

from math import inf, prod
from typing import Any

import numpy as np
from simpy import Environment

from rackemu.arrays import Floats
from rackemu.codes.peeling import Peeler
from rackemu.emulator.outcome import Outcome
from rackemu.network import Network
from rackemu.plan import Plan
from rackemu.timeline import OUTAGE, PROGRESS, SPAN, Grid, Status, Timeline


class _Rows:
    """A structured array that grows, so that a snapshot is a slice and not a conversion."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.array, self.count = np.zeros(256, dtype), 0

    def append(self, row: tuple[Any, ...]) -> int:
        if self.count == len(self.array):
            self.array = np.concatenate([self.array, np.zeros_like(self.array)])
        self.array[self.count] = row
        self.count += 1
        return self.count - 1

    def filled(self) -> np.ndarray[Any, Any]:
        return self.array[: self.count]


class Recorder:
    def __init__(self, env: Environment, network: Network, plan: Plan, capacities: Floats) -> None:
        self._env, self._network, self._plan = env, network, plan
        self.spans, self._progress, self.outages = _Rows(SPAN), _Rows(PROGRESS), _Rows(OUTAGE)
        self.ended: list[int] = []
        """Spans in the order they ended."""
        self.last_s = 0.0
        uplinks = plan.cluster.uplinks
        self._uplink_rates = np.array([capacities[links].sum() or inf for links in uplinks])
        self._sampled_s, self._carried_bytes = [0.0], np.zeros((len(uplinks), 2))
        self._uplink_use: list[Floats] = []
        for post in plan.posts:
            self._progress.append((0.0, post.goal.node, 0, prod(post.goal.split)))
        if plan.grid:
            self._peeler = Peeler(plan.grid.n, plan.grid.parities)
            self._arrived_s, self._known_s = np.full((2, plan.grid.cells), inf)

    def open(self, node: int, peer: int, phase: int, nominal_s: float, size_bytes: float) -> int:
        return self.spans.append(
            (node, peer, phase, Status.RUNNING, False, self._env.now, inf, nominal_s, size_bytes)
        )

    def close(self, span: int, status: Status) -> None:
        row = self.spans.array[span]
        row["status"], row["end_s"] = status, self._env.now
        self.last_s = self._env.now
        self.ended.append(span)

    def count(self, node: int, result: int, have: int, need: int) -> None:
        self._progress.append((self._env.now, node, have, need))
        if self._plan.grid and node == self._plan.answer.node:
            before = len(self._peeler.order)
            self._peeler.add(result)
            self._arrived_s[result] = self._known_s[self._peeler.order[before:]] = self._env.now

    def sample(self) -> None:
        """Notes the uplinks' exact mean use since the last sample."""
        if (elapsed_s := self._env.now - self._sampled_s[-1]) > 0:
            carried = self._network.carried_bytes
            totals = np.array(
                [
                    [sum(carried(link ^ way) for link in links) for way in (0, 1)]
                    for links in self._plan.cluster.uplinks
                ]
            )
            self._uplink_use.append((totals - self._carried_bytes) / elapsed_s / self._uplink_rates[:, None])
            self._sampled_s.append(self._env.now)
            self._carried_bytes = totals

    def finish(self, critical: list[int]) -> None:
        for span in np.flatnonzero(self.spans.filled()["status"] == Status.RUNNING).tolist():
            self.close(span, Status.CANCELLED)
        self.spans.array["critical"][critical] = True
        self.sample()

    def timeline(self, scheme: str, trial: int, outcome: Outcome | None) -> Timeline:
        cluster, code, failure = self._plan.cluster, self._plan.grid, outcome.failure if outcome else None
        return Timeline(
            scheme,
            trial,
            cluster.rack_sizes,
            float(self.last_s if failure else self._env.now),
            bool(outcome and not failure),
            self.spans.filled(),
            self._progress.filled(),
            self.outages.filled(),
            np.array(self._sampled_s[1:]),
            np.array(self._uplink_use).reshape(-1, cluster.racks, 2),
            Grid(code.k, self._arrived_s.reshape(code.n), self._known_s.reshape(code.n)) if code else None,
            failure,
        )

"""Writes a trial down as a timeline. Most trials run without one."""

from collections.abc import Iterable
from math import inf, prod
from typing import Any

import numpy as np
from simpy import Environment

from rackemu.arrays import Floats
from rackemu.emulator.links import Links
from rackemu.emulator.outcome import Outcome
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
    def __init__(self, env: Environment, links: Links, plan: Plan) -> None:
        self._env, self._links, self._plan = env, links, plan
        self.spans, self._progress = _Rows(SPAN), _Rows(PROGRESS)
        self._outages, self._restarts = _Rows(OUTAGE), _Rows(OUTAGE)
        self.ended: list[int] = []
        """Spans in the order they ended."""
        self.moved: list[int] = []
        self.last_s = 0.0
        uplinks = plan.cluster.uplinks
        self._uplink_rates = np.array([links.capacities[rack].sum() or inf for rack in uplinks])
        self._sampled_s, self._carried_bytes = [0.0], np.zeros((len(uplinks), 2))
        self._uplink_use: list[Floats] = []
        if plan.grid:
            self._follow_grid = plan.grid.follower()
            self._arrived_s, self._known_s = np.full((2, prod(plan.grid.n)), inf)

    def open(self, node: int, peer: int, phase: int, nominal_s: float, size_bytes: float) -> int:
        return self.spans.append(
            (node, peer, phase, Status.RUNNING, False, self._env.now, inf, nominal_s, size_bytes)
        )

    def close(self, span: int, status: Status) -> None:
        row = self.spans.array[span]
        row["status"], row["end_s"] = status, self._env.now
        self.last_s = self._env.now
        self.ended.append(span)

    def outage(self, nodes: Iterable[int], start_s: float, end_s: float, is_crash: bool) -> None:
        rows = self._restarts if is_crash and end_s < inf else self._outages
        for node in nodes:
            rows.append((node, start_s, end_s))

    def progress(self, node: int, have: int, need: int) -> None:
        self._progress.append((self._env.now, node, have, need))

    def answer_result(self, index: int) -> None:
        if self._plan.grid:
            self._arrived_s[index] = self._known_s[self._follow_grid(index)] = self._env.now

    def sample(self) -> None:
        """Notes the uplinks' exact mean use since the last sample."""
        if (elapsed_s := self._env.now - self._sampled_s[-1]) > 0:
            carried = self._links.load_bytes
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
        cluster, grid, failure = self._plan.cluster, self._plan.grid, outcome.failure if outcome else None
        return Timeline(
            scheme,
            trial,
            cluster.rack_sizes,
            float(self.last_s if failure else self._env.now),
            bool(outcome and not failure),
            self.spans.filled(),
            self._progress.filled(),
            self._outages.filled(),
            np.array(self._sampled_s[1:]),
            np.array(self._uplink_use).reshape(-1, cluster.racks, 2),
            Grid(grid.k, self._arrived_s.reshape(grid.n), self._known_s.reshape(grid.n)) if grid else None,
            failure,
            self._restarts.filled(),
            np.array(self.moved, np.int64),
        )


class Progress:
    """The `Observer` of one collector."""

    def __init__(self, env: Environment, node: int, is_answer: bool, recorder: Recorder | None) -> None:
        self._env, self._node, self._is_answer, self._recorder = env, node, is_answer, recorder
        self.first_decodable: tuple[float, int] | None = None

    def progress(self, have: int, need: int, index: int | None = None) -> None:
        if self._recorder:
            self._recorder.progress(self._node, have, need)
            if self._is_answer and index is not None:
                self._recorder.answer_result(index)

    def decodable(self, results: int) -> None:
        self.first_decodable = self.first_decodable or (self._env.now, results)

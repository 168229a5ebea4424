"""Peeling on the workers. The master gets the data blocks and keeps a ledger of who holds which cell."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rackemu.arrays import Floats, Ints
from rackemu.codes.blocks import mix
from rackemu.codes.decoder import mixing_cost
from rackemu.codes.peeling import Peeler, lines_of
from rackemu.codes.product import ProductCode, line_weights
from rackemu.plan import Collector, Goal, Site, Undo


class _Held(NamedTuple):
    """A cell's block, and the node to fetch it from."""

    block: int
    node: int


class LineSolvers(Collector):
    """A cell counts once its report is in, so a worker on a bad link is peeled around like a slow one.

    A crash or a failed check starts the peeling afresh from the results reported.
    """

    def __init__(self, site: Site, goal: Goal, code: ProductCode, workers: Ints, patience: int) -> None:
        super().__init__(site, goal)
        self.code, self._patience = code, patience
        self._workers: list[int] = workers.tolist()
        self._outstanding = code.cells
        self._reporting: dict[int, Undo] = {}
        self._reported: dict[int, _Held] = {}
        """The workers' own results."""
        self._peeling: _Peeling | None = _Peeling(self)
        self._failed_with = 0
        site.observer.progress(0, code.data_count)

    def report(self, cell: int, held: _Held, then: Callable[[], None]) -> Undo:
        """A data cell goes to the master whole, and of a parity only a notice."""
        if self.code.is_data[cell]:
            return self.site.send(held.block, held.node, self.goal.node, then)
        return self.site.notify(held.node, self.goal.node, then)

    def on_result(self, index: int) -> None:
        held = _Held(int(self.goal.results[index]), self._workers[index])
        self._reporting[index] = self.report(index, held, partial(self._on_report, index, held))

    def on_loss(self, index: int) -> None:
        self._outstanding -= 1
        self._retry_if_worth_it()

    def on_crash(self) -> None:
        for cell, held in list(self._reported.items()):
            if self.site.is_dead(held.node) and self.code.is_data[cell]:
                self._reported[cell] = _Held(held.block, self.goal.node)
            elif self.site.is_dead(held.node):
                del self._reported[cell]
        if self._peeling and any(self.site.is_dead(held.node) for held in self._peeling.cells.values()):
            self._peeling.call_off()
            self._start_afresh()
        for cell in sorted(cell for cell in self._reporting if self.site.is_dead(self._workers[cell])):
            self._reporting.pop(cell)()
            self.on_loss(cell)

    def on_peeled(self, peeling: "_Peeling") -> None:
        self.site.observer.decodable(self.code.data_count)
        peeling.call_off()
        self._peeling, self._failed_with = None, self.code.cells
        blocks = [peeling.cells[cell].block for cell in self.code.data_cells.tolist()]
        self.site.offer(blocks, partial(self._on_refusal, len(peeling.cells) - peeling.solved))

    def lacks(self) -> str:
        peeler = Peeler(self.code.n, self.code.parities)
        if any(map(peeler.add, self._reported)):
            return "failed the result check with all the results that the workers could get"
        missing = self.code.data_count - int(self.code.is_data[peeler.order].sum())
        return f"lacks {missing} data blocks that the workers could not peel"

    def _on_report(self, cell: int, held: _Held) -> None:
        del self._reporting[cell]
        self._reported[cell] = held
        self._outstanding -= 1
        self.site.observer.progress(len(self._reported), self.code.data_count, cell)
        if self._peeling:
            self._peeling.hold({cell: held})
        else:
            self._retry_if_worth_it()

    def _on_refusal(self, results: int) -> None:
        self._failed_with = results
        self._retry_if_worth_it()

    def _retry_if_worth_it(self) -> None:
        fresh = len(self._reported) - self._failed_with
        if not self._peeling and fresh >= (self._patience if self._outstanding else 1):
            self._start_afresh()

    def _start_afresh(self) -> None:
        self._peeling = _Peeling(self)
        self._peeling.hold(self._reported)


class _Peeling:
    """One pass. As soon as a line can be solved, its cells go to one of the workers that hold them."""

    def __init__(self, collector: LineSolvers) -> None:
        self._collector, self._site, self._goal = collector, collector.site, collector.goal
        self._code, self._lines = collector.code, lines_of(collector.code.n)
        self.cells: dict[int, _Held] = {}
        self.solved = 0
        self._data_missing = self._code.data_count
        self._missing = [len(cells) for cells in self._lines.cells]
        self._lines_begun: set[int] = set()
        self._awaited: dict[int, int] = {}
        """By line: the cells still on their way to its solver."""
        self._load: Counter[int] = Counter()
        self._pending: list[Undo] = []

    def hold(self, cells: dict[int, _Held]) -> None:
        fresh = [cell for cell in cells if cell not in self.cells]
        for cell in fresh:
            self.cells[cell] = cells[cell]
            self._data_missing -= int(self._code.is_data[cell])
            for line in self._lines.through[cell]:
                self._missing[line] -= 1
        if not self._data_missing:
            return self._collector.on_peeled(self)
        for line in (line for cell in fresh for line in self._lines.through[cell]):
            if 0 < self._missing[line] <= self._code.parities[self._lines.axis[line]]:
                self._begin(line)
        return None

    def call_off(self) -> None:
        while self._pending:
            self._pending.pop()()

    def _begin(self, line: int) -> None:
        if line not in self._lines_begun:
            self._lines_begun.add(line)
            known = [cell for cell in self._lines.cells[line] if cell in self.cells]
            held = [self.cells[cell] for cell in known]
            solver = min(
                (node for _, node in held), key=lambda node: (node == self._goal.node, self._load[node])
            )
            self._load[solver] += 1
            self._awaited[line], then = len(known), partial(self._on_cell, line, known, solver)
            self._pending += [self._site.send(block, node, solver, then) for block, node in held]

    def _on_cell(self, line: int, known: list[int], solver: int) -> None:
        self._awaited[line] -= 1
        if self._awaited[line] or not self._missing[line]:
            return
        cells, axis, entries = self._lines.cells[line], self._lines.axis[line], self._goal.entries
        wanted = [cell for cell in cells if cell not in self.cells]
        solve = partial(_solve_line, self._code.n[axis], self._code.k[axis], cells, known, wanted)
        cost = mixing_cost(f"solve a line x{entries}", len(wanted), len(known), entries)
        reads, report = [self.cells[cell].block for cell in known], partial(self._report, wanted, solver)
        self._pending.append(self._site.compute(solver, cost, reads, solve, len(wanted), report))

    def _report(self, cells: list[int], solver: int, blocks: Sequence[int]) -> None:
        for cell, block in zip(cells, blocks):
            held = _Held(block, solver)
            self._pending.append(self._collector.report(cell, held, partial(self._on_solved, cell, held)))

    def _on_solved(self, cell: int, held: _Held) -> None:
        if cell not in self.cells:
            self.solved += 1
            self.hold({cell: held})


def _solve_line(
    n: int, k: int, cells: list[int], known: list[int], wanted: list[int], blocks: Floats
) -> Floats:
    """The `wanted` cells of a line, from the blocks of the `known` ones."""
    absent = np.isin(cells, known, invert=True)
    weights = line_weights(n, k, absent[None])[0]
    return mix(weights[np.isin(cells, wanted)[absent]][:, ~absent], blocks)

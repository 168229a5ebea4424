"""Schemes for the emulator's tests: many tasks a worker, under collectors that start and stop attempts."""

import random
from functools import partial
from typing import Any

import numpy as np

from rackemu.codes.copies import CopiesDecoder
from rackemu.plan import Gather, Status
from rackemu.schemes import Scheme


class Pieces(Scheme):
    """Each worker's share in pieces. Task t is worker t mod N's."""

    kind: str = "pieces"
    pieces: int = 1
    collector: Any = None
    """Takes the place of `Gather`."""

    def build(self, plan):
        workers = np.tile(np.arange(plan.cluster.workers), self.pieces)
        results = plan.multiply(workers, plan.cut(plan.a, len(workers)), plan.b)
        gather = partial(self.gather(), decoder=partial(CopiesDecoder, len(workers)))
        plan.collect(results, (len(workers), 1), gather)

    def gather(self):
        return self.collector or Gather

    def table(self, derived=True):
        return {"kind": self.kind}


class Restless(Pieces):
    kind: str = "restless"

    def gather(self):
        return partial(RandomMoves, pieces=self.pieces)


class RandomMoves(Gather):
    """Copies or moves a random task to each idle worker, and checks all that it is told on the way."""

    def __init__(self, site, goal, decoder, pieces):
        super().__init__(site, goal, decoder)
        self.random, self.idle = random.Random(0), set()
        self.running = {task: {task % (len(goal.results) // pieces)} for task in range(len(goal.results))}

    def on_attempt_end(self, index, worker, status):
        self.running[index].remove(worker)
        assert status is not Status.DONE or self.site.holds(self.goal.node, self.goal.results[index])

    def on_result(self, index):
        assert not self.running.pop(index)
        super().on_result(index)

    def on_loss(self, index):
        assert not self.running[index]
        for worker in sorted(self.idle):
            if not self.site.is_dead(worker):
                self.on_idle(worker)

    def on_idle(self, worker):
        assert not self.site.is_dead(worker)
        self.idle.add(worker)
        if tasks := [task for task, workers in self.running.items() if worker not in workers]:
            task = min(tasks, key=lambda task: (len(self.running[task]), self.random.random()))
            others = sorted(self.running[task])
            self.site.start(task, worker)
            self.running[task].add(worker)
            self.idle.remove(worker)
            if others and self.random.random() < 0.15:
                self.site.stop(task, others[0])
                self.running[task].remove(others[0])

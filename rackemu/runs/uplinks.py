"""How much a scheme leans on the racks' uplinks, and so what a slow one can cost it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rackemu.emulator.program import Program
from rackemu.timeline import Phase


def busiest_uplink_s(program: Program, moves_tasks: bool) -> float:
    """The longest that an uplink needs for the Plan's transfers, in and out, at its full rate.

    A scheme that `moves_tasks` may send one worker's inputs across as well.
    """
    if loop := program.loop:
        rounds_s = sum(_busiest_s(one, moves_tasks) for one in loop.rounds) * (loop.job.iterations or 1)
        return rounds_s + sum(_busiest_s(one, moves_tasks=False) for one in loop.set_ups)
    return _busiest_s(program, moves_tasks)


def _busiest_s(program: Program, moves_tasks: bool) -> float:
    cluster, planned = program.cluster, _planned_bytes(program)
    moved_bytes = _most_input_bytes(program) if moves_tasks else 0.0
    uplinks = (link for links in cluster.uplinks for link in links)
    busy_s = ((planned[up] + planned[up ^ 1] + moved_bytes) / cluster.capacities[up] for up in uplinks)
    return float(max(busy_s, default=0.0))


def _planned_bytes(program: Program) -> defaultdict[int, float]:
    """By link."""
    wiring, cluster = program.wiring, program.cluster
    carried: defaultdict[int, float] = defaultdict(float)
    for block in range(wiring.blocks):
        source = wiring.node[block]
        readers = wiring.receiver[wiring.first_delivery[block] : wiring.first_delivery[block + 1]]
        sends: list[tuple[int, Sequence[int]]] = [
            (source, [node for node in readers if cluster.nic(node) != cluster.nic(source)])
        ]
        for holder, receivers in sends:
            for hop in program.multicast(cluster, holder, receivers, ()) if receivers else ():
                sends += hop.onward
                for link in hop.links:
                    carried[link] += hop.copies * wiring.size_bytes[block]
    return carried


def _most_input_bytes(program: Program) -> float:
    size_bytes, by_node = np.asarray(program.wiring.size_bytes), np.zeros(program.cluster.nodes)
    for step in program.plan.steps:
        if step.phase is Phase.COMPUTE:
            np.add.at(by_node, step.nodes, size_bytes[step.inputs].sum(axis=1))
    return float(by_node.max())

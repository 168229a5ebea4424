"""The flow network alone, on the traffic that the schemes make.

    python benchmarks/network.py [WORD ...]

runs the cases whose names hold every word. Times are CPU seconds and include the small drivers below.
"""

import gc
import random
import resource
import sys
import time
from functools import partial

import simpy

from rackemu.network import Network

GBIT = 1.25e8
MB = 1e6
MASTER = 0


class Racks:
    """Node 0 is the master, then come the submasters, then the workers. Even links lead up."""

    def __init__(self, racks, size, master=40, uplink=10, varied=None, latency_s=0.0):
        self.rng = rng = random.Random(1)
        self.racks, self.size, self.latency_s = racks, size, latency_s
        self.workers = range(1 + racks, 1 + racks + racks * size)
        self.first_uplink = 2 * self.workers.stop
        capacities = [master * GBIT] * 2 + [10 * GBIT] * 2 * racks
        for _ in range(racks):
            capacities += [10 * GBIT * (rng.uniform(0.002, 1) if varied == "NICs" else 1)] * 2 * size
        for _ in range(racks):
            capacities += [uplink * GBIT * (rng.uniform(0.5, 1.5) if varied == "uplinks" else 1)] * 2
        self.env = simpy.Environment()
        self.net = Network(self.env, capacities)
        self.flows = 0

    def rack(self, node):
        return node - 1 if node <= self.racks else (node - self.workers.start) // self.size

    def route(self, source, target):
        here, there = self.rack(source), self.rack(target)
        if here == there:
            return 2 * source, 2 * target + 1
        up = (self.first_uplink + 2 * here,) if source else ()
        down = (self.first_uplink + 2 * there + 1,) if target else ()
        return 2 * source, *up, *down, 2 * target + 1

    def send(self, links, size_bytes, then=None):
        self.flows += 1
        flow = self.net.send(links, size_bytes, self.latency_s)
        if then:
            flow.callbacks.append(then)
        return flow

    def after_task(self, action):
        self.env.timeout(1 + self.rng.expovariate(2)).callbacks.append(action)


def incast(racks):
    def reply(worker, _):
        racks.send(racks.route(worker, MASTER), 10 * MB)

    for worker in racks.workers:
        racks.after_task(partial(reply, worker))


def hierarchical(racks):
    def submaster(rack):
        node, replies, arrived = 1 + rack, [], 0
        enough = racks.env.event()

        def reply(worker, _):
            if not enough.triggered:
                replies.append(racks.send((2 * worker, 2 * node + 1), MB, count))

        def count(_):
            nonlocal arrived
            arrived += 1
            if arrived == racks.size // 2:
                enough.succeed()

        def compute(flow):
            racks.after_task(partial(reply, flow.tag))

        yield racks.send(racks.route(MASTER, node), MB)
        for worker in racks.workers[rack * racks.size : (rack + 1) * racks.size]:
            racks.send((2 * node, 2 * worker + 1), MB, compute).tag = worker
        yield enough
        for flow in replies:
            flow.cancel()
        replies.clear()
        yield racks.send(racks.route(node, MASTER), 400 * MB)

    for rack in range(racks.racks):
        racks.env.process(submaster(rack))


def product(multicast, result_bytes, racks):
    """A grid of workers. Each row and each column gets a chunk, and a worker replies once it has both."""
    chunk_bytes, workers = 10 * MB, racks.workers
    width = 100 if len(workers) == 10_000 else 20
    rows = [workers[start : start + width] for start in range(0, len(workers), width)]
    columns = [workers[start::width] for start in range(width)]
    waiting = set()

    def got(receivers, _):
        for worker in receivers:
            if worker in waiting:
                racks.after_task(lambda _, w=worker: racks.send(racks.route(w, MASTER), result_bytes))
            waiting.add(worker)

    def unicast(source, receivers, _=None):
        for worker in receivers:
            racks.send(racks.route(source, worker), chunk_bytes, partial(got, [worker]))

    def binomial(source, groups):
        while groups:
            groups, (head, *rest) = groups[: len(groups) // 2], groups[len(groups) // 2 :]
            yield racks.send(racks.route(source, head[0]), chunk_bytes)
            got(head[:1], None)
            racks.env.process(binomial(head[0], [[worker] for worker in head[1:]] + rest))

    def deliver(receivers, _):
        by_rack = {}
        for worker in receivers:
            by_rack.setdefault(racks.rack(worker), []).append(worker)
        if multicast == "unicast":
            unicast(MASTER, receivers)
        elif multicast == "relay":
            for rack, group in by_rack.items():
                racks.send(racks.route(MASTER, 1 + rack), chunk_bytes, partial(unicast, 1 + rack, group))
        elif multicast == "tree":
            racks.env.process(binomial(MASTER, list(by_rack.values())))
        else:
            sources = [MASTER, *receivers] if multicast == "chain" else [MASTER] * len(receivers)
            links = [link for hop in zip(sources, receivers) for link in racks.route(*hop)]
            racks.send(dict.fromkeys(links), chunk_bytes, partial(got, receivers))

    for order, receivers in enumerate(rows + columns):
        racks.env.timeout(0.001 * (order + racks.rng.random())).callbacks.append(partial(deliver, receivers))


def all_to_all(racks):
    def scatter(source, _):
        for target in racks.workers:
            if target != source:
                racks.send(racks.route(source, target), 10 * MB)

    for worker in racks.workers:
        racks.after_task(partial(scatter, worker))


def cases():
    """Name, traffic, racks, trials, and the target in seconds where there is one."""
    links = [{}, {"master": 1}, {"master": 10}, {"master": 400}, {"uplink": 1}]
    varied = [{"varied": "uplinks"}, {"varied": "uplinks", "uplink": 1}, {"varied": "NICs"}]
    yield "incast", incast, (40, 250), {}, 1, None
    for settings in [*links, *varied, {"latency_s": 2e-5}]:
        yield "incast", incast, (40, 800), settings, 1, 8 if settings.get("varied") == "uplinks" else None
    for settings in [{}, *varied, {"master": 400, "uplink": 1}, {"master": 400, "uplink": 0.4, **varied[0]}]:
        yield "incast", incast, (1000, 20), settings, 1, None
    for multicast, target_s in {"relay": 2, "unicast": None, "tree": 15, "chain": 15, "switch": 15}.items():
        for settings in [links[0], *links[3:]]:
            yield (
                f"product {multicast}",
                partial(product, multicast, 10 * MB),
                (40, 250),
                settings,
                1,
                target_s,
            )
        yield f"product {multicast}", partial(product, multicast, 0.1 * MB), (10, 20), {}, 100, None
    yield "all to all", all_to_all, (10, 10), {}, 1, None
    yield "hierarchical", hierarchical, (40, 800), {}, 1, None
    yield "hierarchical", hierarchical, (1250, 800), {}, 1, 30


def main(words):
    gc.disable()  # as the emulator does during a trial
    print(f"{'case':<72}{'flows':>10}{'CPU s':>8}{'target':>8}{'us/flow':>9}")
    for name, traffic, shape, settings, trials, target_s in cases():
        label = " ".join([name, "{}x{}".format(*shape), *(f"{k}={v}" for k, v in settings.items())])
        label += f", {trials} trials" if trials > 1 else ""
        if not all(word in label for word in words):
            continue
        flows, start_s = 0, time.process_time()
        for _ in range(trials):
            racks = Racks(*shape, **settings)
            traffic(racks)
            racks.env.run()
            flows += racks.flows
        cpu_s = time.process_time() - start_s
        print(
            f"{label:<72}{flows:>10,}{cpu_s:>8.2f}{target_s or '':>8}{cpu_s / flows * 1e6:>9.1f}", flush=True
        )
        del racks
        gc.collect()
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB, target 1,500")


if __name__ == "__main__":
    main(sys.argv[1:])

"""`rackemu.matmul` beside `dask.array`, on the same local cluster: calm, slowed, frozen and killed.

Both start from numpy arrays in this process and end with one. The workers outnumber the cores, so the calm
case multiplies for real, and in the others each task sleeps in proportion to its flops, as if it had a core.
"""

import os
import signal
import statistics
import tempfile
import threading
import time
import warnings
from contextlib import ExitStack
from dataclasses import replace

import dask.array as da
import numpy as np

import rackemu
from rackemu.executor.clients import bare_scheduler, client_at, worker_process
from rackemu.plan import Phase
from rackemu.schemes.registry import built_in

WORKERS, REPEATS = 10, 3
SLEEPING_JOB_S, SLOWDOWN = 20.0, 8
SCHEMES = {"dynamic": {}, "uncoded": {}, "mds": {"k": 8}, "rateless": {"redundancy": 1.25}}


def sleeper(flops_per_s, slow_pids):
    def sleep(flops):
        time.sleep(flops / flops_per_s * (SLOWDOWN if os.getpid() in slow_pids else 1))

    return sleep


def wait_for_abandoned_tasks():
    """They would count against the next product."""
    for thread in threading.enumerate():
        if thread.name.startswith("rackemu"):
            thread.join()


def ours(client, a, b, kind, sleep=None):
    class Paced(built_in()[kind]):
        def build(self, plan):
            super().build(plan)
            for place, step in enumerate(plan.steps):
                if sleep and step.phase is Phase.COMPUTE:
                    plan.steps[place] = replace(step, call=paced(step.call, step.cost.flops))

    def paced(call, flops):
        return lambda *inputs: (sleep(flops), call(*inputs))[1]

    speed = {"speed": f"{2 * a.size * b.shape[1] / SLEEPING_JOB_S} FLOP/s"} if sleep else {}
    return rackemu.matmul(a, b, Paced(**SCHEMES[kind]), client, speed)


def theirs(client, a, b, cut, sleep=None):
    """The inner dimension is whole, and the chunks are scattered: both are faster than the default."""
    sides = []
    for axis, (matrix, parts) in enumerate(zip((a, b), cut)):
        chunks = np.array_split(matrix, parts, axis)
        sent = zip(client.scatter(chunks, hash=False, direct=True), chunks)
        sides.append(da.concatenate([da.from_delayed(one, c.shape, float) for one, c in sent], axis))
    if not sleep:
        return client.compute(sides[0] @ sides[1]).result()

    def task(left, right):
        sleep(2 * left.size * right.shape[1])
        return left @ right

    tasks = da.blockwise(task, "ik", sides[0], "ij", sides[1], "jk", concatenate=True, meta=np.zeros((0, 0)))
    return client.compute(tasks).result()


def seconds(multiply, expected):
    start_s = time.perf_counter()
    product = multiply()
    taken_s = time.perf_counter() - start_s
    assert np.allclose(product, expected)
    return taken_s


def race(title, client, side, cuts, sleep=None):
    a, b = np.random.default_rng(0).normal(size=(2, side, side))
    runners = {f"dask.array {cut}": lambda cut=cut: theirs(client, a, b, cut, sleep) for cut in cuts}
    runners |= {kind: lambda kind=kind: ours(client, a, b, kind, sleep) for kind in SCHEMES}
    expected, times_s = a @ b, {}
    for name, multiply in runners.items():
        times_s[name] = []
        for _ in range(REPEATS):
            times_s[name].append(seconds(multiply, expected))
            time.sleep(0.5)
            client.run(wait_for_abandoned_tasks)
    best_s = min(statistics.median(times_s[name]) for name in runners if name not in SCHEMES)
    print(f"\n{title}: median of {REPEATS}, and over the best dask.array")
    for name, taken_s in times_s.items():
        print(
            f"{name:22}{statistics.median(taken_s):7.3f} s{statistics.median(taken_s) / best_s:7.2f}x",
            flush=True,
        )


def disturbed(client, processes, start):
    a, b = np.random.default_rng(0).normal(size=(2, 600, 600))
    sleep = sleeper(2 * 600**3 / SLEEPING_JOB_S, ())
    print("\nOne worker disturbed, over the undisturbed time. Worker 9 also plays the master")
    for kind in ("mds", "rateless", "dynamic"):
        calm_s = min(seconds(lambda kind=kind: ours(client, a, b, kind, sleep), a @ b) for _ in range(2))
        ratios = []
        for how, victim, after_s in CASES:
            time.sleep(2)
            threading.Timer(after_s, processes[victim].send_signal, [how]).start()
            time.sleep(0 if after_s else 0.1)
            taken_s = seconds(lambda kind=kind: ours(client, a, b, kind, sleep), a @ b)
            ratios.append(f"{victim} {how.name} at {after_s} s: {taken_s / calm_s:.2f}x")
            processes[victim].send_signal(signal.SIGCONT)
            if how is signal.SIGKILL:
                processes[victim] = start(victim)
                client.wait_for_workers(WORKERS)
                ours(client, a, b, "uncoded")  # it imports its modules
        print(f"{kind} ({calm_s:.2f} s): {'; '.join(ratios)}", flush=True)


CASES = [
    (signal.SIGSTOP, 2, 0),
    (signal.SIGSTOP, 9, 0),
    (signal.SIGSTOP, 2, 1),
    (signal.SIGKILL, 2, 1),
    (signal.SIGSTOP, 9, 1),
    (signal.SIGKILL, 9, 1),
]


def main():
    warnings.simplefilter("ignore")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        scheduler = bare_scheduler()
        address = stack.enter_context(scheduler).scheduler_address

        def start(name):
            return stack.enter_context(worker_process(address, str(name), folder))

        processes = list(map(start, range(WORKERS)))
        client = stack.enter_context(client_at(address))
        client.wait_for_workers(WORKERS)
        for side in (300, 2000):
            race(f"No stragglers, {side} x {side}", client, side, [(1, 1), (2, 1), (2, 2), (5, 2), (5, 4)])
        sleep = sleeper(2 * 600**3 / SLEEPING_JOB_S, [processes[2].pid])
        race("One worker in ten 8x slower", client, 600, [(10, 5), (10, 10), (20, 15), (30, 20)], sleep)
        disturbed(client, processes, start)


if __name__ == "__main__":
    main()

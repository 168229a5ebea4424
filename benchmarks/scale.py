"""The emulator against its targets for size, growth and start-up."""

from functools import partial

import numpy as np
from workloads import RACKEMU, command, flat, hierarchical, one_trial, process, report, scenario

from rackemu.codes.mds import MDS
from rackemu.codes.product import ProductCode
from rackemu.emulator.stopwatch import cpu_seconds


def whole(name, tables, seconds, megabytes=None):
    run = command(tables)
    met = run.seconds <= seconds and run.megabytes <= (megabytes or run.megabytes)
    target = f"{seconds} s" + (f", {megabytes} MB" if megabytes else "")
    report(name, f"{run.seconds:.2f} s, {run.megabytes:.0f} MB", target, met)


def sizes():
    whole("32,000 workers, hierarchical", hierarchical(40, 800), 3, 300)
    uplinks = [f"{rate} Gbit/s" for rate in np.random.default_rng(0).uniform(0.5, 10, 40)]
    for workload in (flat, hierarchical):
        whole(
            f"32,000 workers, all uplinks different, {workload.__name__}",
            workload(40, 800, cluster__uplink=uplinks),
            8,
        )
    job, scheme = {"a": [20_000, 8100], "b": [20_000, 8100]}, {"kind": "product", "n": 100, "k": 81, "d": 2}
    for multicast, seconds in (("relay", 5), ("tree", 30), ("chain", 30)):
        tables = scenario(40, 250, job, scheme, cluster__multicast=multicast, cluster__speed="50 GFLOP/s")
        whole(f"product code, 10,000 workers, {multicast}", tables, seconds)
    whole("1,000,000 workers, hierarchical", hierarchical(1250, 800), 60, 3000)


def growth():
    for workload in (flat, hierarchical):
        for grown, small, large in (("racks", (10, 320), (100, 320)), ("rack size", (40, 80), (40, 800))):
            ratio = one_trial(workload(*large))[0] / one_trial(workload(*small))[0]
            report(
                f"3,200 to 32,000 workers by {grown}, {workload.__name__}",
                f"{ratio:.1f}x",
                "13x",
                ratio <= 13,
            )
    few, many = (command(hierarchical(10, 20, trials=trials)) for trials in (200, 2000))
    ratio = many.seconds / few.seconds
    figures = f"{ratio:.1f}x; {few.megabytes:.0f} MB, then {many.megabytes:.0f} MB"
    report("200 to 2,000 trials", figures, "13x, flat", ratio <= 13 and many.megabytes < 1.05 * few.megabytes)


def against_blas(name, ours, *bare):
    ratio = cpu_seconds(ours) / sum(map(cpu_seconds, bare))
    report(f"{name} against BLAS and LAPACK", f"{ratio:.2f}x", "1.5x", ratio <= 1.5)


def coding():
    random = np.random.default_rng(0)

    def gemm(rows, depth, columns):
        return partial(np.matmul, random.random((rows, depth)), random.random((depth, columns)))

    for n, k, entries in ((800, 400, 1000), (14, 10, 200_000)):
        code, data = MDS(n, k), random.random((k, entries, 1))
        against_blas(f"MDS ({n},{k}) encode", partial(code.encode, data), gemm(n - k, k, entries))
        arrived = random.permutation(n)[:k]
        e = int((arrived >= k).sum())
        factor = partial(np.linalg.inv, random.random((e, e)))
        solve = partial(code.recipe(arrived, entries).solve, data)
        against_blas(f"MDS ({n},{k}) decode", solve, gemm(e, k - e, entries), factor, gemm(e, e, entries))
    code = ProductCode((10, 10), (9, 9))
    for entries in (40_000, 200_000):
        data = random.random((81, entries, 1))
        lines = partial(np.matmul, np.ones((1, 9)), random.random((10, 9, entries)))
        against_blas(
            f"product (10,9,2) x {entries} encode", partial(code.encode, data), gemm(1, 9, 9 * entries), lines
        )
        recipe = code.recipe([cell for cell in range(100) if cell % 11], entries)  # all but the diagonal
        solve = partial(recipe.solve, random.random((len(recipe.reads), entries, 1)))
        against_blas(
            f"product (10,9,2) x {entries} decode",
            solve,
            partial(np.matmul, np.ones((1, 9)), data.reshape(9, 9, -1)),
        )


def start_up():
    for name, words, seconds in (
        ("--help", ["--help"], 0.1),
        (
            "a small run: 20 trials of own-scheme.toml",
            ["run", "scenarios/own-scheme.toml", "--trials=20"],
            1.5,
        ),
        ("the README's run", ["run", "scenarios/racks.toml"], 10),
    ):
        took_s = process(*RACKEMU, *words, repeats=3).seconds
        report(name, f"{took_s:.2f} s", f"{seconds} s", took_s <= seconds)


if __name__ == "__main__":
    for part in (start_up, coding, growth, sizes):
        part()

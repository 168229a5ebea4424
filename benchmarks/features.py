"""Iterative jobs, inner cuts, frames and figures: small and large, through the command and through Python."""

import time

from workloads import command, report, scenario

import rackemu

SPEED = {"cluster__speed": "10 GFLOP/s", "stragglers": {"slowdown": {"dist": "pareto", "shape": 3}}}
SIZES = {"60 workers": (5, 12), "1,000 workers": (20, 50)}


def cases(workers):
    """Each is one trial, with no arithmetic."""
    power = {"kind": "power", "a": [90_000, 90_000], "iterations": 20}
    squares = {"kind": "least_squares", "a": [9_000_000, 700], "iterations": 20}
    deep = {"a": [9_000_000, 300], "b": [9_000_000, 300]}
    return {
        "20 iterations of power, mds": (power, {"kind": "mds", "k": "80%"}),
        "20 of least squares, gradient": (squares, {"kind": "gradient", "tolerate": 2}),
        "20 of least squares, dynamic": (squares, {"kind": "dynamic", "tasks": 4}),
        "20 of least squares, hierarchical": (
            squares,
            {"kind": "hierarchical", "inner": "80%", "outer": "80%"},
        ),
        "matdot": (deep, {"kind": "matdot", "parts": min(workers // 3, 250)}),
        "uncoded with an inner cut": (deep, {"kind": "uncoded", "inner_parts": workers}),
    }


def seconds(call, *arguments, **keys):
    start_s = time.perf_counter()
    value = call(*arguments, **keys)
    return time.perf_counter() - start_s, value


def jobs():
    for size, (racks, workers) in SIZES.items():
        for name, (job, scheme) in cases(racks * workers).items():
            tables = scenario(racks, workers, job, scheme, **SPEED)
            in_python_s = seconds(rackemu.run, tables, jobs=1)[0]
            report(f"{name}, {size}", f"command {command(tables).seconds:.2f} s, Python {in_python_s:.2f} s")


def frames_and_figures():
    for points in (5, 500):
        tables = scenario(2, 4, {"kind": "matvec", "a": [900, 90]}, {"kind": "mds", "k": "80%"}, trials=30)
        listed = [{"cluster.workers": 2 + point % 5, "seed": point} for point in range(points)]
        sweep_s, swept = seconds(rackemu.sweep, tables, listed, jobs=1)
        frame_s, figure_s = seconds(swept.to_pandas, "trials")[0], seconds(swept.figure, "seed")[0]
        report(
            f"{points} points of 30 trials",
            f"sweep {sweep_s:.2f} s, frame {frame_s:.2f} s, figure {figure_s:.2f} s",
        )


if __name__ == "__main__":
    jobs()
    frames_and_figures()

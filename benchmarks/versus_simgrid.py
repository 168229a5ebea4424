"""rackemu and SimGrid on the same work and the same drawn delays.

Needs g++ and, on Debian: apt-get install python3-simgrid libsimgrid-dev libboost-dev
"""

import json
import math
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from workloads import command, drawn_delays, flat, hierarchical, one_trial, process, report, with_trace

from rackemu.runs.experiment import Experiment
from rackemu.scenario import parse_scenario

RIVAL = Path(__file__).parent / "rival"
SYSTEM_PYTHON = "/usr/bin/python3"
SMALL_REPEATS = 25
SETTINGS = [
    "network/model:CM02",
    "network/crosstraffic:0",
    "network/TCP-gamma:0",
    "network/bandwidth-factor:1",
    "network/latency-factor:1",
    "network/weight-S:0",
    "surf/precision:1e-12",
    "maxmin/precision:1e-9",
]
SMALL_STACKS = ["contexts/factory:raw", "contexts/stack-size:16", "contexts/guard-size:0"]


def simgrid(program, settings, workload, racks, workers, folder):
    """Both of SimGrid's update modes, each as a finished process."""
    drawn_delays(workload(racks, workers)).tofile(folder / "delays")
    arguments = [workload.__name__, racks, workers, folder / "delays", "--log=root.thres:critical"]
    return [
        process(
            *program, *arguments, *(f"--cfg={setting}" for setting in [*settings, f"network/optim:{mode}"])
        )
        for mode in ("Lazy", "Full")
    ]


def check_agreement(ours_s, runs):
    for run in runs:
        theirs_s = float(run.output.split()[0])
        if not math.isclose(ours_s, theirs_s, rel_tol=1e-9):
            raise SystemExit(f"the finish times differ: rackemu {ours_s!r}, SimGrid {theirs_s!r}")
    return max(abs(float(run.output.split()[0]) / ours_s - 1) for run in runs)


def small_trials(workload, folder):
    """200 workers, where a run has many trials. SimGrid builds its platform anew for each."""
    runs = [
        run
        for _ in range(SMALL_REPEATS)
        for run in simgrid([folder / "race"], SETTINGS + SMALL_STACKS, workload, 10, 20, folder)
    ]
    experiment, times_s = Experiment(parse_scenario(workload(10, 20))), []
    gap = check_agreement(experiment.finished(0, 0).run().total_s, runs)
    for number in range(1, 2 * SMALL_REPEATS):
        start_s = time.perf_counter()
        experiment.finished(0, number)
        times_s.append(time.perf_counter() - start_s)
    ours_s = median(times_s)
    for column, what in ((1, "with"), (2, "without")):
        modes = (runs[mode::2] for mode in (0, 1))
        theirs_s = min(median(float(run.output.split()[column]) for run in mode) for mode in modes)
        figure = f"{1e3 * ours_s:.1f} ms against {1e3 * theirs_s:.1f} ms: {theirs_s / ours_s:.1f}x"
        report(
            f"a trial against C++ {what} set-up, {workload.__name__}, 10 x 20",
            figure,
            "2x",
            theirs_s >= 2 * ours_s,
        )
    return gap


def main(folder):
    subprocess.run(
        ["g++", "-O3", "-std=c++17", RIVAL / "race.cpp", "-o", folder / "race", "-lsimgrid"], check=True
    )
    gaps = []
    for workload, workers, target in ((flat, 250, 15), (hierarchical, 800, 5)):
        runs = simgrid([folder / "race"], SETTINGS + SMALL_STACKS, workload, 40, workers, folder)
        ours, theirs = command(with_trace(workload(40, workers), folder), repeats=3), min(runs)
        gaps.append(check_agreement(json.loads(ours.output)["schemes"][0]["total_s"]["mean"], runs))
        name, ratio = (
            f"whole process against C++, {workload.__name__}, 40 x {workers}",
            theirs.seconds / ours.seconds,
        )
        report(
            name,
            f"{ours.seconds:.2f} s against {theirs.seconds:.1f} s: {ratio:.1f}x",
            f"{target}x",
            ratio >= target,
        )
        share = ours.megabytes / theirs.megabytes
        memory = f"{ours.megabytes:.0f} MB against {theirs.megabytes:.0f} MB: {share:.2f}"
        report("  memory", memory, *(("a third", share <= 1 / 3) if workload is hierarchical else ()))
    for workload in (flat, hierarchical):
        for racks, workers in ((10, 100), (20, 150), (40, 250)):
            runs = simgrid([SYSTEM_PYTHON, RIVAL / "race.py"], SETTINGS, workload, racks, workers, folder)
            ours_s, total_s = one_trial(workload(racks, workers))
            gaps.append(check_agreement(total_s, runs))
            theirs_s = min(float(run.output.split()[1]) for run in runs)
            name, ratio = (
                f"one trial against Python, {workload.__name__}, {racks} x {workers}",
                theirs_s / ours_s,
            )
            report(name, f"{ours_s:.3f} s against {theirs_s:.2f} s: {ratio:.1f}x", "5x", ratio >= 5)
    for workload in (flat, hierarchical):
        gaps.append(small_trials(workload, folder))
    report("largest relative gap between finish times", f"{max(gaps):.0e}", "1e-9", max(gaps) <= 1e-9)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

"""The CPU time of one frame of the live view and of the viewer, at 32,000 workers.

A frame is all that lies between the emulation's step and the terminal: raster, text and escape codes.
Three schemes race, and every frame of the race is timed, so the worst is among them.
"""

import asyncio
import io
import statistics
import time
from dataclasses import replace

from rich.console import Console
from rich.segment import SegmentLines

from rackemu.runs.experiment import Experiment
from rackemu.runs.live_trial import LiveTrial
from rackemu.runs.parallel.pool import WorkerPool
from rackemu.runs.running import run_experiment
from rackemu.scenario import parse_scenario
from rackemu.view.timeline.explorer import Explorer
from rackemu.view.timeline.live import frame

TARGET_MS = 50
FRAMES = 40
SIZES = (80, 24), (200, 60)
SCENARIO = {
    "trials": 1,
    "cluster": {
        "racks": 40,
        "workers": 800,
        "nic": "10 Gbit/s",
        "uplink": "100 Gbit/s",
        "speed": "1 GFLOP/s",
    },
    "job": {"kind": "matmul", "a": [20_000, 32_000], "b": [20_000, 32_000], "arithmetic": "none"},
    "stragglers": {"slowdown": {"dist": "exponential", "shift": 1, "mean": 0.5}},
    "scheme": [
        {"kind": "uncoded"},
        {"kind": "hierarchical", "inner": 400, "outer": 20},
        {"kind": "product", "n": [200, 160], "k": [180, 144]},
    ],
}


def cost_ms(screen, make):
    start_s = time.process_time()
    screen.print(make())
    return 1000 * (time.process_time() - start_s)


def report(name, costs_ms):
    verdict = "met" if max(costs_ms) < TARGET_MS else "MISSED"
    median, worst = statistics.median(costs_ms), max(costs_ms)
    print(f"{name:18} median {median:5.1f} ms, worst {worst:5.1f} ms; target under {TARGET_MS} ms: {verdict}")


async def time_live(race, screens):
    costs_ms = {size: [] for size in screens}
    async for timelines in race.frames(race.length_s / FRAMES, 0):
        for size, screen in screens.items():
            costs_ms[size].append(
                cost_ms(screen, lambda t=timelines, s=screen: frame(t, "", race.length_s, s))
            )
    for (width, height), costs in costs_ms.items():
        report(f"live, {width}x{height}", costs)
    return timelines


def time_viewer(result, screen):
    def make():
        lines = explorer.lines(*screen.size)
        explorer.details()
        return SegmentLines(lines, new_lines=True)

    explorer, costs_ms = Explorer(result), []
    for step in range(FRAMES + 1):
        explorer.jump(step / FRAMES)
        explorer.critical = step % 2 == 1
        costs_ms.append(cost_ms(screen, make))
    report(f"viewer, {screen.width}x{screen.height}", costs_ms)


def main():
    experiment = Experiment(parse_scenario(SCENARIO))
    result = run_experiment(experiment, WorkerPool(1))
    screens = {
        (width, height): Console(
            file=io.StringIO(), width=width, height=height, force_terminal=True, color_system="truecolor"
        )
        for width, height in SIZES
    }
    race = LiveTrial(experiment, 0, max(scheme.total_s.max for scheme in result.schemes))
    timelines = asyncio.run(time_live(race, screens))
    for screen in screens.values():
        time_viewer(replace(result, timelines=lambda scheme, _: timelines[scheme]), screen)
    spans = sum(len(timeline.spans) for timeline in timelines)
    print(f"{len(timelines)} schemes, {timelines[0].workers:,} workers, {spans:,} spans")


if __name__ == "__main__":
    main()

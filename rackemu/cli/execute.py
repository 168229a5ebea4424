from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from rackemu.cli import options, run

if TYPE_CHECKING:
    from rackemu.timeline import Timeline


def add_arguments(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument(
        "--inject",
        action="store_true",
        help="stretch operations, by sleeping, to the scenario's speeds and stragglers",
    )
    parser.add_argument("--save-trace", type=Path, metavar="FILE", help="keep every task's time, as CSV")
    run.add_display_options(parser)
    options.add_parallel(
        parser,
        "processes for the prediction (default: all cores, after a second of work in one)",
        "run on the workers of this Dask scheduler (default: a cluster on this machine)",
    )


def main(args: Namespace) -> None:
    from rackemu.outputs import Outputs
    from rackemu.real.execute import RealRun
    from rackemu.runs.parallel.pool import WorkerPool
    from rackemu.scenario import load_scenario
    from rackemu.scenario.paths import input_files
    from rackemu.view.comparison import comparison
    from rackemu.view.export.tables import write_tasks
    from rackemu.view.progress import progress_bar
    from rackemu.view.terminal import console
    from rackemu.view.timeline.live import replay

    scenario = load_scenario(args.scenario, options.settings(args))
    real = RealRun(scenario, args.inject)
    run.check_save(args, scenario, with_answers=True)
    trace = args.save_trace and Outputs.named(args.save_trace, "tasks")
    if trace:
        trace.check(input_files(scenario.tables()))

    with WorkerPool(args.jobs) as pool, ExitStack() as bar:
        progress = bar.enter_context(progress_bar("trials"))

        def play(timelines: list["Timeline"]) -> None:
            """Between two trials, as drawing would disturb the one that is being timed."""
            nonlocal progress
            if run.is_live(args):
                bar.close()
                replay(timelines, args.speed, console(stderr=args.json))
                progress = bar.enter_context(progress_bar("trials"))

        result = real.run(args.scheduler, pool, lambda *counts: progress(*counts), play)
    if trace:
        with trace.writing() as (scratch,):
            write_tasks(scratch, [timeline for kept in real.records.by_scheme for timeline in kept])
    run.show(result, args, comparison)

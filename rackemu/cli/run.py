import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rackemu.cli import options

if TYPE_CHECKING:
    from rich.console import RenderableType

    from rackemu.runs.experiment import Experiment
    from rackemu.runs.parallel.batches import Batches
    from rackemu.runs.result import Result
    from rackemu.scenario import Scenario

_SLOWEST_SPEED = 0.001


def add_arguments(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    add_run_options(parser)


def add_run_options(parser: ArgumentParser) -> None:
    """Those that `replay` shares."""
    add_display_options(parser)
    options.add_parallel(parser)


def add_display_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--live",
        action=BooleanOptionalAction,
        help="animate one typical trial before the report (default: only on a terminal)",
    )
    parser.add_argument(
        "--speed", type=_speed, default=1.0, metavar="X", help="play the animation X times as fast"
    )
    parser.add_argument(
        "--save",
        type=Path,
        metavar="DIR",
        help="save the results, timelines and answers in this folder, for view and export",
    )


def main(args: Namespace) -> None:
    from rackemu.runs.stage_experiment import experiment_of
    from rackemu.scenario import load_scenario

    experiment = experiment_of(load_scenario(args.scenario, options.settings(args)))
    show(execute(experiment, args, is_live(args)), args, _comparison)


def is_live(args: Namespace) -> bool:
    from rackemu.view.terminal import console

    return not args.json and console().is_interactive if args.live is None else bool(args.live)


def execute(experiment: "Experiment", args: Namespace, plays: bool) -> "Result":
    from rackemu.runs.running import run_experiment
    from rackemu.view.progress import progress_bar
    from rackemu.view.terminal import console

    screen = console(stderr=args.json)
    check_save(args, experiment.scenario, experiment.arithmetic == "full")
    if args.save:
        experiment.refuse_if_too_big_to_save()
    if plays and not experiment.can_be_animated:
        print("The animation is skipped, because it would not fit in memory.", file=sys.stderr)
        plays = False
    with options.pool(args) as pool, ExitStack() as bar:
        progress = bar.enter_context(progress_bar("trials"))

        def play(batches: "Batches") -> None:
            from rackemu.runs.live_trial import LiveTrial
            from rackemu.view.timeline.live import watch

            nonlocal progress
            trial = LiveTrial.typical(experiment, batches)
            bar.close()
            watch(trial.frames, trial.length_s, args.speed, screen)
            progress = bar.enter_context(progress_bar("trials"))

        result = run_experiment(experiment, pool, lambda *counts: progress(*counts), play if plays else None)
    return result.with_timelines(experiment)


def check_save(args: Namespace, scenario: "Scenario", with_answers: bool) -> None:
    if args.save:
        from rackemu.runs.saved import check_folder
        from rackemu.scenario.paths import input_files

        names = [scheme.name for scheme in scenario.scheme]
        check_folder(args.save, names, with_answers, input_files(scenario.tables()))


def _comparison(result: "Result") -> "RenderableType":
    from rackemu.view.comparison import comparison

    return comparison(result)


def show(result: "Result", args: Namespace, report: Callable[["Result"], "RenderableType"]) -> None:
    """Prints and saves."""
    try:
        if args.json:
            options.print_json(result.to_json())
        else:
            from rackemu.view.terminal import console

            console().print(report(result))
    finally:  # a closed pipe must not cost the saved run
        if args.save:
            _save(result, args)
    if result.interrupted:
        raise KeyboardInterrupt


def _save(result: "Result", args: Namespace) -> None:
    """One Ctrl-C waits for it, since the trials may have taken hours. A second does not."""
    from rackemu.runs.parallel.interrupts import handling_ctrl_c
    from rackemu.runs.picks import Reruns
    from rackemu.runs.saved import save
    from rackemu.view.progress import progress_bar

    is_interrupted = result.interrupted

    def on_ctrl_c(*_: object) -> None:
        nonlocal is_interrupted
        if is_interrupted:
            raise KeyboardInterrupt
        is_interrupted = True
        print("Still saving. Press Ctrl-C again to stop without saving.", file=sys.stderr)

    with handling_ctrl_c(on_ctrl_c), progress_bar("saving") as progress:
        if isinstance(result.timelines, Reruns):
            result.timelines.make_picked(args.jobs, progress)
        save(result, args.save)
    if is_interrupted:
        raise KeyboardInterrupt


def _speed(text: str) -> float:
    with suppress(ValueError):
        if _SLOWEST_SPEED <= (speed := float(text.lower().removesuffix("x"))) < math.inf:
            return speed
    raise ArgumentTypeError(f"expected a number from {_SLOWEST_SPEED} up, such as 2 or 0.5, not {text!r}")

"""rackemu replay"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rackemu.cli import options, run
from rackemu.cli.trace import add_trace_arguments, hints_from
from rackemu.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from rackemu.replay.report import Findings, Replay
    from rackemu.runs.result import Result


def add_arguments(parser: ArgumentParser) -> None:
    add_trace_arguments(parser)
    parser.add_argument(
        "--sample",
        choices=["rounds", "hosts", "pooled"],
        help="do not replay the stage, but run a matrix job whose stragglers come from the trace: "
        "round by round, from each host's own tasks, or from all tasks pooled",
    )
    parser.add_argument(
        "--failures",
        choices=["retried", "lost"],
        help="whether a failed task is tried again, or its result is lost (default: retried)",
    )
    parser.add_argument(
        "--save-scenario",
        type=Path,
        metavar="FILE",
        help="write this replay as a scenario, for run, sweep or tune",
    )
    parser.add_argument(
        "--details", action="store_true", help="also show what each cause cost, and what the replay assumed"
    )
    options.add_settings(parser)
    run.add_run_options(parser)


def main(args: Namespace) -> None:
    from rackemu.replay.planning import plan_replay
    from rackemu.scenario import scenario_file

    if args.trace[0].suffix.lower() == ".toml":
        raise InputError(f"{args.trace[0]}: expected a trace; for a scenario, use rackemu run")
    replay = plan_replay(_source(args), options.settings(args))
    if args.save_scenario:
        scenario_file(args.save_scenario).check(args.trace)
    if replay.experiment.scenario.stage and args.trials is None:  # too few trials to repay a copy of it
        args.jobs = args.jobs or (None if args.scheduler else 1)
    result, findings = replay.judged(run.execute(replay.experiment, args, plays=False))
    if args.save_scenario:
        _save(replay, args.save_scenario)
    try:
        if run.is_live(args) and not result.interrupted:
            _play(replay, result, findings.advised_scheme, args)
    finally:  # Ctrl-C ends the show, and keeps the answer
        run.show(findings.added_to(result), args, partial(_report, findings, args.details))


def _play(replay: "Replay", result: "Result", advised: str | None, args: Namespace) -> None:
    """The recording beside the advised remedy, or else beside the fastest."""
    import numpy as np

    from rackemu.runs.live_trial import LiveTrial
    from rackemu.view.terminal import console
    from rackemu.view.timeline.live import watch

    pair = sorted({0, result.position(advised or result.best.name)})
    totals_s = np.array([result.schemes[at].samples_s for at in pair], float)
    trial = LiveTrial.among(replay.experiment.only(pair), totals_s)
    watch(trial.frames, trial.length_s, args.speed, console(stderr=args.json))


def _report(findings: "Findings", with_details: bool, result: "Result") -> "RenderableType":
    from rackemu.view.replay import replay_report

    return replay_report(result, findings, with_details)


def _source(args: Namespace) -> dict[str, Any]:
    keys = asdict(hints_from(args)) | {
        key: getattr(args, key) for key in ("group", "normalize", "sample", "failures")
    }
    return {"trace": args.trace[0], "more": args.trace[1:]} | {
        key: value for key, value in keys.items() if value
    }


def _save(replay: "Replay", target: Path) -> None:
    import textwrap

    from rackemu.scenario import save_scenario
    from rackemu.view.terminal import plain

    comments = (
        textwrap.fill(str(plain(one)), 110, initial_indent="# - ", subsequent_indent="#   ")
        for one in replay.assumptions
    )
    save_scenario(replay.experiment.scenario, target, "\n".join(["# The replay assumed:", *comments]))

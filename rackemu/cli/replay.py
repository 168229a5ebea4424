"""rackemu replay"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rackemu.cli import options, run
from rackemu.cli.trace import add_trace_arguments, hints_from
from rackemu.errors import InputError

if TYPE_CHECKING:
    from rackemu.replay.scenario import Replay


def add_arguments(parser: ArgumentParser) -> None:
    add_trace_arguments(parser)
    parser.add_argument(
        "--sample", choices=["rounds", "hosts", "pooled"], help="how workers draw (default: by the trace)"
    )
    parser.add_argument(
        "--failures", choices=["retried", "lost"], help="what becomes of a failed attempt (default: retried)"
    )
    parser.add_argument(
        "--save-scenario", type=Path, metavar="FILE", help="write a scenario that gives the same result"
    )
    options.add_settings(parser)
    run.add_run_options(parser)


def main(args: Namespace) -> None:
    from rackemu.replay.scenario import plan_replay
    from rackemu.scenario import scenario_file

    if args.trace[0].suffix.lower() == ".toml":
        raise InputError(f"{args.trace[0]}: expected a trace; for a scenario, use rackemu run")
    replay = plan_replay(_source(args), options.settings(args))
    if args.save_scenario:
        scenario_file(args.save_scenario).check(args.trace)
    if not args.json:
        from rackemu.view.terminal import console
        from rackemu.view.trace import print_assumptions

        print_assumptions(replay.assumptions, console())
    result = run.execute(replay.scenario, args)
    if args.save_scenario:
        _save(replay, args.save_scenario)
    result = replace(result, notes=[*result.notes, replay.beside(result)])
    facts = {"assumptions": replay.assumptions, "observed": asdict(replay.observed)}
    run.show(result, args, {"replay": facts})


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
    save_scenario(replay.scenario, target, "\n".join(["# The replay assumed:", *comments]))

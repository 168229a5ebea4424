"""rackemu trace"""

import argparse
import json
from pathlib import Path
from typing import Any, get_args

from rackemu.errors import InputError, suggestion
from rackemu.traces.hints import Hints, Outcome, Role


def add_trace_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "trace",
        nargs="+",
        type=Path,
        metavar="TRACE",
        help="a trace file, several parts of one trace, or a folder of them",
    )
    parser.add_argument(
        "--group",
        action="append",
        metavar="NAME",
        help='the stage or job to use, or "all"; may be repeated (default: the one with the most task time)',
    )
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="ROLE=NAME",
        help="say which column of a table has a role, as in duration=took. The roles are "
        f"{', '.join(get_args(Role))}. With an empty NAME, no column has that role",
    )
    parser.add_argument("--unit", help="the unit of a table's times, such as ms (default: s)")
    parser.add_argument(
        "--status",
        action="append",
        default=[],
        metavar="WORD=OUTCOME",
        help="say what a word in a table's status column means, as in Terminated=ok. "
        f"The outcomes are {', '.join(get_args(Outcome))}",
    )
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="read only the rows of a table, or the events of a Chrome trace, that have this value",
    )
    parser.add_argument(
        "--normalize", action="store_true", help="remove the effects of data skew and warm-up from the times"
    )


def hints_from(args: argparse.Namespace) -> Hints:
    columns = _pairs("--column", args.column, "duration=exec_time")
    statuses = _pairs("--status", args.status, "Terminated=ok")
    return Hints(
        {_one_of("--column", role, Role): name for role, name in columns},
        args.unit,
        {word: _one_of("--status", outcome, Outcome) for word, outcome in statuses},
        dict(_pairs("--where", args.where, "phase=compute")),
    )


def _pairs(option: str, texts: list[str], example: str) -> list[tuple[str, str]]:
    for text in texts:
        if "=" not in text:
            raise InputError(f"{option} {text}: expected a pair such as {example}")
    return [(left.strip(), right.strip()) for left, _, right in (text.partition("=") for text in texts)]


def _one_of(option: str, word: str, choices: Any) -> Any:
    known = {"worker": "host"}.get(word.lower(), word.lower())
    if known not in get_args(choices):
        raise InputError(f'{option}: "{word}" is not known; {suggestion(word, get_args(choices))}')
    return known


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_trace_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def main(args: argparse.Namespace) -> None:
    from rackemu.traces.reading import read_trace
    from rackemu.traces.selection import select
    from rackemu.traces.summary import summarise

    trace = read_trace(args.trace, hints_from(args))
    summary = summarise(select(trace, args.group, normalize=args.normalize))
    if args.json:
        print(json.dumps(summary, indent=1, allow_nan=False))
    else:
        from rackemu.view.terminal import console
        from rackemu.view.trace import print_trace

        print_trace(summary, console())

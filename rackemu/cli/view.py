import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rackemu.runs.result import Result


def add_arguments(parser: ArgumentParser) -> None:
    """`export` shares them."""
    parser.add_argument("folder", type=Path, metavar="DIR", help="a saved run: a folder that --save wrote")
    parser.add_argument("--scheme", metavar="NAME", help="show only this scheme's timeline")
    parser.add_argument(
        "--trial",
        choices=["typical", "median", "slowest"],
        default="typical",
        help="which trial to show: one that is typical of all the schemes (the default), or each scheme's "
        "own median or slowest trial",
    )


def chosen_schemes(result: "Result", args: Namespace) -> list[str]:
    return [scheme.name for scheme in result.schemes] if args.scheme is None else [args.scheme]


def main(args: Namespace) -> None:
    from rackemu.runs.saved import load
    from rackemu.view.terminal import console

    result, screen = load(args.folder), console()
    if screen.is_interactive and sys.stdin.isatty() and sys.stderr.isatty():
        from rackemu.view.timeline.app import Viewer
        from rackemu.view.timeline.explorer import Explorer

        scheme = None if args.scheme is None else result.position(args.scheme)
        viewer = Viewer(result, Explorer(result, args.trial, scheme))
        viewer.run()
        if viewer.return_code:
            sys.exit(viewer.return_code)
    else:
        from rackemu.view.comparison import comparison
        from rackemu.view.timeline.live import print_still

        timelines = [result.timeline(name, args.trial) for name in chosen_schemes(result, args)]
        print_still(timelines, args.trial, screen)
        screen.print(comparison(result))

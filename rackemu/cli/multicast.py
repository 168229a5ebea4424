from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from rackemu.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument(
        "--size",
        metavar="SIZE",
        help="the size of the chunk to send, such as 8MB (default: one chunk of B in the uncoded scheme)",
    )
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="also draw the curves in a .png, .svg or .pdf file"
    )


def main(args: Namespace) -> None:
    from rackemu.errors import about
    from rackemu.runs.gamma import gamma_curves
    from rackemu.scenario import load_scenario
    from rackemu.units import SIZE
    from rackemu.view.gamma import gamma_chart, save_gamma_plot
    from rackemu.view.terminal import console

    with about(f"--size {args.size}"):
        size_bytes = None if args.size is None else SIZE.parse(args.size)
    curves = gamma_curves(load_scenario(args.scenario, options.settings(args)), size_bytes)
    if args.plot:
        save_gamma_plot(args.plot, curves)
    if args.json:
        strategies = {name: list(map(asdict, curve)) for name, curve in curves.items()}
        options.print_json({"format": 1, "strategies": strategies})
    else:
        screen = console()
        screen.print(gamma_chart(curves, screen.width, screen.options.ascii_only))

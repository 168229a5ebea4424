from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        default=Path("scenario.toml"),
        metavar="FILE",
        help="the file to write (default: scenario.toml)",
    )


def main(args: Namespace) -> None:
    from rackemu import examples
    from rackemu.view.terminal import console, plain

    examples.copy({args.file: Path("scenarios/starter.toml")})
    console().print(plain(f"Wrote {args.file}. Edit it, then run: rackemu run {args.file}"), soft_wrap=True)
